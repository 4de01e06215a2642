"""ONNX Runtime on the CPU: the backend that runs anywhere."""

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.backends.cpu import CpuBackend, Network
from uavdet_ros.backends.onnx_runtime import import_onnxruntime, open_session, with_shape
from uavdet_ros.model.signature import INPUT
from uavdet_ros.perception.backend import to_levels


class OnnxRuntimeBackend(CpuBackend):
    name = "onnxruntime"

    @property
    def version(self) -> str:
        return str(import_onnxruntime().__version__)

    def compile(self, images: NDArray[np.uint8], precision: str) -> Network:
        graph = with_shape(self.model.graph, *images.shape[1:3])
        session = open_session(graph, threads=self.threads)
        return lambda: to_levels(session.run(None, {INPUT: images}))
