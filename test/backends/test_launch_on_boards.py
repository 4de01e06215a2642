"""The launch file takes the profile of the board that it finds itself on."""

import json
import subprocess

import cv2
import pytest
from made_up_boards import MODULES, jetson_root
from small_model import picture
from tensorrt_fixtures import DOUBLE

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("two_variants")]


@pytest.fixture
def launch(ros_env, tmp_path):
    """Plays two frames on a made-up board that has the double of TensorRT."""
    (tmp_path / "frames").mkdir()
    for index in range(2):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), picture())

    def run(module, *arguments, l4t="36.4.3"):
        env = ros_env()
        env["UAVDET_ROOT"] = str(jetson_root(tmp_path / "root", module, l4t))
        env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
        env["PYTHONPATH"] = f"{DOUBLE}:{env['PYTHONPATH']}"
        env["GPU_DOUBLE"] = json.dumps({"builds": str(tmp_path / "builds")})
        command = ["ros2", "launch", "uavdet_ros", "detect.launch.py", f"source:={tmp_path}/frames"]
        result = subprocess.run(
            [*command, *arguments], env=env, capture_output=True, text=True, timeout=300
        )
        return result.returncode, result.stdout + result.stderr

    return run


@pytest.mark.parametrize(("board", "module"), {b: m for m, b in MODULES.items()}.items())
def test_each_board_loads_its_own_variant_into_tensorrt(launch, two_variants, board, module):
    status, output = launch(module)
    assert status == 0, output
    assert f"({two_variants}/uavdet-n.onnx) on board {board}: tensorrt, fp16" in output
    assert "Built and checked the fp16 engine" in output


@pytest.mark.parametrize(("l4t", "jetpack"), [("35.4.1", "5"), ("36.3.0", "6.0")])
def test_an_old_jetpack_stops_the_launch(launch, l4t, jetpack):
    status, output = launch("p3701-0005", l4t=l4t)
    assert status != 0
    assert f"JetPack {jetpack} has TensorRT 8" in output
    assert "Traceback" not in output


def test_an_old_jetpack_runs_on_the_cpu_when_asked(launch):
    status, output = launch("p3701-0005", "backend:=onnxruntime", "variant:=uavdet-n", l4t="36.3.0")
    assert status == 0, output
    assert "uavdet-n.onnx) on board agx-orin: onnxruntime, fp32" in output
