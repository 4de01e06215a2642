"""The weights that a new run starts from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.paths import share_dir
from uavdet_train.models.network import Network
from uavdet_train.models.uavdet import ImageNetBackbone
from uavdet_train.training.checkpoint import CHECKPOINT
from uavdet_train.weights import load_weights, read_tensors, warm_start


def initialise(
    network: Network,
    start: str | None,
    class_names: Sequence[str] = (),
    begin: Callable[[str], object] = lambda _: None,
) -> str:
    """Load a shipped variant, our weights or an Ultralytics checkpoint, and say what loaded."""
    if start is None:
        if not isinstance(network.backbone, ImageNetBackbone):
            return "started from random weights"
        begin(f"downloading the ImageNet weights of {network.backbone.name}, unless cached")
        try:
            network.backbone.load_imagenet()
        except OSError as error:
            raise UavdetError(
                f"cannot download timm's {network.backbone.name}; "
                "connect to huggingface.co once, or give --from uavdet-n"
            ) from error
        return f"started from the ImageNet weights of {network.backbone.name}"
    begin(f"loading {start}")
    if start.endswith(".pt"):
        from uavdet_train.models.ultralytics_weights import load_ultralytics

        return str(load_ultralytics(network, Path(start)))
    return warm_start(network, find_weights(start), class_names)


def is_tuning(variant: str, start: str | None, folder: Path) -> bool:
    """Return whether a run goes on from trained weights of the same network."""
    if start is None or start.endswith(".pt"):
        return False
    checkpoint = folder / CHECKPOINT
    if (
        checkpoint.exists()
        and "frozen_share" not in read_tensors(checkpoint, "checkpoint")[1]["run"]
    ):
        return False  # 0.1.0 began it, with the recipe for new weights
    return load_weights(find_weights(start))[1].variant == variant


def find_weights(name: str) -> Path:
    """Return the file that `name` means: itself, a run folder's weights, or a shipped variant's."""
    given = Path(name)
    for path in (given, given / "weights.safetensors", share_dir() / f"models/{name}.safetensors"):
        if path.is_file():
            return path
    raise UavdetError(f"no weights at {name}; give a run's folder, a weights file or uavdet-n")
