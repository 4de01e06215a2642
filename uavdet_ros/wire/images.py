"""sensor_msgs/Image and CompressedImage to and from frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.frame import LAYOUTS, BadFrame, Frame, check_size, decode_image
from uavdet_ros.wire.cdr import PREAMBLE, Bytes, Reader, pack_string, pack_uint32
from uavdet_ros.wire.header import Header, pack_header, unpack_header

_OPENCV_DEPTHS = {
    "8U": "u1",
    "8S": "i1",
    "16U": "u2",
    "16S": "i2",
    "32S": "i4",
    "32F": "f4",
    "64F": "f8",
}
_SIZED_LAYOUTS = [name for name, layout in LAYOUTS.items() if not layout.is_yuv]

# Each encoding's layout and sample type. Writing uses the first name that fits.
ENCODINGS = {
    **{f"{name}{8 * size}": (name, f"u{size}") for name in _SIZED_LAYOUTS for size in (1, 2)},
    "yuv422": ("uyvy", "u1"),
    "yuv422_yuy2": ("yuyv", "u1"),
    **{name: (name, "u1") for name, layout in LAYOUTS.items() if layout.is_yuv},
    **{
        depth + channels: (name, sample)
        for depth, sample in _OPENCV_DEPTHS.items()
        for channels, name in (("C1", "mono"), ("C3", "bgr"), ("C4", "bgra"))
    },
}
_NAMES = {meaning: encoding for encoding, meaning in reversed(ENCODINGS.items())}


def read_image(cdr: Bytes) -> tuple[Header, Frame]:
    """Read a serialised Image. The frame is a view of `cdr`."""
    reader = Reader(cdr)
    header = unpack_header(reader)
    height, width = reader.fields("II")
    encoding = reader.string()
    (is_bigendian,) = reader.fields("B", alignment=1)
    step = reader.length()
    return header, frame_from_fields(height, width, encoding, is_bigendian, step, reader.octets())


def read_compressed_image(cdr: Bytes, input_size: int | None = None) -> tuple[Header, Frame]:
    """Read a serialised CompressedImage by its payload alone. `input_size` is decode_image's."""
    reader = Reader(cdr)
    header = unpack_header(reader)
    reader.octets()  # format: drivers disagree on what it means
    return header, decode_image(reader.octets(), input_size)


def frame_from_fields(
    height: int, width: int, encoding: str, is_bigendian: int, step: int, data: Any
) -> Frame:
    """Return a view of an Image's pixels; `data` is any contiguous buffer."""
    if encoding not in ENCODINGS:
        raise BadFrame(
            f"the image encoding {encoding[:40]!r} is not supported; set the camera to rgb8, bgr8, "
            "mono8, yuyv, nv12 or another encoding in docs/cameras.md"
        )
    check_size(width, height)
    name, sample = ENCODINGS[encoding]
    layout = LAYOUTS[name]
    dtype = np.dtype((">" if is_bigendian else "<") + sample)
    octets = np.frombuffer(data, np.uint8)
    described = f"a {width}x{height} {encoding} image with step {step}"

    chroma_rows = height // layout.chroma_stride if layout.chroma_stride else 0
    chroma_steps = 2 // layout.chroma_stride if layout.chroma_stride else 0
    rows = height + chroma_rows * chroma_steps
    if chroma_rows and len(octets) == step * height and len(octets) % rows == 0:
        # Some drivers keep step * height equal to the size by counting both planes in step.
        step = len(octets) // rows if len(octets) // rows >= width else step
    row_bytes = width * layout.channels * dtype.itemsize
    if step < row_bytes:
        raise BadFrame(f"{described} needs a step of {row_bytes} or more; check the camera driver")
    if len(octets) != rows * step:
        raise BadFrame(
            f"{described} needs {rows * step} bytes but has {len(octets)}; check the camera driver"
        )

    pixels = _plane(octets, dtype, (height, width, layout.channels), step)
    if not chroma_rows:
        return Frame(pixels, name)
    chroma_shape = (chroma_rows, width // layout.chroma_stride, 2)
    chroma = _plane(octets[height * step :], dtype, chroma_shape, step * chroma_steps)
    return Frame(pixels, name, chroma)


def _plane(
    octets: NDArray[np.uint8], dtype: "np.dtype[Any]", shape: tuple[int, int, int], step: int
) -> NDArray[Any]:
    channels = shape[2]
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    plane: NDArray[Any] = np.ndarray(shape, dtype, octets, strides=strides)
    return plane[..., 0] if channels == 1 else plane


def write_image(header: Header, frame: Frame) -> bytes:
    """Serialise a frame as an Image, in the layout that it has."""
    if frame.reduction > 1:
        frame = Frame(frame.to_bgr())
    dtype = frame.pixels.dtype
    encoding = _NAMES.get((frame.layout, dtype.str[1:]))
    if encoding is None:
        raise BadFrame(f"ROS has no encoding for {dtype} {frame.layout} pixels; convert them first")
    planes = [np.ascontiguousarray(p) for p in (frame.pixels, frame.chroma) if p is not None]
    fields = (
        pack_header(header)
        + pack_uint32(frame.height)
        + pack_uint32(frame.width)
        + pack_string(encoding, padded=False)
        + bytes([dtype.str[0] == ">"])
    )
    fields += bytes(-len(fields) % 4) + pack_uint32(planes[0][0].nbytes)
    size = pack_uint32(sum(plane.nbytes for plane in planes))
    return b"".join([PREAMBLE, fields, size, *(plane.data for plane in planes)])


def write_compressed_image(header: Header, data: Bytes, file_format: str = "jpeg") -> bytes:
    """Serialise an image file's bytes as a CompressedImage."""
    size = pack_uint32(memoryview(data).nbytes)
    return b"".join([PREAMBLE, pack_header(header), pack_string(file_format), size, data])
