"""Cheaper ways to train the same layers, which leave their weights and results as they are."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

STRIP = 3  # oneDNN has a fast weight gradient only for depthwise kernels up to this wide


class _Depthwise(torch.autograd.Function):
    """A depthwise convolution with 'same' padding. On a CPU, torch's own backward pass of a
    5x5 kernel takes five times as long, and more in bf16."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, step: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.step = step
        return functional.conv2d(x, weight, bias, step, _padding(weight), groups=len(weight))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        (x, weight), step = context.saved_tensors, context.step
        channels, _, height, width = weight.shape
        above, beside = _padding(weight)
        spread = grad
        if step > 1:
            spread = torch.zeros_like(x)
            spread[..., ::step, ::step] = grad
        of_x = functional.conv2d(spread, weight.flip(2, 3), None, 1, (above, beside), 1, channels)
        padded, strips = functional.pad(x, (beside, beside)), []
        for left in range(0, width, STRIP):
            size = (channels, 1, height, min(STRIP, width - left))
            seen = padded[..., left : left + x.shape[3] + size[3] - 1]
            seen = seen.contiguous(memory_format=torch.channels_last)
            strips.append(conv2d_weight(seen, size, grad, step, (above, 0), groups=channels))
        of_bias = grad.sum((0, 2, 3)) if context.needs_input_grad[2] else None
        return of_x, torch.cat(strips, 3), of_bias, None


def _padding(weight: Tensor) -> tuple[int, int]:
    return weight.shape[2] // 2, weight.shape[3] // 2


def _depthwise(step: int, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
    bias = None if bias is None else bias.to(dtype)
    return _Depthwise.apply(x.to(dtype), weight.to(dtype), bias, step)


def speed_up_depthwise(network: nn.Module) -> None:
    """For a network on a CPU."""
    for layer in network.modules():
        if (
            isinstance(layer, nn.Conv2d)
            and 1 < layer.groups == layer.in_channels == layer.out_channels
            and (layer.padding, layer.dilation) == (_padding(layer.weight), (1, 1))
        ):
            layer._conv_forward = partial(_depthwise, layer.stride[0])  # type: ignore[method-assign]


def freeze_norms(network: nn.Module) -> None:
    """Batch norms keep their statistics from now on, and go on learning their scale and shift.

    One that follows a convolution is folded into its weights at each step, which saves two
    passes over the feature map.
    """
    for parent in network.modules():
        for conv, norm in pairwise([None, *parent.children()]):
            if isinstance(norm, nn.BatchNorm2d):
                norm.eval()
                if isinstance(conv, nn.Conv2d) and conv.bias is None:
                    conv.forward = partial(_folded, conv, norm)  # type: ignore[method-assign]
                    # timm's batch norms hold their activations.
                    norm.forward = getattr(norm, "act", nn.Identity()).forward  # type: ignore[method-assign]


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d, x: Tensor) -> Tensor:
    scale = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
    shift = norm.bias - norm.get_buffer("running_mean") * scale
    return conv._conv_forward(x, conv.weight * scale.view(-1, 1, 1, 1), shift)
