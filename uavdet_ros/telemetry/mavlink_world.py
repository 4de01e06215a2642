"""One steady world from an autopilot's global and local positions.

The global position leads, because it does not move when the estimator's origin does. The local
one fills in between, and carries on without satellites. Times are the autopilot's, in seconds.

A jump in the global position is a correction, and is followed, as is a reset of the heading.
Without satellites a jump is taken out, and a reboot starts a new world.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymap3d  # type: ignore[import-untyped]

from uavdet_ros.telemetry.inputs import ned_to_enu
from uavdet_ros.tracking.state import Floats

_WAIT_FOR_HOME_S = 2.0
_RECENT_S = 1.5
_HEARTBEAT_GAP_S = 3.0
_JUMP_M = 1.0
_ACCELERATION_MPS2 = 10.0
_AIRBORNE_M = 2.0


@dataclass(frozen=True)
class _Motion:
    time_s: float
    position: Floats
    velocity: Floats

    def carried_to(self, time_s: float, velocity: Floats) -> Floats:
        return self.position + (self.velocity + velocity) / 2 * (time_s - self.time_s)


def _recent(motion: _Motion | None, time_s: float) -> _Motion | None:
    return motion if motion and abs(time_s - motion.time_s) <= _RECENT_S else None


def is_place(latitude_e7: int, longitude_e7: int) -> bool:
    """Zero for both means unknown, and so does the largest integer."""
    return (
        bool(latitude_e7 or longitude_e7)
        and abs(latitude_e7) <= 90e7
        and abs(longitude_e7) <= 180e7
    )


class World:
    """Its origin is the take-off point as first known, and stays there."""

    def __init__(self) -> None:
        self.take_off = (0.0, 0.0, 0.0)
        self.take_off_guessed = False
        # A latitude and longitude with its east and north, and the altitude of zero height.
        self._anchor: tuple[float, float, Floats] | None = None
        self._datum_m = 0.0
        self.reboot()

    def reboot(self) -> None:
        """Forget what the autopilot forgets. The anchor stays, so flights share one world."""
        self._first_s: float | None = None
        self._home: tuple[float, float] | None = None
        self._home_altitude_m = 0.0
        self._global: _Motion | None = None
        self._local: _Motion | None = None
        self._newest: _Motion | None = None
        self._local_origin = np.zeros(3)
        self._tie_due = False
        self._armed = True
        self._parked: _Motion | None = None
        self._take_off_known = False
        if self._anchor is None:
            self.take_off = (0.0, 0.0, 0.0)

    def set_home(self, message: Any) -> None:
        if is_place(message.latitude, message.longitude):
            self._home = message.latitude / 1e7, message.longitude / 1e7

    def set_armed(self, time_s: float, armed: bool) -> None:
        """Where it was armed is the ground. Home may be moved in flight, even into the air."""
        if not armed:
            self._parked = _recent(self._newest, time_s)
        elif not self._armed:
            self._take_off_known = False
            if self._parked and time_s - self._parked.time_s <= _HEARTBEAT_GAP_S:
                self._set_take_off(self._parked.position)
        self._armed = armed

    def from_global(self, time_s: float, message: Any, vouched: bool) -> Floats | None:
        """Place a GLOBAL_POSITION_INT. `vouched` says that a status report calls it valid."""
        latitude, longitude, altitude_m = message.lat / 1e7, message.lon / 1e7, message.alt / 1e3
        home_altitude_m = (message.alt - message.relative_alt) / 1e3
        velocity = ned_to_enu((message.vx, message.vy, message.vz)) / 100
        if not (self._waited(time_s) or (self._home and vouched)):
            return None
        if self._anchor is None:
            self._drop_anchor(time_s, message, velocity)
        elif last := _recent(self._global, time_s):
            # When the altitude and home's jump together, only their datum has changed.
            jump_m = altitude_m - self._datum_m - last.carried_to(time_s, velocity)[2]
            change_m = home_altitude_m - self._home_altitude_m
            if abs(jump_m - change_m) < abs(change_m) / 2 and abs(change_m) > 0.1:
                self._datum_m += change_m
        self._home_altitude_m = home_altitude_m
        if self._home and not (self._armed and self._take_off_known):
            self._set_take_off(self._place(*self._home, home_altitude_m))
        position = self._place(latitude, longitude, altitude_m)
        self._global = self._newest = _Motion(time_s, position, velocity)
        self._tie_due = True
        return position

    def from_local(self, time_s: float, message: Any) -> Floats | None:
        """Place a LOCAL_POSITION_NED."""
        local = ned_to_enu((message.x, message.y, message.z))
        velocity = ned_to_enu((message.vx, message.vy, message.vz))
        if not np.isfinite((local, velocity)).all():
            return None
        last, self._local = _recent(self._local, time_s), _Motion(time_s, local, velocity)
        if self._tie_due and (lead := _recent(self._global, time_s)):
            self._local_origin = lead.carried_to(time_s, velocity) - local
        elif self._newest is None:
            # A global position has the first chance to start the world, and only it can rejoin one.
            if self._anchor is not None or not self._waited(time_s, _RECENT_S):
                return None
        elif last:
            jump = local - last.carried_to(time_s, velocity)
            if np.linalg.norm(jump) > _JUMP_M + _ACCELERATION_MPS2 * (time_s - last.time_s) ** 2:
                self._local_origin = self._local_origin - jump
        self._tie_due = False
        self._newest = _Motion(time_s, local + self._local_origin, velocity)
        return self._newest.position

    def _waited(self, time_s: float, longer_s: float = 0.0) -> bool:
        if self._first_s is None:
            self._first_s = time_s
        return time_s - self._first_s >= _WAIT_FOR_HOME_S + longer_s

    def _drop_anchor(self, time_s: float, message: Any, velocity: Floats) -> None:
        place = message.lat / 1e7, message.lon / 1e7
        here = np.array([0.0, 0.0, message.relative_alt / 1e3])
        if newest := _recent(self._newest, time_s):
            here = newest.carried_to(time_s, velocity)
        elif self._home:
            place = self._home
        elif local := _recent(self._local, time_s):
            from_origin = local.carried_to(time_s, velocity)
            # Until PX4 has a home, it gives the altitude as the relative one too.
            axes = 3 if message.relative_alt == message.alt else 2
            here[:axes] = from_origin[:axes]
        else:
            self.take_off_guessed = here[2] > _AIRBORNE_M
        self._anchor = (*place, here[:2])
        self._datum_m = message.alt / 1e3 - here[2]

    def _place(self, latitude: float, longitude: float, altitude_m: float) -> Floats:
        """Heights are altitudes, so that level ground stays level however far it is."""
        assert self._anchor is not None
        *place, (east_m, north_m) = self._anchor
        east, north, _ = pymap3d.geodetic2enu(
            latitude, longitude, self._datum_m, *place, self._datum_m
        )
        return np.array([east + east_m, north + north_m, altitude_m - self._datum_m])

    def _set_take_off(self, position: Floats) -> None:
        east, north, up = position.tolist()
        self.take_off = east, north, up
        self._take_off_known, self.take_off_guessed = True, False
