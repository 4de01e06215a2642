from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_maps import PLAIN_HEAD, maps_of

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.detector import Detector, Settings
from uavdet_ros.perception.frame import LAYOUTS, Frame, decode_image
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_ros.perception.tiling import Tiles, cut

INFO = ModelInfo("test", ("car", "person"), 320, 0.25, 32, 0, 0.5, "none", head=PLAIN_HEAD)
# In a 960x540 frame cut 3x3: too small to see untiled, in an overlap, and across four tiles.
OBJECTS = [[42, 42, 45, 45], [630, 60, 646, 80], [200, 120, 460, 260], [944, 524, 960, 540]]


class BrightPatches:
    """A backend that finds each bright patch of at least two input pixels a side."""

    def __init__(self, fixed_shape=None, batch=None, top_k=2000):
        self.fixed_shape, self.batch, self.runs = fixed_shape, batch, 0
        self.top_k = top_k

    def input_buffer(self, height, width, batch=1):
        count = self.batch or batch
        self.images = np.full((count, *(self.fixed_shape or (height, width)), 3), 255, np.uint8)
        self.rows = np.zeros((count, self.top_k, 6), np.float32)  # reused, as a GPU's outputs are
        return self.images

    def run(self):
        self.runs += 1
        self.rows[:] = 0
        for rows, image in zip(self.rows, self.images, strict=True):
            xywh = cv2.connectedComponentsWithStats(np.uint8(image[..., 1] > 127))[2][1:, :4]
            xywh = xywh[(xywh[:, 2:] >= 2).all(axis=1)][: self.top_k]
            rows[: len(xywh), :4] = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
            rows[: len(xywh), 4] = 0.9
        return maps_of(self.rows, self.images.shape[1], 2)


def scene(objects=OBJECTS, scale=1):
    pixels = np.zeros((540 * scale, 960 * scale), np.uint8)
    for x1, y1, x2, y2 in np.multiply(objects, scale):
        pixels[y1:y2, x1:x2] = 255
    return pixels


def tiled(tiles="auto", info=INFO, **backend):
    return Detector(BrightPatches(**backend), info, tiles=Tiles.parse(tiles))


def assert_objects(detector, frame, objects=OBJECTS, within_px=0):
    found = detector.detect(frame).detections.xyxy.tolist()
    np.testing.assert_allclose(sorted(found), sorted(map(list, objects)), atol=within_px)


@pytest.mark.parametrize(
    ("texts", "meant"),
    [
        (("none", "off", "False", "0", "1", "1x1"), "none"),
        (("auto", "on", "true"), "auto"),
        (("2x2", "2", " 2X2 "), "2x2"),
        (("16x1",), "16x1"),
    ],
)
def test_the_usual_spellings_are_understood(texts, meant):
    assert {str(Tiles.parse(text)) for text in texts} == {meant}


@pytest.mark.parametrize("text", ["", "2x", "0x2", "17x1", "640", "-2", "2x2x2", "9" * 5000])
def test_anything_else_is_refused_in_a_line(text):
    with pytest.raises(UavdetError, match=r"^tiles is .{2,40}; give none, auto, or COLUMNSxROWS"):
        Tiles.parse(text)


@pytest.mark.parametrize(
    ("size", "grid", "shape"),
    [
        ((1920, 1080), (1, 1), "1280x736"),
        ((2560, 1440), (2, 2), "1376x768x5"),
        ((3840, 2160), (3, 3), "1376x800x5"),
        ((2160, 3840), (3, 3), "800x1376x5"),
        ((5472, 3648), (5, 5), "1216x800x6"),
        ((7680, 4320), (6, 6), "1408x800x5"),
        ((8000, 600), (6, 1), "1472x608x4"),
        ((32000, 2500), (16, 4), "1504x480x8"),
    ],
)
def test_auto_cuts_large_frames_into_tiles_near_the_input_size(size, grid, shape):
    laid = Tiles.parse("auto").lay_out(*size, 1280)
    assert ((laid.columns, laid.rows), str(laid.input_shape(32))) == (grid, shape)


counts, sides = st.integers(1, 16), st.one_of(st.integers(1, 300), st.integers(300, 9000))


@given(sides, sides, st.one_of(st.none(), st.tuples(counts, counts)), st.sampled_from([32, 1280]))
def test_tiles_cover_the_frame_overlap_and_fit_a_bounded_batch(width, height, asked, input_size):
    grid = Tiles(asked).lay_out(width, height, input_size)
    rectangles = grid.rectangles()
    assert rectangles[0].tolist() == [0, 0, width, height] and len(rectangles) <= 257
    tiles = rectangles[1:] if len(rectangles) > 1 else rectangles
    for axis, side in enumerate((width, height)):
        starts, ends = np.unique(tiles[:, axis]), np.unique(tiles[:, axis + 2])
        assert (starts[0], ends[-1]) == (0, side)
        assert (ends[:-1] - starts[1:] >= 0.06 * ends[0]).all()
    assert np.prod(grid.input_shape(32)) <= 6e6


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_tile_has_the_pixels_of_its_part_of_the_frame_in_every_layout(name, dtype):
    layout, random = LAYOUTS[name], np.random.default_rng(0)
    shape = (206, 310) if layout.channels == 1 else (206, 310, layout.channels)
    # Darker to the left, so that a tile stretched by itself would differ.
    pixels = (random.random(shape).T * 60).T + np.arange(310).reshape(
        -1, *[1] * (len(shape) - 2)
    ) / 2
    stride, chroma = layout.chroma_stride, None
    if stride:
        chroma = random.integers(256, size=(206 // stride, 310 // stride, 2), dtype=np.uint8)
    frame = Frame(pixels.astype(np.uint8 if layout.is_yuv else dtype), name, chroma)
    rectangles, whole = Tiles((3, 3)).lay_out(310, 206, 320).rectangles(), frame.to_bgr()
    for tile, (left, top, right, bottom) in zip(cut(frame, rectangles), rectangles, strict=True):
        inside = np.s_[1:-1, 1:-1]  # demosaicing lacks neighbours at the rim
        assert (tile.to_bgr()[inside] == whole[top:bottom, left:right][inside]).all()


@pytest.mark.parametrize(("batch", "runs"), [(None, 1), (1, 10), (4, 3), (16, 1)])
def test_tiles_find_what_the_whole_frame_cannot_whatever_the_batch(batch, runs):
    frame, detector = Frame(scene(), "mono"), tiled(batch=batch)
    assert len(tiled("none").detect(frame).detections) == len(OBJECTS) - 1
    assert_objects(detector, frame, within_px=2)
    assert detector.backend.runs == runs


@pytest.mark.parametrize("tiles", ["auto", "2x2", "4x3", "1x3", "5x1"])
def test_a_square_nms_free_model_with_centred_padding_takes_tiles(tiles):
    info = replace(INFO, pad_centred=True, nms_iou=None)
    detector = tiled(tiles, info, fixed_shape=(320, 320), batch=1)
    assert_objects(detector, Frame(scene(OBJECTS[1:]), "mono"), OBJECTS[1:], within_px=2)


@pytest.mark.parametrize(("tiles", "reduction"), [("none", 4), ("3x3", 4), ("5x5", 2), ("auto", 1)])
def test_a_jpeg_is_decoded_with_the_detail_that_its_tiles_use(tiles, reduction):
    detector, objects = tiled(tiles), OBJECTS[1:]
    jpeg = cv2.imencode(".jpg", scene(objects, scale=4))[1].tobytes()
    frame = decode_image(jpeg, detector.decode_size)
    assert frame.reduction == reduction
    assert_objects(detector, frame, np.multiply(objects, 4), within_px=8)


def test_auto_leaves_a_small_frame_exactly_as_it_is_without_tiles():
    frame, detector = Frame(scene()[:270, :480], "mono"), tiled()
    assert detector.detect(frame).detections == tiled("none").detect(frame).detections
    assert detector.backend.images.shape == (1, 192, 320, 3)


def test_thousands_of_objects_survive_by_default_and_a_lower_limit_is_reported():
    crowd = [[x, y, x + 8, y + 8] for x in range(3, 950, 13) for y in range(3, 530, 13)]
    frame = Frame(scene(crowd), "mono")
    assert len(crowd) > 2900
    assert_objects(tiled(), frame, crowd)
    assert not tiled(top_k=4000).detect(frame).saturated
    assert tiled(top_k=4000).detect(frame, Settings(max_boxes=2000)).saturated
