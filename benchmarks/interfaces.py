"""Times the defaults through each interface, from VGA to 4K: Python, files, commands and the node.

    ./run python benchmarks/interfaces.py [PART...] [--frames SOURCE] [--data DATA] [--json FILE]

docs/performance.md gives the method and the figures.
"""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import Any

import av
import cv2
import numpy as np
from common import (
    ROOT,
    VISDRONE,
    argument_parser,
    progress,
    real_frames,
    save,
    show,
    stay_on_this_machine,
)
from latency import CAMERA_HZ, STREAM_S, take_turns
from rig import LAUNCH, open_rig

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.sources import open_source
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.memory import reuse_freed_memory
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.drawing import draw_detections
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.detections import DetectionWriter, read_detections
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_image
from uavdet_ros.wire.packets import IMAGE

sys.path.append(str(ROOT / "test/helpers"))
from stream_cameras import Clip, RtspServer, Sender

SIZES = {"640x480": (640, 480), "1920x1080": (1920, 1080), "3840x2160": (3840, 2160)}
INPUT_SIZE = 1280
HEADER = Header(1, 0, "camera")

Figures = Iterator[tuple[str, float]]  # the row's name, and its time


def median_ms(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    """Time getting each item and working on it."""
    times_ms, started = [], perf_counter()
    for item in items:
        work(item)
        times_ms.append((perf_counter() - started) * 1e3)
        started = perf_counter()
    return median(times_ms)


def as_jpeg(frame: Frame) -> bytes:
    return cv2.imencode(".jpg", frame.pixels, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()


def as_h264(frame: Frame, count: int) -> list[bytes]:
    """A pan across the frame: a key frame, and packets that each show one more image at once."""
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, "yuv420p"
    codec.options = {"preset": "veryfast", "tune": "zerolatency"}
    images = (np.roll(frame.pixels, 4 * index, axis=1) for index in range(count))
    coded = (codec.encode(av.VideoFrame.from_ndarray(each, format="bgr24")) for each in images)
    return [bytes(packet) for packets in coded for packet in packets]


def write_sources(frames: list[Frame], folder: Path) -> None:
    (folder / "images").mkdir()
    with VideoWriter(folder / "video.mp4", 30) as video, BagWriter(folder / "bag") as bag:
        for index, frame in enumerate(frames):
            (folder / f"images/{index:02}.jpg").write_bytes(as_jpeg(frame))
            # Each picture lasts a few frames: a video of nothing but cuts is slow to decode.
            video.write(np.roll(frames[index // 10].pixels, index, axis=1))
            bag.write("/image", IMAGE, index, write_image(HEADER, frame))


def calls(frames: list[Frame], folder: Path) -> Figures:
    choices = {
        "Detector.detect": Choice(backend="openvino"),
        "  in fp32": Choice(backend="openvino", precision="fp32"),
        "  on ONNX Runtime": Choice(backend="onnxruntime"),
    }
    for name, choice in choices.items():
        with closing(open_detector(choice, progress)) as detector:
            yield name, median_ms(detector.detect, frames)

    rgb = np.empty((INPUT_SIZE * frames[0].height // frames[0].width, INPUT_SIZE, 3), np.uint8)
    for name in ("images", "video.mp4", "bag"):
        source = open_source(str(folder / name))
        source.input_size = INPUT_SIZE
        yield (
            f"read and resize: {name}",
            median_ms(lambda each: each.frame.resize_into(rgb), source),
        )

    random, names = np.random.default_rng(0), tuple("abcdefghij")
    corners = random.random((1000, 2)) * (frames[0].width, frames[0].height)
    xyxy = np.hstack([corners, corners + random.uniform(8, 40, corners.shape)])
    boxes = Detections(xyxy, random.random(1000), random.integers(10, size=1000))
    cdr = DetectionWriter(names).write(HEADER, boxes)
    yield "read a message of 1000 boxes", median_ms(read_detections, repeat(cdr, 20))
    pictures = (each.to_bgr() for each in frames)
    yield "copy, and draw them", median_ms(lambda bgr: draw_detections(bgr, boxes, names), pictures)


def command_s(*words: str | Path) -> float:
    started = perf_counter()
    subprocess.run(words, check=True, capture_output=True)
    return perf_counter() - started


def commands(_frames: list[Frame], folder: Path) -> Figures:
    detect, video = ("uavdet", "detect"), folder / "video.mp4"
    yield "detect IMAGE", command_s(*detect, folder / "images/00.jpg")
    for name in ("images", "video.mp4", "bag"):
        yield f"detect {name}", command_s(*detect, folder / name)
    yield (
        "detect video.mp4 --track --out",
        command_s(*detect, video, "--track", "--out", folder / "o"),
    )
    yield "bag video.mp4", command_s("uavdet", "bag", video, folder / "from_video")


def others(data: Path) -> Figures:
    for words in ("uavdet --help", "uavdet doctor", "uavdet-train --help"):
        yield f"{words}, s", median(command_s(*words.split()) for _ in range(3))
    if not data.exists():
        progress(f"{data} does not exist; give --data a labelled set to time the rest")
        return
    labelled = read_labelled(data, "val")
    yield f"uavdet eval, {len(labelled.images)} images, s", command_s("uavdet", "eval", data)

    from uavdet_train.data.batches import Batches
    from uavdet_train.data.mix import Mix
    from uavdet_train.recipes import RECIPES

    recipe, started = RECIPES["uavdet"], perf_counter()
    batches = Batches(Mix.of(labelled), recipe, 2**32)
    yield "training: load an image, ms", (perf_counter() - started) * 1e3 / len(labelled.images)
    batch_ms = median_ms(lambda step: batches[step, False], range(10))
    yield f"training: make a crop of {recipe.crop}, ms", batch_ms / recipe.batch


def node(source: str | None) -> dict[str, dict[str, Any]]:
    with open_rig([]) as rig, ExitStack() as stack:
        contenders = {}
        for name, size in SIZES.items():
            frames = real_frames(source, size, 8)
            coded = {"bgr8": frames, "jpeg": list(map(as_jpeg, frames))}
            for kind, rig.frames in (coded | {"h264": as_h264(frames[0], 15)}).items():
                rig.format = kind
                started = rig.start([*LAUNCH, "image_topic:=image", "backend:=openvino"])
                contenders[f"{name} {kind}"], _ = stack.enter_context(started)
        return take_turns(contenders, 2)


def streams(source: str | None) -> dict[str, dict[str, Any]]:
    """An RTSP camera waits for nobody. A frame's stamp is when its packet reached the launch."""
    table = {}
    with open_rig(real_frames(source, most=1)) as rig, TemporaryDirectory() as folder:
        for name, size in list(SIZES.items())[1:]:
            packets = as_h264(real_frames(source, size, 1)[0], CAMERA_HZ)
            clip = Clip("h264", CAMERA_HZ, size, [(each, each is packets[0]) for each in packets])
            with (
                RtspServer(folder) as server,
                Sender(clip, server.url, "rtsp"),
                rig.start([*LAUNCH, f"source:={server.url}", "backend:=openvino"]) as (node, _),
            ):
                sleep(1.1)  # for the report on the warm-up
                node.forget()
                sleep(STREAM_S)
                table[f"{name} h264"] = node.figures()
                table[f"{name} h264"]["sustained_hz"] = len(node.answers) / STREAM_S
    return table


def by_size(parts: list[str], source: str | None) -> dict[str, dict[str, dict[str, float]]]:
    tables = {part: {} for part in parts}
    for column, size in SIZES.items():
        with TemporaryDirectory() as folder:
            write_sources(frames := real_frames(source, size), Path(folder))
            for part in parts:
                progress(f"{part} at {column}")
                for row, value in {"calls": calls, "commands": commands}[part](
                    frames, Path(folder)
                ):
                    tables[part].setdefault(row, {})[column] = value
    return tables


TITLES = {
    "calls": "Python, ms a frame",
    "commands": "uavdet, s for the whole command",
    "node": "the launched node",
    "streams": f"the launch, with an RTSP camera at {CAMERA_HZ} Hz",
    "others": "others",
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(TITLES)}")
    parser.add_argument("--data", type=Path, default=VISDRONE, help="a labelled data set")
    options = parser.parse_args()
    parts = options.parts or list(TITLES)
    if unknown := set(parts) - set(TITLES):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(TITLES)}")
    stay_on_this_machine()
    reuse_freed_memory()
    sized = [part for part in ("calls", "commands") if part in parts]
    tables = by_size(sized, options.frames) if sized else {}
    if "node" in parts:
        tables["node"] = node(options.frames)
    if "streams" in parts:
        tables["streams"] = streams(options.frames)
    if "others" in parts:
        tables["others"] = {name: {"": value} for name, value in others(options.data)}
    for part, table in tables.items():
        show(TITLES[part], table)
    save(tables, options.json)


if __name__ == "__main__":
    main()
