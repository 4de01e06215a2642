import csv
import json
import shutil

import numpy as np
import pymap3d
import pytest
from ground_scenes import geodetic, write_terrain
from marked_ground import MARKS, photograph, sideways_flight, view_from
from tagged_footage import DJI, write_still
from typer.main import get_command

from uavdet_ros.cli.main import app
from uavdet_ros.errors import UavdetError
from uavdet_ros.survey.journal import Journal

STATIONS = ((0, 5, 0), (12, 2, 30), (22, 3, 200))


def take(path, east, north, heading_deg, **tags):
    tags = {"dji": {**DJI, "GimbalYawDegree": heading_deg}, **tags}
    rgb = photograph(view_from(east, north, heading_deg))
    return write_still(path, rgb, geodetic((east, north, 0))[:2], **tags)


@pytest.fixture
def card(tmp_path):
    for index, station in enumerate(STATIONS):
        take(tmp_path / f"card/DCIM/10{index // 2}MEDIA/DJI_{index}.JPG", *station)
    return tmp_path / "card"


def test_overlapping_stills_in_nested_folders_give_each_object_once(survey, card):
    done = survey(card)
    assert done.has_each_mark_once(within_m=1)
    assert done.stdout.startswith("     4 car") and done.stdout.endswith("4 objects in 3 frames\n")
    assert max(each["sightings"] for each in done.properties) == 3
    assert done.collection["partial"] is False
    with (done.out / "objects.csv").open() as file:
        assert {row["source"][:7] for row in csv.DictReader(file)} == {"DCIM/10"}
    assert (done.out / "objects.kml").read_text().count("<Point>") == 4
    assert (done.out / "review.html").read_text().count("/9j/") > 4  # JPEGs: crops and frames


def test_the_options_supply_what_plain_exif_lacks_and_the_reason_is_given_once(survey, tmp_path):
    for index, (east, north, heading) in enumerate(STATIONS):
        take(tmp_path / f"in/{index}.jpg", east, north, heading, dji=None, GPSImgDirection=heading)
    done = survey(tmp_path / "in")
    assert len(done.features) > len(MARKS) and not done.points
    assert done.stderr.count("give --height and --tilt") == 1
    assert "0.jpg, 1.jpg, 2.jpg" in done.collection["notes"][0]

    done = survey(tmp_path / "in", "--height", 40, "--tilt", 90)
    assert done.has_each_mark_once(within_m=1)
    assert "other sources or options" in done.stderr
    assert "3 of them from an earlier run" in done.stdout


def test_a_still_with_no_heading_or_no_position_gets_no_place(survey, tmp_path):
    take(tmp_path / "in/a.jpg", 0, 5, 0, dji=None)
    write_still(tmp_path / "in/b.jpg", photograph(view_from(0, 5, 0)), place=None, dji=None)
    done = survey(tmp_path / "in", "--height", 40, "--tilt", 90, "--hfov", 70)
    assert done.features and not done.points
    assert "a.jpg: it has no heading" in done.stderr
    assert "b.jpg: it has no satellite position" in done.stderr


def test_a_videos_saved_frames_are_followed_and_not_counted_one_by_one(survey, tmp_path):
    for index, station in enumerate(sideways_flight()[20:32]):
        rgb = photograph(view_from(*station), MARKS[:1])
        write_still(tmp_path / f"in/{index}.jpg", rgb, place=None, dji=None)
    [found] = survey(tmp_path / "in").properties
    assert (found["sightings"], found["speed_mps"]) == (12, None)


def test_bad_files_are_named_and_the_rest_are_surveyed(survey, card):
    (card / "DCIM/100MEDIA/DJI_0a.JPG").write_text("cut short")
    (card / "broken.mp4").write_text("no video")
    done = survey(card, status=1)
    assert done.has_each_mark_once(within_m=1)
    for name in ("DJI_0a.JPG", "broken.mp4"):
        assert name in done.stderr and name in " ".join(done.collection["notes"])


@pytest.mark.workstation
def test_a_terrain_beside_the_stills_is_not_taken_for_one(survey, card):
    terrain = write_terrain(card / "dsm.tif", heights=lambda east, _: 0 * east)
    done = survey(card, "--terrain", terrain, "--take-off", "47,8")
    assert done.has_each_mark_once(within_m=1)
    assert "in 3 frames" in done.stdout and not done.collection["notes"]


def test_earlier_work_serves_only_the_same_file_and_detector(survey, card):
    survey(card)
    assert "from an earlier run" not in survey(card, "--score", 0.5).stdout
    assert not survey(card, "--classes", "person").features
    write_still(card / "DCIM/101MEDIA/DJI_2.JPG", np.zeros((180, 320, 3), np.uint8), (47.1, 8))
    done = survey(card)
    assert "2 of them from an earlier run" in done.stdout
    assert done.features == survey(card, out="fresh").features


def test_edited_results_and_another_surveys_are_kept_and_its_own_are_replaced(survey, card):
    survey(card)
    out = survey(card).out
    assert not list(out.glob("earlier*"))
    (out / "objects.csv").write_text("my notes")
    assert "earlier-1: objects.csv\n" in survey(card).stderr
    assert (out / "earlier-1/objects.csv").read_text() == "my notes"
    page = (out / "review.html").read_bytes()
    survey(card / "DCIM/100MEDIA")
    assert (out / "earlier-2/review.html").read_bytes() == page


def test_a_copy_of_a_still_is_not_a_second_sighting(survey, card):
    alone = survey(card, out="alone").features
    shutil.copytree(card / "DCIM/100MEDIA", card / "backup")
    done = survey(card)
    assert done.features == alone and "backup/DJI_0.JPG and 1 more" in done.stderr


def test_no_option_places_a_mirrored_still_and_boxes_in_the_sky_have_their_reason(survey, tmp_path):
    take(tmp_path / "in/a.jpg", 0, 5, 0, Orientation=2)
    take(tmp_path / "in/b.jpg", 0, 5, 0, dji={**DJI, "GimbalPitchDegree": 30})
    done = survey(tmp_path / "in", "--hfov", 70, "--heading", 0)
    assert done.features and not done.points
    mirrored, skyward = done.collection["notes"][:2]
    assert "a.jpg: it was turned or mirrored" in mirrored
    assert "b.jpg: some boxes are above the horizon" in skyward


def test_the_uncertainty_follows_the_slope_and_not_a_take_off_on_another_continent(survey, card):
    def sigmas(done):
        return np.array([each["sigma_m"] for each in done.properties])

    usual = sigmas(survey(card))
    assert (sigmas(survey(card, "--slope", 0)) <= usual).all()
    assert sigmas(survey(card, "--slope", 1)).max() > 2 * usual.max()
    swapped = survey(card, "--take-off", "8,47")
    assert "km away, so it is not used" in swapped.stderr and (sigmas(swapped) == usual).all()


def test_a_folder_that_is_not_a_surveys_or_is_in_use_is_refused(survey, card, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/objects.csv").write_text("mine")
    with pytest.raises(UavdetError, match="already exists"):
        survey(card)
    assert (tmp_path / "out/objects.csv").read_text() == "mine"
    other = Journal(tmp_path / "out/survey.sqlite")
    with pytest.raises(UavdetError, match="another survey"):
        survey(card)
    other.close()
    (tmp_path / "out/survey.sqlite").write_text("damaged" * 100)
    with pytest.raises(UavdetError, match=r"survey\.sqlite"):
        survey(card)


@pytest.mark.parametrize(
    "words", [("--tilt", "-45"), ("--height", "nan"), ("--take-off", "47;8"), ("--classes", "cat")]
)
def test_a_bad_option_is_refused_before_anything_is_written(survey, card, tmp_path, words):
    with pytest.raises(UavdetError, match=words[1]):
        survey(card, *words)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.workstation
def test_the_parked_cars_of_a_real_flight_are_each_found_once(shared_data, tmp_path):
    """A red car also drives through two of the stills. The rocks must not pull them apart."""
    flight = shared_data / "flights/brighton-beach"
    words = ["survey", str(flight), "--out", str(tmp_path)]
    get_command(app).main(words, standalone_mode=False)
    features = json.loads((tmp_path / "objects.geojson").read_bytes())["features"]
    cars = [each for each in features if each["properties"]["class"] in ("car", "van", "truck")]
    longitude, latitude = np.transpose([each["geometry"]["coordinates"] for each in cars])
    for car in np.loadtxt(f"{flight}-cars.csv", delimiter=",", skiprows=1):
        east, north, _ = pymap3d.geodetic2enu(latitude, longitude, 0, *car, 0)
        assert (np.hypot(east, north) < 1.5).sum() == 1
