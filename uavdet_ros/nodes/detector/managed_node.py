"""A lifecycle node whose failed transitions say why. rclpy's own swallows the exception."""

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from uavdet_ros.errors import GpuLost, UavdetError, one_line
from uavdet_ros.nodes.common.rclpy_internals import refuse_impossible_transitions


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

    def start(self) -> None:
        """Configure and activate, or raise UavdetError."""
        self._starting = True
        for trigger in (self.trigger_configure, self.trigger_activate):
            if trigger() != TransitionCallbackReturn.SUCCESS:
                raise self.lost_gpu or UavdetError(self.failure)
        self._starting = False

    def close(self) -> None:
        self.deactivate()
        self.cleanup()

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.configure, undo=self.cleanup)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.activate, undo=self.deactivate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.deactivate)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.cleanup)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self._attempt(self.close)

    def _attempt(
        self, step: Callable[[], None], undo: Callable[[], None] = lambda: None
    ) -> TransitionCallbackReturn:
        self.failure = None
        try:
            step()
        except Exception as error:
            self.failure = in_one_line(error)
            if isinstance(error, GpuLost):
                self.lost_gpu = error
            elif not self._starting:
                self.get_logger().error(self.failure)
            undo()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS
