"""A network being trained: one step of it, and all that must be saved to go on."""

import copy
import math

import torch
from torch import Tensor, distributed, nn

from uavdet_train.data.batches import Batch
from uavdet_train.models.deployed import to_unit_range
from uavdet_train.models.network import Network
from uavdet_train.recipes import Recipe
from uavdet_train.training.fast_layers import freeze_norms, speed_up_depthwise
from uavdet_train.training.loss import DetectionLoss
from uavdet_train.training.machine import Machine
from uavdet_train.training.optimisers import Optimisers

AVERAGED_SHARE = 0.04  # the moving average spans about this share of the steps so far


class Learner:
    """`average`, the exponential moving average of `network`, is what gets scored and kept."""

    def __init__(self, network: Network, recipe: Recipe, machine: Machine, compiled: bool) -> None:
        network.to(machine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = network.train()
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self._machine, self._frozen_from = machine, 1 - recipe.frozen_share
        self._loss = DetectionLoss(network.head, recipe).to(machine.device)
        self._optimisers = Optimisers(network, recipe, machine)
        self._live, self._averaged = _floats(network), _floats(self.average)
        if machine.device.type == "cpu":
            speed_up_depthwise(network)
        self._forward: nn.Module = network
        if distributed.is_initialized():
            self._forward = nn.parallel.DistributedDataParallel(network)
        if compiled:
            self._forward.compile(dynamic=False)

    def step(self, batch: Batch, step: int, progress: float) -> Tensor:
        """Learn from a batch, and return its loss terms without waiting for the device."""
        device = self._machine.device
        batch = batch.to(device)
        if self._frozen_from <= progress < 1:
            freeze_norms(self.network)
            self._frozen_from = math.inf
        with torch.autocast(device.type, torch.bfloat16, enabled=self._machine.has_bf16):
            streams = self._forward(to_unit_range(batch.pixels))
        terms: Tensor = self._loss(streams, batch)
        self._optimisers.step(terms.sum(), step, progress)
        torch._foreach_lerp_(self._averaged, self._live, 1 / (1 + AVERAGED_SHARE * step))
        return terms.detach()

    def is_finite(self) -> bool:
        return bool(torch.stack(torch._foreach_norm(self._live)).isfinite().all())

    def state(self) -> dict[str, Tensor]:
        parts = {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": self._optimisers.state(),
        }
        return {f"{part}/{k}": v for part, values in parts.items() for k, v in values.items()}

    def load_state(self, state: dict[str, Tensor]) -> None:
        def part(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

        self.network.load_state_dict(part("network/"))
        self.average.load_state_dict(part("average/"))
        self._optimisers.load_state(part("optimisers/"))


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
