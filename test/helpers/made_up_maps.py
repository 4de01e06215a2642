"""Heads' maps that decode to given boxes, for testing what comes after the network."""

import numpy as np

from uavdet_ros.perception.backend import to_levels
from uavdet_ros.perception.decoding import Head

PLAIN_HEAD = Head("sides", peaks_only=False)


def maps_of(rows, input_height, classes):
    """Take (N, K, 6) rows of xyxy, score and class. Each gets a cell of a level of stride 1."""
    rows = np.asarray(rows, np.float64)
    width = -(-rows.shape[1] // input_height)
    rows = np.pad(rows, ((0, 0), (0, width * input_height - rows.shape[1]), (0, 0)))
    rows = rows.reshape(len(rows), input_height, width, 6)
    centres = np.dstack(np.meshgrid(np.arange(width), np.arange(input_height))) + 0.5
    codes = np.concatenate([centres - rows[..., :2], rows[..., 2:4] - centres], axis=3)
    with np.errstate(divide="ignore", invalid="ignore"):
        best = np.log(rows[..., 4] / (1 - rows[..., 4]))
    logits = np.where(rows[..., 5:] == np.arange(classes), best[..., None], -np.inf)
    return to_levels([each.astype(np.float32) for each in (best, logits, codes)])
