"""Small labelled sets and bags for tests, and a way to run `uavdet`."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import Frame
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_image
from uavdet_ros.wire.packets import IMAGE

UAVDET = [sys.executable, "-m", "uavdet_ros.cli.main"]


def uavdet(*words, status=0):
    done = subprocess.run([*UAVDET, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def refusal(*words):
    """The one line with which the command refuses."""
    done = uavdet(*words, status=1)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def figures(folder, *words, status=0):
    """The JSON of `uavdet eval`."""
    uavdet("eval", *words, "--json", folder / "figures.json", status=status)
    return json.loads((folder / "figures.json").read_text())


def grey(level, width=200, height=100):
    return np.full((height, width, 3), level, np.uint8)


def write_files(root, files):
    """Write text, or for None a 200x100 image, under each name."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(root / name), grey(128))
        else:
            (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def copy_subset(source, target, stems):
    files = {}
    for stem in stems:
        for name in (f"images/{stem}.jpg", f"annotations/{stem}.txt"):
            files[name] = (source / name).read_bytes()
    return write_files(target, files)


def boxes(*rows):
    """Detections from rows of x1, y1, x2, y2, score, class."""
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5])


def labelled(*rows, ignored=(), name="a.jpg"):
    """A 200x100 image from rows of x1, y1, x2, y2, class."""
    true, left = (np.array(each, np.float32).reshape(-1, 5) for each in (rows, ignored))
    parts = true[:, :4], true[:, 4].astype(np.int32), left[:, :4], left[:, 4].astype(np.int32)
    return LabelledImage(Path(name), 200, 100, *parts)


def header(index):
    return Header(100, index * 100_000_000, "camera")


def image_message(index):
    return write_image(header(index), Frame(grey(index)))


def write_bag(path, frames=3, cameras=("/camera",), topics=None, names=("car",), delay_ns=0):
    """Frames at 10 Hz. `topics` maps a topic to the detections for each frame's index."""
    with BagWriter(path) as bag:
        for index in range(frames):
            stamp_ns = header(index).stamp_ns
            for camera in cameras:
                bag.write(camera, IMAGE, stamp_ns, image_message(index))
        for topic, by_index in (topics or {}).items():
            for index, found in by_index.items():
                cdr = DetectionWriter(names).write(header(index), found)
                bag.write(topic, DETECTIONS, header(index).stamp_ns + delay_ns, cdr)
    return path
