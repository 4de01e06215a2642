"""Time everything between a camera's message and the detections' bytes except the network.

    ./run python benchmarks/host_path.py [--frames SOURCE] [--json FILE]

One picture is scaled to each camera size. Prepared candidates stand in for the network's output.
Times are medians of one thread's CPU time in milliseconds, so waiting for a core does not count.
"""

from collections.abc import Callable
from time import thread_time

import cv2
import numpy as np
from common import argument_parser, real_frames, save, show
from numpy.typing import NDArray

from uavdet_ros.memory import reuse_freed_memory
from uavdet_ros.perception.backend import Candidates
from uavdet_ros.perception.detector import Detector
from uavdet_ros.perception.frame import LAYOUTS, Frame
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_ros.wire import images
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

HEADER = Header(1, 0, "camera_optical")
INFO = ModelInfo("none", ("pedestrian", "car", "van"), 1280, 0.25, 32, 114, 0.6, "none")
SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))
ENCODINGS = (
    *("rgb8", "bgr8", "bgra8", "mono8", "bayer_rggb8", "yuyv", "uyvy", "nv12", "nv21", "nv24"),
    *("mono16", "bayer_rggb16", "rgb16", "32FC1"),
)
FILES = {"JPEG, quality 80": (".jpg", (cv2.IMWRITE_JPEG_QUALITY, 80)), "PNG": (".png", ())}
STAGES = ("read", "prepare", "merge", "write", "total")
TOP_K = 3840
REPEATS = 15


class NoNetwork:
    """Answers with `passing` candidates above the threshold, clustered on `objects` small boxes."""

    name = precision = "none"

    def __init__(self, objects: int, passing: int) -> None:
        rng = np.random.default_rng(0)
        owner = np.arange(TOP_K) % max(objects, 1)
        corner = rng.uniform(0, (1240, 680), (TOP_K, 2))
        xyxy = np.hstack([corner, corner + rng.uniform(8, 40, (TOP_K, 2))])[owner]
        xyxy += rng.normal(0, 0.3, xyxy.shape)
        scores = np.where(np.arange(TOP_K) < passing, np.linspace(0.9, 0.3, TOP_K), 0)
        classes = rng.choice(3, TOP_K, p=(0.6, 0.3, 0.1))[owner]
        self._answer = Candidates(
            xyxy[None].astype("f4"), scores[None].astype("f4"), classes[None].astype("i4")
        )
        self._buffer = np.empty((1, 0, 0, 3), np.uint8)
        self.ran_at = 0.0

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        if self._buffer.shape[1:3] != (height, width):
            self._buffer = np.empty((1, height, width, 3), np.uint8)
        return self._buffer

    def run(self, min_score: float = 0.0) -> Candidates:
        self.ran_at = thread_time()
        return self._answer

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
    cdr: bytes, read: Callable[[bytes], tuple[Header, Frame]], objects: int, passing: int
) -> dict[str, float]:
    backend = NoNetwork(objects, passing)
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
        rows.append([*np.diff([started, was_read, backend.ran_at, detected, done]), done - started])
    return dict(zip(STAGES, (np.median(rows, axis=0) * 1e3).tolist(), strict=True))


def read_file(cdr: bytes) -> tuple[Header, Frame]:
    return images.read_compressed_image(cdr, INFO.input_size)


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    reuse_freed_memory()
    pictures = {size: real_frames(options.frames, size)[0].pixels for size in SIZES}

    cdr = raw_message(pictures[1920, 1080], "bgr8")
    stages = {
        f"{boxes} boxes, {passing} candidates": stage_times(cdr, images.read_image, boxes, passing)
        for boxes, passing in ((0, 0), (300, 400), (1000, 1500), (1000, TOP_K))
    }
    totals = {name: {} for name in (*ENCODINGS, *FILES)}
    for (width, height), bgr in pictures.items():
        for name, row in totals.items():
            if name in FILES:
                suffix, settings = FILES[name]
                data = cv2.imencode(suffix, bgr, settings)[1].tobytes()
                cdr, read = images.write_compressed_image(HEADER, data), read_file
            else:
                cdr, read = raw_message(bgr, name), images.read_image
            row[f"{width}x{height}"] = stage_times(cdr, read, 300, 400)["total"]
    show("1920x1080 bgr8", stages)
    show("300 boxes, 400 candidates", totals)
    save({"stages": stages, "totals": totals}, options.json)


if __name__ == "__main__":
    main()
