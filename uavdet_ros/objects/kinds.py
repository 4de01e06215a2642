"""Class names, and which of them a detector mistakes for each other."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.perception.class_kinds import CYCLES, PEOPLE, VEHICLES
from uavdet_ros.tracking.state import Floats

_KINDS = (PEOPLE, VEHICLES, CYCLES)
_KIND_OF = {name: kind for kind, names in enumerate(_KINDS) for name in names}
_PERSON, _OTHER = 0, -1
# As log-odds against two sightings being of one object.
_OTHER_CLASS, _OTHER_KIND = 0.5, 3.0

Ints = NDArray[np.int64]


class Classes:
    """Numbers the names in the order met, because a later model may have other classes."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}
        self._kinds = np.zeros(0, np.int64)

    def numbers(self, names: Sequence[str]) -> Ints:
        for name in names:
            if name not in self._numbers:
                self._numbers[name] = len(self.names)
                self.names.append(name)
                self._kinds = np.append(self._kinds, _KIND_OF.get(name.lower(), _OTHER))
        return np.array([self._numbers[name] for name in names], np.int64)

    def are_people(self, classes: Ints) -> NDArray[np.bool_]:
        return np.asarray(self._kinds[classes] == _PERSON)

    def unlikeness(self, a: Ints, b: Ints) -> Floats:
        """A person is never taken for anything else, which would take them off the list."""
        akin = (self._kinds[a] == self._kinds[b]) & (self._kinds[a] != _OTHER)
        cost = np.where(a == b, 0, np.where(akin, _OTHER_CLASS, _OTHER_KIND))
        return np.where(self.are_people(a) == self.are_people(b), cost, np.inf)
