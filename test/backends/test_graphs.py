"""Derived graphs compute the model, and NVIDIA's parser and builder accept them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from uavdet_ros.backends.graphs import derive
from uavdet_ros.backends.onnx_runtime import reference_maps
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import PROBE_SHAPE, disagreement, probe_image
from uavdet_ros.model.signature import dimensions

precisions = pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])


def derived(path, precision, shape=PROBE_SHAPE):
    model = ModelFile.load(path)
    return derive(model.graph, shape, precision, model.info.int8_ranges)


@precisions
def test_a_derived_graph_is_standard_and_static(small_model, precision):
    graph = derived(small_model, precision, (64, 96))
    onnx.checker.check_model(graph, full_check=True)
    assert [dimensions(value) for value in (*graph.graph.input, *graph.graph.output)] == [
        [1, 64, 96, 3],
        [1, 16, 24],
        [1, 16, 24, 2],
        [1, 16, 24, 4],
    ]
    assert not any(node.op_type == "Shape" or node.domain for node in graph.graph.node)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_the_body_is_fp16_and_the_outputs_fp32(small_model, precision):
    graph = onnx.shape_inference.infer_shapes(derived(small_model, precision)).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}

    def types_of(*operators):
        return {types[node.output[0]] for node in graph.node if node.op_type in operators}

    assert types_of("Conv", "Relu", "Resize") == {TensorProto.FLOAT16}
    assert {types[value.name] for value in graph.output} == {TensorProto.FLOAT}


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


def test_rounding_errors_cancel_in_each_kernel_and_each_output(small_model):
    exact, rounded = (
        {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for graph in (derived(small_model, each).graph for each in ("fp16", "int8"))
    )
    names = [name for name in exact if f"{name}/scale" in rounded]
    assert names
    for name in names:
        step = rounded[f"{name}/scale"].astype(float)[:, None, None, None]
        errors = (rounded[name] / step).round() - exact[name] / step
        assert np.abs(errors).max() <= 1 and np.abs(errors.sum(axis=(2, 3))).max() <= 1
        assert np.median(np.abs(errors.sum(axis=(1, 2, 3)))) <= 0.5


@pytest.fixture(scope="module", params=["current", "released"])
def int8_graph(request, shipped_model, released_model):
    path = shipped_model if request.param == "current" else released_model
    return request.param, derived(path, "int8", (64, 96)).graph


def test_int8_leaves_the_stem_and_the_heads_alone_and_nothing_else(int8_graph):
    convolutions = [node for node in int8_graph[1].node if node.op_type == "Conv"]
    in_floats = [node.input[1] for node in convolutions if not node.input[0].endswith("/dq")]
    assert len(in_floats) == 7
    assert "stem" in in_floats[0] and all("head" in name for name in in_floats[1:])


def test_int8_sums_take_a_quantised_residual(int8_graph):
    age, graph = int8_graph
    sums = [node for node in graph.node if node.op_type == "Add"]
    quantised = [node for node in sums if sum(name.endswith("/dq") for name in node.input) == 1]
    # 0.1.0 measured no range for the three enlarged maps, which feed no convolution.
    assert len(quantised) == len(sums) - 3 * (age == "released") > 10


def test_int8_scales_and_their_reciprocals_fit_in_fp16(int8_graph):
    scales = [
        onnx.numpy_helper.to_array(t) for t in int8_graph[1].initializer if "/scale" in t.name
    ]
    assert scales and all(each.dtype == np.float16 for each in scales)
    assert all(np.isfinite(1 / each).all() for each in scales)


def test_int8_needs_ranges(small_model):
    with pytest.raises(UavdetError, match="no INT8 ranges"):
        derive(ModelFile.load(small_model).graph, (64, 64), "int8", {})


# JetPack 6's ONNX Runtime miscomputes Q/DQ in fp16, which in the product only TensorRT runs.
@pytest.mark.slow
@pytest.mark.parametrize(
    "precision", ["fp32", "fp16", pytest.param("int8", marks=pytest.mark.workstation)]
)
def test_the_shipped_model_passes_its_probe_in_each_precision(shipped_model, precision):
    rgb = probe_image(*PROBE_SHAPE)
    expected = reference_maps(ModelFile.load(shipped_model).graph, rgb)
    found = reference_maps(derived(shipped_model, precision), rgb)
    assert disagreement(found, expected, precision) is None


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
