import copy

import pytest
import torch
from torch import nn

from uavdet_train.models.variants import build_network
from uavdet_train.training.fast_layers import freeze_norms, speed_up_depthwise


def assert_alike(plain, fast, outputs_of, x):
    results = []
    for network in (plain, fast):
        given = x.clone().requires_grad_()
        outputs = outputs_of(network, given)
        sum(output.sin().sum() for output in outputs).backward()
        results.append([*outputs, given.grad, *(weight.grad for weight in network.parameters())])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("kernel", [(3, 3), (5, 5), (7, 7), (1, 11), (11, 1)])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(12, 16), (9, 7)])
def test_a_faster_depthwise_convolution_has_the_same_gradients(kernel, stride, size):
    torch.manual_seed(0)
    plain = nn.Conv2d(4, 4, kernel, stride, [side // 2 for side in kernel], groups=4).double()
    speed_up_depthwise(fast := copy.deepcopy(plain))
    assert "_conv_forward" in vars(fast)
    assert_alike(plain, fast, lambda layer, x: [layer(x)], torch.rand(2, 4, *size).double())


@pytest.mark.parametrize("variant", ["uavdet-n", "uavdet-s", "lmsf-s", "sl-s", "mbd-n"])
def test_folding_frozen_batch_norms_changes_no_output_or_gradient(variant):
    torch.manual_seed(0)
    plain = build_network(variant, 3).double()
    for layer in plain.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                nn.init.uniform_(values, 0.4, 0.6)
    freeze_norms(fast := copy.deepcopy(plain))

    def maps(network, x):
        return [level for stream in network(x) for part in stream for level in part]

    assert_alike(plain.eval(), fast, maps, torch.rand(1, 3, 64, 64).double())
