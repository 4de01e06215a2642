"""The device that this process trains on, and its place among torchrun's processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import psutil
import torch
from torch import distributed

from uavdet_ros.memory import reuse_freed_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Machine:
    device: torch.device
    rank: int = 0
    processes: int = 1
    local_processes: int = 1

    @property
    def leads(self) -> bool:
        """Only the leading process scores and writes files."""
        return self.rank == 0

    @property
    def has_bf16(self) -> bool:
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return bool(torch.cpu._is_avx512_bf16_supported())

    @property
    def loader_workers(self) -> int:
        """On a CPU the network needs every core, and making the crops is a small part."""
        cores = len(os.sched_getaffinity(0)) // self.local_processes
        return min(12, max(1, cores - 2)) if self.device.type == "cuda" else 0

    @property
    def image_budget_bytes(self) -> int:
        return int(psutil.virtual_memory().available // 2 // self.local_processes)

    def agreed(self, value: float) -> float:
        """The leading process's value, so that all of them take the same decision."""
        if self.processes == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return shared.item()

    def shared(self, value: T) -> T:
        """As `agreed`, for any value. It is too slow for every step."""
        values = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(values, 0)
        return values[0]


@contextmanager
def joined_machine() -> Iterator[Machine]:
    """Take this process's GPU, if there is one, and join torchrun's group, if there is one."""
    reuse_freed_memory(largest_mb=1000, kept_mb=2000)
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield Machine(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        local_processes = int(os.environ["LOCAL_WORLD_SIZE"])
        yield Machine(device, distributed.get_rank(), distributed.get_world_size(), local_processes)
    finally:
        distributed.destroy_process_group()
