import struct

import cv2
import numpy as np
import pytest
from imports import loaded_by

from uavdet_ros.perception.frame import BadFrame, Frame
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import ENCODINGS, frame_from_fields, read_image, write_image

HEADER = Header(7, 8, "camera")
HEIGHT, WIDTH = 96, 128
_y, _x = np.mgrid[:HEIGHT, :WIDTH]
# Smooth, so that subsampled colour loses little; each channel is different and spans 0 to 255.
SCENE = np.dstack([_x / _x.max(), _y / _y.max(), 1 - (_x + _y) / (_x + _y).max()])
SCENE = (SCENE * 255).round().astype(np.uint8)
DEPTHS = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}


def planes_of(encoding):
    """Encode SCENE (BGR) from the encoding's definition."""
    b, g, r = SCENE.transpose(2, 0, 1).astype(float)
    luma = 0.299 * r + 0.587 * g + 0.114 * b
    y, u, v = 16 + luma * 219 / 255, 128 + (b - luma) * 0.4957, 128 + (r - luma) * 0.6265
    y, u, v = (plane.round().astype(np.uint8) for plane in (y, u, v))
    packed = {"y": y[:, ::2], "Y": y[:, 1::2], "u": u[:, ::2], "v": v[:, ::2]}
    orders = {"yuv422": "uyvY", "uyvy": "uyvY", "yuv422_yuy2": "yuYv", "yuyv": "yuYv"}
    if encoding in orders:
        return [np.dstack([packed[name] for name in orders[encoding]])]
    if encoding.startswith("nv"):
        chroma = np.dstack([v, u] if encoding == "nv21" else [u, v])
        return [y, chroma if encoding == "nv24" else chroma[::2, ::2]]

    if encoding[0].isdigit():
        depth, channels = encoding.split("C")
        name, dtype = {"1": "mono", "3": "bgr", "4": "bgra"}[channels], np.dtype(DEPTHS[depth])
    else:
        name, dtype = encoding.rstrip("168"), np.dtype("u2" if encoding.endswith("16") else "u1")
    channel = {"b": b, "g": g, "r": r, "a": np.full_like(b, 255)}
    if name.startswith("bayer"):
        values = np.empty_like(b)
        for index, colour in enumerate(name[-4:]):
            cell = np.s_[index // 2 :: 2, index % 2 :: 2]
            values[cell] = channel[colour][cell]
    else:
        values = b if name == "mono" else np.dstack([channel[colour] for colour in name])
    values = values - 128 if dtype.kind != "u" else values
    return [(values if dtype.itemsize == 1 else values * 3 + 1000).astype(dtype)]


def fields_of(encoding, padding=0, big_endian=False):
    rows = []
    for index, plane in enumerate(planes_of(encoding)):
        plane = plane.astype(plane.dtype.newbyteorder(">" if big_endian else "<"), order="C")
        extra = padding * (2 if index and encoding == "nv24" else 1)
        rows += [row.tobytes() + b"\xaa" * extra for row in plane]
    fields = {"height": HEIGHT, "width": WIDTH, "encoding": encoding, "is_bigendian": big_endian}
    return {**fields, "step": len(rows[0]), "data": b"".join(rows)}


def network_input(frame, scale=1):
    """Resize into the middle of a larger buffer, as the detector does."""
    buffer = np.zeros((round(HEIGHT * scale) + 2, round(WIDTH * scale) + 3, 3), np.uint8)
    frame.resize_into(buffer[1:-1, 1:-2])
    return buffer[1:-1, 1:-2]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_input_that_is_stored_as_bgr_gets_the_same_colours(encoding):
    frame = frame_from_fields(**fields_of(encoding))
    for scale in (0.21, 0.66, 1, 1.7):
        expected = network_input(frame, scale)
        rgb = np.zeros((len(expected), expected.shape[1] + 2, 3), np.uint8)[:, 1:-1, ::-1]
        frame.resize_into(rgb)
        assert np.array_equal(rgb, expected)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_shows_the_scene_at_every_scale(encoding):
    frame = frame_from_fields(**fields_of(encoding))
    scene = SCENE[..., [0, 0, 0]] if frame.layout == "mono" else SCENE
    assert cv2.absdiff(frame.to_bgr(), scene).mean() < 1.5
    for scale in (0.21, 0.5, 0.66, 1, 1.7):
        rgb = network_input(frame, scale)
        assert cv2.absdiff(rgb, cv2.resize(scene[..., ::-1], rgb.shape[1::-1])).mean() < 1.5


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padded_rows_and_byte_order_change_nothing(encoding):
    clean = frame_from_fields(**fields_of(encoding))
    for padding, big_endian in ((1, False), (64, False), (0, True), (7, True)):
        frame = frame_from_fields(**fields_of(encoding, padding, big_endian))
        for scale in (0.3, 0.66, 1):
            assert (network_input(frame, scale) == network_input(clean, scale)).all()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_written_image_reads_back_as_a_view_of_the_message(encoding):
    frame = frame_from_fields(**fields_of(encoding, padding=8, big_endian=True))
    cdr = write_image(HEADER, frame)
    header, got = read_image(cdr)
    assert header == HEADER
    assert (got.to_bgr() == frame.to_bgr()).all()
    assert np.shares_memory(got.pixels, np.frombuffer(cdr, np.uint8))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_smallest_images_convert_or_are_refused(encoding):
    outcomes = []
    for side in (1, 2, 4):
        fields = fields_of(encoding)
        size = len(fields["data"]) * side * side // (HEIGHT * WIDTH)
        fields.update(height=side, width=side, step=fields["step"] * side // WIDTH)
        try:
            frame = frame_from_fields(**{**fields, "data": fields["data"][:size]})
        except BadFrame:
            continue
        outcomes.append((frame.to_bgr().shape, network_input(frame).shape))
    assert outcomes[-1] == ((4, 4, 3), SCENE.shape)


@pytest.mark.ros
@pytest.mark.parametrize(
    "encoding",
    # The encodings that the Python port of cv_bridge converts.
    ["rgb8", "bgr8", "rgba8", "bgra8", "mono8", "bayer_rggb8", "bayer_bggr8", "bayer_gbrg8"],
)
def test_colours_equal_cv_bridges(encoding):
    from cv_bridge import CvBridge
    from sensor_msgs.msg import Image

    fields = {**fields_of(encoding), "is_bigendian": 0}
    fields["data"] = np.random.default_rng(0).bytes(len(fields["data"]))
    expected = CvBridge().imgmsg_to_cv2(Image(**fields), "bgr8")
    assert (frame_from_fields(**fields).to_bgr() == expected).all()


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
def test_a_step_that_counts_both_planes_is_understood(encoding):
    fields = fields_of(encoding)
    frame = frame_from_fields(**{**fields, "step": len(fields["data"]) // HEIGHT})
    assert (frame.to_bgr() == frame_from_fields(**fields).to_bgr()).all()


@pytest.mark.parametrize(
    ("encoding", "change", "cause"),
    [
        ("rgb8", {"encoding": "h264"}, "'h264' is not supported"),
        ("rgb8", {"encoding": ""}, "'' is not supported"),
        ("rgb8", {"encoding": "bgra8"}, "step of 512 or more"),
        ("rgb8", {"step": 0}, "step of 384 or more"),
        ("rgb8", {"step": 2**32 - 1}, "but has 36864"),
        ("rgb8", {"height": 95}, "needs 36480 bytes but has 36864"),
        ("rgb8", {"height": 97}, "needs 37248 bytes but has 36864"),
        ("rgb8", {"data": b""}, "but has 0"),
        ("rgb8", {"width": 0}, "empty"),
        ("rgb8", {"width": 2**32 - 1}, "at most 32000"),
        ("yuyv", {"width": 127}, "even size"),
        ("nv12", {"width": 127}, "even size"),
        ("mono8", {"encoding": "nv12"}, "needs 18432 bytes but has 12288"),
    ],
)
def test_fields_that_disagree_are_named(encoding, change, cause):
    with pytest.raises(BadFrame, match=cause):
        frame_from_fields(**{**fields_of(encoding), **change})


def test_a_big_endian_message_is_read():
    fields = struct.pack(">iII4sIII6sBxII", 7, 8, 4, b"cam", 1, 2, 6, b"mono8", 0, 2, 2)
    header, frame = read_image(bytes(4) + fields + b"\x05\x06")
    assert (header, frame.pixels.tolist()) == (Header(7, 8, "cam"), [[5, 6]])


def test_an_8k_frame_is_read():
    pixels = np.zeros((4320, 7680), np.uint8)
    pixels[2160:] = 200
    rgb = network_input(read_image(write_image(HEADER, Frame(pixels, "mono")))[1])
    assert (rgb[:47] == 0).all() and (rgb[49:] == 200).all()


def test_reading_images_needs_no_part_of_ros():
    assert not {"cv_bridge", "rclpy", "sensor_msgs"} & loaded_by("uavdet_ros.wire.images")
