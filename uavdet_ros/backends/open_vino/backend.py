"""OpenVINO on the CPU: the fastest runtime on x86."""

import io
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import onnx
from numpy.typing import NDArray

from uavdet_ros.backends.cpu import CpuBackend, Network
from uavdet_ros.backends.onnx_runtime import with_shape
from uavdet_ros.backends.open_vino.graph import Graph
from uavdet_ros.backends.open_vino.heads import levels_of, rewrite_heads
from uavdet_ros.backends.open_vino.joins import enlarge_as_bytes, join_as_bytes
from uavdet_ros.backends.open_vino.layers import (
    convolve_before_enlarging,
    keep_pixels_interleaved,
    stem_in_bands,
    take_bgr,
)
from uavdet_ros.backends.open_vino.patches import BoxBranch, detach_box_branches
from uavdet_ros.backends.quantisation import for_cpu
from uavdet_ros.perception.backend import Level

CONFIG = {
    "PERFORMANCE_HINT": "LATENCY",
    # The default is bf16 or fp16 where the CPU has them, which moves boxes by pixels.
    "INFERENCE_PRECISION_HINT": "f32",
    # A pinned thread cannot step aside for the camera driver or for DDS.
    "ENABLE_CPU_PINNING": False,
}


def import_openvino() -> Any:
    # `import openvino` sends a usage event unless this module cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


@cache
def shared_core() -> Any:
    # One for the process. Each Core swaps the thread's signal stack for its own, and swaps back
    # when freed. Two freed out of order leave an unmapped stack, and the next signal is a segfault.
    return import_openvino().Core()


def quicker_graphs(
    stored: onnx.ModelProto, ranges: Mapping[str, float] | None
) -> dict[str, onnx.ModelProto]:
    """Return what OpenVINO runs for a fixed-shape graph: in INT8 if there are `ranges`.

    It takes BGR. The network is under "network", and each box branch that is taken out of it
    under its level's number.
    """
    graph = Graph(stored)
    take_bgr(graph)
    branches = detach_box_branches(graph)
    rewrite_heads(graph)
    if ranges is None:
        stem_in_bands(graph)
        keep_pixels_interleaved(graph)
        convolve_before_enlarging(graph)
        return {"network": graph.to_model(), **branches}
    keep_pixels_interleaved(graph)
    enlarge_as_bytes(graph, ranges)
    join_as_bytes(graph, ranges)
    network = graph.to_model()
    for_cpu(network, ranges)
    return {"network": network, **branches}


def _compiled(graph: onnx.ModelProto, config: dict[str, Any]) -> Any:
    core = shared_core()
    model = core.read_model(graph.SerializeToString())
    # Without "snippets", a residual's sum is part of its convolution and not a pass of its own.
    # The setting is not a documented one, so another version may refuse it.
    with suppress(RuntimeError):
        return core.compile_model(model, "CPU", {**config, "SNIPPETS_MODE": "DISABLE"})
    return core.compile_model(model, "CPU", config)


class OpenVinoBackend(CpuBackend):
    name = "openvino"
    reads_bgr = True

    @property
    def version(self) -> str:
        return str(import_openvino().__version__)

    def compile(self, images: NDArray[np.uint8], precision: str) -> Network:
        openvino = import_openvino()
        parts = self._compiled_parts(images, precision)
        requests = {name: part.create_infer_request() for name, part in parts.items()}

        def bind(request: Any, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
            """Make a request read and write arrays of ours, and return those that it writes."""
            ports = request.model_outputs
            outputs = [np.zeros(tuple(port.shape), np.float32) for port in ports]
            for port, values in zip(
                (*request.model_inputs, *ports), (*inputs, *outputs), strict=True
            ):
                request.set_tensor(port, openvino.Tensor(values, shared_memory=True))
            return outputs

        request = requests.pop("network")
        outputs = bind(request, images[..., ::-1])
        levels = levels_of(outputs, len(self.model.info.class_names))
        branches = []
        for number, own in requests.items():
            features = outputs[3 * int(number) + 2]
            run = partial(own.infer, share_outputs=True)
            branch = BoxBranch(features, own.model_inputs[0].shape[1], partial(bind, own), run)
            levels[int(number)] = levels[int(number)]._replace(box_codes=branch)
            branches.append(branch)

        def network() -> list[Level]:
            request.infer(share_outputs=True)
            for branch in branches:
                branch.network_s = 0.0
            return levels

        return network

    def _compiled_parts(self, images: NDArray[np.uint8], precision: str) -> dict[str, Any]:
        """Compile the graphs, unless an earlier start has: loading takes a third of the time."""
        core, entry = shared_core(), self.cache_entry(images, precision)
        config = {**CONFIG, "INFERENCE_NUM_THREADS": self.threads}
        if packed := entry.read("blobs"):
            with suppress(RuntimeError, BadZipFile), ZipFile(io.BytesIO(packed)) as blobs:
                return {
                    name: core.import_model(io.BytesIO(blobs.read(name)), "CPU", config)
                    for name in blobs.namelist()
                }
        ranges = self.model.info.int8_ranges if precision == "int8" else None
        graphs = quicker_graphs(with_shape(self.model.graph, *images.shape[1:3]), ranges)
        parts = {name: _compiled(graph, config) for name, graph in graphs.items()}
        with suppress(RuntimeError), io.BytesIO() as file:
            with ZipFile(file, "w") as blobs:
                for name, part in parts.items():
                    blobs.writestr(name, part.export_model().getvalue())
            entry.write("blobs", file.getvalue())
        return parts
