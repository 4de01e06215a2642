"""The packages as users install them, from a copy of the source."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from uavdet_msgs.msg import Target, TargetArray

pytestmark = pytest.mark.workstation

ROOT = Path(__file__).resolve().parents[2]
UV = ROOT / ".run/uv/bin/uv"
OFFLINE = "--offline", "--no-cache", "--no-build-isolation", "--python", sys.executable
NODES = ["detector", "file_camera", "overlay", "recorder", "replay_scorer"]


@pytest.fixture
def source(tmp_path):
    built = ".*", "__pycache__", "build", "install", "log", "uavdet-*-*", "*.egg-info"
    large = "*-s.onnx", "*.safetensors", "*.mcap", "released"  # packing them only takes time
    hidden = shutil.ignore_patterns(*built, *large)
    return shutil.copytree(ROOT, tmp_path / "src/uavdet", ignore=hidden)


@pytest.fixture
def outside_the_checkout(ros_env):
    """ROS and the dependencies, without the project."""
    env = ros_env()
    for name in ("PATH", "PYTHONPATH", "AMENT_PREFIX_PATH", "CMAKE_PREFIX_PATH"):
        entries = [Path(entry) for entry in env[name].split(":")]
        ours = [e for e in entries if e == ROOT or any(map(e.match, ("uavdet_*", "uavdet_*/bin")))]
        ours += [e for e in entries if e.match("uavdet_*/lib/*/site-packages")]
        env[name] = ":".join(str(entry) for entry in entries if entry not in ours)
    return env


def check_installation(prefix, activate, env, folder):
    assert [name for name in NODES if os.access(prefix / "lib/uavdet_ros" / name, os.X_OK)] == NODES
    assert (prefix / "share/uavdet_ros/launch/detect.launch.py").is_file()
    assert (prefix / "share/uavdet_ros/uavdet_msgs/msg/Target.msg").is_file()
    cv2.imwrite(str(folder / "frame.png"), np.full((48, 64, 3), 90, np.uint8))
    script = f"{activate} && command -v uavdet && uavdet detect frame.png --json found.jsonl"
    script += " && uavdet survey frame.png --out survey"  # which needs the page's own files
    output = subprocess.check_output(["bash", "-c", script], cwd=folder, env=env, text=True)
    assert output.splitlines()[0] == str(prefix / "bin/uavdet")
    assert json.loads((folder / "found.jsonl").read_text())["width"] == 64
    assert "class MapView" in (folder / "survey/review.html").read_text("utf-8")


@pytest.mark.slow
def test_after_the_documented_links_a_plain_build_installs_all_three_packages(
    tmp_path, source, outside_the_checkout
):
    env = outside_the_checkout
    (link,) = re.findall(r"(?m)^ln -s .*", (ROOT / "docs/guides/install.md").read_text())
    subprocess.run(f"{link} && colcon build", shell=True, cwd=tmp_path, env=env, check=True)
    shutil.rmtree(source)
    check_installation(tmp_path / "install/uavdet_ros", ". install/setup.sh", env, tmp_path)
    script = (
        ". install/setup.sh && uavdet-train --help >/dev/null && command -v uavdet-train && "
        "python -c 'import uavdet_msgs.msg as messages; print(messages.__file__)'"
    )
    output = subprocess.check_output(script, shell=True, cwd=tmp_path, env=env, text=True)
    folders = [
        Path(line).relative_to(tmp_path / "install").parts[0] for line in output.splitlines()
    ]
    assert folders == ["uavdet_train", "uavdet_msgs"]
    launch = "ros2 launch uavdet_ros detect.launch.py source:=frame.png targets:=true"
    script = f". install/setup.sh && {launch} backend:=onnxruntime input_size:=320"
    output = subprocess.check_output(script, shell=True, cwd=tmp_path, env=env, text=True)
    assert f"({tmp_path}/install/uavdet_ros/" in output and "played 1 frames" in output


@pytest.mark.slow
def test_the_detector_builds_alone_and_as_links(tmp_path, source, outside_the_checkout):
    env = outside_the_checkout
    subprocess.run(["colcon", "build", "--symlink-install"], cwd=tmp_path, env=env, check=True)
    check_installation(tmp_path / "install/uavdet_ros", ". install/setup.sh", env, tmp_path)


def as_wheel(source, env):
    """By way of a source archive, as `python -m build` does."""
    subprocess.run(
        [UV, "build", *OFFLINE, source, "--out-dir", source / "dist"], env=env, check=True
    )
    return next(source.glob("dist/*.whl"))


def as_git_url(source, env):
    shutil.copy(ROOT / ".gitignore", source)
    commit = "git -c user.name=test -c user.email=test@example.invalid commit --no-gpg-sign -qm all"
    subprocess.run(f"git init -q && git add . && {commit}", shell=True, cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("packed", [as_wheel, as_git_url])
def test_pip_brings_uavdet_with_its_model_and_configuration(
    tmp_path, source, outside_the_checkout, packed
):
    env, prefix = outside_the_checkout, tmp_path / "prefix"
    install = UV, "pip", "install", *OFFLINE, "--no-deps", "--prefix", prefix
    subprocess.run([*install, packed(source, env)], env=env, check=True)
    shutil.rmtree(source)
    activate = 'export PATH="$PWD/prefix/bin:$PATH" PYTHONPATH=prefix/lib/python3.12/site-packages'
    check_installation(prefix, activate, env, tmp_path)


def test_targets_survive_serialisation():
    target = Target(id=2**40, class_id="car", score=0.5, has_position=True, latitude=47.123456789)
    target.position_covariance = np.arange(9.0)
    message = TargetArray(targets=[target, Target()])
    assert deserialize_message(serialize_message(message), TargetArray) == message
