"""TF's tree of frames.

tf2's buffer would do, except that it cannot look past its newest transform, says nothing of the
gaps between them, and ignores a looped bag until every frame's history is cleared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from uavdet_ros.telemetry.series import IDENTITY, Estimate, Series, Unknown

_DEEPEST = 100


@dataclass
class _Link:
    parent: str
    position: Series
    attitude: Series
    fixed: Estimate | None = None

    def at(self, stamp_ns: int) -> Estimate:
        return self.fixed or self.position.position_at(stamp_ns).then(
            self.attitude.attitude_at(stamp_ns)
        )


class TransformTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child

    def add(
        self,
        parent: str,
        child: str,
        stamp_ns: int | None,
        position: Sequence[float],
        quaternion: Sequence[float],
    ) -> None:
        """A transform with no stamp holds for all time."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        link = self._links.get(child)
        if link is None or link.parent != parent or link.fixed or stamp_ns is None:
            name = f"TF's pose of {child!r}"
            link = self._links[child] = _Link(parent, Series(name), Series(name))
        link.position.add(stamp_ns or 0, position)
        link.attitude.add(stamp_ns or 0, quaternion)
        if stamp_ns is None and link.position and link.attitude:
            link.fixed = link.at(0)

    def path(self, base: str, frame: str) -> tuple[list[str], list[str]] | None:
        """Return the frames under the two's common ancestor, from each of them upwards."""
        ours, theirs = self._ancestry(base.lstrip("/")), self._ancestry(frame.lstrip("/"))
        common = next((name for name in ours if name in theirs), None)
        return (
            None if common is None else (ours[: ours.index(common)], theirs[: theirs.index(common)])
        )

    def at(self, base: str, frame: str, stamp_ns: int) -> Estimate:
        """Return a frame's pose within another."""
        if (path := self.path(base, frame)) is None:
            raise Unknown(f"TF does not join {base!r} to the frame {frame!r}")
        up, down = (
            reduce(
                Estimate.then, (self._links[name].at(stamp_ns) for name in names[::-1]), IDENTITY
            )
            for names in path
        )
        return up.inverse().then(down) if path[0] else down

    def moving(self, base: str, frame: str) -> list[Series]:
        """Return the readings of each transform between two frames that is not fixed."""
        links = (self._links[name] for names in self.path(base, frame) or () for name in names)
        return [link.attitude for link in links if not link.fixed]

    def _ancestry(self, frame: str) -> list[str]:
        names = [frame]
        while names[-1] in self._links and len(names) < _DEEPEST:
            names.append(self._links[names[-1]].parent)
        return names
