"""Each package.xml against what its package imports."""

import ast
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = {".": ["uavdet_ros", "launch"], "uavdet_train": ["uavdet_train"]}
ROSDEP_NAMES = {"cv2": "opencv", "google": "protobuf", "PIL": "pil"}


def declared(folder):
    """The rosdep keys, and the packages that the comment leaves to pip or JetPack."""
    text = (ROOT / folder / "package.xml").read_text()
    others = re.findall(r"\w+", " ".join(re.findall(r"From \S+: (.*)", text)))
    return [key.removeprefix("python3-") for key in re.findall(r"depend>(.+)</", text)] + others


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", SOURCES)
def test_every_import_is_declared(folder):
    files = [file for part in SOURCES[folder] for file in (ROOT / folder / part).rglob("*.py")]
    names = {name for file in files for name in imported(file)} - sys.stdlib_module_names
    needed = {ROSDEP_NAMES.get(name, name) for name in names - {SOURCES[folder][0]}}
    assert "numpy" in needed
    assert needed - set(declared(folder)) == set()


@pytest.mark.parametrize("folder", [*SOURCES, "uavdet_msgs"])
def test_nothing_is_declared_twice(folder):
    assert sorted(declared(folder)) == sorted(set(declared(folder)))


def test_the_message_package_declares_the_types_that_it_uses():
    texts = [file.read_text() for file in (ROOT / "uavdet_msgs/msg").iterdir()]
    used = set(re.findall(r"(?m)^(\w+)/", "\n".join(texts)))
    assert used and used <= set(declared("uavdet_msgs"))
