"""A flight's folder, and whether a node that starts goes on with the last one."""

import ctypes
import fcntl
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.files import atomic_path
from uavdet_ros.objects.exports.geojson import geojson_format
from uavdet_ros.objects.exports.kml import kml_format
from uavdet_ros.objects.exports.table import csv_format
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.objects.radio.sender import EARLIEST_UTC_S
from uavdet_ros.objects.record import Changes

STATE_FILE = "objects.state"
_LOAD_S = 10.0
_CLOCKS_AGREE_S = 60.0
_UNSYNCHRONISED = 5  # adjtimex's TIME_ERROR


class Flight:
    """The objects of one flight. Nothing is written until `save`."""

    def __init__(self, folder: Path, pointer: Path, inventory: Inventory) -> None:
        self.folder, self.inventory, self._pointer = folder, inventory, pointer
        self.notes = cast(dict[str, Any], inventory.notes)
        self.notes.update(boot=_boot_id(), closed=False)
        # Each object that may be from another day, with its sightings so far.
        self.age_unknown = {int(key): n for key, n in self.notes.get("age_unknown", {}).items()}
        # A power cut loses the newest objects, and their ids are given out again. A token for
        # each run keeps the new holders from taking over those markers.
        first_id = max((each.id for each in inventory.objects()), default=0) + 1
        runs = [(n, token) for n, token in self.notes.get("runs", []) if n < first_id]
        self.notes["runs"] = [*runs, (first_id, secrets.token_hex(5))]
        # Two nodes must not share a flight. Unlike a lock file, this never waits for a disk.
        self._claim = socket.socket(socket.AF_UNIX)
        try:
            self._claim.bind(f"\0uavdet-flight-{folder.name[-64:]}")
        except OSError:
            self._claim.close()
            raise UavdetError("another node is adding to it") from None

    def uid_of(self, object_id: int) -> str:
        """Return a name that no object of another flight or aircraft has."""
        runs = self.notes["runs"]
        token = next((token for first, token in reversed(runs) if first <= object_id), runs[0][1])
        return f"uavdet-{token}-{object_id}"

    def note(self, changes: Changes) -> None:
        """An object's age is known again once it has been seen again."""
        if self.age_unknown:
            seen = [f.id for f in changes.changed if f.sightings != self.age_unknown.get(f.id)]
            for key in (*seen, *changes.removed):
                self.age_unknown.pop(key, None)

    def save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with _in_turn(self.folder):
            for unfinished in self.folder.glob(".objects.*.partial*"):  # of a save that was killed
                unfinished.unlink()
            self._write()

    def _write(self) -> None:
        self.notes["age_unknown"] = {str(key): n for key, n in self.age_unknown.items()}
        self.inventory.save(self.folder / STATE_FILE)
        with atomic_path(self._pointer) as partial:
            partial.write_text(self.folder.name, "utf-8")
        objects, is_open = self.inventory.objects(), not self.notes["closed"]
        ids = ", ".join(map(str, self.age_unknown))
        notes = [f"These objects may be from an earlier flight: {ids}"] if ids else []
        for form in (
            geojson_format(is_open, notes),
            csv_format(objects, is_open),
            kml_format(is_open),
        ):
            form.write(self.folder / f"objects{form.suffix}", objects)

    def close(self) -> None:
        self._claim.close()


def open_flight(
    root: Path, prefix: str, resume_s: float, respawned_in: str = ""
) -> tuple[Flight, str | None]:
    """Return the flight, and why the last one could not be resumed, if that is a fault.

    `respawned_in` names the flight of this node's previous process, which is resumed at any age.
    """
    # The folders' names and times cannot tell which is the last, as the clock may be wrong.
    pointer = root / f".{prefix}.latest"
    outcome: list[Flight | str | None] = []

    def resume() -> None:
        folder = root
        try:
            folder = root / (respawned_in or pointer.read_text("utf-8").strip())
            with _in_turn(folder):
                outcome.append(_resumed(folder, pointer, None if respawned_in else resume_s))
        except (FileNotFoundError, NotADirectoryError):
            outcome.append(None)
        except Exception as error:  # damage can take any form, and must not ground the node
            outcome.append(f"{folder}: {one_line(error)}")

    found: Flight | str | None = None
    if resume_s or respawned_in:
        reader = threading.Thread(target=resume, name="resume", daemon=True)
        reader.start()
        reader.join(_LOAD_S)
        found = outcome[0] if outcome else f"{root}: its disk does not respond"
    if isinstance(found, Flight):
        return found, None
    name = f"{prefix}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    fault = found and f"a new flight begins, as the last cannot be resumed from {found}"
    return Flight(root / name, pointer, Inventory()), fault


@contextmanager
def _in_turn(folder: Path) -> Iterator[None]:
    """A save can outlive its node. The next node must not read before it, or be overwritten."""
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _resumed(folder: Path, pointer: Path, resume_s: float | None) -> Flight | None:
    age_s = time.time() - (folder / STATE_FILE).stat().st_mtime
    if resume_s is not None and age_s > resume_s:
        return None
    inventory = Inventory.load(folder / STATE_FILE)
    if resume_s is None:
        return Flight(folder, pointer, inventory)
    if inventory.notes.get("boot") == _boot_id() or clock_is_kept():
        return Flight(folder, pointer, inventory) if age_s > -_CLOCKS_AGREE_S else None
    # Such a clock shows a night in the hangar as a moment, just as it does a cut in the air.
    if inventory.notes.get("closed"):
        return None
    flight = Flight(folder, pointer, inventory)
    flight.age_unknown = {each.id: each.sightings for each in inventory.objects()}
    return flight


def clock_is_kept() -> bool:
    """Whether the time comes from a server or a battery's clock, and not from the last shutdown."""
    if time.time() < EARLIEST_UTC_S:
        return False
    for path in Path("/sys/class/rtc").glob("*/since_epoch"):
        with suppress(OSError, ValueError):
            if abs(int(path.read_text()) - time.time()) < _CLOCKS_AGREE_S:
                return True
    query = ctypes.create_string_buffer(256)  # a zeroed struct timex only reads
    return bool(0 <= ctypes.CDLL(None).adjtimex(query) < _UNSYNCHRONISED)


def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return secrets.token_hex()
