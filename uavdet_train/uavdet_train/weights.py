"""Trained weights and checkpoints as safetensors files, which load without unpickling."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_train.data.class_names import matching
from uavdet_train.models.network import Network
from uavdet_train.models.variants import build_network

FORMAT_VERSION = 1
_KEY = "uavdet"
_CLASS_LAYER = re.compile(r"\.classes\.(\d+|p\d\.predict)\.(weight|bias)$")


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **facts})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(plain, {_KEY: header}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()[_KEY])
            version, found = facts.pop("format_version"), facts.pop("kind")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise UavdetError(
            f"cannot read {path} ({error}); give the {kind}.safetensors of `uavdet-train fit`"
        ) from error
    if version != FORMAT_VERSION:
        raise UavdetError(f"{path} has format version {version}; upgrade uavdet to read it")
    if found != kind:
        raise UavdetError(f"{path} holds a run's {found}; give its {kind}.safetensors")
    return tensors, facts


@dataclass(frozen=True)
class Description:
    """What a set of weights is, beyond its numbers."""

    variant: str
    class_names: tuple[str, ...]
    input_size: int
    training_data: str
    score_threshold: float = 0.3


def save_weights(path: Path, network: Network, description: Description) -> None:
    """Store the convolutions in fp16. Batch-norm statistics need fp32's range."""
    state = {k: v.half() if v.ndim > 1 else v for k, v in network.state_dict().items()}
    write_tensors(path, "weights", state, asdict(description))


def load_weights(path: Path) -> tuple[Network, Description]:
    state, facts = read_tensors(path, "weights")
    try:
        description = Description(**{**facts, "class_names": tuple(facts["class_names"])})
        network = build_network(description.variant, len(description.class_names))
        network.load_state_dict(state)
    except (KeyError, TypeError, RuntimeError) as error:
        raise UavdetError(f"{path} does not hold the model it names; copy it again") from error
    return network.eval(), description


def mean_weights(paths: Sequence[Path]) -> tuple[Network, Description]:
    """Average the weights of one run, or of runs from one start. The last file describes them."""
    networks, descriptions = zip(*map(load_weights, paths), strict=True)
    last = descriptions[-1]
    for path, other in zip(paths, descriptions, strict=True):
        if (other.variant, other.class_names) != (last.variant, last.class_names):
            raise UavdetError(
                f"{path} and {paths[-1]} differ in variant or classes; give weights of one model"
            )
    states = [network.state_dict() for network in networks]
    mean = {k: torch.stack([state[k].double() for state in states]).mean(0) for k in states[0]}
    networks[-1].load_state_dict(mean)
    sets = [part for each in descriptions[::-1] for part in each.training_data.split("; ")]
    return networks[-1], replace(
        last,
        training_data="; ".join(dict.fromkeys(sets)),
        score_threshold=round(fmean(each.score_threshold for each in descriptions), 2),
    )


@torch.no_grad()
def warm_start(network: Network, path: Path, class_names: Sequence[str] = ()) -> str:
    """Copy the tensors of a weights file whose names and shapes fit, and say how many did.

    Each of `class_names` that the file knows starts from what it learned of that class.
    """
    (state, facts), own = read_tensors(path, "weights"), network.state_dict()
    theirs = facts["class_names"]
    rows = {i: theirs.index(m[0]) for i, n in enumerate(class_names) if (m := matching(n, theirs))}
    for name in filter(_CLASS_LAYER.search, own.keys() & state.keys()):
        if rows and state[name].shape[1:] == own[name].shape[1:]:
            layer = own[name].clone()
            layer[list(rows)] = state[name][list(rows.values())].to(layer)
            state[name] = layer
    fitting = {k: v for k, v in state.items() if k in own and v.shape == own[k].shape}
    if sum(v.numel() for v in fitting.values()) < sum(v.numel() for v in own.values()) / 10:
        raise UavdetError(f"{path} shares almost no layer with this variant; give other weights")
    network.load_state_dict(fitting, strict=False)
    return f"started {len(fitting)} of {len(own)} tensors from {path}"
