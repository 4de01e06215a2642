"""Every object of a flight, each once. The node and the survey both give it their frames."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.targets import Targets
from uavdet_ros.objects.crops import Cutter
from uavdet_ros.objects.record import Changes, FoundObject, Sighting
from uavdet_ros.perception.frame import Frame

_SAME_M = 3.0
_METRES_A_DEGREE = 111_320.0
_CLEARLY_BETTER = 1.15


class Inventory:
    """Give it each frame's targets in turn, from `Locator.update` or, for stills, `Locator.still`.

    It is not safe to use from two threads at once. The records that it returns are.
    """

    def __init__(self) -> None:
        self._objects: dict[int, FoundObject] = {}
        self._of_track: dict[tuple[str, int], int] = {}
        self._changed: set[int] = set()
        # Whatever JSON the caller puts here is saved with the objects, in the same step.
        self.notes: dict[str, object] = {}

    def update(
        self,
        targets: Targets,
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
        tracks, cutter, taken = targets.tracks, Cutter(frame) if frame else None, set()
        for row in np.flatnonzero(tracks.seen):
            x1, y1, x2, y2 = tracks.boxes.xyxy[row].tolist()
            score, name = float(tracks.boxes.scores[row]), class_names[tracks.boxes.classes[row]]
            best = Sighting(source, frame_number, stamp_ns, (x1, y1, x2, y2), score)
            new = FoundObject(len(self._objects) + 1, name, score, 1, stamp_ns, stamp_ns, best)
            new = _placed(new, targets, row, fix)
            key = source, int(tracks.ids[row])
            old = self._objects.get(self._of_track.get(key, 0)) or self._near(new, taken)
            if cutter and (old is None or score > _CLEARLY_BETTER * old.best.score):
                crop, shown = cutter.cut(best.xyxy)
                new = replace(new, best=replace(best, crop=crop, crop_xyxy=shown))
            elif old:
                new = replace(new, best=old.best)
            if old:
                new = replace(new, id=old.id, first_ns=old.first_ns, sightings=old.sightings + 1)
                new = replace(new, score=max(score, old.score))
            self._objects[new.id], self._of_track[key] = new, new.id
            taken.add(new.id)
        self._changed |= taken

    def objects(self) -> list[FoundObject]:
        """Return the objects that count, in the order of their ids."""
        return list(self._objects.values())

    def changes(self) -> Changes:
        """Return what differs since the last call. After loading, every object is new."""
        changed, self._changed = self._changed, set()
        return Changes([self._objects[each] for each in sorted(changed)], {})

    def save(self, path: Path) -> None:
        """Bring the file up to date, in one step. Raises UavdetError if it cannot be written."""
        rows = [asdict(each) for each in self.objects()]
        try:
            with atomic_path(path) as partial:
                partial.write_text(json.dumps([self.notes, rows], default=bytes.hex))
        except OSError as error:
            raise UavdetError(f"cannot save the objects to {path}: {one_line(error)}") from None

    @classmethod
    def load(cls, path: Path) -> Inventory:
        """Go on from a saved file. Raises UavdetError if it is missing, damaged or too new."""
        inventory = cls()
        try:
            inventory.notes, rows = json.loads(path.read_text())
            for row in rows:
                best = {key: _tuples(value) for key, value in row.pop("best").items()}
                best["crop"] = best["crop"] and bytes.fromhex(best["crop"])
                fields = {key: _tuples(value) for key, value in row.items()}
                inventory._objects[row["id"]] = FoundObject(best=Sighting(**best), **fields)
        except (OSError, ValueError, TypeError) as error:
            raise UavdetError(f"cannot read the objects in {path}: {one_line(error)}") from None
        inventory._changed = set(inventory._objects)
        return inventory

    def _near(self, new: FoundObject, taken: set[int]) -> FoundObject | None:
        others = (each for each in self._objects.values() if each.id not in taken)
        near = [(_apart_m(new, each), each.id) for each in others]
        return self._objects[min(near)[1]] if near and min(near)[0] < _SAME_M else None


def _apart_m(a: FoundObject, b: FoundObject) -> float:
    if a.latitude and a.longitude and b.latitude and b.longitude:
        east = (a.longitude - b.longitude) * np.cos(np.radians(a.latitude))
        return float(np.hypot(east, a.latitude - b.latitude)) * _METRES_A_DEGREE
    if a.position and b.position and a.best.source == b.best.source:
        return float(np.linalg.norm(np.subtract(a.position, b.position)))
    return np.inf


def _tuples(value):  # type: ignore[no-untyped-def]
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _placed(found: FoundObject, targets: Targets, row: int, fix: Fix | None) -> FoundObject:
    if np.isnan(targets.position[row, 0]):
        return found
    flat, velocity = targets.covariance[row, :2, :2], targets.velocity[row, :2]
    if fix:
        flat, velocity = fix.east_north(fix.east_north(flat).T), fix.east_north(velocity)
    geodetic = [None if np.isnan(each) else each for each in targets.geodetic[row].tolist()]
    speed = float(np.hypot(*velocity))
    return replace(
        found,
        position=_tuples(targets.position[row].tolist()),
        covariance=_tuples(targets.covariance[row].tolist()),
        latitude=geodetic[0],
        longitude=geodetic[1],
        altitude=geodetic[2],
        east_north_covariance=_tuples(flat.tolist()),
        sigma_m=float(np.sqrt(np.linalg.eigvalsh(flat)[1])),
        speed_mps=None if np.isnan(speed) else speed,
        course_deg=float(np.degrees(np.arctan2(*velocity)) % 360) if speed > 1 else None,
    )
