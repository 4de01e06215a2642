import numpy as np
import pytest

from uavdet_ros.perception.frame import BadFrame, Frame, input_shape

NOISE = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)


def resized(frame, height, width):
    rgb = np.empty((height, width, 3), np.uint8)
    frame.resize_into(rgb)
    return rgb


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((1920, 1080), (736, 1280)),
        ((1080, 1920), (1280, 736)),
        ((640, 480), (960, 1280)),
        ((9000, 1), (32, 1280)),
    ],
)
def test_the_input_takes_the_frames_shape(size, shape):
    assert input_shape(*size, 1280, 32) == shape


@pytest.mark.parametrize("shrink", [3, 4, 6, 7.5])
def test_a_tiny_object_does_not_flicker_as_it_crosses_a_large_frame(shrink):
    brightness, size = [], int(shrink) - 1  # under one input pixel: plain bilinear can miss it
    for offset in range(100, 124):
        pixels = np.zeros((240, 240), np.uint8)
        pixels[offset : offset + size, offset : offset + size] = 255
        side = round(240 / shrink)
        brightness.append(resized(Frame(pixels, "mono"), side, side)[..., 0].sum())
    ideal = 255 * size**2 / shrink**2
    assert 0.5 * ideal < min(brightness) and max(brightness) < 2 * ideal


def test_to_bgr_is_a_copy_that_can_be_drawn_on():
    pixels = np.frombuffer(NOISE.tobytes(), np.uint8).reshape(NOISE.shape)
    Frame(pixels).to_bgr()[:] = 0
    assert (pixels == NOISE).all()


@pytest.mark.parametrize(
    ("pixels", "layout", "cause"),
    [
        (NOISE, "hsv", "unknown pixel layout"),
        (NOISE, "mono", "not a mono image"),
        (NOISE[..., 0], "bgr", "not a bgr image"),
        (NOISE > 0, "bgr", "bool"),
        (NOISE[:0], "bgr", "empty"),
        (NOISE[..., 0], "nv12", "chroma plane"),
        (NOISE[:, :63, :2], "yuyv", "even size"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "mono", "80 megapixels"),
    ],
)
def test_pixels_that_are_no_image_are_refused(pixels, layout, cause):
    with pytest.raises(BadFrame, match=cause):
        Frame(pixels, layout)


def thermal_scene():
    return np.random.default_rng(0).integers(29_000, 29_200, (512, 640)).astype(np.uint16)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i2", "<i4", "<f4", ">f8"])
def test_a_narrow_range_is_stretched_despite_stuck_pixels(dtype):
    scene = thermal_scene()
    scene[0, :2] = 0, 32_000
    grey = Frame(scene.astype(dtype), "mono").to_bgr()[..., 0]
    assert np.ptp(grey[1:]) > 160
    assert grey[0, :2].tolist() == [0, 255]


def test_a_tiny_warm_object_stays_brighter_than_all_its_background():
    scene = thermal_scene()
    scene[101:103, 101:103] = 30_000
    grey = Frame(scene, "mono").to_bgr()[..., 0]
    assert (grey > 230).sum() == 4


def test_an_object_on_a_perfectly_flat_background_is_kept():
    scene = np.full((512, 640), 5000, np.uint16)
    assert not Frame(scene, "mono").to_bgr().any()
    scene[101, 101] = 5003
    assert Frame(scene, "mono").to_bgr()[101, 100:102, 0].tolist() == [0, 255]


def test_values_that_are_not_finite_do_not_spoil_the_rest():
    scene = np.float32([[np.nan, np.inf, -np.inf, 20, 21, 25]])
    assert Frame(scene, "mono").to_bgr()[0, :, 0].tolist() == [0, 255, 0, 0, 51, 255]
    assert not Frame(scene[:, :1], "mono").to_bgr().any()


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("u2", 0), ("u2", 65_535), ("i2", -32_768), ("f4", -9999), ("f4", -3.4e38), ("f4", np.nan)],
)
def test_a_margin_that_nothing_declares_does_not_take_the_contrast(dtype, fill):
    scene = thermal_scene().astype(dtype)
    whole = Frame(scene, "mono").to_bgr()
    scene[:, :400] = fill
    assert np.abs(Frame(scene, "mono").to_bgr() - whole.astype(int))[:, 400:].max() <= 1


def test_warm_objects_on_a_background_of_zeros_all_stay_visible():
    scene = np.zeros((512, 640), np.uint16)
    scene[:40, :40] = thermal_scene()[:40, :40]
    assert Frame(scene, "mono").to_bgr()[:40, :40].min() > 250
