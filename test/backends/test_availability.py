"""What keeps TensorRT from running is named, with the command that fixes it."""

import sys

import pytest

from uavdet_ros.backends.tensor_rt.availability import unavailable_reason
from uavdet_ros.host.system import Host


@pytest.fixture
def site(gpu, tmp_path, monkeypatch):
    """A folder of installed packages."""
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    return tmp_path / "site"


@pytest.mark.parametrize(
    ("is_jetson", "library", "advice"),
    [
        (True, "libnvdla_compiler.so", "apt install nvidia-l4t-dla-compiler"),
        (True, "libnvinfer.so.10", "apt install python3-libnvinfer"),
        (False, "libnvinfer.so.10", "pip install tensorrt cuda-bindings"),
    ],
)
def test_a_missing_library_names_its_package(site, tmp_path, is_jetson, library, advice):
    (site / "tensorrt.py").write_text(f"raise ImportError('{library}: cannot open shared object')")
    sys.modules.pop("tensorrt", None)
    if is_jetson:
        (tmp_path / "etc").mkdir()
        (tmp_path / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.3")
    assert advice in unavailable_reason(Host.identify(tmp_path))


@pytest.mark.parametrize(
    ("built_for", "driver_cuda", "runs"), [(13, 12080, False), (13, 13000, True), (12, 12080, True)]
)
def test_a_cuda_13_build_needs_driver_580(gpu, site, tmp_path, built_for, driver_cuda, runs):
    (site / f"tensorrt_cu{built_for}_libs-10.13.3.dist-info").mkdir()
    gpu.behave(driver_cuda=driver_cuda)
    reason = unavailable_reason(Host.identify(tmp_path))
    assert reason is None if runs else "needs driver 580" in reason
