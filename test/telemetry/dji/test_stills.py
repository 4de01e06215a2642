import io

import numpy as np
import pytest
from common_fixtures import RELEASED
from PIL import Image, ImageEnhance, ImageOps
from tagged_footage import DJI, write_still

from uavdet_ros.telemetry.dji.reading import optical_rotation
from uavdet_ros.telemetry.dji.stills import read_still

CALIBRATED = {
    **DJI,
    "GimbalPitchDegree": "-50",
    "GimbalRollDegree": "3",
    "CalibratedOpticalCenterX": "2000",
    "CalibratedOpticalCenterY": "1500",
    "DewarpData": " 2020-01-01;2800,2790,-40,25,-0.1,0.02,0.003,-0.002,0.001",
    "DewarpFlag": "0",
}


@pytest.fixture
def read(tmp_path):
    return lambda **tags: read_still(write_still(tmp_path / "a.jpg", **tags))


def world_ray(reading, size, pixel):
    rotation = optical_rotation(reading.heading_deg, reading.tilt_deg, reading.roll_deg)
    return rotation @ reading.optics.lens(size).rays(np.array([pixel], float))[0]


def test_a_dji_still_gives_its_place_height_aim_and_lens(read):
    found = read(place=(-33.5, -70.25), DateTimeOriginal="2020:01:01 00:00:10")
    assert found.place == pytest.approx((-33.5, -70.25))
    assert (found.height_m, found.altitude_m) == (40, 490)
    assert (found.heading_deg, found.tilt_deg, found.problems) == (30, 90, ())
    assert found.optics.focal[0] == pytest.approx(24 / 34.6, rel=1e-3)
    assert found.time_ns == 1_577_836_810 * 10**9


def test_the_top_of_an_image_from_above_lies_along_its_heading(read):
    east, north, up = world_ray(read(), (64, 48), (32, 0))
    assert np.degrees(np.arctan2(east, north)) == pytest.approx(30)
    assert up == pytest.approx(-1)


def test_a_roll_of_180_from_above_is_a_turn_and_not_a_look_at_the_sky(read):
    flipped = read(dji={**DJI, "GimbalRollDegree": "+180", "GimbalYawDegree": "-150"})
    assert world_ray(flipped, (64, 48), (5, 9)) == pytest.approx(
        world_ray(read(), (64, 48), (5, 9))
    )


def test_tags_that_an_editor_rewrote_as_elements_read_the_same(read):
    elements = "".join(f"<drone-dji:{k}>{v}</drone-dji:{k}>" for k, v in DJI.items())
    assert read(xmp=elements) == read()


@pytest.mark.parametrize("spelling", ["GpsLongitude", "GpsLongtitude"])
def test_the_place_may_be_in_djis_tags_alone(read, spelling):
    assert read(place=None, dji={"GpsLatitude": "24.5", spelling: "120.5"}).place == (24.5, 120.5)


def test_the_factorys_calibration_is_scaled_to_the_file(read):
    optics = read(dji=CALIBRATED).optics
    assert optics.focal == pytest.approx((0.7, 0.6975))
    assert optics.lens((400, 300)).pixels(np.array([[0, 0, 1.0]]))[0] == pytest.approx((196, 152.5))
    assert optics.distortion[0] == -0.1
    assert read(dji={**CALIBRATED, "DewarpFlag": "1"}).optics.distortion == ()


def test_a_calibration_for_an_unknown_size_gives_way_to_the_focal_length(read):
    dji = {**CALIBRATED, "CalibratedOpticalCenterX": None}
    assert read(dji=dji, ExifImageWidth=64, ExifImageHeight=48).optics == read().optics


@pytest.mark.parametrize(
    ("orientation", "size", "pixel"),
    [(6, (48, 64), (39, 5)), (3, (64, 48), (59, 39)), (8, (48, 64), (9, 59))],
)
def test_a_pixel_keeps_its_ray_when_the_tag_turns_the_image(read, orientation, size, pixel):
    turned = world_ray(read(dji=CALIBRATED, Orientation=orientation), size, pixel)
    assert turned == pytest.approx(world_ray(read(dji=CALIBRATED), (64, 48), (5, 9)), abs=1e-3)


def test_an_image_stored_on_its_side_is_the_sensors_once_it_is_upright(read):
    assert read(rgb=np.zeros((64, 48, 3), np.uint8), Orientation=6) == read()


def test_another_makers_exif_gives_a_place_a_heading_and_a_lens(read):
    sensor = {"FocalLength": 16.0, "FocalPlaneXResolution": 2500.0, "FocalPlaneResolutionUnit": 3}
    gps = {"GPSImgDirection": 200.0, "GPSAltitude": 12.0, "GPSAltitudeRef": b"\1"}
    found = read(dji=None, FocalLengthIn35mmFilm=None, ExifImageWidth=6000, **sensor, **gps)
    assert (found.place, found.heading_deg, found.altitude_m) == ((47, 8), 200, -12)
    assert found.optics.focal[0] == pytest.approx(16 / 24)
    assert found.height_m is found.tilt_deg is None


@pytest.mark.parametrize(
    ("tags", "field", "cause"),
    [
        ({"place": (0, 0)}, "place", "no fix"),
        ({"GPSStatus": "V"}, "place", "no fix"),
        ({"GPSLongitudeRef": None}, "place", "GPSLongitudeRef"),
        ({"place": (120, 24)}, "place", "out of range"),
        ({"dji": {"GpsLatitude": "8", "GpsLongitude": "47"}}, "place", "disagree"),
        ({"dji": {**DJI, "RelativeAltitude": "40,5"}}, "height_m", "RelativeAltitude"),
        ({"dji": {**DJI, "GimbalPitchDegree": "-900"}}, "tilt_deg", "GimbalPitchDegree"),
        ({"dji": {**DJI, "GimbalYawDegree": "nan"}}, "heading_deg", "GimbalYawDegree"),
        ({"dji": {**DJI, "GimbalYawDegree": 0, "GimbalPitchDegree": 0}}, "tilt_deg", "all 0"),
        ({"DigitalZoomRatio": 2.0}, "optics", "zoom"),
    ],
)
def test_a_tag_that_cannot_be_used_is_named_and_left_out(read, tags, field, cause):
    found = read(**tags)
    assert getattr(found, field) is None
    assert cause in " ".join(found.problems)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Orientation": 2}, "mirrored"),
        ({"rgb": np.zeros((64, 48, 3), np.uint8), "dji": CALIBRATED}, "turned"),
        ({"rgb": np.zeros((32, 64, 3), np.uint8)}, "panorama"),
        ({"ExifImageWidth": 4000, "ExifImageHeight": 2250}, "cropped"),
        ({"xmp": '<rdf:Description crs:HasCrop="True"/>'}, "cropped"),
    ],
)
def test_an_image_that_is_no_longer_the_cameras_is_refused_a_place(read, tags, cause):
    assert cause in read(**tags).refusal


def test_a_file_that_is_no_image_gives_an_empty_reading(tmp_path):
    (tmp_path / "a.jpg").write_text("text")
    found = read_still(tmp_path / "a.jpg")
    assert found.place is None
    assert "cannot be read" in found.problems[0]


@pytest.mark.parametrize("squeezed", [False, True])
@pytest.mark.parametrize(
    ("edit", "is_refused"),
    [
        (lambda image: image.resize((427, 240)), False),
        (lambda image: ImageEnhance.Brightness(image).enhance(1.8), False),
        (lambda image: ImageOps.equalize(image.convert("L")), False),
        (ImageOps.mirror, True),
        (ImageOps.flip, True),
        (lambda image: image.rotate(180), True),
        (lambda image: image.crop((0, 0, 576, 324)), True),
        (lambda image: image.crop((64, 36, 576, 324)), True),
    ],
)
def test_the_cameras_thumbnail_shows_an_edit_that_kept_the_shape(
    tmp_path, edit, is_refused, squeezed
):
    with Image.open(RELEASED / "set/images/0.jpg") as image:
        thumbnail = io.BytesIO()
        (Image.Image.resize if squeezed else ImageOps.pad)(image, (160, 120)).save(
            thumbnail, "JPEG"
        )
        with Image.open(write_still(tmp_path / "a.jpg")) as tagged:
            tags = {"exif": tagged.info["exif"] + thumbnail.getvalue(), "xmp": tagged.info["xmp"]}
        edit(image).save(tmp_path / "b.jpg", **tags)
    assert bool(read_still(tmp_path / "b.jpg").refusal) == is_refused


@pytest.mark.parametrize(
    ("tags", "hours"),
    [
        ({"OffsetTimeOriginal": "+05:30"}, 5.5),
        ({"GPSDateStamp": "2020:01:01", "GPSTimeStamp": (8, 0, 7)}, -8),
        (
            {
                "OffsetTimeOriginal": "   :  ",
                "GPSDateStamp": "1980:01:06",
                "GPSTimeStamp": (0, 0, 0),
            },
            0,
        ),
    ],
)
def test_the_time_is_utc_where_the_file_gives_its_zone(read, tags, hours):
    found = read(DateTimeOriginal="2020:01:01 00:00:10", **tags)
    assert found.time_ns == (1_577_836_810 - round(hours * 3600)) * 10**9
