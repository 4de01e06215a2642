"""A lifecycle node whose failed transitions say why. rclpy's own swallows the exception."""

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from uavdet_ros.errors import GpuLost, UavdetError, one_line
from uavdet_ros.nodes.common.rclpy_internals import refuse_impossible_transitions
from uavdet_ros.nodes.supervision.link import history, remember
from uavdet_ros.nodes.supervision.stall import UNLIMITED
from uavdet_ros.nodes.supervision.watchdog import FIRST_USE, watched


def in_one_line(error: Exception) -> str:
    ours = isinstance(error, UavdetError)
    return str(error) if ours else one_line(f"{type(error).__name__}: {error}")


class ManagedNode(LifecycleNode):
    """Subclasses give configure, activate, deactivate and cleanup, which raise to fail.

    deactivate and cleanup must be harmless when there is nothing to undo.
    """

    def __init__(self, name: str, namespace: str) -> None:
        super().__init__(name, namespace=namespace)
        self.failure: str | None = None  # why the latest transition failed
        self.lost_gpu: GpuLost | None = None  # for the subclass to raise outside a transition
        self._starting = False
        refuse_impossible_transitions(self)

    @property
    def restoring(self) -> bool:
        """Whether this transition only brings back what an earlier process had."""
        return self._starting and history().has_run

    def start(self, autostart: bool) -> None:
        """Go to the state before a restart, or else to the first one, or raise UavdetError."""
        state = history().memory.get("state", "active" if autostart else "unconfigured")
        triggers = {
            "unconfigured": [],
            "inactive": [self.trigger_configure],
            "active": [self.trigger_configure, self.trigger_activate],
        }
        self._starting = True
        for trigger in triggers[state]:
            if trigger() != TransitionCallbackReturn.SUCCESS:
                raise self.lost_gpu or UavdetError(self.failure)
        self._starting = False

    def close(self) -> None:
        self.deactivate()
        self.cleanup()

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.configure, "inactive", undo=self.cleanup)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.activate, "active", undo=self.deactivate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.deactivate, "inactive")

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.cleanup, "unconfigured")

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.close, "unconfigured")

    def _attempt(
        self, step: Callable[[], None], state: str, undo: Callable[[], None] = lambda: None
    ) -> TransitionCallbackReturn:
        self.failure = None
        try:
            # An engine is built in another process, while this one sleeps.
            with watched("a transition", FIRST_USE if self.restoring else UNLIMITED):
                step()
        except Exception as error:
            self.failure = in_one_line(error)
            if isinstance(error, GpuLost):
                self.lost_gpu = error
            elif not self._starting:
                self.get_logger().error(self.failure)
            undo()
            return TransitionCallbackReturn.FAILURE
        if not self._starting:
            remember(state=state)
        return TransitionCallbackReturn.SUCCESS
