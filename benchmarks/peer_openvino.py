"""Prepares OpenVINO for Ultralytics' use in a benchmark."""

import os
import sys


def prepare() -> None:
    """Keep it offline, and have it choose fp32 where the CPU is made to pass for one with AVX2.

    It would still choose bf16, by the real CPU, and then fail to compile.
    """
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO sends a usage event
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() != "AVX2":
        return
    import openvino

    compile_model = openvino.Core.compile_model

    def in_fp32(core, model, device_name, config=None):
        config = {**(config or {}), "INFERENCE_PRECISION_HINT": "f32"}
        return compile_model(core, model, device_name, config)

    openvino.Core.compile_model = in_fp32
