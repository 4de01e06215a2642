"""What the detector must know about a model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.decoding import Head


@dataclass(frozen=True)
class ModelInfo:
    variant: str
    class_names: tuple[str, ...]
    input_size: int  # the default long side
    score_threshold: float
    stride_multiple: int
    pad_value: int
    nms_iou: float | None  # None: the network needs no NMS
    training_data: str
    # The largest magnitude of each convolution's input and each residual, by its node's name.
    int8_ranges: Mapping[str, float] = field(default_factory=dict)
    pad_centred: bool = False  # False: the frame goes in the input's top-left corner
    int8_loss_ap: float | None = None  # against fp32, on a CPU and held-out images; None: unknown
    head: Head = field(default_factory=Head)  # read from the graph; the rest is stored beside it

    def __post_init__(self) -> None:
        names, ranges = self.class_names, self.int8_ranges
        valid = {
            "variant": isinstance(self.variant, str),
            "class_names": isinstance(names, list | tuple)
            and len(names) > 0
            and all(isinstance(name, str) and name and "\0" not in name for name in names),
            "input_size": within(self.input_size, int, 32, 8192),
            "score_threshold": within(self.score_threshold, float, 0, 1),
            "stride_multiple": within(self.stride_multiple, int, 1, 256),
            "pad_value": within(self.pad_value, int, 0, 255),
            "nms_iou": self.nms_iou is None or within(self.nms_iou, float, 0, 1),
            "training_data": isinstance(self.training_data, str),
            "int8_ranges": isinstance(ranges, Mapping)
            and all(within(limit, float, 0, 1e30) for limit in ranges.values()),
            "pad_centred": isinstance(self.pad_centred, bool),
            "int8_loss_ap": self.int8_loss_ap is None
            or within(self.int8_loss_ap, float, -100, 100),
        }
        for name, is_valid in valid.items():
            if not is_valid:
                raise UavdetError(f"the model's {name} cannot be {getattr(self, name)!r:.80}")
        object.__setattr__(self, "class_names", tuple(names))

    def class_numbers(self, asked: Iterable[str]) -> list[int]:
        """The named classes, or all if none is named.

        Letter case counts only between names that differ in it alone.
        """
        names, chosen = self.class_names, set[int]()
        for name in asked:
            alike = [i for i, own in enumerate(names) if own.casefold() == str(name).casefold()]
            if not alike:
                known = ", ".join(names)
                raise UavdetError(f"the model has no class {name!r}; choose from {known}")
            chosen.update([i for i in alike if names[i] == name] or alike)
        return sorted(chosen or range(len(names)))


def within(value: Any, kind: type[float], lowest: float, highest: float) -> bool:
    return isinstance(value, (int, kind)) and lowest <= value <= highest
