"""From each frame's targets to the ledger's objects.

A track's time in view is a visit. While it lasts, the object that it is taken for can change, as
more of its neighbours come into view. When it ends, it is added to that object for good.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.gaussians import long_axis
from uavdet_ros.geolocation.targets import Placed
from uavdet_ros.geolocation.view import View
from uavdet_ros.objects import recognition
from uavdet_ros.objects.kinds import Classes
from uavdet_ros.objects.ledger import Ledger
from uavdet_ros.objects.spaces import Spaces, Tie
from uavdet_ros.objects.tally import MOVES, TALLY, add
from uavdet_ros.objects.visits import NO_ROW, VISIT, Moment, Sightings, Visits
from uavdet_ros.perception.nms import Indices
from uavdet_ros.tracking.state import Floats, Table, joined

_FIRST_STEP_S = 0.1
_LONGEST_STEP_S = 5.0
_LOOK_S = 1.0
_REVIEW_S = 0.5  # between two decisions on the visits
# The same if one is new, by the number of visits. In a crowd, one nearly always is.
_REVIEW_NEW_S = (30, 100), (0.09, 0.49)
_UNSEEN_S = 2.5  # after which a visit ends
_YOUNG_S = 3.5  # while a visit may turn out to be a moving object that was lost
_STOOD_S = 2.0  # after which a visit that moves off takes its object along
_NEAR_M = 3.0
_FRAME_JUMP_M = 5.0
_FURTHER = 1.2  # than it was seen from, at which an object is no longer expected to be found
_SEARCHED_M = 400.0
_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])  # anticlockwise on the ground
_GRID = np.array(list(product(np.linspace(0, 1, 9), repeat=2)))


class Merger:
    def __init__(self) -> None:
        self.classes, self.spaces, self.ledger = Classes(), Spaces(), Ledger()
        self.visits = Visits()
        self.frame = 0
        self.tie = Tie(0)
        self.has_reviewed = False  # in the latest frame; in the others, no visit changes its object
        self.touched: set[int] = set()  # the rows that have changed, for its owner to clear
        self.merged: dict[int, int] = {}  # each row that was given up, and for which
        self._source: str | None = None
        self._last: Moment | None = None
        self._camera: Floats | None = None
        self._unreviewed_s = self._unreviewed_looks = 0.0
        self._lost: dict[int, tuple[int, int]] = {}  # each track's last object, and when

    def update(
        self,
        targets: Placed,
        class_names: Sequence[str],
        stamp_ns: int,
        fix: Fix | None,
        source: str,
    ) -> tuple[Sightings, Indices]:
        """Return the frame's sightings, and their visits."""
        now = self._advance(targets, stamp_ns, fix, source)
        seen = Sightings.of(targets, self.classes.numbers(class_names))
        steadied, doubt = self.visits.steady(seen, now)
        slipped = self.visits.jumped(seen, steadied, doubt)
        self._end(slipped & (self.visits.table["host"] != NO_ROW), may_resume=False)
        self.visits.take_in(seen, steadied, doubt, now)

        if targets.is_still and targets.view:
            corners = targets.view.ground_at(_CORNERS * targets.view.lens.size)[:, :2]
            self.visits.table["tally"]["footprint"] = corners if np.isfinite(corners).all() else 0
        self._unreviewed_s += now.step_s
        self._unreviewed_looks += now.look
        is_new = self.visits.table["host"] == NO_ROW
        wait_s = float(np.interp(len(is_new), *_REVIEW_NEW_S)) if is_new.any() else _REVIEW_S
        self.has_reviewed = self._unreviewed_s >= wait_s
        if self.has_reviewed:
            self._end(self._superseded(now))
            self._review(targets.view, now)
        self._touch(
            self.visits.table["host"][self.visits.table["tally"]["last_frame"] == now.frame]
        )
        return seen, self.visits.rows_of(seen.track)

    def review_new(self) -> None:
        """Give each visit that still waits for one its object."""
        if self._last and (self.visits.table["host"] == NO_ROW).any():
            self._review(None, self._last)

    def tallies(self, rows: Indices) -> tuple[Table, Indices]:
        """Return the objects as they would be if all visits ended now, and their spaces."""
        tallies, spaces = self.ledger.tallies.take(rows), self.ledger.spaces[rows]
        _, at, visited = np.intersect1d(rows, self.visits.table["host"], return_indices=True)
        tallies.put(at, self._with_hosts(self.visits.table.take(np.asarray(visited))))
        spaces[at] = self.tie.space
        return tallies, spaces

    def _advance(self, targets: Placed, stamp_ns: int, fix: Fix | None, source: str) -> Moment:
        self.frame += 1
        last, camera = self._last, targets.view.pose.position if targets.view else None
        step_s = (stamp_ns - last.stamp_ns) / 1e9 or last.step_s if last else np.inf
        is_other_world = source != self._source or targets.is_still or bool(last and last.is_still)
        if is_other_world or not 0 < step_s <= _LONGEST_STEP_S:
            self._end_all()
            step_s, self._camera = _FIRST_STEP_S, None
            self._lost.clear()
        if is_other_world:
            self._source, self.tie = source, Tie(self.frame)
        if fix and np.isfinite([fix.latitude, fix.longitude, *fix.position]).all():
            self._retie(self.spaces.tie(fix, -self.frame), fix.position[:2])
        speed = 0.0
        if camera is not None and self._camera is not None and last:
            speed = float(np.linalg.norm(camera - self._camera)) / step_s
            speed += (last.camera_speed_mps - speed) * np.exp(-step_s / _LOOK_S)
        look = 1.0 if targets.is_still else min(step_s / _LOOK_S, 1)
        now = Moment(stamp_ns, self.frame, step_s, look, speed, targets.threshold, targets.is_still)
        self._last, self._camera = now, camera
        return now

    def _retie(self, tie: Tie, here: Floats) -> None:
        old = self.tie
        if old.space in self.spaces.origins:
            jump_m = np.linalg.norm(tie.to_space(here) - old.to_space(here))
            if tie.space != old.space or jump_m > _FRAME_JUMP_M:
                self._end_all()
                # Places from before the jump mislead, but a track with none may yet get one.
                unplaced = self.ledger.tallies["weight"] == 0
                self._lost = {key: each for key, each in self._lost.items() if unplaced[each[0]]}
        elif old.space != self.frame:
            self._end_all()
            self._bring_to_earth(old.space, tie)
        self.tie = tie

    def _bring_to_earth(self, space: int, tie: Tie) -> None:
        """Take what was found before the first fix for one visit each, all in one view."""
        ledger = self.ledger
        rows = np.flatnonzero((ledger.spaces == space) & (ledger.tallies["sightings"] > 0))
        visits = np.zeros(len(rows), VISIT)
        visits["tally"], visits["base"], visits["host"] = ledger.tallies[rows], rows, rows
        visits["shared"][:, :, :2] = long_axis(visits["tally"]["covariance"])[
            :, None, None
        ] * np.eye(2)
        ledger.put(rows, np.zeros(len(rows), TALLY), tie.space)
        self.tie, self.visits.table = tie, visits
        self._rehost(np.arange(len(rows)), self._standing(np.arange(len(rows)), None, 0))
        self._touch(rows)
        hosts = dict(zip(rows.tolist(), visits["host"].tolist(), strict=True))
        self._lost = {key: (hosts.get(row, row), at) for key, (row, at) in self._lost.items()}
        self._end(np.ones(len(rows), bool), may_resume=False)

    def _superseded(self, now: Moment) -> NDArray[np.bool_]:
        """Return the unseen visits that are over, or that a new track may have taken up."""
        visits, tally = self.visits.table, self.visits.table["tally"]
        unseen_s = (now.stamp_ns - tally["last_ns"]) / 1e9
        unseen = (tally["last_frame"] < now.frame) & (visits["host"] != NO_ROW)
        over = (unseen_s > _UNSEEN_S) | (unseen_s == 0)
        new = (visits["host"] == NO_ROW) & (tally["weight"] > 0)
        if new.any():
            away_m = cKDTree(visits["latest"][new]).query(visits["mean"][:, 1, :2])[0]
            reach_m = _NEAR_M + 3 * long_axis(visits["covariance"][:, 1, :2, :2])
            over |= (away_m < reach_m) & (tally["weight"] > 0)
        return np.asarray(unseen & over)

    def _review(self, view: View | None, now: Moment) -> None:
        """Decide again which object each visit in this frame is."""
        visits, tally = self.visits.table, self.visits.table["tally"]
        is_new = visits["host"] == NO_ROW
        for row in np.flatnonzero(is_new).tolist():
            former = self._lost.pop(visits["track"][row], (NO_ROW,))[0]
            if former != NO_ROW and self._precedes(former, row):
                self._resume(row, former)
        is_young = tally["last_ns"] - tally["first_ns"] <= _YOUNG_S * 1e9
        drives_off = (tally["motion"] == MOVES) & (visits["stood_s"] > _STOOD_S)
        stays = ~is_new & (drives_off | (visits["is_followed"] & ~is_young))
        visits["base"][stays] = visits["host"][stays]
        rows = np.flatnonzero(is_new | (tally["last_frame"] == now.frame))

        hosts = self._standing(rows, view, self._unreviewed_looks)
        self._unreviewed_s = self._unreviewed_looks = 0.0
        taken = np.append(hosts, np.delete(visits["host"], rows))
        visits["base"][rows[np.isin(visits["base"][rows], taken) & (hosts == NO_ROW)]] = NO_ROW

        oldest_ns = now.stamp_ns - recognition.LONGEST_GAP_S * 1e9
        self._lost = {track: each for track, each in self._lost.items() if each[1] > oldest_ns}
        lost = np.array([row for row, _ in self._lost.values()], np.intp)
        lost = np.setdiff1d(lost[self._bases(lost)["weight"] > 0], np.append(taken, visits["base"]))
        seeks = (hosts == NO_ROW) & (is_young & (tally["weight"] > 0))[rows]
        seeks &= self._bases(visits["base"][rows])["sightings"] == 0
        if seeks.any() and len(lost):
            known = self.tie.tallies_in_world(self.ledger.tallies.take(lost))
            found = recognition.moving(visits.take(rows[seeks]), known, self.classes)
            hosts[seeks] = np.append(lost, NO_ROW)[found]
        visits["is_followed"][rows] = seeks & (hosts != NO_ROW)
        self._rehost(rows, hosts)

    def _resume(self, visit: int, row: int) -> None:
        """Go on with an object. One with no place rejoins the visit, and merges as that does."""
        visits, rows = self.visits.table, np.array([row])
        visits["base"][visit] = row
        if self._bases(row)["weight"] == 0:
            visits["tally"][visit] = add(self._bases(rows), visits["tally"][[visit]])[0]
            self.ledger.put(rows, np.zeros(1, TALLY), self.tie.space)
            self._touch(rows)

    def _precedes(self, row: int, visit: int) -> bool:
        """Return whether an object is free for a visit: not if both were seen at once."""
        visits = self.visits.table
        is_taken = row in visits["host"] or row in visits["base"]
        return (
            not is_taken and self._bases(row)["last_frame"] < visits["tally"]["first_frame"][visit]
        )

    def _bases(self, rows: Indices | int) -> Table:
        """Return the ledger's tallies. Its last row is spare, so NO_ROW's is empty."""
        return self.ledger.tallies.take(rows)

    def _standing(self, rows: Indices, view: View | None, looks: float) -> Indices:
        """Return the standing object that each of these visits is, and count the others' misses."""
        visits, ledger, hosts = self.visits.table, self.ledger, np.full(len(rows), NO_ROW)
        tally = visits["tally"].take(rows)
        moves = (tally["motion"] == MOVES) | (self._bases(visits["base"][rows])["motion"] == MOVES)
        stands = (tally["weight"] > 0) & ~moves
        places = np.vstack([tally["mark"][stands], _footprint(view)])
        taken = np.append(np.delete(visits["host"], rows), visits["base"][rows[~stands]])
        near = np.setdiff1d(ledger.around(self.tie.space, self.tie.to_space(places)), taken)
        known = self.tie.tallies_in_world(ledger.tallies.take(near))

        def in_view(shift: Floats) -> NDArray[np.bool_]:
            if view is None:
                return np.zeros(len(known), bool)
            marks = np.column_stack([known["mark"] + shift, known["position"][:, 2]])
            is_near = (
                np.linalg.norm(marks - view.pose.position, axis=1) < _FURTHER * known["range_m"]
            )
            return np.asarray(is_near & view.shows(marks, known["size_m"]))

        chosen = visits.take(rows[stands])
        last = np.where(chosen["host"] == NO_ROW, chosen["base"], chosen["host"])
        held = np.where(np.isin(last, near), near.searchsorted(last), NO_ROW)
        found = recognition.standing(chosen, known, held, self.classes, in_view)
        hosts[stands] = np.append(near, NO_ROW)[found.known]
        visits["correction"][rows[stands]] = found.correction
        if len(near):
            missed = np.setdiff1d(near[in_view(found.shift)], np.append(hosts, visits["base"]))
            ledger.tallies["missed_looks"][missed] += looks
            self._touch(missed)
        return hosts

    def _rehost(self, rows: Indices, hosts: Indices) -> None:
        """Give the visits these hosts, or else their bases, or else new objects."""
        visits = self.visits.table
        bases = visits["base"][rows]
        spent = (hosts != NO_ROW) & (bases != NO_ROW) & (self._bases(bases)["sightings"] == 0)
        self.merged.update(zip(bases[spent].tolist(), hosts[spent].tolist(), strict=True))
        bases[spent | (np.isin(bases, hosts) & (bases != hosts))] = NO_ROW
        new = (hosts == NO_ROW) & (bases == NO_ROW)
        bases[new] = self.ledger.new_rows(int(new.sum()))
        self._touch(visits["host"][rows])
        visits["base"][rows], visits["host"][rows] = bases, np.where(hosts == NO_ROW, bases, hosts)
        self._touch(visits["host"][rows])

    def _end_all(self) -> None:
        self.review_new()
        self._end(np.ones(len(self.visits.table), bool))
        self._unreviewed_s = np.inf

    def _end(self, chosen: NDArray[np.bool_], may_resume: bool = True) -> None:
        if not chosen.any():
            return
        ended = self.visits.remove(chosen)
        self.ledger.put(ended["host"], self._with_hosts(ended), self.tie.space)
        if may_resume:
            when = zip(ended["host"].tolist(), ended["tally"]["last_ns"].tolist(), strict=True)
            self._lost.update(zip(ended["track"].tolist(), when, strict=True))

    def _with_hosts(self, visits: Table) -> Table:
        tally = joined(visits["tally"])
        tally["mark"] += visits["correction"]
        tally["footprint"] += visits["correction"][:, None]
        return add(self.ledger.tallies.take(visits["host"]), self.tie.tallies_in_space(tally))

    def _touch(self, rows: Indices) -> None:
        self.touched.update(rows[rows != NO_ROW].tolist())


def _footprint(view: View | None) -> Floats:
    """Return points that are spread over the ground in view."""
    if view is None or not np.isfinite(view.lens.size).all():
        return np.zeros((0, 2))
    points = view.ground_at(_GRID * view.lens.size)[:, :2]
    return np.asarray(points[np.linalg.norm(points - view.pose.position[:2], axis=1) < _SEARCHED_M])
