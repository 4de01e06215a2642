"""Reads a ROS 2 parameter file strictly.

ROS's own reader passes over a repeated name and a section for no node, lets a wildcard beat a named
section, and takes the text `on` for true. The aircraft would then fly on the wrong values.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.nodes.params.declaration import nearest, shown, unknown_name
from uavdet_ros.nodes.params.parameters import NODES, PARAMETERS, USE_SIM_TIME

MAX_BYTES = 1_000_000
_SECTION = "ros__parameters"
_NULLS = ("~", "null")


class _Loader(yaml.BaseLoader):
    """Keeps every scalar as text until its declaration gives it a type, and loses no key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := self.construct_scalar(key)) in seen:
                raise UavdetError(
                    f"line {key.start_mark.line + 1}: {name} is given twice; keep one"
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


def belongs_to_ros(name: str) -> bool:
    """Whether ROS gives every node this parameter, so that `ros2 param dump` lists it."""
    return name.split(".")[0] in ("use_sim_time", "qos_overrides", "start_type_description_service")


def read_params_file(path: Path, namespace: str) -> dict[str, dict[str, Any]]:
    """Return the checked values that the file gives each of the nodes in an absolute namespace."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UavdetError(f"it is over {MAX_BYTES} bytes; give a YAML parameter file")
        with path.open("rb") as file:
            return _values(list(_sections(yaml.load(file, _Loader))), namespace.rstrip("/"))
    except (UavdetError, OSError) as error:
        cause = str(error)
    except (yaml.YAMLError, RecursionError) as error:
        cause = f"{one_line(error)}; give valid YAML, saved as UTF-8"
    raise UavdetError(f"params_file {path}: {cause}")


def _sections(tree: Any, node: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each node pattern with its parameters. Namespaces may be nested keys."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == _SECTION and node:
            if not isinstance(branch, dict) and branch:
                raise UavdetError(
                    f"{_SECTION} of {node} is {shown(branch)!r}; write `name: value` lines"
                )
            yield node, branch if isinstance(branch, dict) else {}
        elif isinstance(branch, dict):
            yield from _sections(branch, f"{node}/{key.strip('/')}")
        else:
            raise UavdetError(
                f"{shown(key)!r} is outside any node's section; "
                f"indent it under `/**:` and `{_SECTION}:`"
            )


def _values(
    sections: list[tuple[str, dict[str, Any]]], namespace: str
) -> dict[str, dict[str, Any]]:
    values: dict[str, dict[str, Any]] = {node: {} for node in NODES}
    applied = False
    # A section that names a node beats one with wildcards.
    for pattern, entries in sorted(sections, key=lambda section: "*" not in section[0]):
        nodes = [node for node in NODES if _matches(pattern, f"{namespace}/{node}")]
        if not nodes:
            _refuse_near_miss(pattern, namespace)
            continue
        applied = True
        known = [name for node in nodes for name in NODES[node]] + [USE_SIM_TIME.name]
        for name, text in entries.items():
            if name not in known and not belongs_to_ros(name):
                raise unknown_name(f"parameter of {pattern} named", name, dict.fromkeys(known))
            if name in known and text not in _NULLS:
                each = PARAMETERS[name]
                value = each.parse(text) if isinstance(text, str) else each.check(text)
                for node in nodes:
                    if name in NODES[node] or name == USE_SIM_TIME.name:
                        values[node][name] = value
    if not applied:
        found = ", ".join(pattern for pattern, _ in sections) or "none"
        raise UavdetError(
            f"no section applies to {namespace}/detector (sections: {found}); "
            f"put the values under `/**:` and `{_SECTION}:`"
        )
    return values


def _matches(pattern: str, node: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, re.escape(f"/{part}")) for part in pattern.split("/")[1:])
    return re.fullmatch("".join(parts), node) is not None


def _refuse_near_miss(pattern: str, namespace: str) -> None:
    """Other nodes' sections are welcome, but not one that was plainly meant for ours."""
    its_namespace, _, name = pattern.rpartition("/")
    meant = nearest(name, NODES)
    if meant and its_namespace in ("", "/**", namespace):
        raise UavdetError(f"section {pattern} applies to no node; name it {namespace}/{meant}")
