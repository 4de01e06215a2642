"""What the launch files share: reading their arguments, and starting nodes that may fail."""

import json
import os
import re
import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from rclpy.exceptions import InvalidNamespaceException
from rclpy.validate_namespace import validate_namespace

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.common.shutdown import LAUNCH_PID_VARIABLE
from uavdet_ros.nodes.common.topics import NAMESPACE
from uavdet_ros.nodes.params.declaration import Declared, unknown_name
from uavdet_ros.paths import share_dir

PACKAGE = "uavdet_ros"
_ARGUMENTS_OF_LAUNCH = re.compile("launch-prefix(-filter)?|emulate_tty|sig(term|kill)_timeout")


def describe(
    launch_file: str,
    declarations: Mapping[str, Declared],
    start_nodes: Callable[[LaunchContext, str, dict[str, Any]], list[Action]],
) -> LaunchDescription:
    """`start_nodes` gets the absolute namespace, and the arguments that are set and not empty."""

    def start(context: LaunchContext) -> list[Action]:
        _refuse_unknown_arguments(launch_file, declarations)
        texts = context.launch_configurations
        given = {
            key: each.parse(texts[key]) for key, each in declarations.items() if texts.get(key)
        }
        return start_nodes(context, _absolute(context, given.get("namespace", NAMESPACE)), given)

    arguments = [
        DeclareLaunchArgument(name, default_value=each.default_text, description=each.description)
        for name, each in declarations.items()
    ]
    # The declarations come last and in a scope of their own, so that a default is never taken
    # for a given argument, here or when the file is included a second time.
    return LaunchDescription([OpaqueFunction(function=start), GroupAction(arguments)])


def include_detector(**arguments: str) -> Action:
    file = str(share_dir() / "launch/detect.launch.py")
    return IncludeLaunchDescription(file, launch_arguments=arguments.items())


def _refuse_unknown_arguments(launch_file: str, declarations: Mapping[str, Declared]) -> None:
    """Refuse a misspelt argument, unless another launch file, which may know it, is in charge."""
    file = Path(launch_file)
    by_name = (PACKAGE, file.name) in zip(sys.argv, sys.argv[1:], strict=False)
    if not (by_name or any(os.path.realpath(word) == str(file.resolve()) for word in sys.argv)):
        return
    for name, is_argument, _ in (word.partition(":=") for word in sys.argv):
        if is_argument and name not in declarations and not _ARGUMENTS_OF_LAUNCH.fullmatch(name):
            raise unknown_name("launch argument", name, declarations)


def _absolute(context: LaunchContext, namespace: str) -> str:
    """Return where nodes end up, counting any namespace that an enclosing launch file pushed."""
    pushed = "" if namespace.startswith("/") else context.launch_configurations.get("ros_namespace")
    absolute = "/" + f"{pushed or ''}/{namespace}".strip("/")
    try:
        validate_namespace(absolute)
    except InvalidNamespaceException:
        raise UavdetError(
            f"namespace is {namespace!r}; give names of letters, digits and _, joined by /"
        ) from None
    return absolute


def node_action(
    name: str,
    namespace: str,
    parameters: Mapping[str, Any],
    ends_launch: bool = False,
    environment: Mapping[str, str] | None = None,
    **options: Any,
) -> Node:
    """Return the action that runs one of this package's nodes.

    If the node fails, so does the launch. With `ends_launch`, its clean exit ends the launch too.
    """

    def on_exit(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
        if event.returncode not in (0, -signal.SIGINT, -signal.SIGTERM):
            # An exception is the only way for a launch file to set a failing exit status.
            raise UavdetError(f"{name} stopped with status {event.returncode}; see above")
        if ends_launch and not context.is_shutdown:
            return Shutdown(reason=f"{name} has finished")
        return None

    # launch_ros would reinterpret text such as `0`, `no` or `a: b`. JSON is YAML with every string
    # quoted. ROS cannot express an empty list, which is every list's default.
    rules = [
        f"{key}:={json.dumps(value, ensure_ascii=False)}"
        for key, value in parameters.items()
        if value != []
    ]
    return Node(
        package=PACKAGE,
        executable=name,
        name=name,
        namespace=namespace,
        ros_arguments=[word for rule in rules for word in ("-p", rule)],
        additional_env={**(environment or {}), LAUNCH_PID_VARIABLE: str(os.getpid())},
        output="screen",
        on_exit=on_exit,
        **options,
    )
