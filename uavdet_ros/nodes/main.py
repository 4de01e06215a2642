"""Where every node's process starts: the scripts in libexec/ call start_node."""

import os
import signal
from importlib import import_module

from uavdet_ros.host.shared_memory import remove_dead_segments
from uavdet_ros.nodes.common.shutdown import SIGNALS


def start_node(module: str) -> None:
    """Run a module's main() as this process. During its imports, a signal ends it in silence."""
    for number in SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    remove_dead_segments()
    import_module(f"uavdet_ros.nodes.{module}").main()
