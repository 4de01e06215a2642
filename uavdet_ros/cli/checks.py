"""The checks behind `uavdet doctor`. None of them changes anything."""

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from uavdet_ros.backends.choice import Choice, choose_backend, preferred_variant, resolve
from uavdet_ros.backends.tensor_rt.availability import unavailable_reason
from uavdet_ros.backends.tensor_rt.cache import EngineCache
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import read_sealed
from uavdet_ros.host import dds
from uavdet_ros.host.boards import Board, board_in_mode, detect_board, saved_profile_path
from uavdet_ros.host.packages import ONNXRUNTIME_REMEDY, installed_version, onnxruntime_fault
from uavdet_ros.host.power import NOT_STATED, budget_w, gpu_clock, power_mode
from uavdet_ros.host.system import Host, read_system_file
from uavdet_ros.model.catalogue import installed_models, user_models_dir
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.paths import share_dir

_CONVERT_AN_IMAGE = """
import cv_bridge
from sensor_msgs.msg import Image
image = Image(height=1, width=1, encoding="rgb8", step=3, data=b"rgb")
cv_bridge.CvBridge().imgmsg_to_cv2(image, "bgr8")
"""


class Finding(NamedTuple):
    topic: str
    state: str
    fix: str | None = None


class Checks:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._unavailable_reason = unavailable_reason(host)
        self._board_name = detect_board(host, uses_gpu=self._unavailable_reason is None)
        self._mode = power_mode(host)
        self._board: Board | UavdetError
        try:
            self._board, self._other_mode = board_in_mode(self._board_name, self._mode)
        except UavdetError as error:
            self._board = error

    def summary(self) -> dict[str, str | None]:
        return {
            "board": self._board_name,
            "module": self._host.module,
            "jetpack": self._host.jetpack,
            "power_mode": self._mode,
            "variant": preferred_variant(self._board) if isinstance(self._board, Board) else None,
        }

    def findings(self) -> list[Finding]:
        return [
            *self._profile(),
            *self._jetson(),
            *self._runtime(),
            self._onnxruntime(),
            *_ros(),
            *self._dds(),
            _numpy(),
            *_models(),
            *self._engines(),
        ]

    def _profile(self) -> Iterator[Finding]:
        board = self._board
        if isinstance(board, UavdetError):
            yield _problem("Board", board)
            return
        module = f" ({self._host.module})" if self._host.module else ""
        yield Finding("Board", f"{board.name}: {board.description}{module}")
        yield Finding(
            "Profile",
            f"{preferred_variant(board)}, {board.precision}, input size up to {board.input_size}; "
            + (
                f"timed: {board.timed}"
                if board.timed
                else "it is untimed, so run `uavdet bench` to time it"
            ),
        )
        if self._other_mode:
            yield _problem("Profile", self._other_mode)
        elif board.timed and not board.power_mode and budget_w(self._mode) < math.inf:
            yield Finding(
                "Profile",
                f"{saved_profile_path(board.name)} does not say which power mode it was timed in",
                "run `uavdet bench --rate HZ --save` in the mode that you fly in",
            )

    def _jetson(self) -> Iterator[Finding]:
        host = self._host
        if not host.is_jetson:
            return
        l4t = ".".join(map(str, host.l4t or ()))
        yield Finding("JetPack", f"{host.jetpack} (L4T {l4t})" if l4t else "not stated")
        online, present = host.cores
        state = f"{self._mode}" + (f", {online} of {present} CPU cores" if present else "")
        if self._mode == NOT_STATED or state.startswith("unnamed"):
            state += "; in a container, mount /etc/nvpmodel.conf and /var/lib/nvpmodel"
        elif budget_w(self._mode) < math.inf:
            state += "; `sudo nvpmodel -m ID` selects a faster one from /etc/nvpmodel.conf"
        yield Finding("Power mode", state)
        if (clock := gpu_clock(host)) is None:
            yield Finding("Clocks", NOT_STATED)
        elif clock.idle_mhz < clock.top_mhz:
            yield Finding(
                "Clocks",
                f"the GPU idles at {clock.idle_mhz} of {clock.top_mhz} MHz, and may stay slow at "
                "a camera's pace",
                "run `sudo jetson_clocks` after every boot, unless power matters more than latency",
            )
        else:
            yield Finding("Clocks", f"the GPU is held at {clock.top_mhz} MHz")

    def _runtime(self) -> Iterator[Finding]:
        host = self._host
        if self._unavailable_reason is None:
            import tensorrt

            from uavdet_ros.backends.tensor_rt.cuda import driver_cuda_version, find_gpu

            gpu = find_gpu()
            memory = f"{gpu.memory_bytes / 2**30:.1f} GiB"
            driver = f"a driver for CUDA {driver_cuda_version()}"
            yield Finding("TensorRT", f"{tensorrt.__version__} on {gpu.name}, {memory}, {driver}")
        elif host.is_jetson or host.has_nvidia_driver:
            yield _problem("TensorRT", self._unavailable_reason)
        else:
            yield Finding(
                "TensorRT", f"there is no NVIDIA GPU, so {choose_backend('auto', host)[0]} is used"
            )

    def _onnxruntime(self) -> Finding:
        if fault := onnxruntime_fault(self._host):
            return _problem("ONNX Runtime", fault)
        if find_spec("onnxruntime") is None:
            return _problem("ONNX Runtime", f"not installed; {ONNXRUNTIME_REMEDY}")
        version = installed_version("onnxruntime") or installed_version("onnxruntime-gpu")
        return Finding("ONNX Runtime", version or "of unknown version")

    def _dds(self) -> Iterator[Finding]:
        root = self._host.root
        middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
        if "cyclone" not in middleware and "fastrtps" not in middleware:
            yield Finding("DDS", f"{middleware}, whose settings are not checked")
            return
        limit = dds.receive_buffer_bytes(root)
        state = f"{middleware}, net.core.rmem_max {limit or 'not stated'}"
        if limit is not None and limit < dds.WANTED_RECEIVE_BUFFER_BYTES:
            yield Finding(
                "DDS",
                f"{state}, which loses most raw camera frames",
                "run `printf 'net.core.%s=33554432\\n' rmem_max wmem_max | "
                "sudo tee /etc/sysctl.d/60-uavdet.conf && sudo sysctl --system`",
            )
        else:
            yield Finding("DDS", state)
        if "cyclone" in middleware:
            return
        profile = share_dir() / "config/fastdds_camera.xml"
        yield Finding(
            "DDS",
            f"start a best-effort camera with FASTRTPS_DEFAULT_PROFILES_FILE={profile}",
        )
        if os.environ.get("FASTDDS_BUILTIN_TRANSPORTS", "").startswith("LARGE_DATA"):
            yield Finding(
                "DDS",
                "LARGE_DATA keeps this process from matching those that lack it",
                "unset FASTDDS_BUILTIN_TRANSPORTS",
            )
        free = dds.free_shared_memory_bytes(root)
        if free is not None and free < dds.WANTED_SHARED_MEMORY_BYTES:
            yield Finding(
                "DDS",
                f"/dev/shm has {free // 2**20} MiB free, too little for camera frames",
                "run `fastdds shm clean`, and start a container with `--ipc host`",
            )

    def _engines(self) -> Iterator[Finding]:
        if self._unavailable_reason is not None:
            return
        try:
            plan = resolve(Choice(), self._host)
        except UavdetError:
            return  # the profile's or the model's finding has the cause
        cache = EngineCache.here(plan.model.sha256)
        sides = {each.shape().long_side for each in (plan, plan.overview) if each}
        shapes = [shape for shape in cache.shapes(plan.precision) if shape.long_side in sides]
        if sides - {shape.long_side for shape in shapes}:
            yield Finding(
                "Engine",
                "none has been built yet, so the first start takes minutes",
                "run `uavdet build`",
            )
        for shape in shapes:
            precision = cache.standing_precision(shape, plan.precision)
            path = cache.engine(shape, precision)
            rebuild = f"run `uavdet build --camera {shape.width}x{shape.height}`"
            if shape.batch > 1:
                rebuild = "run `uavdet build` with the camera's --camera and --tiles"
            if read_sealed(path) is None:
                yield Finding("Engine", f"{path} is damaged", rebuild)
            elif precision != plan.precision:
                reason = read_system_file(cache.refusal(shape, plan.precision))
                yield Finding("Engine", f"{path} stands in for {plan.precision}: {reason}", rebuild)
            else:
                yield Finding("Engine", str(path))


def _problem(topic: str, error: object) -> Finding:
    """Errors read "cause; remedy"."""
    cause, _, remedy = str(error).rpartition("; ")
    return Finding(topic, cause or remedy, remedy)


def _ros() -> Iterator[Finding]:
    distro = os.environ.get("ROS_DISTRO")
    if not distro or find_spec("rclpy") is None:
        yield Finding(
            "ROS",
            "none is sourced",
            "run `source /opt/ros/humble/setup.bash`, or the same for jazzy",
        )
    elif find_spec("vision_msgs") is None:
        yield Finding(
            "ROS", f"{distro} lacks vision_msgs", f"run `sudo apt install ros-{distro}-vision-msgs`"
        )
    else:
        yield Finding("ROS", f"{distro}, domain {os.environ.get('ROS_DOMAIN_ID') or 0}")


def _numpy() -> Finding:
    if find_spec("cv_bridge") is None:
        return Finding(
            "NumPy", f"{np.__version__}; there is no cv_bridge, which uavdet does not need"
        )
    # In a child, because a cv_bridge built for another NumPy can crash.
    trial = subprocess.run([sys.executable, "-c", _CONVERT_AN_IMAGE], capture_output=True)
    if trial.returncode == 0:
        return Finding("NumPy", f"{np.__version__}; cv_bridge reads images with it")
    return Finding(
        "NumPy",
        f"{np.__version__}; cv_bridge fails, which affects other nodes but not uavdet",
        "use the NumPy that ROS was built for: with ROS from apt, run `pip uninstall numpy`",
    )


def _models() -> Iterator[Finding]:
    installed = installed_models()
    if not installed:
        yield Finding("Model", "none is installed", f"copy uavdet-n.onnx to {user_models_dir()}")
    for variant, path in installed.items():
        try:
            info = ModelFile.load(path).info
        except UavdetError as error:
            yield _problem("Model", error)
        else:
            details = f"{len(info.class_names)} classes, input size {info.input_size}"
            yield Finding("Model", f"{variant}: {path}, {details}")
