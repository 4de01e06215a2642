"""Reads a launch file's arguments, whether it is in charge or included in another."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.logging import get_logger
from rclpy.exceptions import InvalidNamespaceException
from rclpy.validate_namespace import validate_namespace

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.nodes.common.topics import NAMESPACE
from uavdet_ros.nodes.launching.nodes import PACKAGE, Nodes
from uavdet_ros.nodes.launching.output import write_in_background
from uavdet_ros.nodes.launching.supervisor import Supervisor
from uavdet_ros.nodes.params.declaration import Declared, nearest, shown, unknown_name

_ARGUMENTS_OF_LAUNCH = re.compile("launch-prefix(-filter)?|emulate_tty|sig(term|kill)_timeout")


def describe(
    launch_file: str,
    declarations: Mapping[str, Declared],
    start_nodes: Callable[[Nodes, dict[str, Any]], list[Action]],
) -> LaunchDescription:
    """`start_nodes` gets the arguments that are set and not empty."""

    def start(context: LaunchContext, top_level: bool) -> list[Action]:
        texts = context.launch_configurations
        given = {
            key: each.parse(str(texts[key])) for key, each in declarations.items() if texts.get(key)
        }
        respawn = "respawn" in declarations and given.get(
            "respawn", declarations["respawn"].default
        )
        namespace = _absolute(context, given.get("namespace", NAMESPACE))
        return start_nodes(Nodes(Supervisor(top_level, respawn), namespace), given)

    def start_here_or_within(context: LaunchContext) -> list[Action]:
        write_in_background()
        file = Path(launch_file)
        if _is_top_level(file):
            _refuse_unknown_arguments(declarations)
            return start(context, top_level=True)
        try:
            _log_what_reaches_us(context, file.name, declarations)
            return start(context, top_level=False)
        except Exception as error:  # launch would answer it by stopping the parent's processes
            get_logger("uavdet").error(f"{file.name} starts nothing: {one_line(error)}")
            return []

    arguments = [
        DeclareLaunchArgument(name, default_value=each.default_text, description=each.description)
        for name, each in declarations.items()
    ]
    # The declarations come last and in a scope of their own, so that a default is never taken
    # for a given argument, here or when the file is included a second time.
    return LaunchDescription(
        [OpaqueFunction(function=start_here_or_within), GroupAction(arguments)]
    )


def _is_top_level(file: Path) -> bool:
    """Whether the command line names this very file. launch itself includes every file alike."""
    words = [word for word in sys.argv if not word.startswith("-")]
    by_name = (PACKAGE, file.name) in pairwise(words)
    return by_name or any(os.path.realpath(word) == str(file.resolve()) for word in words)


def _refuse_unknown_arguments(declarations: Mapping[str, Declared]) -> None:
    for name, is_argument, _ in (word.partition(":=") for word in sys.argv):
        if is_argument and name not in declarations and not _ARGUMENTS_OF_LAUNCH.fullmatch(name):
            raise unknown_name("launch argument", name, declarations)


def _log_what_reaches_us(
    context: LaunchContext, file_name: str, declarations: Mapping[str, Declared]
) -> None:
    """launch keeps an include's arguments and its parent's in one table, so all are named."""
    texts = context.launch_configurations
    for name in texts.keys() - declarations.keys():  # it may be the parent's own, so it may stay
        if (meant := nearest(name, declarations)) and meant not in texts:
            get_logger("uavdet").warning(f"{file_name} ignores {name}; did you mean {meant}?")
    values = [f"{name}:={shown(texts[name])}" for name in declarations if texts.get(name)]
    for each in texts.get("global_params", ()):
        if isinstance(each, tuple):
            values.append(f"the parameter {each[0]}:={shown(each[1])}")
        else:
            values.append(f"the parameter file {each}")
    values += [f"the remapping {old}:={new}" for old, new in texts.get("ros_remaps", ())]
    if pushed := texts.get("ros_namespace"):
        values.append(f"the pushed namespace {pushed}")
    if values:
        get_logger("uavdet").info(
            f"{file_name} was passed or has inherited from its parent: {', '.join(values)}"
        )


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
