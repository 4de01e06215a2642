"""Turns a node's name and values into the actions that run it."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from launch import Action

from uavdet_ros.nodes.common.shutdown import LAUNCH_PID_VARIABLE
from uavdet_ros.nodes.launching.supervisor import Role, Supervisor

PACKAGE = "uavdet_ros"
COMPANION = Role()
# Restarting it would begin a simulation or a score again half-way through.
ONCE = Role(essential=True, attempts=1)
# A node would wait for a stalled disk, and not start on a read-only one. launch.log has its output.
_NO_LOG_FILE = "--disable-external-lib-logs"


class Nodes(NamedTuple):
    supervisor: Supervisor
    namespace: str  # absolute

    def start(
        self,
        name: str,
        parameters: Mapping[str, Any],
        role: Role,
        environment: Mapping[str, str] | None = None,
        **options: Any,
    ) -> list[Action]:
        """Return the actions that run one of this package's nodes."""
        # launch_ros would reinterpret text such as `0`, `no` or `a: b`. JSON is YAML with every
        # string quoted. ROS cannot express an empty list, which is every list's default.
        rules = [
            f"{key}:={json.dumps(value, ensure_ascii=False)}"
            for key, value in parameters.items()
            if value != []
        ]
        return self.supervisor.start(
            name,
            role,
            {**(environment or {}), LAUNCH_PID_VARIABLE: str(os.getpid())},
            package=PACKAGE,
            executable=name,
            name=name,
            namespace=self.namespace,
            ros_arguments=[_NO_LOG_FILE, *(word for rule in rules for word in ("-p", rule))],
            **options,
        )
