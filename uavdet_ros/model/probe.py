"""An image on which a backend proves that it computes the model, and the comparisons that do it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.paths import share_dir
from uavdet_ros.perception.backend import Level
from uavdet_ros.perception.decoding import Head, boxes_at, logit
from uavdet_ros.perception.detections import Detections

PROBE_SHAPE = (384, 640)
STORED_BOXES = 256
_COMPARED_BOXES = 32
_LARGEST_SIDE_PX = 8192


def probe_png() -> bytes:
    """Return a simulated car park with small people, cars and a large van."""
    return (share_dir() / "assets/probe.png").read_bytes()


def probe_image(height: int, width: int) -> NDArray[np.uint8]:
    """Return the probe in RGB: shrunk to fit, or repeated so that its objects keep their size."""
    rgb = _scaled(probe_png(), min(height, PROBE_SHAPE[0]), min(width, PROBE_SHAPE[1]))
    return np.pad(rgb, ((0, height - len(rgb)), (0, width - rgb.shape[1]), (0, 0)), "symmetric")


def _scaled(png: bytes, height: int, width: int) -> NDArray[np.uint8]:
    """Scale by indexing, so that every machine gets the same bytes."""
    bgr = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    if bgr is None:
        raise ValueError("the probe is not an image")
    rows = np.arange(height) * bgr.shape[0] // height
    columns = np.arange(width) * bgr.shape[1] // width
    return np.ascontiguousarray(bgr[rows][:, columns, ::-1], np.uint8)


@dataclass(frozen=True, eq=False)
class KnownBoxes:
    """An image, and the best boxes that a file's whole graph gave for it."""

    png: bytes
    shape: tuple[int, int]  # the input's height and width
    boxes: Detections

    def image(self) -> NDArray[np.uint8]:
        return _scaled(self.png, *self.shape)

    def to_json(self) -> dict[str, Any]:
        boxes = self.boxes[:STORED_BOXES]
        return {
            "png": base64.b64encode(self.png).decode(),
            "height": self.shape[0],
            "width": self.shape[1],
            "boxes": boxes.xyxy.astype(float).round(3).tolist(),
            "scores": boxes.scores.tolist(),
            "classes": boxes.classes.tolist(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "KnownBoxes":
        boxes = Detections(stored["boxes"], stored["scores"], stored["classes"])
        shape = (stored["height"], stored["width"])
        if not all(isinstance(side, int) and 0 < side <= _LARGEST_SIDE_PX for side in shape):
            raise ValueError(f"the probe's shape is {shape}")
        png = base64.b64decode(stored["png"], validate=True)
        _scaled(png, 1, 1)
        return cls(png, shape, boxes)

    def missing_from(self, levels: Sequence[Level], head: Head) -> str | None:
        """Say how many of the best boxes no cell of this image's maps predicts, or return None.

        Rounding reorders near ties and moves peaks, so neither rank nor peak is compared.
        """
        known, tolerance = self.boxes[:_COMPARED_BOXES], TOLERANCES["fp32"].worst
        if not (known.scores > 0).any() or not np.isfinite(known.xyxy).all():
            return "its boxes are zero or not finite"
        found = np.zeros(len(known), bool)
        for level in levels:
            table = level.logits.reshape(-1, level.logits.shape[3])
            for index in np.flatnonzero(~found & (known.classes < table.shape[1])):
                score, logits = float(known.scores[index]), table[:, known.classes[index]]
                alike = np.zeros(len(logits), bool)
                for penalty in (0, head.runner_up_penalty):
                    gap = np.minimum(logits - penalty, logit(0.999)) - logit(min(score, 0.999))
                    alike |= np.abs(gap) <= tolerance
                if len(cells := np.flatnonzero(alike)):
                    xyxy = boxes_at([(level, cells)], 0, self.shape[0], head)
                    box = known.xyxy[index]
                    room_px = max(0.5, 0.02 * (box[2:] - box[:2]).max())
                    found[index] = np.abs(xyxy - box).max(axis=1).min() <= room_px
        if found.all():
            return None
        return f"its maps give only {found.sum()} of its {len(known)} best boxes"


@dataclass(frozen=True)
class Tolerance:
    """Errors that a map may have. The first two are in units of its own standard deviation.

    A flat map, as a barely trained network has, counts as having the smallest spread.
    """

    typical: float  # the root mean square in each channel
    worst: float  # of any one value
    # Objects are too few to show in those. This is a class's mean error on them, in logits.
    objects: float


# On objects, sound INT8 is out by up to 0.32, and with its ranges halved by 0.67 or more.
TOLERANCES = {
    "fp32": Tolerance(typical=0.005, worst=0.03, objects=0.01),
    "fp16": Tolerance(typical=0.06, worst=0.6, objects=0.1),
    "int8": Tolerance(typical=0.5, worst=4.0, objects=0.38),
}
_SMALLEST_SPREAD = 0.25
_SEEN = logit(0.2)


def disagreement(
    found: Sequence[Level], reference: Sequence[Level], precision: str, image: int = 0
) -> str | None:
    """Compare every value of one image's maps with the reference's, and name the first fault."""
    shapes = [[level.logits.shape[1:] for level in each] for each in (found, reference)]
    if shapes[0] != shapes[1]:
        return f"its maps have the shapes {shapes[0]}, not {shapes[1]}"
    tolerance = TOLERANCES[precision]
    for ours, theirs in zip(found, reference, strict=True):
        cells, size = np.arange(theirs.best.size), "{2}x{1}".format(*theirs.best.shape)
        logits = ours.logits[image].reshape(len(cells), -1)
        maps = {
            "class": (logits, theirs.logits.reshape(len(cells), -1)),
            "box": (ours.box_codes(cells + image * len(cells)), theirs.box_codes(cells)),
        }
        for kind, (values, expected) in maps.items():
            if not np.isfinite(expected).all():
                return f"the reference's {size} {kind} map is not finite, so it proves nothing"
            typical, worst = map_errors(values, expected)
            if not (typical <= tolerance.typical and worst <= tolerance.worst):
                return (
                    f"its {size} {kind} map is out by {typical:.2g} standard deviations, and by "
                    f"{worst:.2g} at worst, where {precision} may be out by {tolerance.typical} "
                    f"and {tolerance.worst}"
                )
        errors = object_errors(*maps["class"])
        if np.abs(errors).max() > tolerance.objects:
            label = np.abs(errors).argmax()
            return (
                f"its {size} class map scores the objects of class {label} too "
                f"{'high' if errors[label] > 0 else 'low'}, by {abs(errors[label]):.2g} in logits"
            )
        if not np.abs(ours.best[image].ravel() - logits.max(axis=1)).max() <= 0.02:
            return f"its {size} map of best scores does not follow from its class map"
    return None


def map_errors(values: NDArray[np.float32], expected: NDArray[np.float32]) -> tuple[float, float]:
    """Return the typical and the worst error of (cells, channels), as `Tolerance` measures them."""
    spread = max(float(np.sqrt(expected.var(axis=0, dtype=np.float64).mean())), _SMALLEST_SPREAD)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(values - expected) / spread
        return float(np.sqrt(np.square(errors).mean(axis=0).max())), float(errors.max())


def object_errors(logits: NDArray[np.float32], expected: NDArray[np.float32]) -> NDArray[Any]:
    """Return each class's mean error where either sees it, discounted if that is in few cells."""
    seen = np.maximum(logits, expected) > _SEEN
    counts = np.maximum(seen.sum(axis=0), 1)
    return np.asarray(((logits - expected) * seen).sum(axis=0) / (counts + 3 * np.sqrt(counts)))
