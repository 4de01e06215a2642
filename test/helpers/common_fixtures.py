"""Fixtures for every test."""

import gc
import itertools
import os
import signal
import subprocess
from pathlib import Path

import cv2
import pytest
from hypothesis import HealthCheck, settings
from labelled_sets import write_files

from uavdet_ros.datasets.formats.visdrone import CLASS_NAMES
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.simulation.gazebo import client_command

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "test/released"  # files that version 0.1.0 wrote
SHARED_DATA = ROOT.parent / "shared/data"

# Both go online otherwise, and test modules import them before any fixture runs.
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1")

# A shell's background job ignores Ctrl-C, and so would the programs that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A forked loader worker has none of this process's threads. It would crash or hang on collecting
# a ROS node or a compiled network that an earlier test left as garbage.
os.register_at_fork(after_in_child=gc.freeze)

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _private_user_folders(tmp_path_factory):
    """Tests neither see nor change the user's models, caches and logs."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "ROS_HOME", "YOLO_CONFIG_DIR"):
            (home / name).mkdir()
            patch.setenv(name, str(home / name))
        patch.delenv("UAVDET_MODELS", raising=False)
        patch.delenv("UAVDET_ROOT", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """Research data, which its licences keep out of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip(f"needs the research data in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def flight_set(tmp_path_factory):
    """Every ninth frame of the bundled flight, `0` to `5`, as a set in VisDrone's layout."""
    flight, files = open_eval_set(str(ROOT / "assets/demo-flight"), Where()), {}
    kinds = [CLASS_NAMES.index(name) + 1 for name in flight.truth.class_names]
    pairs = zip(flight.source, flight.truth.images, strict=True)
    for stem, (each, truth) in enumerate(itertools.islice(pairs, 0, None, 9)):
        files[f"images/{stem}.jpg"] = cv2.imencode(".jpg", each.frame.to_bgr())[1].tobytes()
        files[f"annotations/{stem}.txt"] = "".join(
            f"{x1:.0f},{y1:.0f},{x2 - x1:.0f},{y2 - y1:.0f},1,{kinds[kind]},0,0\n"
            for (x1, y1, x2, y2), kind in zip(truth.xyxy, truth.classes, strict=True)
        )
    return write_files(tmp_path_factory.mktemp("flight"), files)


@pytest.fixture(scope="session")
def shipped_model():
    return ROOT / "models/uavdet-n.onnx"


@pytest.fixture(scope="session")
def released_model():
    """uavdet-n as version 0.1.0 shipped it."""
    return RELEASED / "uavdet-n.onnx"


@pytest.fixture(scope="session")
def gazebo():
    """Real Gazebo, which `./run test` installs where it can."""
    try:
        client_command()
    except UavdetError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def ros_env():
    """Make an environment for ROS processes: loopback only, and a new domain at each call."""
    domains = itertools.count(os.getpid())

    def make(distro=None, rmw="rmw_fastrtps_cpp"):
        name = distro or os.environ["UAVDET_ENV"]
        if os.environ["UAVDET_ENV"] == "system":
            from ament_index_python import has_resource

            if distro not in (None, os.environ["ROS_DISTRO"]) or not has_resource("packages", rmw):
                pytest.skip(f"the sourced ROS 2 is not {distro or 'one'} with {rmw}")
            name = "system"
        script = 'source "$0" && exec env -0'
        listing = subprocess.check_output(
            [ROOT / "run", "bash", "-c", script, ROOT / "tools/loopback.sh"],
            env={**os.environ, "UAVDET_ENV": name},
        )
        env = dict(item.split("=", 1) for item in os.fsdecode(listing).split("\0")[:-1])
        return {**env, "RMW_IMPLEMENTATION": rmw, "ROS_DOMAIN_ID": str(next(domains) % 100 + 1)}

    return make
