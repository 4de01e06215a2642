import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_tiffs import tiff
from PIL import Image, ImageOps

from uavdet_ros.perception.frame import BadFrame, Frame, decode_image

NOISE = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
SMOOTH = cv2.resize(NOISE[:3, :4], (64, 48))
KINDS = ["JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "AVIF", "JPEG2000", "GIF"]


def resized(frame, height, width):
    rgb = np.empty((height, width, 3), np.uint8)
    frame.resize_into(rgb)
    return rgb


def encoded(suffix, pixels=NOISE, *options):
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def saved(pixels, kind, mode="RGB", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels[..., ::-1]).convert(mode).save(stream, kind, **options)
    return stream.getvalue()


def as_pillow_shows(data):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return np.array(upright.convert("RGB"), int)[..., ::-1]


def thermal_scene():
    return np.random.default_rng(0).integers(29_000, 29_200, (64, 80)).astype(np.uint16)


def with_chunk(png, before, kind, content):
    start, body = png.index(before) - 4, kind + content
    chunk = struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))
    return png[:start] + chunk + png[start:]


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_format_is_read_whole_and_refused_if_cut_short(kind, mode):
    data = saved(SMOOTH, kind, mode)
    assert np.abs(decode_image(data).to_bgr() - as_pillow_shows(data)).mean() < 1
    for length in (len(data) // 4, len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(BadFrame, match="cut short"):
            decode_image(data[:length])


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "MPO", "PNG", "WEBP", "AVIF"])
def test_every_exif_orientation_is_applied_once(kind, orientation):
    data = saved(
        SMOOTH, kind, exif=exif_of(orientation if kind != "AVIF" else orientation % 9 or 1)
    )
    assert np.abs(decode_image(data).to_bgr() - as_pillow_shows(data)).mean() < 1


def test_exif_after_the_pixels_of_a_png_is_applied():
    data = with_chunk(encoded(".png", thermal_scene()), b"IEND", b"eXIf", exif_of(8)[6:])
    assert np.array_equal(decode_image(data).pixels, np.rot90(thermal_scene()))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_leaves_the_image_as_it_is_stored():
    assert decode_image(saved(NOISE, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff")).width == 64


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif", ".jp2"])
def test_16_bit_grey_keeps_its_depth(suffix):
    lossless = (cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000) if suffix == ".jp2" else ()
    data = encoded(suffix, thermal_scene(), *lossless)
    assert np.array_equal(decode_image(data).pixels, thermal_scene())


def test_jpeg_2000_bands_that_are_marked_as_grey_are_all_read():
    data = bytearray(saved(NOISE, "JPEG2000"))
    data[data.index(b"colr") + 10] = 17  # as GDAL writes three bands of 16 bits
    assert np.array_equal(decode_image(bytes(data)).pixels, NOISE)


@pytest.mark.parametrize(("mode", "signed"), [("L", True), ("LA", False)])
def test_a_kind_of_jpeg_2000_that_is_not_read_is_not_called_damaged(mode, signed):
    data = bytearray(saved(NOISE, "JPEG2000", mode))
    data[data.index(b"\xff\x4f\xff\x51") + 42] |= 0x80 * signed
    with pytest.raises(BadFrame, match="JPEG 2000 files are not supported"):
        decode_image(bytes(data))


@pytest.mark.parametrize("declared_by", ["alpha", "tRNS"])
def test_a_transparent_margin_is_black_and_takes_no_contrast(declared_by):
    scene = thermal_scene()
    scene[:, :30] = 1234
    if declared_by == "alpha":
        alpha = np.uint16(65_535) * (scene != 1234)
        data = encoded(".png", np.dstack([scene, scene, scene, alpha]))
    else:
        data = with_chunk(encoded(".png", scene), b"IDAT", b"tRNS", struct.pack(">H", 1234))
    shown = decode_image(data).to_bgr()
    assert cv2.absdiff(shown[:, 30:], Frame(scene[:, 30:], "mono").to_bgr()).max() <= 1
    assert not shown[:, :30].any()


@pytest.mark.parametrize("data", [b"P5 3 1 15\n\0\5\x0f", b"P2 3 1 15\n0 5 15\n"])
def test_a_pgm_is_scaled_by_its_own_white(data):
    assert decode_image(data).pixels.tolist() == [[0, 85, 255]]


def test_an_alpha_channel_of_zeros_hides_nothing():
    data = encoded(".png", np.dstack([NOISE, np.zeros((48, 64), np.uint8)]))
    assert np.array_equal(decode_image(data).pixels, NOISE)


def test_a_radiometric_jpeg_gives_its_visible_image():
    plain, thermal = encoded(".jpg"), thermal_scene().tobytes() + b"\xff\xd9"
    data = plain[:2] + b"\xff\xe3" + struct.pack(">H", len(thermal) + 2) + thermal + plain[2:]
    assert np.array_equal(decode_image(data).pixels, decode_image(plain).pixels)
    with pytest.raises(BadFrame, match="cut short"):
        decode_image(data[:-100])


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_is_not_taken_for_its_first_frame(kind):
    data = saved(SMOOTH, kind, save_all=True, append_images=[Image.new("RGB", (64, 48))])
    with pytest.raises(BadFrame, match="is an animation"):
        decode_image(data)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heix", "HEIC"),
        (b"NITF02.10", "NITF"),
        (b"EHFA_HEADER_TAG", "ERDAS Imagine"),
        (b"\xff\x0a\xfa\x7f", "JPEG XL"),
        (b"\0\0\0\x0cJXL \r\n\x87\n", "JPEG XL"),
        (b"II*\0\x10\0\0\0CR\x02\0", "camera raw"),
        (b"\0\0\0\x18ftypcrx ", "camera raw"),
        (b"FUJIFILMCCD-RAW ", "camera raw"),
        (b"v/1\x01\x02\0\0\0", "OpenEXR"),
        (b"\0\0\0\x18ftypisom", "MP4 video"),
        (tiff(NOISE, {254: 1, 50706: [1, 4]}), "DNG"),
        (tiff(NOISE, {254: 1, 330: 8}), "camera raw"),
        (tiff(NOISE[..., 0], {262: 32803}), "camera raw"),
        (encoded(".jpg").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"), "16-bit JPEG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(data, name):
    with pytest.raises(BadFrame, match=name):
        decode_image(data + bytes(100))


SMALL = [saved(NOISE[:8, :8], kind) for kind in KINDS] + [tiff(thermal_scene()[:8, :8], big=True)]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(SMALL), st.integers(0, 400), st.sampled_from([0, 1, 2, 3, 16, 127, 255]))
def test_a_damaged_byte_gives_an_image_or_a_refusal(data, place, value):
    data = bytearray(data)
    data[place % len(data)] = value
    try:
        frame = decode_image(data)
    except BadFrame as error:
        assert ";" in str(error)
    else:
        assert resized(frame, 8, 8).shape == (8, 8, 3)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".ppm", ".tiff", ".webp"])
def test_files_decode_as_opencv_reads_them(suffix):
    data = encoded(suffix)
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    assert (decode_image(data).to_bgr() == expected).all()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "RGBA"), ("PNG", "P"), ("PNG", "LA"), ("PNG", "1"), ("JPEG", "L"), ("JPEG", "CMYK")],
)
def test_alpha_palettes_grey_and_cmyk_decode(kind, mode):
    data = saved(cv2.GaussianBlur(NOISE, (0, 0), 2), kind, mode)
    expected = np.array(Image.open(io.BytesIO(data)).convert("RGB"), int)[..., ::-1]
    assert np.abs(decode_image(data).to_bgr() - expected).max() <= 3


@pytest.mark.parametrize(
    "data",
    [
        encoded(".jpg"),
        encoded(".jpg", NOISE, cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
        saved(NOISE, "JPEG", icc_profile=encoded(".jpg", NOISE[:8, :8])),
        encoded(".png"),
    ],
    ids=["baseline", "progressive", "another-jpeg-in-the-header", "png"],
)
def test_an_image_cut_anywhere_is_refused(data):
    assert decode_image(data + bytes(100)).width == 64
    for length in range(0, len(data) - 12, 37):
        for padding in (b"", bytes(100)):
            with pytest.raises(BadFrame):
                decode_image(data[:length] + padding)


def test_a_png_chunk_that_claims_gigabytes_never_reaches_the_decoder(monkeypatch):
    data = bytearray(encoded(".png"))
    data[data.index(b"IDAT") - 4] = 0x7F
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(BadFrame, match="damaged"):
        decode_image(data)


@pytest.mark.parametrize(("tag", "harmless"), [(278, 2**32 - 1), (279, NOISE.size)])
def test_a_tiff_strip_that_claims_too_many_rows_or_bytes_is_refused(tag, harmless):
    data = bytearray(saved(NOISE, "TIFF"))
    value = data.index(struct.pack("<HHI", tag, 4, 1)) + 8
    struct.pack_into("<I", data, value, harmless)
    assert (decode_image(data).pixels == NOISE).all()
    struct.pack_into("<I", data, value, 400_000_000)
    with pytest.raises(BadFrame, match="TIFF image is damaged"):
        decode_image(data)


def test_a_drone_photo_with_a_thumbnail_and_a_preview_is_refused_if_cut_short():
    thumbnail, preview = encoded(".jpg", NOISE[:8, :8]), Image.new("RGB", (8, 8))
    exif = Image.Exif()
    exif[0x927C] = thumbnail  # MakerNote
    data = saved(NOISE, "MPO", save_all=True, append_images=[preview], exif=exif.tobytes())
    assert decode_image(data).width == 64
    with pytest.raises(BadFrame, match="JPEG image is cut short"):
        decode_image(data[: data.index(b"\xff\xd9\xff\xd8") - 100])


@pytest.mark.parametrize("side", [9000, 12_000, 30_000])
def test_a_huge_claimed_size_is_refused_before_decoding(side):
    data = bytearray(encoded(".jpg"))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    with pytest.raises(BadFrame, match="80 megapixels"):
        decode_image(data)


@pytest.mark.parametrize(
    ("size", "input_size", "reduction"),
    [
        ((3840, 2160), 1280, 2),
        ((3840, 2160), 640, 4),
        ((3840, 2160), 2048, 1),
        ((3840, 2160), None, 1),
        ((3841, 2160), 1280, 1),
        ((1920, 1080), 640, 2),
        ((1920, 1080), 1280, 1),
        ((1360, 768), 640, 1),
    ],
)
def test_only_large_jpegs_are_decoded_small_and_they_keep_their_size(size, input_size, reduction):
    data = encoded(".jpg", cv2.resize(NOISE, size))
    frame = decode_image(data, input_size)
    assert (frame.reduction, frame.width, frame.height) == (reduction, *size)
    assert frame.to_bgr().shape == (size[1], size[0], 3)
    assert cv2.absdiff(resized(frame, 360, 640), resized(decode_image(data), 360, 640)).mean() < 1


TEXTURED = cv2.resize(NOISE // 2 + 60, (322, 240), interpolation=cv2.INTER_CUBIC)
WITHOUT_CHECKSUM = [(kind, {}) for kind in ("BMP", "PPM", "TIFF", "WEBP", "AVIF")] + [
    ("WEBP", {"method": 0}),
    ("WEBP", {"lossless": True}),
    ("WEBP", {"lossless": True, "method": 0, "quality": 0}),
    ("WEBP", {"exif": exif_of(1) + bytes(4000)}),
]


@pytest.mark.parametrize(("kind", "options"), WITHOUT_CHECKSUM)
def test_a_file_whose_end_was_never_written_is_refused(kind, options):
    data = saved(TEXTURED, kind, **options)
    for length in (len(data) // 4, len(data) // 2, len(data) * 3 // 4):
        with pytest.raises(BadFrame, match="damaged"):
            decode_image(data[:length].ljust(len(data), b"\0"))


@pytest.mark.parametrize(("kind", "options"), WITHOUT_CHECKSUM)
def test_a_black_margin_is_not_taken_for_lost_bytes(kind, options):
    rows, columns = np.indices(TEXTURED.shape[:2])
    inside = np.abs(rows - 120)
    for shown in (inside < 30, (inside < 30) & (columns < 200), inside + columns / 20 < 60):
        data = saved(TEXTURED * shown[..., None], kind, **options)
        assert np.abs(decode_image(data).to_bgr() - as_pillow_shows(data)).mean() < 1
