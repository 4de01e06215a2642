"""Every object of a flight, each once. The node and the survey both give it their frames."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.targets import Placed
from uavdet_ros.objects import confidence, store
from uavdet_ros.objects.crops import Cutter, merits
from uavdet_ros.objects.describing import records
from uavdet_ros.objects.merger import Merger
from uavdet_ros.objects.record import Changes, FoundObject, Sighting
from uavdet_ros.objects.tally import CLEARLY_BETTER
from uavdet_ros.perception.frame import Frame
from uavdet_ros.perception.nms import Indices

_WITHOUT_CROP = 0.01  # of its merit: any sighting with a crop is better
_SPARE_SIGHTINGS = 200


class Inventory:
    """Give it each frame's targets in turn, from `Locator.follow` or, for stills, `Locator.still`.

    It is not safe to use from two threads at once. The records that it returns are.
    """

    def __init__(self) -> None:
        # Whatever JSON the caller puts here is saved with the objects, in the same step.
        self.notes: dict[str, object] = {}
        self._merger = Merger()
        self._best: dict[int, Sighting] = {}
        self._last_key, self._last_id, self._tidy_at = 0, 0, _SPARE_SIGHTINGS
        # All of these go by the rows of the merger's ledger.
        self._ids: dict[int, int] = {}
        self._listed: set[int] = set()
        self._reported: set[int] = set()  # as listed, by `changes`
        self._unreported: set[int] = set()
        self._unsaved: set[int] = set()
        self._saved_best: dict[int, int] = {}
        self._file: tuple[Path, int, int] | None = None  # as it was left

    @property
    def size(self) -> int:
        """The objects that it holds in memory, with those too doubtful to list."""
        return self._merger.ledger.size

    def update(
        self,
        targets: Placed,
        class_names: Sequence[str],
        stamp_ns: int,
        fix: Fix | None = None,
        source: str = "",
        frame_number: int = 0,
        frame: Frame | None = None,
    ) -> None:
        """Take in one frame, also if it has no targets: a missed object is evidence too.

        `source` names the video, bag, camera or still. Places are compared between sources, and
        after loading, only through fixes, so each source may have a world frame of its own.
        """
        merger, cutter = self._merger, Cutter(frame) if frame else None
        seen, rows = merger.update(targets, class_names, int(stamp_ns), fix, source)
        tally, hosts = merger.visits.table["tally"], merger.visits.table["host"][rows]
        merit = merits(seen.xyxy, seen.score, targets.view)
        own = tally["merit"][rows]
        held = np.maximum(own, merger.ledger.tallies["merit"][hosts])
        is_cut = (merit > CLEARLY_BETTER * held) & (cutter is not None)
        merit[~is_cut] *= _WITHOUT_CROP
        better = np.flatnonzero(is_cut | (merit > CLEARLY_BETTER * own))
        tally["merit"][rows[better]] = merit[better]
        tally["best"][rows[better]] = self._last_key + 1 + np.arange(len(better))
        columns = (each[better].tolist() for each in (seen.xyxy, seen.score, is_cut))
        for (x1, y1, x2, y2), score, has_crop in zip(*columns, strict=True):
            box, self._last_key = (x1, y1, x2, y2), self._last_key + 1
            crop = cutter.cut(box) if cutter and has_crop else (None, None)
            when = int(frame_number), int(stamp_ns)
            self._best[self._last_key] = Sighting(source, *when, box, score, *crop)
        if len(self._best) > self._tidy_at:
            keys = np.append(merger.ledger.tallies["best"], tally["best"]).tolist()
            self._best = {key: self._best[key] for key in keys if key}
            self._tidy_at = 2 * len(self._best) + _SPARE_SIGHTINGS
        if merger.has_reviewed:
            self._list()
        self._unreported |= merger.touched
        self._unsaved |= merger.touched

    def objects(self) -> list[FoundObject]:
        """Return the objects that count, in the order of their ids."""
        return self._records(self._listed)

    def finish(self) -> None:
        """After the last frame, list what has only just come into view."""
        self._merger.review_new()
        self._list()

    def best_sightings(self) -> tuple[dict[int, Sighting | None], list[Sighting]]:
        """In place of `changes`, where only the best sightings are wanted.

        Return each changed object's, by id, or None if it is no longer listed; and those of the
        tracks that may yet be listed.
        """
        rows, self._unreported = self._unreported, set()
        listed, visits = [*rows & self._listed], self._merger.visits.table
        keys = self._merger.tallies(np.array(listed, np.intp))[0]["best"].tolist()
        changed: dict[int, Sighting | None] = {self._ids[r]: None for r in rows & self._ids.keys()}
        changed.update((self._ids[r], self._best[key]) for r, key in zip(listed, keys, strict=True))
        in_view = zip(visits["host"].tolist(), visits["tally"]["best"].tolist(), strict=True)
        return changed, [self._best[key] for row, key in in_view if row not in self._listed]

    def changes(self) -> Changes:
        """Return what differs since the last call. After loading, every object is new."""
        rows, self._unreported = self._unreported, set()
        gone = (rows & self._reported) - self._listed
        self._reported -= gone
        self._reported |= rows & self._listed
        removed = {self._ids[row]: self._successor(row) for row in sorted(gone)}
        return Changes(self._records(rows & self._listed), removed)

    def save(self, path: Path) -> None:
        """Bring the file up to date, in one step. Raises UavdetError if it cannot be written."""
        merger, is_whole = self._merger, self._file is None or self._file != _fingerprint(path)
        numbers = list(range(merger.ledger.size)) if is_whole else sorted(self._unsaved)
        tallies, spaces = merger.tallies(np.array(numbers, np.intp))
        keys = dict(zip(numbers, tallies["best"].tolist(), strict=True))
        saved = {} if is_whole else self._saved_best
        state = {
            "frames": merger.frame,
            "last_id": self._last_id,
            "classes": merger.classes.names,
            "origins": merger.spaces.origins,
            "notes": self.notes,
        }
        ids = [self._ids.get(row, 0) for row in numbers]
        listed = [row in self._listed for row in numbers]
        best = {row: self._best[key] for row, key in keys.items() if key and saved.get(row) != key}
        contents = store.Contents(state, numbers, ids, listed, spaces.tolist(), tallies, best)
        store.write(path, contents, is_whole)
        self._saved_best.update(keys)
        self._file, self._unsaved = _fingerprint(path), set()

    @classmethod
    def load(cls, path: Path) -> Inventory:
        """Go on from a saved file. Raises UavdetError if it is missing, damaged or too new."""
        state, numbers, ids, listed, spaces, tallies, best = store.read(path)
        self = cls()
        merger = self._merger
        self.notes, self._last_id, merger.frame = state["notes"], state["last_id"], state["frames"]
        merger.classes.numbers(state["classes"])
        merger.spaces.origins = {int(key): tuple(each) for key, each in state["origins"].items()}
        self._last_key, rows = max(numbers, default=-1) + 1, np.array(numbers, np.intp)
        tallies["best"] = rows + 1
        merger.ledger.new_rows(self._last_key)
        merger.ledger.put(rows, tallies, np.array(spaces, np.intp))
        self._best = {row + 1: each for row, each in best.items()}
        self._saved_best = {row: row + 1 for row in numbers}
        self._ids = {row: id_ for row, id_ in zip(numbers, ids, strict=True) if id_}
        self._listed = {row for row, is_listed in zip(numbers, listed, strict=True) if is_listed}
        self._unreported, self._file = set(self._listed), _fingerprint(path)
        return self

    def _list(self) -> None:
        """Decide which of the objects that have changed count, and give the new ones their ids."""
        merger = self._merger
        rows = np.array(sorted(merger.touched), np.intp)
        self._unreported |= merger.touched
        self._unsaved |= merger.touched
        merger.touched.clear()
        tallies = merger.tallies(rows)[0]
        were_listed = np.array([row in self._listed for row in rows.tolist()], bool)
        counts = confidence.count(tallies, merger.classes.are_people(tallies["class"]), were_listed)
        self._listed.difference_update(rows[~counts].tolist())
        for row in rows[counts & ~were_listed].tolist():
            self._listed.add(row)
            if row not in self._ids:
                self._ids[row] = self._last_id = self._last_id + 1

    def _successor(self, row: int) -> int | None:
        merged = self._merger.merged
        if row not in merged:
            return None
        while row in merged:
            row = merged[row]
        return self._ids[row] if row in self._listed else None

    def _records(self, chosen: Iterable[int]) -> list[FoundObject]:
        ordered = sorted(chosen, key=self._ids.__getitem__)
        rows: Indices = np.array(ordered, np.intp)
        return records(self._merger, rows, [self._ids[row] for row in ordered], self._best)


def _fingerprint(path: Path) -> tuple[Path, int, int] | None:
    """Tells whether the file is still the one that was last written."""
    try:
        status = path.stat()
    except OSError:
        return None
    return path, status.st_size, status.st_mtime_ns
