import io
import struct

import pytest
from made_up_tiffs import ORIENTATION, tiff
from made_up_videos import number_on, numbered, write_video
from PIL import Image

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files, read_image, upright_size
from uavdet_ros.media.listing import list_sources
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.frame import BadFrame

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100)
DNG = tiff(numbered(0), {254: 1, 50706: [1, 4]})


def saved(kind, number=5, **options):
    file = io.BytesIO()
    Image.fromarray(numbered(number)).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a", "a.png", "a.mp4", "a.dat"])
@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "AVIF", "JPEG2000", "GIF"])
def test_a_still_is_read_as_one_whatever_its_name(tmp_path, kind, name):
    (tmp_path / name).write_bytes(saved(kind))
    for source in (open_source(tmp_path / name), list_sources([tmp_path / name])[0].open()):
        assert source.stills and [number_on(each.frame) for each in source] == [5]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.heic", HEIC, "HEIC"),
        ("a.mov", HEIC, "HEIC"),
        ("a.DNG", DNG, "DNG"),
        ("a.tga", saved("TGA"), "a still in the format .*Targa"),
        ("a.pcx", saved("PCX"), "a still in the format .*PCX"),
        ("a.ico", saved("ICO"), "a still in the format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_still_that_is_not_decoded_is_never_played_as_video(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UavdetError, match=cause):
        list(open_source(tmp_path / name))


def test_motion_jpeg_and_an_animated_gif_are_video(tmp_path):
    later = [Image.fromarray(numbered(number)) for number in range(1, 6)]
    (tmp_path / "a.gif").write_bytes(saved("GIF", 0, save_all=True, append_images=later))
    write_video(tmp_path / "a.mjpeg", 6, "mjpeg", "yuvj420p")
    (tmp_path / "a.bin").write_bytes((tmp_path / "a.mjpeg").read_bytes())
    for path in tmp_path.iterdir():
        assert [number_on(each.frame) for each in open_source(path)] == [*range(6)]


def test_a_folder_names_what_it_cannot_read_except_the_raw_twin_of_a_jpeg(tmp_path):
    for name, data in {"1.JPG": saved("JPEG"), "1.DNG": DNG, "2.DNG": DNG, "3.heic": HEIC}.items():
        (tmp_path / name).write_bytes(data)
    said = []
    for source in (
        open_source(tmp_path, said.append),
        list_sources([tmp_path])[0].open(said.append),
    ):
        said.clear()
        assert len(list(source)) == 1
        assert len(said) == 2 and "2.DNG: DNG" in said[0] and "3.heic: HEIC" in said[1]


def test_hidden_folders_are_not_listed_but_the_folder_itself_may_be_one(tmp_path):
    for name in ("a/1.png", ".ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "a/._1.png"):
        (tmp_path / ".set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / ".set" / name).touch()
    assert list_files(tmp_path / ".set", IMAGE_SUFFIXES, True) == [tmp_path / ".set/a/1.png"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_the_headers_size_is_the_decoded_images(tmp_path, kind):
    exif = Image.Exif()
    exif[ORIENTATION] = 7
    (tmp_path / "a").write_bytes(saved(kind, exif=exif.tobytes()))
    frame = read_image(tmp_path / "a")
    assert upright_size(tmp_path / "a") == (frame.width, frame.height) == (48, 64)


@pytest.mark.parametrize(
    "header",
    [
        tiff(numbered(0), {256: 90_000, 257: 60_000}, big=True),
        b"P5 90000 60000 65535\n",
        saved("BMP")[:18] + struct.pack("<ii", 90_000, 60_000) + saved("BMP")[26:],
    ],
    ids=["tiff", "pgm", "bmp"],
)
def test_a_file_larger_than_memory_is_refused_from_its_header(tmp_path, header):
    with (tmp_path / "a").open("wb") as file:
        file.write(header)
        file.truncate(2**39)
    with pytest.raises(BadFrame, match="90000x60000; reduce it"):
        read_image(tmp_path / "a")
    (tmp_path / "a").unlink()
