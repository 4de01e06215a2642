"""The objects of the finished visits, with an index of where they are."""

from collections import defaultdict
from itertools import chain

import numpy as np

from uavdet_ros.objects.tally import MOVES, TALLY
from uavdet_ros.perception.nms import Indices
from uavdet_ros.tracking.state import Floats, Table, joined

_CELL_M = 30.0
_Cell = tuple[int, int, int]


class Ledger:
    """An object keeps its row for life. A row with no sightings waits for a visit, or is spent."""

    def __init__(self) -> None:
        self.size = 0
        self.tallies: Table = np.zeros(1, TALLY)  # the last is always spare
        self.spaces = np.zeros(1, np.int64)
        self._cells: defaultdict[_Cell, set[int]] = defaultdict(set)
        self._cell_of: dict[int, _Cell] = {}

    def new_rows(self, count: int) -> Indices:
        rows = self.size + np.arange(count)
        self.size += count
        if self.size >= len(self.tallies):
            self.tallies = joined(self.tallies, np.zeros(self.size, TALLY))
            self.spaces = np.concatenate([self.spaces, np.zeros(self.size, np.int64)])
        return rows

    def put(self, rows: Indices, tallies: Table, spaces: Indices | int) -> None:
        self.tallies.put(rows, tallies)
        self.spaces[rows] = spaces
        cells = np.column_stack([self.spaces[rows], tallies["mark"] // _CELL_M]).astype(np.int64)
        stays = (tallies["weight"] > 0) & (tallies["motion"] != MOVES)
        for row, (space, x, y), indexed in zip(rows.tolist(), cells.tolist(), stays, strict=True):
            if row in self._cell_of:
                self._cells[self._cell_of.pop(row)].remove(row)
            if indexed:
                self._cell_of[row] = space, x, y
                self._cells[space, x, y].add(row)

    def around(self, space: int, xy: Floats) -> Indices:
        """Return the objects that are not known to move, in and next to these places' cells."""
        cells = {(x, y) for x, y in (xy // _CELL_M).astype(np.int64).tolist()}
        near = {(space, x + i, y + j) for x, y in cells for i in (-1, 0, 1) for j in (-1, 0, 1)}
        rows = chain.from_iterable(self._cells.get(cell, ()) for cell in near)
        return np.sort(np.fromiter(rows, np.intp))
