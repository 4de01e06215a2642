"""Derived graphs compute the model, and NVIDIA's parser and builder accept them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import reference_outputs
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile, dimensions
from uavdet_ros.model.probe import disagreement

precisions = pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])


def derived(path, precision, shape=None):
    model = ModelFile.load(path)
    return derive(model.graph, shape or model.probe.shape, precision, model.info.int8_ranges)


@precisions
def test_a_derived_graph_is_standard_and_static(small_model, precision):
    graph = derived(small_model, precision, (64, 96))
    onnx.checker.check_model(graph, full_check=True)
    assert [dimensions(value) for value in (*graph.graph.input, *graph.graph.output)] == [
        [1, 64, 96, 3],
        [1, 300, 4],
        [1, 300],
        [1, 300],
    ]
    assert not any(node.op_type == "Shape" or node.domain for node in graph.graph.node)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_the_body_is_fp16_and_the_decoding_fp32(small_model, precision):
    graph = onnx.shape_inference.infer_shapes(derived(small_model, precision)).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}

    def types_of(*operators):
        return {types[node.output[0]] for node in graph.node if node.op_type in operators}

    assert types_of("Conv", "Relu", "Resize") == {TensorProto.FLOAT16}
    assert types_of("TopK", "Sigmoid", "Mul", "Add") == {TensorProto.FLOAT}


def test_int8_is_symmetric_with_a_weight_scale_for_each_channel(small_model):
    graph = derived(small_model, "int8").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    quantisers = [node.input for node in graph.node if node.op_type == "QuantizeLinear"]
    assert quantisers
    for source, scale, zero in quantisers:
        assert constants[zero].dtype == np.int8 and not constants[zero].any()
        assert (constants[scale] > 0).all()
        assert constants[scale].shape == (
            constants[source].shape[:1] if source in constants else ()
        )


def test_int8_needs_ranges(small_model):
    with pytest.raises(UavdetError, match="no INT8 ranges"):
        derive(ModelFile.load(small_model).graph, (64, 64), "int8", {})


# JetPack 6's ONNX Runtime miscomputes Q/DQ in fp16, which in the product only TensorRT runs.
@pytest.mark.slow
@pytest.mark.parametrize(
    "precision", ["fp32", "fp16", pytest.param("int8", marks=pytest.mark.workstation)]
)
def test_the_shipped_model_passes_its_probe_in_each_precision(shipped_model, precision):
    probe = ModelFile.load(shipped_model).probe
    outputs = reference_outputs(derived(shipped_model, precision), probe.picture(*probe.shape))
    assert disagreement(outputs, probe.outputs, precision) is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops in TensorRT-RTX")
@precisions
def test_nvidias_builder_builds_the_shipped_model(real_builder, shipped_model, precision, tmp_path):
    stages = []
    graph = derived(shipped_model, precision).SerializeToString()
    engine = real_builder(graph, timing_cache=tmp_path / "timings", progress=stages.append)
    assert len(engine) > 100_000
    assert stages


def test_what_nvidias_parser_refuses_is_reported_with_its_cause(real_builder, small_model):
    graph = derived(small_model, "fp16")
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Unheard"
    with pytest.raises(UavdetError, match=r"cannot read the graph .*Unheard"):
        real_builder(graph.SerializeToString())
