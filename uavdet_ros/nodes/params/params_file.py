"""Reads a ROS 2 parameter file strictly.

ROS itself passes over a missing file, a section for no node and a misspelt name in silence, and
the aircraft then flies on defaults.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.params.declaration import Declared, nearest, unknown_name
from uavdet_ros.nodes.params.parameters import NODES, PARAMETERS, USE_SIM_TIME

MAX_BYTES = 1_000_000
_SECTION = "ros__parameters"
_NULLS = ("~", "null")


class _Loader(yaml.BaseLoader):
    """Keeps every scalar as text until its declaration gives it a type, and loses no key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise UavdetError(f"line {line}: {key.value} is given twice; keep one")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def belongs_to_ros(name: str) -> bool:
    """Whether ROS gives every node this parameter, so that `ros2 param dump` lists it."""
    return name.split(".")[0] in ("use_sim_time", "qos_overrides", "start_type_description_service")


def read_params_file(path: Path, namespace: str) -> dict[str, dict[str, Any]]:
    """Return the checked values that the file gives each of the nodes in an absolute namespace."""
    try:
        return _values(list(_sections(_load(path))), namespace.rstrip("/"))
    except UavdetError as error:
        raise UavdetError(f"params_file {path}: {error}") from None


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UavdetError(f"it is over {MAX_BYTES} bytes; give a YAML parameter file")
        return yaml.load(data, _Loader)
    except OSError as error:
        raise UavdetError(f"{error.strerror}; give the path of a YAML parameter file") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise UavdetError(f"line {line}: {error.problem}; correct the YAML") from None
    except (yaml.YAMLError, RecursionError):
        raise UavdetError("it is not YAML text in UTF-8; save it as that") from None


def _sections(tree: Any, node: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each node pattern with its parameters. Namespaces may be nested keys."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == _SECTION and node:
            if not isinstance(branch, dict) and branch:
                raise UavdetError(f"{_SECTION} of {node} is {branch!r}; write `name: value` lines")
            yield node, branch if isinstance(branch, dict) else {}
        elif isinstance(branch, dict):
            yield from _sections(branch, f"{node}/{key.strip('/')}")
        else:
            raise UavdetError(
                f"{key!r} is outside any node's section; indent it under `/**:` and `{_SECTION}:`"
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
                value = _typed(PARAMETERS[name], text)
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


def _typed(declared: Declared, text: Any) -> Any:
    return declared.parse(text) if isinstance(text, str) else declared.check(text)
