import io
import sys

import cv2
import numpy as np
import pytest
import rasterio
from made_up_tiffs import COLOUR_MAP, EXTRA, NO_DATA, ORIENTATION, PHOTOMETRIC, SUBFILE, tiff
from PIL import Image

from uavdet_ros.perception.frame import BadFrame, Frame, decode_image

RGB = np.random.default_rng(0).integers(1, 120, (40, 56, 3), dtype=np.uint8)
GREY = RGB[..., 0]
OFFSETS = {"u1": 0, "u2": 3000, "i2": -60, "u4": 100_000, "i4": -60, "f4": -20.5, "f8": 273.25}
UPRIGHT = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.swapaxes(0, 1),
    6: lambda image: np.rot90(image, -1),
    7: lambda image: np.rot90(image, 2).swapaxes(0, 1),
    8: np.rot90,
}


def typed(pixels, dtype):
    return (pixels.astype(float) + OFFSETS[dtype]).astype(dtype)


def shown(pixels):
    return Frame(np.ascontiguousarray(pixels), "mono" if pixels.ndim == 2 else "rgb").to_bgr()


def assert_shows(data, expected, needs_gdal=False):
    """Without rasterio, a layout that needs it may be refused, but never misread."""
    images = [decode_image(data).to_bgr()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "rasterio", None)
        try:
            images.append(decode_image(data).to_bgr())
        except BadFrame as error:
            assert "TIFF needs rasterio" in str(error) and (needs_gdal or "BigTIFF" in str(error))
    for image in images:
        assert image.shape == expected.shape and np.abs(image - expected.astype(int)).max() <= 1


@pytest.mark.parametrize(
    "layout",
    [{}, {"tile": 32}, {"planar": True}, {"planar": True, "tile": 16}, {"order": ">", "big": True}],
    ids=str,
)
@pytest.mark.parametrize("dtype", OFFSETS)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_every_type_and_layout_gives_the_same_image(pixels, dtype, layout):
    pixels = typed(pixels, dtype)
    deep_planes = "planar" in layout and pixels.ndim == 3 and dtype != "u1"
    assert_shows(tiff(pixels, **layout), shown(pixels), deep_planes or dtype in ("u4", "i4", "f8"))


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize(("dtype", "tile"), [("u1", None), ("u1", 16), ("u2", 16), ("f8", None)])
def test_every_orientation_is_applied_once(dtype, tile, orientation):
    pixels = typed(RGB, dtype)
    data = tiff(pixels, {ORIENTATION: orientation}, tile=tile)
    assert_shows(data, UPRIGHT[orientation](shown(pixels)), dtype == "f8")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "u4"])
def test_min_is_white_is_inverted(dtype):
    pixels = typed(GREY, dtype)
    assert_shows(tiff(pixels, {PHOTOMETRIC: 0}), 255 - shown(pixels), dtype == "u4")


@pytest.mark.parametrize(
    ("dtype", "fill"), [("u2", 0), ("u2", 40_000), ("i2", -5000), ("f4", -1234.56), ("f4", np.nan)]
)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_a_no_data_margin_is_black_and_takes_no_contrast(pixels, dtype, fill):
    pixels = typed(pixels, dtype)
    expected = np.pad(shown(pixels[:, 30:]), [(0, 0), (30, 0), (0, 0)])
    pixels[:, :30] = fill
    assert_shows(tiff(pixels, {NO_DATA: str(fill)}), expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_a_transparent_margin_is_black_and_takes_no_contrast(pixels, dtype):
    pixels, alpha = typed(pixels, dtype), np.full(GREY.shape, 255, dtype)
    expected = np.pad(shown(pixels[:, 30:]), [(0, 0), (30, 0), (0, 0)])
    pixels[:, :30], alpha[:, :30] = 250, 0
    data = tiff(np.dstack([pixels, alpha]), {EXTRA: 2})
    assert_shows(data, expected, pixels.ndim == 2 or dtype == "f4")


@pytest.mark.parametrize("meaning", [0, 2], ids=["unspecified", "called-alpha"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_near_infrared_band_does_not_darken_the_colours(dtype, meaning):
    pixels = typed(RGB, dtype)
    assert_shows(tiff(np.dstack([pixels, pixels[::-1, :, 0]]), {EXTRA: meaning}), shown(pixels))


def test_three_bands_that_are_not_named_are_red_green_and_blue():
    pixels = typed(RGB, "u2")
    assert_shows(tiff(pixels, {PHOTOMETRIC: 1, EXTRA: [0, 0]}), shown(pixels), needs_gdal=True)


def test_many_bands_that_are_not_named_are_refused():
    with pytest.raises(BadFrame, match=r"5.band"):
        decode_image(tiff(typed(RGB[..., [0, 1, 2, 0, 1]], "u2"), {EXTRA: [0] * 4}))


def test_a_palette_gives_its_colours():
    colours = np.random.default_rng(0).integers(256, size=(256, 3), dtype=np.uint8)
    data = tiff(GREY, {PHOTOMETRIC: 3, COLOUR_MAP: colours.T.ravel().astype(int) * 257})
    assert_shows(data, shown(colours[GREY]))


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group4"), ("CMYK", "tiff_lzw"), ("RGB", "packbits"), ("YCbCr", "jpeg"), ("L", "jpeg")],
)
def test_other_colour_spaces_and_compressions_are_read(mode, compression):
    file = io.BytesIO()
    image = Image.fromarray(cv2.resize(RGB[:2, :2] * 2, (56, 40))).convert(mode)
    image.save(file, "TIFF", compression=compression)
    assert_shows(file.getvalue(), shown(np.array(Image.open(file).convert("RGB"))))


def test_a_geotiffs_own_tags_print_no_warning(capfd):
    decode_image(tiff(GREY, {NO_DATA: "0", 34735: [1, 1, 0, 0]}))
    assert capfd.readouterr() == ("", "")


def test_overviews_and_thumbnails_are_passed_over():
    more = [(RGB[::2, ::2], {SUBFILE: 1}), (RGB[::4, ::4], {})]
    assert_shows(tiff(RGB, more=more, big=True, tile=16), shown(RGB))


@pytest.mark.parametrize("first", [RGB, RGB[::4, ::4]], ids=["stack", "thumbnail-first"])
def test_a_file_of_several_pages_is_not_taken_for_its_first(first):
    with pytest.raises(BadFrame, match="multi-page TIFF"):
        decode_image(tiff(first, more=[(RGB, {})]))


def test_without_rasterio_a_layout_is_named_with_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(BadFrame, match=r"planar TIFF needs rasterio; .* install python3-rasterio"):
        decode_image(tiff(typed(RGB, "u2"), planar=True))


def geotiff(path, pixels, edit=lambda file: None, **options):
    rows, columns, count = np.atleast_3d(pixels).shape
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.1, 0, 5e5, 0, -0.1, 5e6)}
    shape = {"width": columns, "height": rows, "count": count, "dtype": pixels.dtype.name}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", driver="GTiff", **shape, **place, **options) as file,
    ):
        file.write(np.atleast_3d(pixels).transpose(2, 0, 1))
        edit(file)
    return path.read_bytes()


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"compress": "zstd"}),
        ("u1", {"compress": "lzw", "predictor": 2, "interleave": "band"}),
        ("u2", {"compress": "lzw", "predictor": 2, "tiled": True, "photometric": "rgb"}),
        ("u2", {"nbits": 12}),
        ("i2", {"compress": "deflate", "predictor": 2, "photometric": "rgb"}),
        ("f4", {"compress": "deflate", "predictor": 3, "photometric": "rgb"}),
        ("f4", {"compress": "zstd", "bigtiff": "yes"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_geotiffs_with_overviews_are_read_as_gdal_writes_them(tmp_path, pixels, dtype, options):
    pixels = typed(pixels, dtype)
    options = options | ({"photometric": "minisblack"} if pixels.ndim == 2 else {})
    data = geotiff(tmp_path / "a.tif", pixels, lambda file: file.build_overviews([2, 4]), **options)
    assert_shows(data, shown(pixels), options.get("compress") not in ("lzw", "deflate"))


def test_a_multispectral_map_is_read_by_its_bands_names_and_its_mask(tmp_path):
    def describe(file):
        file.descriptions = ("Blue", "Green", "Red", "Red edge", "NIR")
        file.write_mask(np.broadcast_to(np.arange(56) >= 30, GREY.shape).copy())

    pixels = typed(RGB, "u2")
    expected = np.pad(shown(pixels[:, 30:]), [(0, 0), (30, 0), (0, 0)])
    pixels[:, :30] = 9
    data = geotiff(tmp_path / "a.tif", pixels[..., [2, 1, 0, 0, 1]], describe)
    assert_shows(data, expected, needs_gdal=True)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("compression", ["none", "lzw", "deflate", "packbits"])
def test_a_tiff_with_its_tags_first_whose_end_was_never_written_is_refused(compression, tiled):
    import rasterio

    pixels = np.random.default_rng(0).integers(30, 256, (3, 256, 512), np.uint8)
    pixels[:, -20:] = 0
    shape = {"count": 3, "height": 256, "width": 512, "dtype": "uint8"}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", compress=compression, tiled=tiled, **shape) as file:
            file.write(pixels)
        data = memory.read()
    assert np.array_equal(decode_image(data).to_bgr()[..., ::-1], pixels.transpose(1, 2, 0))
    with pytest.raises(BadFrame, match="damaged"):
        decode_image(data[: len(data) * 3 // 4].ljust(len(data), b"\0"))
