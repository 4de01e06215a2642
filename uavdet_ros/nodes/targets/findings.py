"""The flight's objects: gathered from each frame's targets, published, saved and sent.

They have no crops on board: a second subscriber would copy or decode every frame again.
"""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from rclpy.node import Node
from rclpy.publisher import Publisher

from uavdet_ros.geolocation.fix import Fix, FixError
from uavdet_ros.geolocation.targets import Targets
from uavdet_ros.nodes.camera.subscription import resolve_topic
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import steady_timer
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.nodes.common.health_report import HealthReport, Level, Problem
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.supervision.link import history, remember
from uavdet_ros.nodes.targets.flights import open_flight
from uavdet_ros.nodes.targets.foxglove import Foxglove
from uavdet_ros.nodes.targets.object_messages import write_objects
from uavdet_ros.nodes.targets.radio import Radio
from uavdet_ros.nodes.targets.saver import Saver
from uavdet_ros.objects.record import Changes
from uavdet_ros.paths import data_dir
from uavdet_ros.perception.class_kinds import is_person
from uavdet_ros.wire.header import Header

MOST_OBJECTS = 50_000  # in one flight, listed or not, which bounds the node's memory
_BAG_PLAYER, _UNNAMED = "rosbag2_player", "_NODE_NAME_UNKNOWN_"
_TICK_S = 0.2
_START_FAULT_S = 60.0
_FIRST_POSE_S = 10.0
_WHOLE_PERIOD_S = 1.0
_WHOLE_BYTES_PER_S = 50_000


class _Pace:
    """The whole list is published when it has changed, and the longer it is, the less often."""

    def __init__(self) -> None:
        self.changed = True
        self._due_s = -math.inf

    def run(self, publish: Callable[[], int]) -> None:
        if self.changed and (now_s := time.monotonic()) >= self._due_s:
            self.changed = False
            self._due_s = now_s + max(_WHOLE_PERIOD_S, publish() / _WHOLE_BYTES_PER_S)


class Findings:
    """`say` sends a status text to the ground station."""

    def __init__(
        self,
        node: Node,
        values: NodeParameters,
        say: Callable[[str], bool],
        fix_error: Callable[[], FixError],
        foxglove: Foxglove | None,
    ) -> None:
        self._node, self._values, self._say, self._fix_error = node, values, say, fix_error
        self._log, self._foxglove = node.get_logger(), foxglove
        self._image_topic = resolve_topic(node, values["image_topic"])
        self._always_rehearses = values["rehearsal"] or node.get_parameter("use_sim_time").value
        self._header, self._frames = Header(0, 0, values["world_frame"]), 0
        self._has_fix = True
        self._full_saver: Saver | None = None  # of the flight before, until that is on disk
        self._whole: Publisher | None = None
        self._updates: Publisher | None = None
        if message := custom_message("ObjectArray"):
            self._whole = node.create_publisher(message, topics.OBJECTS, qos.LATCHED)
            self._updates = node.create_publisher(message, topics.OBJECT_UPDATES, qos.RESULTS)
        self._open(bool(self._always_rehearses), history().memory.get("flight", ""))
        steady_timer(node, _TICK_S, self._tick)

    def _open(self, is_rehearsal: bool, respawned_in: str = "", may_resume: bool = True) -> None:
        values, self._is_rehearsal = self._values, is_rehearsal
        prefix = self._node.get_namespace().strip("/").replace("/", "-") or topics.NAMESPACE
        root = Path(values["objects_dir"] or data_dir() / "objects").expanduser().absolute()
        self._flight, self._start_fault = open_flight(
            root / "rehearsals" if is_rehearsal else root,
            prefix,
            values["resume_s"] if may_resume and not is_rehearsal else 0,
            respawned_in,
        )
        flight, self._started_s = self._flight, time.monotonic()
        if is_rehearsal == bool(self._always_rehearses):  # a restart looks for it in this root
            remember(flight=flight.folder.name)
        self._radio = Radio(values, flight, self._say, is_rehearsal, self._fix_error)
        self._saver = Saver(flight.folder, flight.save)
        self._ids: set[int] = set()
        self._whole_pace, self._map_pace = _Pace(), _Pace()
        restored = flight.inventory.changes()
        self._pass_on(restored, restored=True)
        had_fix = any(each.latitude is not None for each in restored.changed)
        self._placed_by_s = self._started_s + _FIRST_POSE_S if had_fix else -math.inf
        verb = f"resuming with {len(self._ids)} objects" if self._ids else "objects will be saved"
        self._log.info(f"{verb} in {flight.folder}")

    def _follow_player(self) -> None:
        """What `ros2 bag play` shows must not join a real flight, or reach the ground as real."""
        if self._always_rehearses:
            return
        publishers = self._node.get_publishers_info_by_topic(self._image_topic)
        # DDS may list a publisher a moment before its node's name.
        names = {each.node_name for each in publishers} - {_UNNAMED}
        if names and (is_played := names == {_BAG_PLAYER}) != self._is_rehearsal:
            cause = "a bag, so this is a rehearsal" if is_played else "a camera again"
            self._log.warning(f"{self._image_topic} comes from {cause}")
            self.close()
            self._open(is_played)

    def _continue_in_new_flight(self) -> None:
        full = self._flight.folder
        self._end_flight()
        self._saver.hurry()
        self._full_saver = self._saver
        self._flight.close()
        self._open(self._is_rehearsal, may_resume=False)
        self._start_fault = (
            f"a new flight begins, as {full} is full at {MOST_OBJECTS:,} objects; "
            "its objects are no longer sent, and are listed again if they are seen again"
        )

    def update(
        self,
        header: Header,
        stamp_ns: int,
        targets: Targets,
        class_names: Sequence[str],
        fix: Fix | None,
    ) -> None:
        """`header` names the world frame."""
        # A restart lasts until the pose and fix are back, or all in view would be listed again.
        if not (targets.placed.view and fix) and time.monotonic() < self._placed_by_s:
            return
        self._placed_by_s = -math.inf
        inventory = self._flight.inventory
        inventory.update(targets.placed, class_names, stamp_ns, fix, "camera", self._frames)
        inventory.notes["stamps_ahead_ns"] = stamp_ns - time.time_ns()
        self._header, self._frames, self._has_fix = header, self._frames + 1, fix is not None

    def report(self) -> HealthReport:
        texts = [self._saver.problem, *self._radio.problems(self._has_fix)]
        if self._full_saver:
            texts.append(self._full_saver.problem)
        if time.monotonic() - self._started_s < _START_FAULT_S:
            texts.append(self._start_fault)
        if doubtful := len(self._flight.age_unknown):
            texts.append(
                f"{doubtful} objects are from before a reboot, and may be from another day, as "
                "this computer has no running clock; resume_s:=0 begins a new flight"
            )
        figures = {
            "objects": len(self._ids),
            "flight": self._flight.folder,
            **self._radio.figures(),
        }
        return HealthReport(
            [Problem(Level.WARN, text) for text in texts if text],
            {name: str(value) for name, value in figures.items()},
        )

    def _end_flight(self) -> None:
        self._pass_on(self._flight.inventory.changes())
        if self._whole_pace.changed:
            self._publish_whole()
        self._radio.close()
        self._flight.notes["closed"] = True

    def close(self) -> None:
        self._end_flight()
        if self._full_saver:
            self._full_saver.close()
        self._saver.close()
        self._flight.close()
        if self._saver.is_busy:
            self._log.warning(f"the objects are still being saved in {self._flight.folder}")
        elif problem := self._saver.problem:
            self._log.error(problem)
        elif self._ids:
            self._log.info(f"saved {len(self._ids)} objects in {self._flight.folder}")

    def _tick(self) -> None:
        self._follow_player()
        if self._flight.inventory.size >= MOST_OBJECTS:
            self._continue_in_new_flight()
        self._pass_on(self._flight.inventory.changes())
        self._saver.changed |= self._radio.tick()
        self._whole_pace.run(self._publish_whole)
        if (foxglove := self._foxglove) and foxglove.map_is_watched:
            self._map_pace.run(lambda: foxglove.draw_map(self._flight.inventory.objects()))
        self._saver.tick()
        if full := self._full_saver:
            full.tick()
            if not (full.changed or full.is_busy or full.problem):
                self._full_saver = None

    def _pass_on(self, changes: Changes, restored: bool = False) -> None:
        if not any(changes):
            return
        flight = self._flight
        flight.note(changes)
        # After a kill, one who was sent but not saved would get a second marker and text.
        if any(each.id not in self._ids and is_person(each.class_name) for each in changes.changed):
            self._saver.hurry()
        self._ids.update(each.id for each in changes.changed)
        self._ids.difference_update(changes.removed)
        self._saver.changed = self._whole_pace.changed = self._map_pace.changed = True
        self._radio.offer(
            changes, time.time_ns() + flight.notes.get("stamps_ahead_ns", 0), restored
        )
        if self._updates and self._updates.get_subscription_count():
            name = flight.folder.name
            self._updates.publish(write_objects(self._header, name, *changes, flight.age_unknown))

    def _publish_whole(self) -> int:
        if not self._whole:
            return 0
        flight = self._flight
        objects = flight.inventory.objects()
        cdr = write_objects(self._header, flight.folder.name, objects, {}, flight.age_unknown)
        self._whole.publish(cdr)
        return len(cdr)
