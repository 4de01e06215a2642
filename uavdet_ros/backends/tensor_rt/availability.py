"""Whether TensorRT can run here, and what to do if it cannot."""

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.host.system import Host

_OLDEST_VERSION = (10, 3)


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
        install = (
            "`sudo apt install python3-libnvinfer` and use the system's Python"
            if host.is_jetson
            else "`pip install tensorrt`"
        )
        return f"TensorRT cannot be imported ({one_line(error)}); run {install}"
    if tuple(int(part) for part in tensorrt.__version__.split(".")[:2]) < _OLDEST_VERSION:
        return f"TensorRT is {tensorrt.__version__}; install 10.3 or later"
    try:
        from uavdet_ros.backends.tensor_rt.cuda import find_gpu

        find_gpu()
    except ImportError as error:
        pin = "<13" if host.l4t and host.l4t[0] == 36 else ""
        return (
            f"cuda-bindings cannot be imported ({one_line(error)}); "
            f"run `pip install 'cuda-bindings{pin}'`"
        )
    except UavdetError as error:
        return str(error)
    return None
