"""Time everything between a camera's message and the detections' bytes except the network.

    ./run python benchmarks/host_path.py [--frames SOURCE] [--json FILE]

One picture is scaled to each camera size. Prepared maps stand in for the network's output.
Times are medians of one thread's CPU time in milliseconds, so waiting for a core does not count.
"""

from collections.abc import Callable
from itertools import product
from time import thread_time

import cv2
import numpy as np
from common import argument_parser, real_frames, save, show
from numpy.typing import NDArray

from uavdet_ros.memory import reuse_freed_memory
from uavdet_ros.perception.backend import Level, to_levels
from uavdet_ros.perception.decoding import decode
from uavdet_ros.perception.detector import Detector
from uavdet_ros.perception.frame import LAYOUTS, Frame
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_ros.wire import images
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

HEADER = Header(1, 0, "camera_optical")
INFO = ModelInfo("none", tuple(map(str, range(10))), 1280, 0.25, 32, 114, 0.6, "none")
SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))
ENCODINGS = (
    *("rgb8", "bgr8", "bgra8", "mono8", "bayer_rggb8", "yuyv", "uyvy", "nv12", "nv21", "nv24"),
    *("mono16", "bayer_rggb16", "rgb16", "32FC1"),
)
FILES = {"JPEG, quality 80": (".jpg", (cv2.IMWRITE_JPEG_QUALITY, 80)), "PNG": (".png", ())}
STAGES = ("read", "prepare", "merge", "write", "total", "decoding, of merge")
STRIDES = (4, 8, 16)
REPEATS = 15


class NoNetwork:
    """Gives uavdet-n's maps for 1280x736, in which each object excites 3x3 cells.

    Every third object is also seen as a second class, and those of P3 also in P4.
    """

    name = precision = "none"

    def __init__(self, objects: int) -> None:
        rng, outputs = np.random.default_rng(0), []
        y, x = np.divmod(rng.choice(22 * 79, objects, replace=False), 79)
        y, x, classes = 32 * y + 16, 16 * x + 16, rng.choice(3, objects, p=(0.6, 0.3, 0.1))
        for stride, own in zip(STRIDES, (np.s_[0::2], np.s_[1::2], np.s_[1::6]), strict=True):
            logits = np.full((1, 736 // stride, 1280 // stride, 10), -7, np.float32)
            rows, columns, kinds = y[own] // stride, x[own] // stride, classes[own]
            for down, across in product((-1, 0, 1), repeat=2):
                places = (rows + down) % logits.shape[1], (columns + across) % logits.shape[2]
                np.maximum.at(logits[0], (*places, kinds), rng.uniform(-1, 0, len(rows)))
            logits[0, rows, columns, kinds] = rng.uniform(0.5, 3, len(rows))
            logits[0, rows[::3], columns[::3], 9] = -0.5
            codes = np.zeros((*logits.shape[:3], 4), np.float32)
            codes[..., :2], codes[..., 2:] = -0.5, np.log(4 / stride)
            outputs += [logits.max(axis=3), logits, codes]
        self.levels = to_levels(outputs)
        self._buffer = np.empty((1, 0, 0, 3), np.uint8)
        self.ran_at = 0.0

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        if self._buffer.shape[1:3] != (height, width):
            self._buffer = np.empty((1, height, width, 3), np.uint8)
        return self._buffer

    def run(self) -> list[Level]:
        self.ran_at = thread_time()
        return self.levels

    def close(self) -> None:
        pass


def raw_message(bgr: NDArray[np.uint8], encoding: str) -> bytes:
    """Build an Image of the right size and type; its colours do not affect the time."""
    name, sample = images.ENCODINGS[encoding]
    layout = LAYOUTS[name]
    pixels = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)[..., : layout.channels].squeeze().astype(sample)
    stride = layout.chroma_stride
    chroma = bgr[::stride, ::stride, :2] if stride else None
    return images.write_image(HEADER, Frame(pixels, name, chroma))


def stage_times(
    cdr: bytes, read: Callable[[bytes], tuple[Header, Frame]], objects: int
) -> dict[str, float]:
    backend = NoNetwork(objects)
    detector = Detector(backend, INFO)
    writer = DetectionWriter(INFO.class_names)
    rows = []
    for _ in range(REPEATS):
        started = thread_time()
        header, frame = read(cdr)
        was_read = thread_time()
        result = detector.detect(frame)
        detected = thread_time()
        writer.write(header, result.detections)
        done = thread_time()
        decode(backend.levels, 0, 736, INFO.head, INFO.score_threshold)
        decoding = thread_time() - done
        stages = np.diff([started, was_read, backend.ran_at, detected, done])
        rows.append([*stages, done - started, decoding])
    return dict(zip(STAGES, (np.median(rows, axis=0) * 1e3).tolist(), strict=True))


def read_file(cdr: bytes) -> tuple[Header, Frame]:
    return images.read_compressed_image(cdr, INFO.input_size)


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    reuse_freed_memory()
    pictures = {size: real_frames(options.frames, size)[0].pixels for size in SIZES}

    cdr = raw_message(pictures[1920, 1080], "bgr8")
    stages = {f"{n} boxes": stage_times(cdr, images.read_image, n) for n in (0, 300, 1000)}
    totals = {name: {} for name in (*ENCODINGS, *FILES)}
    for (width, height), bgr in pictures.items():
        for name, row in totals.items():
            if name in FILES:
                suffix, settings = FILES[name]
                data = cv2.imencode(suffix, bgr, settings)[1].tobytes()
                cdr, read = images.write_compressed_image(HEADER, data), read_file
            else:
                cdr, read = raw_message(bgr, name), images.read_image
            row[f"{width}x{height}"] = stage_times(cdr, read, 300)["total"]
    show("1920x1080 bgr8", stages)
    show("300 boxes", totals)
    save({"stages": stages, "totals": totals}, options.json)


if __name__ == "__main__":
    main()
