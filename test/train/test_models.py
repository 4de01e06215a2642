"""The networks have the papers' sizes, train, fuse and export."""

import copy

import onnxruntime
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from uavdet_ros.errors import UavdetError
from uavdet_train.blocks.conv import fuse
from uavdet_train.models.size import measure
from uavdet_train.models.variants import ABLATIONS, VARIANTS, build_network

# Between them, these hold every block and every setting of the neck.
EVERY_PART = ["lmsf-s", "sl-s", "mbd-n-p2", "sl-s-bifpn", "sl-s-hepan-c3"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def flat(maps):
    return [*maps.class_logits, *maps.box_codes]


def batch_norms(network):
    return [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]


def settled(variant):
    """A network whose batch norms fit their inputs, so that the image reaches the outputs."""
    network = build_network(variant, 3)
    for norm in batch_norms(network):
        norm.momentum = 1.0
        nn.init.uniform_(norm.weight, 0.3, 0.7)
        nn.init.normal_(norm.bias, std=0.3)
    with torch.no_grad():
        network(torch.rand(2, 3, 128, 128))
    return network.eval()


@pytest.mark.parametrize(
    ("variant", "params_m", "gflops", "tolerance"),
    [
        ("yolov8n", 3.01, 8.1, 0.02),
        ("yolov8s", 11.1, 28.5, 0.02),
        ("yolov8n-p2", 2.93, 12.2, 0.02),
        ("yolov8s-p2", 10.6, 36.7, 0.02),
        ("lmsf-s", 7.97, 38.3, 0.05),
        ("sl-s", 9.6, 36.7, 0.05),
        ("mbd-n", 3.3, None, 0.1),
        ("mbd-s", 12.1, None, 0.1),
    ],
)
def test_a_variant_has_its_published_size(variant, params_m, gflops, tolerance):
    size = measure(build_network(variant, 10))
    assert size.params_m == pytest.approx(params_m, rel=tolerance)
    if gflops is not None:
        assert size.gflops == pytest.approx(gflops, rel=tolerance)


def test_measuring_scales_with_the_area_and_leaves_the_network_as_it_was():
    network = build_network("yolov8n", 10)
    before = copy.deepcopy(network.state_dict())
    assert measure(network, 64, 128).gflops == pytest.approx(2 * measure(network, 64, 64).gflops)
    assert network.training
    assert_close(network.state_dict(), before)


@pytest.mark.parametrize("variant", [*VARIANTS, *ABLATIONS])
def test_every_row_gives_a_map_per_stride_and_a_gradient_to_every_parameter(variant):
    network = build_network(variant, 3, dropout=0.1)
    for norm in batch_norms(network):
        nn.init.ones_(norm.weight)  # A ResNet's residual branches start switched off.
    head, streams = network.head, network(torch.rand(2, 3, 64, 96))
    cells = [(64 // stride, 96 // stride) for stride in head.strides]
    assert len(streams) == (1 if head.needs_nms else 2)
    for maps in streams:
        assert [x.shape for x in maps.class_logits] == [(2, 3, *size) for size in cells]
        assert [x.shape[1:] for x in maps.box_codes] == [
            (head.box_code.channels, *size) for size in cells
        ]
    sum(x.sin().mean() for maps in streams for x in flat(maps)).backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad is not None, name
        assert parameter.grad.any() or name.endswith("bias"), name


@pytest.mark.parametrize("variant", EVERY_PART)
def test_training_runs_in_bf16_and_channels_last(variant):
    network = build_network(variant, 3, dropout=0.1).to(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        streams = network(torch.rand(2, 32, 64, 3).permute(0, 3, 1, 2))
    sum(x.float().square().mean() for maps in streams for x in flat(maps)).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("variant", EVERY_PART)
def test_a_step_reads_no_value_and_stays_on_its_device(variant):
    # Meta tensors have no values to read and do not mix with CPU ones: what a CUDA graph asks.
    network = build_network(variant, 3).to("meta")
    streams = network(torch.empty(2, 3, 64, 96, device="meta"))
    assert all(x.is_meta for maps in streams for x in flat(maps))


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["lmsf-s", "mbd-n", "sl-s-bifpn"])
def test_a_network_compiles_as_one_graph(variant):
    network, images = build_network(variant, 3), torch.rand(2, 3, 64, 96)
    torch.compiler.reset()
    compiled = torch.compile(network, fullgraph=True, backend="eager")
    assert_close(compiled(images), network(images))


@pytest.mark.parametrize("variant", EVERY_PART)
def test_fusing_keeps_the_deployed_stream_and_no_batch_norm(variant):
    network, images = settled(variant).double(), torch.rand(1, 3, 96, 160).double()
    fused = fuse(copy.deepcopy(network))
    (stream,) = fused(images)
    assert_close(stream, network(images)[-1], atol=1e-5, rtol=0)
    assert not batch_norms(fused)
    for fact in ("strides", "box_code", "needs_nms"):
        assert getattr(fused.head, fact) == getattr(network.head, fact)


def test_the_one_to_one_stream_comes_second_and_trains_only_its_own_head():
    network = build_network("mbd-n", 3)
    _, one_to_one = network(torch.rand(2, 3, 64, 64))
    sum(x.sum() for x in flat(one_to_one)).backward()
    for name, parameter in network.named_parameters():
        assert (parameter.grad is not None) == name.startswith("head.one_to_one"), name


def test_a_fresh_head_expects_few_objects_and_small_boxes():
    network = build_network("yolov8n-p2", 10)
    (maps,) = network(torch.rand(2, 3, 64, 64))
    boxes = network.head.box_code.decode(maps.box_codes[0].movedim(1, -1))
    assert all(x.sigmoid().mean() < 0.02 for x in maps.class_logits)
    assert 2 < (boxes[..., 2:] - boxes[..., :2]).mean() < 4


def test_dropout_disturbs_the_class_scores_in_training_only():
    network, images = build_network("yolov8n", 3, dropout=0.5), torch.rand(2, 3, 64, 64)
    (first,), (second,) = network(images), network(images)
    assert not torch.equal(first.class_logits[0], second.class_logits[0])
    assert_close(first.box_codes, second.box_codes)
    assert_close(network.eval()(images), network(images))


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["lmsf-s", "mbd-n", "sl-s-bifpn"])
def test_one_exported_graph_serves_any_batch_and_shape(variant):
    network, dimension = fuse(settled(variant)), torch.export.Dim
    rows, columns = dimension("rows", max=256), dimension("columns", max=256)
    program = torch.onnx.export(
        network,
        (torch.rand(2, 3, 128, 192),),
        dynamic_shapes=({0: dimension("batch"), 2: 32 * rows, 3: 32 * columns},),
        dynamo=True,
        opset_version=18,
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for images in (torch.rand(1, 3, 224, 96), torch.rand(3, 3, 32, 32)):
        outputs = [torch.from_numpy(x) for x in session.run(None, {"images": images.numpy()})]
        for output, expected in zip(outputs, flat(network(images)[0]), strict=True):
            assert_close(output, expected, atol=1e-4 * expected.abs().max().item(), rtol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("lmsf", 10), "'lmsf'.*lmsf-s"),
        (("sl-s", 0), "0 classes"),
        (("mbd-n", 10, 1.0), "Dropout 1.0"),
    ],
)
def test_a_bad_request_names_the_value_and_the_remedy(arguments, message):
    with pytest.raises(UavdetError, match=message):
        build_network(*arguments)


def test_the_dense_network_has_no_depthwise_layer_and_keeps_within_25_gflops():
    network = build_network("uavdet-s-dense", 10)
    assert {layer.groups for layer in network.modules() if isinstance(layer, nn.Conv2d)} == {1}
    assert 20 < measure(network, 736, 1280).gflops < 25
