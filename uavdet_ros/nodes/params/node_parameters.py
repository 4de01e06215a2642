"""Declares a node's parameters to ROS, and validates them at start-up and on every change."""

from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.common.rclpy_internals import parameter_overrides
from uavdet_ros.nodes.params.declaration import Declared, nearest, unknown_name
from uavdet_ros.nodes.params.params_file import belongs_to_ros
from uavdet_ros.nodes.supervision.link import history, remember

Values = dict[str, Any]


class NodeParameters:
    """The current values, by name.

    `on_change` gets all the values as they would be after a change. It refuses the change by
    raising UavdetError, and otherwise applies it. A restarted node gets its changes back.
    """

    def __init__(
        self,
        node: Node,
        declarations: Mapping[str, Declared],
        on_change: Callable[[Values], None] = lambda values: None,
    ) -> None:
        self._node = node
        self._declarations = declarations
        self._on_change = on_change
        self.values: Values = {name: declared.default for name, declared in declarations.items()}
        self._changed: Values = dict(history().memory.get("parameters", {}))
        self._in_use: Values | None = None  # the changes as they were at configuration
        given = self._given_at_start() | self._changed
        self._given = set(given)
        self.values.update(given)
        for name, declared in declarations.items():
            node.declare_parameter(
                name, self.values[name], _descriptor(declared), ignore_override=True
            )
        node.add_on_set_parameters_callback(self._change)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def set_default(self, name: str, value: Any) -> None:
        """Set a parameter, unless the user has."""
        if name not in self._given:
            self._node.set_parameters([Parameter(name, value=value)])
            self._given.discard(name)
            self._changed.pop(name, None)
            self._remember()

    def set_configured(self, configured: bool) -> None:
        """While configured, a restart brings back the model in use, and not one yet to be tried."""
        self._in_use = dict(self._changed) if configured else None
        self._remember()

    def _remember(self) -> None:
        changed = self._changed
        if self._in_use is not None:
            at_once = {name for name in changed if self._declarations[name].applies == "at once"}
            changed = self._in_use | {name: changed[name] for name in at_once}
        remember(parameters=changed)

    def _given_at_start(self) -> Values:
        given = {}
        for name, value in parameter_overrides(self._node, self._declarations).items():
            if name in self._declarations:
                if value is not None:
                    given[name] = self._declarations[name].check(value)
            elif nearest(name, self._declarations):
                raise unknown_name("parameter", name, self._declarations)
            elif not belongs_to_ros(name):
                # An enclosing launch file may set it for every node.
                self._node.get_logger().warning(f"ignoring {name!r}, which is not a parameter here")
        return given

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            changes = {
                parameter.name: self._declarations[parameter.name].check(parameter.value)
                for parameter in parameters
                if parameter.name in self._declarations
            }
            self._on_change({**self.values, **changes})
        except UavdetError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.values.update(changes)
        self._given.update(changes)
        self._changed.update(changes)
        self._remember()
        return SetParametersResult(successful=True)


def _descriptor(declared: Declared) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=declared.description,
        additional_constraints=declared.expected,
        read_only=declared.applies == "start",
        # ROS would refuse 1 for 1.0, an empty list and no value. Declared.check enforces the type.
        dynamic_typing=declared.kind in (float, list) or declared.default is None,
    )
    if declared.limits:
        low, high = map(declared.kind, declared.limits)
        if declared.kind is float:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor
