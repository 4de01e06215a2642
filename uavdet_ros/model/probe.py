"""A picture with known outputs, by which an engine proves that it computes the model."""

import base64
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.backend import Candidates

STORED_CANDIDATES = 256
_COMPARED_CANDIDATES = 32
_LARGEST_SIDE_PX = 8192


@dataclass(frozen=True, eq=False)
class Probe:
    png: bytes
    shape: tuple[int, int]  # the (height, width) at which `outputs` were taken
    outputs: Candidates | None = None

    def picture(self, height: int, width: int) -> NDArray[np.uint8]:
        """Return the RGB input at any size: by indexing, so that every machine gets the same."""
        small = cv2.imdecode(np.frombuffer(self.png, np.uint8), cv2.IMREAD_COLOR)
        if small is None:
            raise ValueError("the probe is not a picture")
        rows = np.arange(height) * small.shape[0] // height
        columns = np.arange(width) * small.shape[1] // width
        return np.ascontiguousarray(small[rows][:, columns, ::-1], np.uint8)

    def to_json(self) -> dict[str, Any]:
        assert self.outputs is not None
        xyxy, scores, classes = (array[0, :STORED_CANDIDATES] for array in self.outputs)
        return {
            "png": base64.b64encode(self.png).decode(),
            "height": self.shape[0],
            "width": self.shape[1],
            "boxes": xyxy.astype(float).round(3).tolist(),
            "scores": scores.tolist(),
            "classes": classes.tolist(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Probe":
        outputs = Candidates(
            np.array([stored["boxes"]], np.float32),
            np.array([stored["scores"]], np.float32),
            np.array([stored["classes"]], np.int32),
        )
        count = len(stored["scores"])
        if [array.shape for array in outputs] != [(1, count, 4), (1, count), (1, count)]:
            raise ValueError("the probe's outputs are empty or differ in length")
        shape = (stored["height"], stored["width"])
        if not all(isinstance(side, int) and 0 < side <= _LARGEST_SIDE_PX for side in shape):
            raise ValueError(f"the probe's shape is {shape}")
        probe = cls(base64.b64decode(stored["png"], validate=True), shape, outputs)
        probe.picture(1, 1)
        return probe


def draw_probe() -> bytes:
    """Return a PNG of roads with vehicles and people, seen from above."""
    random = np.random.RandomState(0)
    height, width = 368, 640
    patches = random.randint(-12, 13, (height // 16, width // 16, 1)) + np.array([78, 112, 96])
    bgr = patches.repeat(16, 0).repeat(16, 1).astype(np.uint8)
    paints = [(240, 240, 240), (40, 36, 34), (45, 40, 185), (205, 200, 195), (160, 85, 40)]
    for road in range(14, height - 70, 90):
        bgr[road : road + 66] = random.randint(104, 134)
        for lane in (road, road + 22, road + 44):
            bgr[lane, np.arange(width) % 24 < 12] = 215
            for slot in range(8, width - 48, 52):
                length = random.randint(14, 38)
                x, y = slot + random.randint(50 - length), lane + random.randint(2, 5)
                _draw_car(
                    bgr[y : y + length * 2 // 5 + 3, x : x + length], random.choice(5), paints
                )
        for x in random.randint(4, width - 4, 10):
            y = road + random.randint(68, 78)
            bgr[y : y + 2, x + 1 : x + 3] = 35
            bgr[y + 2 : y + 6, x : x + 4] = paints[random.choice(5)]
            bgr[y + 6 : y + 10, x + 1 : x + 3] = 50
    return bytes(cv2.imencode(".png", bgr, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1])


def _draw_car(area: NDArray[np.uint8], paint: int, paints: list[tuple[int, int, int]]) -> None:
    length = area.shape[1]
    area[2:, 1:] = 48  # shadow
    body = area[:-2, :-1]
    body[1:-1], body[:, 2:-2] = paints[paint], paints[paint]
    body[1:-1, length // 6 : length * 3 // 4] = (62, 52, 44)  # glass
    body[2:-2, length * 3 // 10 : length * 6 // 10] = paints[paint]  # roof


@dataclass(frozen=True)
class Tolerance:
    logit: float  # between scores, on the scale at which a network's rounding errors add up
    box: float  # between coordinates, as a share of the box's longer side
    matched: float  # the share of candidates that must find their like


TOLERANCES = {
    "fp32": Tolerance(logit=0.05, box=0.03, matched=0.9),
    "fp16": Tolerance(logit=0.15, box=0.05, matched=0.9),
    "int8": Tolerance(logit=1.0, box=0.25, matched=0.7),
}


def disagreement(found: Candidates, reference: Candidates, precision: str) -> str | None:
    """Say how an engine's raw outputs depart from the reference, or return None if they agree.

    No score threshold applies, so there is always something to compare. Rounding reorders
    near ties, so each of the best candidates may find its like anywhere on the other side.
    """
    if not _is_sound(reference):
        return "the reference outputs are empty, so they prove nothing"
    if not _is_sound(found):
        return "its outputs are empty, zero or not finite"
    tolerance = TOLERANCES[precision]
    for ours, theirs, whose in ((reference, found, "reference's"), (found, reference, "engine's")):
        matched = _matched(ours, theirs, tolerance)
        if matched.mean() < tolerance.matched:
            return f"only {matched.sum()} of the {whose} {len(matched)} best boxes have a match"
    return None


def _is_sound(outputs: Candidates) -> bool:
    return bool(
        np.isfinite(outputs.xyxy).all()
        and np.isfinite(outputs.scores).all()
        and (outputs.scores > 0).any()
        and outputs.xyxy.any()
    )


def _matched(ours: Candidates, theirs: Candidates, tolerance: Tolerance) -> NDArray[np.bool_]:
    xyxy, scores, classes = (array[0, :_COMPARED_CANDIDATES, None] for array in ours)
    side = (xyxy[..., 2:] - xyxy[..., :2]).max(-1)
    alike = np.abs(xyxy - theirs.xyxy).max(-1) <= np.maximum(tolerance.box * side, 0.5)
    alike &= np.abs(_logit(scores) - _logit(theirs.scores)) <= tolerance.logit
    alike &= classes == theirs.classes
    return np.asarray(alike.any(axis=1))


def _logit(scores: NDArray[Any]) -> NDArray[np.float32]:
    clipped = scores.clip(1e-12, 0.999)
    return np.asarray(np.log(clipped / (1 - clipped)), np.float32)
