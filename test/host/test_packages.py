"""Which releases of ONNX Runtime are refused, and where."""

import re

import pytest
from made_up_boards import add_cores, jetson_root, write_files
from small_model import small_graph

from uavdet_ros.backends.onnx_runtime import open_session
from uavdet_ros.errors import UavdetError
from uavdet_ros.host import packages
from uavdet_ros.host.system import Host
from uavdet_ros.paths import share_dir


@pytest.fixture
def board(tmp_path, monkeypatch):
    def make(version, online):
        monkeypatch.setattr(packages, "installed_version", lambda name: version)
        add_cores(jetson_root(tmp_path, "p3767-0000"), online, 8)
        monkeypatch.setenv("UAVDET_ROOT", str(tmp_path))
        return Host.identify()

    return make


@pytest.mark.parametrize("version", ["1.19.0", "1.23.2", "1.26.1"])
def test_an_aborting_release_opens_no_session_while_a_core_is_off(board, version):
    board(version, online=4)
    with pytest.raises(UavdetError, match=f"{version} crashes .* pip install --no-deps"):
        open_session(small_graph())


def test_with_every_core_on_it_runs_and_is_still_reported(board):
    assert "pip install" in packages.onnxruntime_fault(board("1.23.2", online=8))
    assert open_session(small_graph()).get_inputs()


def test_no_release_in_the_jetsons_lock_file_is_refused_and_the_remedy_names_one(board):
    lock = (share_dir() / "requirements/jetson.txt").read_text()
    versions = re.findall(r"^onnxruntime==(\S+)", lock, re.M)
    assert len(versions) == 2
    for version in versions:
        assert packages.onnxruntime_fault(board(version, online=4)) is None
    wanted = re.search(r"onnxruntime[=>]=[\d.]+", packages.ONNXRUNTIME_REMEDY)[0]
    assert f"\n{wanted};" in (share_dir() / "requirements/jetson.in").read_text()


def test_a_pc_with_cores_off_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "installed_version", lambda name: "1.23.2")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    assert packages.onnxruntime_fault(Host.identify(add_cores(tmp_path, 4, 8))) is None


def test_cores_are_counted_in_a_list_with_gaps(tmp_path):
    cpu = "sys/devices/system/cpu"
    assert Host.identify(tmp_path).cores == (0, 0)
    write_files(tmp_path, {f"{cpu}/online": "0-1,4,6-7\n", f"{cpu}/present": "0-11\n"})
    assert Host.identify(tmp_path).cores == (5, 12)
