"""VisDrone-MOT sequences, and TrackEval's HOTA and IDF1 on them.

Every labelled object counts, whatever its class. As in VisDrone's toolkit, a box that lies mostly
in an ignored region does not.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from trackeval.metrics import HOTA, Identity

from uavdet_ros.perception.detections import Detections

TUNING = ("uav0000009_03358_v", "uav0000120_04775_v", "uav0000297_00000_v")
RATE_HZ = 30.0  # the labels carry no times
_IGNORED_CLASSES = (0, 11)


class Followed(NamedTuple):
    xyxy: NDArray[Any]
    ids: NDArray[Any]


class ClipFrame(NamedTuple):
    stamp_ns: int
    boxes: Detections
    truth: Followed
    ignored: NDArray[Any]


Clip = list[ClipFrame]


def read_clip(folder: Path) -> Clip:
    truth, found = (
        np.loadtxt(folder / name, delimiter=",") for name in ("truth.txt", "detections.txt")
    )
    for rows in (truth, found):
        rows[:, 4:6] += rows[:, 2:4]
    clip = []
    for number in range(1, int(truth[:, 0].max()) + 1):
        labels, boxes = truth[truth[:, 0] == number], found[found[:, 0] == number]
        ignored = np.isin(labels[:, 7], _IGNORED_CLASSES)
        clip.append(
            ClipFrame(
                round(number * 1e9 / RATE_HZ),
                Detections(boxes[:, 2:6], boxes[:, 6], boxes[:, 7]),
                Followed(labels[~ignored, 2:6], labels[~ignored, 1]),
                labels[ignored, 2:6],
            )
        )
    return clip


def score(clips: Sequence[Clip], followed: Sequence[Sequence[Followed]]) -> tuple[float, float]:
    """Return HOTA and IDF1 in percent, over all the clips together."""
    data = [_for_trackeval(*pair) for pair in zip(clips, followed, strict=True)]
    hota, identity = (
        metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, data))))
        for metric in (HOTA(), Identity({"PRINT_CONFIG": False}))
    )
    return 100 * hota["HOTA"].mean(), 100 * identity["IDF1"]


def _for_trackeval(clip: Clip, followed: Sequence[Followed]) -> dict[str, Any]:
    truths = [outside(frame.truth, frame.ignored) for frame in clip]
    found = [outside(each, frame.ignored) for each, frame in zip(followed, clip, strict=True)]
    data: dict[str, Any] = {"num_timesteps": len(clip), "similarity_scores": []}
    for name, frames in (("gt", truths), ("tracker", found)):
        ids = np.unique(np.concatenate([each.ids for each in frames]))
        data[f"{name}_ids"] = [ids.searchsorted(each.ids) for each in frames]
        data[f"num_{name}_ids"] = len(ids)
        data[f"num_{name}_dets"] = sum(len(each.ids) for each in frames)
    for truth, each in zip(truths, found, strict=True):
        shared = _shared(truth.xyxy, each.xyxy)
        union = _area(truth.xyxy)[:, None] + _area(each.xyxy) - shared
        data["similarity_scores"].append(shared / np.maximum(union, 1e-9))
    return data


def outside(boxes: Followed, ignored: NDArray[Any]) -> Followed:
    kept = _shared(boxes.xyxy, ignored).sum(axis=1) <= _area(boxes.xyxy) / 2
    return Followed(boxes.xyxy[kept], boxes.ids[kept])


def _shared(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return sides.clip(0).prod(axis=2)


def _area(xyxy: NDArray[Any]) -> NDArray[Any]:
    return (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)
