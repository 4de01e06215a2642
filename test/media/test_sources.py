import av
import cv2
import numpy as np
import pytest
import rasterio
from labelled_sets import grey, write_bag, write_files
from PIL import Image

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.sources import open_source, without_credentials
from uavdet_ros.media.video_writer import VideoWriter


def levels(source):
    return [round(each.frame.to_bgr().mean() / 40) for each in source]


def write_video(path, count=5):
    with VideoWriter(path, 25) as video:
        for index in range(count):
            video.write(grey(40 * index))
    return path


def test_a_folder_is_read_in_natural_order_past_a_bad_frame(tmp_path):
    files = {"f10.png": None, "f2.JPG": None, "f1.jpeg": None, "f3.jpg": "no", "._f4.jpg": "no"}
    reports = []
    source = open_source(str(write_files(tmp_path, files)), reports.append)
    assert [each.name.rpartition("/")[2] for each in source] == ["f1.jpeg", "f2.JPG", "f10.png"]
    assert source.bad_frames == len(reports) == 1 and "f3.jpg" in reports[0]


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    (only,) = open_source(str(tmp_path / "a.jpg"))
    assert (only.frame.width, only.frame.height) == (20, 40)


def test_a_video_gives_its_frames_and_times_and_can_start_over(tmp_path):
    source = open_source(str(write_video(tmp_path / "flight 1: a#b.mp4")))
    assert (source.rate_hz, source.count, source.live) == (25, 5, False)
    assert levels(source) == [0, 1, 2, 3, 4]
    assert [each.stamp_ns for each in source] == [40_000_000 * index for index in range(5)]


def test_a_rotated_video_is_turned_as_players_turn_it(tmp_path):
    picture = grey(0)
    picture[:50, :100] = 255
    with VideoWriter(tmp_path / "a.mp4", 25) as video:
        video.write(picture)
    data = bytearray((tmp_path / "a.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    clockwise = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4")
    data[matrix : matrix + 36] = clockwise.tobytes()
    (tmp_path / "a.mp4").write_bytes(data)
    (only,) = open_source(str(tmp_path / "a.mp4"))
    assert only.frame.pixels.shape[:2] == (200, 100) and only.frame.pixels[10, 90, 0] > 200


def test_written_video_is_h264_whatever_the_frames_sizes(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 29.97) as video:
        for size in ((101, 51), (300, 400), (20, 10)):
            video.write(grey(200, *size))
        assert not (tmp_path / "a.mp4").exists()
    with av.open(str(tmp_path / "a.mp4")) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            102,
            52,
        )
    assert cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3


def test_a_bag_gives_its_stamps_and_rate_and_lists_several_cameras(tmp_path):
    bag = str(write_bag(tmp_path / "bag", cameras=("/left", "/right")))
    with pytest.raises(UavdetError, match=r"several .* /left, /right"):
        open_source(bag)
    source = open_source(bag, topic="/right")
    assert source.rate_hz == pytest.approx(10)
    assert [each.stamp_ns // 10**8 for each in source] == [1000, 1001, 1002]


@pytest.mark.parametrize(
    ("files", "name", "cause"),
    [
        ({}, "gone.mp4", "does not exist"),
        ({}, "", "holds no image"),
        ({"a.mp4": "text"}, "a.mp4", "cannot open"),
        ({"a.txt": "text\n" * 200}, "a.txt", "no video|cannot open"),
        ({"a.png": "text"}, "a.png", "no frame that can be read"),
        ({"a.mcap": "text"}, "a.mcap", "not a ROS bag"),
    ],
)
def test_a_source_with_no_frames_is_refused(tmp_path, files, name, cause):
    with pytest.raises(UavdetError, match=cause):
        list(open_source(str(write_files(tmp_path, files) / name)))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://me:p@ss@camera.test:554/main", "rtsp://camera.test:554"),
        ("rtsp://me:pa/ss@camera.test/main", "rtsp://..."),
        ("rtsp://camera.test/user=me&password=pass", "rtsp://camera.test"),
        ("srt://camera.test:9000?passphrase=pass", "srt://camera.test:9000"),
        ("rtsp:/me:pass@camera.test", "..."),
        ("flights/a@b.mp4", "flights/a@b.mp4"),
    ],
)
def test_only_a_streams_host_is_ever_shown(text, shown):
    assert without_credentials(text) == shown


@pytest.mark.parametrize("text", ["/dev/video987", "987"])
def test_a_missing_device_is_called_one(text):
    with pytest.raises(UavdetError, match="device /dev/video987 does not exist; connect the cam"):
        open_source(text)


@pytest.mark.parametrize(
    ("driver", "written", "given", "name"),
    [
        ("GPKG", "map.gpkg", "map.gpkg", "GeoPackage"),
        ("ENVI", "map.dat", "map.dat", "ENVI"),
        ("ENVI", "map", "map", "ENVI"),
        ("ENVI", "map.bsq", "map.hdr", "ENVI"),
    ],
)
def test_a_map_in_another_format_is_refused_by_name(tmp_path, driver, written, given, name):
    profile = {"dtype": "uint8", "crs": "EPSG:32632", "transform": rasterio.Affine.scale(2, -2)}
    with rasterio.open(tmp_path / written, "w", driver, 8, 8, 3, **profile) as file:
        file.write(np.ones((3, 8, 8), np.uint8))
    said = []
    try:
        list(open_source(tmp_path / given, said.append))
    except UavdetError as error:
        said.append(str(error))
    assert f"{name} files are not supported; convert" in said[0]


def test_the_videos_and_folders_beside_a_folders_images_are_not_passed_over_in_silence(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((8, 8), np.uint8))
    (tmp_path / "b.MP4").touch()
    for name in ("c", ".hidden"):
        (tmp_path / name).mkdir()
    said = []
    assert len(list(open_source(tmp_path, said.append))) == len(said) == 1
    assert said[0].endswith("are read, and not b.MP4 and 1 more")
