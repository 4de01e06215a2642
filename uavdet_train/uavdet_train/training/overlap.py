"""Intersection over union of pairs of xyxy boxes, and the losses built on it."""

import math

import torch
from torch import Tensor

from uavdet_train.recipes import BoxLoss

EPSILON = 1e-7
FOCAL_GAMMA = 0.5  # LMSF gives none. Its equation 10 also drops EIoU's squares, which stay here.


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0)
    # Tensor.prod would synchronise with the host in its backward pass.
    both, first, second = (s[..., 0] * s[..., 1] for s in (shared, _sides(a), _sides(b)))
    return both / (first + second - both + EPSILON)


def overlap_loss(kind: BoxLoss, boxes: Tensor, truth: Tensor) -> Tensor:
    """DIoU and CIoU (Zheng et al. 2020); EIoU and Focal-EIoU (Zhang et al. 2022)."""
    overlap = iou(boxes, truth)
    hull = boxes[..., 2:].maximum(truth[..., 2:]) - boxes[..., :2].minimum(truth[..., :2])
    hull_squared = hull.square() + EPSILON
    offset = ((boxes - truth)[..., :2] + (boxes - truth)[..., 2:]) / 2
    loss = 1 - overlap + offset.square().sum(-1) / hull_squared.sum(-1)
    if kind == "diou":
        return loss
    if kind == "ciou":
        angle, true_angle = (torch.atan2(*(_sides(b) + EPSILON).unbind(-1)) for b in (boxes, truth))
        shape = (2 / math.pi * (angle - true_angle)).square()
        return loss + shape * (shape / (1 - overlap + shape + EPSILON)).detach()
    loss = loss + ((_sides(boxes) - _sides(truth)).square() / hull_squared).sum(-1)
    return loss if kind == "eiou" else loss * overlap.detach() ** FOCAL_GAMMA
