"""Message definitions as this installation of ROS 2 has them, since distributions differ."""

from functools import cache
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore


@cache
def installed_types(type_name: str) -> Any:
    """A rosbags type store of this type and those that it contains."""
    store = get_typestore(Stores.EMPTY)
    store.register(_definitions(type_name))
    return store


@cache
def _definitions(type_name: str) -> dict[str, Any]:
    package, _, name = type_name.partition("/")
    text = Path(get_package_share_directory(package), f"{name}.msg").read_text("utf-8")
    found: dict[str, Any] = get_types_from_msg(text, type_name)
    for _, (kind, detail) in found[type_name][1]:
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            kind, detail = detail[0]
        if kind == Nodetype.NAME:
            found |= _definitions(detail)
    return found
