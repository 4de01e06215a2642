"""Large objects, which a network for small ones finds only in a small copy of the frame.

The constants were chosen on held-out VisDrone images, as they are and enlarged.
"""

import numpy as np

from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_ros.perception.nms import box_iou, intersecting

_SHRINK = 4  # so the overview is a sixteenth of the work
_FROM_INPUT_SIZE = 512  # a smaller input is an overview itself
# Long sides in the main input's pixels, and the share of its score that such a box keeps.
_OVERVIEW_TRUST = (96, 160), (0, 1)
_MAIN_TRUST = (160, 330), (1, 0.3)
_SAME_OBJECT_IOU = 0.5
# A box is a part of a larger one of its class if this much of it is inside, unless it is so small
# that it may be another object, further away.
_PART_INSIDE, _PART_SIZE = 0.8, 0.25


def overview_size(info: ModelInfo, input_size: int) -> int:
    """Return the overview's long side, or 0 if there is none.

    Only our own family needs one: its head ends at stride 16, and it learns from crops.
    """
    needed = info.head.box_code == "centre-size" and input_size >= _FROM_INPUT_SIZE
    return input_size // _SHRINK if needed else 0


def join_overview(main: Detections, overview: Detections, input_px: float) -> Detections:
    """Return the objects, best first. One pixel of the main input is `input_px` of the frame's."""
    found = Detections.concatenate([main, overview])
    boxes = np.ascontiguousarray(found.xyxy.T, np.float64)
    sides = boxes[2:] - boxes[:2]
    long_px, split = sides.max(axis=0) / input_px, len(main)
    trust = np.interp(long_px[:split], *_MAIN_TRUST), np.interp(long_px[split:], *_OVERVIEW_TRUST)
    if not trust[1].any() and (trust[0] == 1).all():
        return main
    scores = (found.scores * np.concatenate(trust)).astype(np.float32)
    kept = np.concatenate(trust) > 0

    large = split + np.flatnonzero(trust[1])
    theirs, ours = intersecting(boxes.take(large, axis=1), boxes[:, :split])
    theirs = large[theirs]
    outer, inner = boxes.take(theirs, axis=1), boxes.take(ours, axis=1)
    same, better = box_iou(outer, inner) > _SAME_OBJECT_IOU, scores[theirs] > scores[ours]
    shared = (np.minimum(outer[2:], inner[2:]) - np.maximum(outer[:2], inner[:2])).prod(axis=0)
    part = (
        (shared > _PART_INSIDE * sides.prod(axis=0)[ours])
        & (long_px[ours] > _PART_SIZE * long_px[theirs])
        & (found.classes[ours] == found.classes[theirs])
    )
    kept[theirs[same & ~better]] = False
    kept[ours[(same | part) & better & kept[theirs]]] = False
    chosen = np.flatnonzero(kept)
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
    return Detections(found.xyxy, scores, found.classes)[chosen]
