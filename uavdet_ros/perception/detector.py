"""The one path from a frame to boxes, shared by the node, the command line and the evaluator."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError, WrongType
from uavdet_ros.perception.backend import Backend
from uavdet_ros.perception.decoding import MAX_CANDIDATES, decode
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import Frame, as_stored, scaled_shape
from uavdet_ros.perception.model_info import ModelInfo
from uavdet_ros.perception.nms import Indices, suppress
from uavdet_ros.perception.overview import join_overview, overview_size
from uavdet_ros.perception.seams import join_views
from uavdet_ros.perception.tiling import NO_TILES, InputShape, Tiles, cut

MIN_INPUT_SIZE = 32
MAX_INPUT_SIZE = 8192
MAX_BOXES, MAX_BOXES_WITH_TILES = 1000, 10_000


@dataclass(frozen=True)
class Settings:
    """What may change from one frame to the next."""

    score_threshold: float | None = None  # None: the model's own
    classes: tuple[str, ...] = ()  # empty: all
    max_boxes: int | None = None  # None: the detector's

    def __post_init__(self) -> None:
        threshold, most = self.score_threshold, self.max_boxes
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise UavdetError(f"the score threshold is {threshold!r}; give a number from 0 to 1")
        if most is not None and not (isinstance(most, Integral) and most >= 1):
            raise UavdetError(f"max_boxes is {most!r}; give a whole number, 1 or more")
        if isinstance(self.classes, str):
            raise UavdetError(f"classes is the text {self.classes!r}; give a list of class names")
        if not isinstance(self.classes, Iterable):
            raise WrongType(
                f"classes cannot be {type(self.classes).__name__}; give a list of class names, "
                "or leave it out for all"
            )
        object.__setattr__(self, "classes", tuple(self.classes))


DEFAULT_SETTINGS = Settings()


class Result(NamedTuple):
    detections: Detections  # source pixels, best first
    saturated: bool  # objects may be missing because of max_boxes or MAX_CANDIDATES
    prepare_ms: float
    network_ms: float
    merge_ms: float


class Inference(NamedTuple):
    """What the network made of one frame's views: the whole of it, any tiles, any overview."""

    candidates: Detections  # in input pixels, view by view
    views: Indices  # each candidate's
    rectangles: NDArray[np.int64]  # each view's left, top, right and bottom in the frame
    placements: NDArray[np.int64]  # the same in the network's input
    overflow_score: float  # the decoder may have left out candidates up to this score
    prepare_ms: float
    network_ms: float
    decode_ms: float
    has_overview: bool


class _Layout(NamedTuple):
    shape: InputShape
    size: int  # the long side that each view is scaled to
    rectangles: NDArray[np.int64]


@lru_cache(maxsize=16)
def _lay_out(
    tiles: Tiles, width: int, height: int, reduction: int, input_size: int, stride_multiple: int
) -> _Layout:
    grid = tiles.lay_out(width, height, input_size)
    return _Layout(grid.input_shape(stride_multiple), grid.size, grid.rectangles(reduction))


class Detector:
    """Finds objects in frames of any size and layout. Use it from one thread at a time.

    Given an `overview_backend`, a model that needs it also looks for large objects in a small copy
    of the frame.
    """

    def __init__(
        self,
        backend: Backend,
        info: ModelInfo,
        input_size: int | None = None,
        tiles: Tiles = NO_TILES,
        overview_backend: Backend | None = None,
    ) -> None:
        self.backend = backend
        self.info = info
        self.tiles = tiles
        self.input_size = info.input_size if input_size is None else input_size
        if not MIN_INPUT_SIZE <= self.input_size <= MAX_INPUT_SIZE:
            raise UavdetError(
                f"input_size is {self.input_size}; "
                f"give a long side from {MIN_INPUT_SIZE} to {MAX_INPUT_SIZE} pixels"
            )
        self.overview: Detector | None = None
        if overview_backend and (size := overview_size(info, self.input_size)):
            self.overview = Detector(overview_backend, info, size)

    @property
    def max_boxes(self) -> int:
        return MAX_BOXES if self.tiles == NO_TILES else MAX_BOXES_WITH_TILES

    @property
    def decode_size(self) -> int | None:
        """What to give `decode_image`, so that it keeps all the detail that is used."""
        return self.tiles.decode_size(self.input_size)

    def check(self, settings: Settings) -> None:
        """Raise UavdetError if the settings do not suit this model."""
        self.info.class_numbers(settings.classes)

    def input_shape(self, frame: Frame) -> InputShape:
        """Return what the backend is asked to take for this frame."""
        return self._layout(frame).shape

    def detect(self, frame: Frame, settings: Settings = DEFAULT_SETTINGS) -> Result:
        return self.merge(self.infer(frame, self._threshold(settings)), settings)

    def infer(self, frame: Frame, min_score: float) -> Inference:
        """Run the network. What it finds can be merged at any threshold from `min_score` up."""
        started, network_s, decode_s = perf_counter(), 0.0, 0.0
        rectangles, (images, size) = self._layout(frame).rectangles, self._input(frame)
        views = cut(frame, rectangles)
        placements, overview_place = [], []
        parts: list[Detections] = []
        overview_part: list[Detections] = []
        for first in range(0, len(views), len(images)):
            batch = views[first : first + len(images)]
            for view, image in zip(batch, images, strict=False):
                # Beside tiles the whole frame answers only for large objects, which cannot flicker.
                antialias = len(views) == 1 or view is not views[0]
                placements.append(self._place(view, image, size, antialias))
            runs = [(self.backend, images[: len(batch)], parts)]
            if self.overview and first == 0:
                left, top, right, bottom = placements[0]
                whole = Frame(*as_stored(images[0, top:bottom, left:right]))  # converted and scaled
                small, small_size = self.overview._input(whole)
                overview_place.append(self._place(whole, small[0], small_size, antialias=True))
                runs.insert(0, (self.overview.backend, small[:1], overview_part))
            # A network empties the caches, so decoding between two would take twice as long.
            prepared = perf_counter()
            maps, ran = [backend.run() for backend, _, _ in runs], perf_counter()
            for levels, (_, inputs, found) in zip(maps, runs, strict=True):
                for index, image in enumerate(inputs):
                    found.append(decode(levels, index, len(image), self.info.head, min_score))
            late_s = sum(level.box_codes.network_s for levels in maps for level in levels)
            network_s += ran - prepared + late_s
            decode_s += perf_counter() - ran - late_s
        overflowed = [float(part.scores[-1]) for part in parts if len(part) == MAX_CANDIDATES]
        parts += overview_part
        return Inference(
            Detections.concatenate(parts),
            np.arange(len(parts)).repeat([len(part) for part in parts]),
            np.concatenate([rectangles, rectangles[: len(overview_part)]]),
            np.array(placements + overview_place),
            max(overflowed, default=-1.0),
            prepare_ms=(perf_counter() - started - network_s - decode_s) * 1e3,
            network_ms=network_s * 1e3,
            decode_ms=decode_s * 1e3,
            has_overview=bool(overview_part),
        )

    def merge(self, inference: Inference, settings: Settings = DEFAULT_SETTINGS) -> Result:
        """Return one box for each object, in the frame's pixels."""
        started = perf_counter()
        threshold, max_boxes = self._threshold(settings), settings.max_boxes or self.max_boxes
        found, views = self._boxes_by_view(inference, threshold)
        count = len(inference.rectangles) - inference.has_overview
        rectangles, placements = inference.rectangles[:count], inference.placements[:count]
        split = int(views.searchsorted(count))
        found, large = (found[:split], found[split:]) if split < len(found) else (found, None)
        if count > 1:
            found = join_views(found, views[:split], rectangles, placements)
        if inference.has_overview:
            left, _, right, _ = placements[0]
            input_px = rectangles[0, 2] / (right - left)
            found = join_overview(found, large or Detections.empty(), input_px)
        if len(found) and found.scores[-1] < threshold:  # joining lowers some scores
            found = found[found.scores >= threshold]
        if settings.classes:
            found = found[np.isin(found.classes, self.info.class_numbers(settings.classes))]
        return Result(
            found[:max_boxes],
            len(found) > max_boxes or inference.overflow_score >= threshold,
            inference.prepare_ms,
            inference.network_ms,
            merge_ms=inference.decode_ms + (perf_counter() - started) * 1e3,
        )

    def close(self) -> None:
        self.backend.close()
        if self.overview:
            self.overview.close()

    def _threshold(self, settings: Settings) -> float:
        given = settings.score_threshold
        return float(np.float32(self.info.score_threshold if given is None else given))

    def _layout(self, frame: Frame) -> _Layout:
        size = frame.width, frame.height, frame.reduction
        return _lay_out(self.tiles, *size, self.input_size, self.info.stride_multiple)

    def _input(self, frame: Frame) -> tuple[NDArray[np.uint8], int | None]:
        """Return the backend's buffer, and each view's long side; None if it is to fill that."""
        asked, size, _ = self._layout(frame)
        images = self.backend.input_buffer(*asked)
        return images, size if images.shape[1:3] == asked[:2] else None

    def _place(
        self, view: Frame, image: NDArray[np.uint8], size: int | None, antialias: bool
    ) -> tuple[int, int, int, int]:
        """Scale a view into one image of the input, pad the rest, and return where it lies.

        Its long side becomes `size`, or as much as there is room for.
        """
        width, height = view.width, view.height
        room_y, room_x = image.shape[:2]
        rows, columns = scaled_shape(width, height, (size or 0) / max(width, height))
        if size is None or rows > room_y or columns > room_x:
            rows, columns = scaled_shape(width, height, min(room_y / height, room_x / width))
        centred = self.info.pad_centred
        top, left = ((room_y - rows) // 2, (room_x - columns) // 2) if centred else (0, 0)
        bottom, right = top + rows, left + columns
        # Centred models come from tools that resize in one bilinear step, and must agree with them.
        view.resize_into(image[top:bottom, left:right], antialias and not centred)
        for padding in (image[:top], image[bottom:], image[:, :left], image[:, right:]):
            padding.fill(self.info.pad_value)
        return left, top, right, bottom

    def _boxes_by_view(self, inference: Inference, threshold: float) -> tuple[Detections, Indices]:
        """Return what each view alone would answer, in the frame's pixels, and each box's view."""
        found, views = inference.candidates, inference.views
        # By columns, as NumPy is slow along a short last axis.
        boxes, placed = np.array(found.xyxy.T, np.float64, order="C"), inference.placements.T
        low, high = placed[:2].take(views, axis=1), placed[2:].take(views, axis=1)
        inside = np.minimum(np.maximum(boxes.reshape(2, 2, -1), low), high)
        usable = np.isfinite(boxes).all(axis=0) & (inside[0] < inside[1]).all(axis=0)
        kept = (usable & (found.scores >= threshold)).nonzero()[0]
        if self.info.nms_iou is not None:
            groups = (views * len(self.info.class_names) + found.classes)[kept]
            kept = kept[suppress(boxes.take(kept, axis=1).T, groups, self.info.nms_iou)]

        cuts = inference.rectangles.T
        scales = (cuts[2:] - cuts[:2]) / (placed[2:] - placed[:2])
        corners = (inside - low) * scales.take(views, axis=1) + cuts[:2].take(views, axis=1)
        xyxy = np.ascontiguousarray(corners.reshape(4, -1).take(kept, axis=1).T, np.float32)
        return Detections(xyxy, found.scores[kept], found.classes[kept]), views[kept]
