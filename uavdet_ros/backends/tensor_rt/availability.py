"""Whether TensorRT can run here, and what to do if it cannot."""

from importlib.metadata import distributions

from uavdet_ros.errors import GpuLost, UavdetError, one_line
from uavdet_ros.host.system import Host

_OLDEST_VERSION = (10, 3)
_INSTALL_FOR_CUDA_12 = "`pip install tensorrt-cu12 'cuda-bindings<13'`"


def unavailable_reason(host: Host) -> str | None:
    """Return the cause and remedy of what keeps TensorRT from running, or None if nothing does."""
    if host.jetpack_is_too_old:
        return (
            f"JetPack {host.jetpack} has TensorRT 8, and uavdet needs 10.3 or later; flash "
            "JetPack 6.1 or later (Orin and Thor only)"
        )
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        install = _install_command(host, str(error))
        return f"TensorRT cannot be imported ({one_line(error)}); run {install}"
    if tuple(int(part) for part in tensorrt.__version__.split(".")[:2]) < _OLDEST_VERSION:
        return f"TensorRT is {tensorrt.__version__}; install 10.3 or later"
    try:
        from uavdet_ros.backends.tensor_rt.cuda import driver_cuda_version, find_gpu

        find_gpu()
        cuda_version = driver_cuda_version()
    except ImportError as error:
        pin = "<13" if host.l4t and host.l4t[0] == 36 else ""
        return (
            f"cuda-bindings cannot be imported ({one_line(error)}); "
            f"run `pip install 'cuda-bindings{pin}'`"
        )
    except GpuLost:
        raise
    except UavdetError as error:
        return str(error)
    if cuda_version < 13 and any(distributions(name="tensorrt_cu13_libs")):
        return (
            "this TensorRT is built for CUDA 13, which needs driver 580 or later; update the "
            "driver, or run `pip uninstall tensorrt tensorrt-cu13 tensorrt-cu13-libs "
            f"tensorrt-cu13-bindings` and {_INSTALL_FOR_CUDA_12}"
        )
    return None


def _install_command(host: Host, import_error: str) -> str:
    if not host.is_jetson:
        return (
            "`pip install tensorrt cuda-bindings` (with a driver older than 580, "
            f"{_INSTALL_FOR_CUDA_12})"
        )
    if "libnvdla_compiler" in import_error:
        return "`sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig`"
    return "`sudo apt install python3-libnvinfer` and use the system's Python"
