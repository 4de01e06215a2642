"""JetPack 6's real aarch64 wheels under qemu, in the default power modes, which have cores off."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from made_up_boards import add_cores, jetson_root
from small_model import write_small_model
from tensorrt_fixtures import DOUBLE

from environment import aarch64, conda
from environment.steps import ROOT
from uavdet_ros.media.sources import open_source

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

QEMU = shutil.which("qemu-aarch64-static")
USERS_ENVIRONMENT = dict(os.environ)  # with the download caches, which fixtures hide
BOARDS = {
    "agx-orin": ("p3701-0005", "MODE_30W", 8, 12),
    "orin-nx": ("p3767-0000", "15W", 4, 8),
}


@pytest.fixture(scope="module")
def _wheels():
    if not (QEMU and conda.installer()):
        pytest.skip("needs qemu-user-static, and micromamba, mamba or conda")
    command = [sys.executable, "-m", "environment.aarch64"]
    subprocess.run(command, cwd=ROOT / "tools", env=USERS_ENVIRONMENT, check=True)


class Jetson:
    """qemu looks for every file under `root` first, so even native code sees the board's cores."""

    def __init__(self, folder, name, cache):
        self.name, self.folder, self._cache = name, folder, cache
        module, mode, self.online, self.present = BOARDS[name]
        root = add_cores(jetson_root(folder / "root", module, mode=mode), self.online, self.present)
        for libraries in ("lib", "lib64"):
            (root / libraries).symlink_to(aarch64.GLIBC)
        # As sys.executable, this script puts the builder's child process under qemu too.
        self._python = folder / "python3"
        qemu = [QEMU, "-cpu", "neoverse-n1", "-L", root, "-0", self._python]
        qemu += ["-E", f"LD_LIBRARY_PATH={aarch64.PYTHON}/lib", aarch64.PYTHON / "bin/python3.10"]
        self._python.write_text(f'#!/bin/sh\nulimit -c 0\nexec {shlex.join(map(str, qemu))} "$@"\n')
        self._python.chmod(0o755)

    def python(self, *arguments, first_on_path=()):
        env = {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": str(self._cache),
            "PYTHONHOME": str(aarch64.PYTHON),
            "PYTHONPATH": ":".join(map(str, [*first_on_path, ROOT, aarch64.WHEELS])),
            "GPU_DOUBLE": json.dumps({"builds": str(self.folder / "builds")}),
        }
        command = [self._python, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def uavdet(self, *arguments, first_on_path=(), status=0):
        done = self.python("-m", "uavdet_ros.cli.main", *arguments, first_on_path=first_on_path)
        assert done.returncode == status, done.stderr
        return done

    def doctor(self, first_on_path=()):
        self.uavdet("doctor", "--json", "doctor.json", first_on_path=first_on_path)
        report = json.loads((self.folder / "doctor.json").read_text())
        return report, {finding["topic"]: finding for finding in report["findings"]}


@pytest.fixture(params=BOARDS)
def jetson(_wheels, tmp_path, tmp_path_factory, request):
    # The boards share the probe's verdict on the shipped model, which is slow to emulate.
    return Jetson(tmp_path, request.param, tmp_path_factory.getbasetemp() / "emulated-cache")


@pytest.fixture
def traffic(tmp_path):
    """A real frame where the research data is at hand, and else one of the bundled flight's."""
    if real := sorted((ROOT.parent / "shared/data/video/traffic/frames").glob("*")):
        return real[0]
    first = next(iter(open_source(str(ROOT / "assets/demo-flight"), print)))
    cv2.imwrite(str(tmp_path / "frame.png"), first.frame.to_bgr())
    return tmp_path / "frame.png"


def test_doctor_knows_the_board_and_accepts_the_locked_wheels(jetson):
    report, findings = jetson.doctor()
    assert (report["board"], report["variant"]) == (jetson.name, "uavdet-n")
    assert f"{jetson.online} of {jetson.present} CPU cores" in findings["Power mode"]["state"]
    assert findings["NumPy"]["state"].startswith("1.21.5")
    assert findings["ONNX Runtime"]["fix"] is None
    assert findings["Model"]["fix"] is None


def test_build_makes_an_fp16_engine(jetson):
    path = jetson.folder / "small.onnx"
    model = write_small_model(path, seed=jetson.online, calibrated=False, input_size=160)
    built = jetson.uavdet("build", "--model", model, first_on_path=[DOUBLE])
    engine = Path(built.stdout.strip())
    assert "Built and checked" in built.stderr
    assert engine.is_file()
    assert engine.name.endswith("160x96-fp16.engine")


def test_detect_finds_the_cars_that_this_computer_finds(jetson, traffic):
    arguments = [
        "detect",
        traffic,
        "--variant=uavdet-n",
        "--backend=onnxruntime",
        "--input-size=384",
    ]
    here = subprocess.check_output(["uavdet", *arguments])
    expected, found = (
        [box["xyxy"] for box in json.loads(line)["detections"] if box["class"] == "car"]
        for line in (here, jetson.uavdet(*arguments).stdout)
    )
    assert len(found) >= 3
    for box in expected[:3]:
        assert pytest.approx(box, abs=0.1) in found


def test_an_onnxruntime_that_would_abort_gives_one_line_with_the_remedy(jetson, traffic):
    old = [aarch64.ABORTING_WHEELS]
    unguarded = jetson.python("-c", "import onnxruntime", first_on_path=old)
    assert unguarded.returncode == -signal.SIGABRT
    arguments = ["detect", traffic, "--backend", "onnxruntime"]
    (line,) = jetson.uavdet(*arguments, first_on_path=old, status=1).stderr.splitlines()
    assert "ONNX Runtime 1.23.2 crashes" in line
    assert "pip install --no-deps onnxruntime==1.18.1" in line
