"""A lifecycle node whose failed transitions say why. rclpy's own swallows the exception."""

from collections.abc import Callable
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.detector.pipeline import in_one_line


class ManagedNode(LifecycleNode):
    """Subclasses give configure, activate, deactivate and cleanup, which raise to fail.

    deactivate and cleanup must be harmless when there is nothing to undo.
    """

    def __init__(self, name: str, namespace: str) -> None:
        super().__init__(name, namespace=namespace)
        self.failure: str | None = None  # why the latest transition failed
        self._starting = False
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = self._refusing_impossible(service.callback)

    def start(self) -> None:
        """Configure and activate, or raise UavdetError."""
        self._starting = True
        for trigger in (self.trigger_configure, self.trigger_activate):
            if trigger() != TransitionCallbackReturn.SUCCESS:
                raise UavdetError(self.failure)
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
            if not self._starting:
                self.get_logger().error(self.failure)
            undo()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _refusing_impossible(self, change_state: Callable[[Any, Any], Any]) -> Callable[..., Any]:
        """rclpy lets a request such as activating twice end the process."""

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning(f"no transition {request.transition.id} from this state")
                return ChangeState.Response(success=False)

        return guarded
