"""Every hyperparameter of a training run, and the named sets of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args, get_type_hints

from uavdet_ros.errors import UavdetError

BoxLoss = Literal["ciou", "diou", "eiou", "focal-eiou"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are our own recipe. A `_share` is a fraction of the whole run."""

    epochs: int = 100  # an epoch is as many crops as there are images
    batch: int = 32  # crops per step and process
    input_size: int = 1280  # the long side that the model will see frames at
    crop: int = 640

    optimizer: Literal["muon", "sgd"] = "muon"
    rate: float = 0.003
    pretrained_rate: float = 0.5  # times `rate`, for an ImageNet backbone
    final_rate: float = 0.01  # times `rate`
    momentum: float = 0.9
    weight_decay: float = 0.05
    warmup_share: float = 0.02
    warmup_momentum: float = 0.9
    warmup_bias_rate: float = 0.0
    decay_share: float = 0.7
    frozen_share: float = 0.0  # at the end, in which batch norms keep their running statistics

    box_loss: BoxLoss = "ciou"
    box_gain: float = 2.5
    class_gain: float = 0.5
    dfl_gain: float = 0.5
    positives: int = 6  # cells assigned to each box
    label_smoothing: float = 0.0
    dropout: float = 0.0

    zoom: tuple[float, float] = (0.65, 1.6)
    stretch: float = 0.1
    balance: float = 0.5  # the chance that a crop is aimed with rare classes favoured
    mosaic: float = 0.7
    mixup: float = 0.0
    copy_paste: float = 0.0
    closing_share: float = 0.1  # without the three above

    # The chance that a crop is
    close_up: float = 0.0  # of one object, enlarged
    far: float = 0.0  # of a frame made small
    turn: float = 0.0  # turned by quarters
    degrade: float = 0.0  # blurred, and likewise that it is dark, noisy or compressed
    grey: float = 0.0  # without colour
    invert: float = 0.0  # black-hot, if it is grey
    figures: float = 0.0  # given drawn people and rocks, if it has an object
    figures_alone: float = 0.0  # the same, if it has none
    stones: float = 0.0  # given only drawn stones, if it has colour and an object
    stones_alone: float = 0.0  # the same, if it has none
    water: float = 0.0  # of drawn water with swimmers, in place of the set's image
    hard_negatives: float = 0.0  # aimed at one of the model's own false alarms

    distil: float = 0.5  # the weight of a teacher's scores for the other classes of a labelled box

    seed: int = 0

    def __post_init__(self) -> None:
        if self.crop < 64 or self.crop % 32:
            raise UavdetError(f"crop is {self.crop}; give a multiple of 32, at least 64")
        for name in ("epochs", "batch", "input_size", "rate", "positives", "decay_share"):
            if not getattr(self, name) > 0:
                raise UavdetError(f"{name} is {getattr(self, name)}; give a number above 0")
        if not 0 < self.zoom[0] <= self.zoom[1]:
            raise UavdetError(f"zoom is {self.zoom}; give the smallest and the largest factor")
        for name in _FRACTIONS:
            if not 0 <= getattr(self, name) <= 1:
                raise UavdetError(f"{name} is {getattr(self, name)}; give a number from 0 to 1")


_FRACTIONS = (
    *("momentum", "warmup_momentum", "warmup_share", "decay_share", "closing_share"),
    *("label_smoothing", "dropout", "balance", "mosaic", "mixup", "copy_paste"),
    *("close_up", "far", "turn", "degrade", "grey", "invert", "figures", "figures_alone"),
    *("hard_negatives", "distil", "frozen_share", "stones", "stones_alone", "water"),
)

# What the papers do not state is taken from YOLOv8's defaults, which all three started from.
_YOLOV8 = Recipe(
    epochs=100,
    batch=16,
    input_size=640,
    optimizer="sgd",
    rate=0.01,
    pretrained_rate=1.0,
    momentum=0.937,
    weight_decay=0.0005,
    warmup_share=3 / 100,
    warmup_momentum=0.8,
    warmup_bias_rate=0.1,
    decay_share=1.0,
    box_gain=7.5,
    dfl_gain=1.5,
    positives=10,
    zoom=(0.5, 1.5),
    stretch=0.0,
    balance=0.0,
    mosaic=1.0,
    closing_share=10 / 100,
)

_CPU = Recipe(batch=12, crop=320, rate=0.004, mosaic=0.3, zoom=(0.7, 1.45))


def _anywhere(recipe: Recipe) -> Recipe:
    """For people in any place, pose and size."""
    return replace(
        recipe,
        close_up=0.1,
        far=0.03,
        turn=0.2,
        degrade=0.08,
        invert=0.25,
        figures=0.12,
        figures_alone=0.3,
        stones=0.12,
        stones_alone=0.7,
        water=0.03,
        hard_negatives=0.1,
    )


def _thermal(recipe: Recipe) -> Recipe:
    """For 640x512 cameras, enlarged by half because their people are so small."""
    return replace(
        _anywhere(recipe),
        input_size=960,
        zoom=(0.6, 1.6),
        mosaic=0.5,
        balance=0.2,
        degrade=0.1,
        grey=1.0,
        invert=0.3,
        figures_alone=0.6,
        water=0.0,
        hard_negatives=0.15,
    )


RECIPES = {
    "uavdet": Recipe(),
    "uavdet-cpu": _CPU,
    "anywhere": _anywhere(Recipe()),
    "anywhere-cpu": replace(_anywhere(_CPU), batch=16, zoom=(0.7, 1.2)),
    "thermal": replace(_thermal(Recipe()), crop=512),
    "thermal-cpu": replace(_thermal(_CPU), batch=20, crop=256),
    "yolov8": _YOLOV8,
    "lmsf": replace(
        _YOLOV8,
        epochs=200,
        batch=8,
        warmup_share=3 / 200,
        closing_share=10 / 200,
        box_loss="focal-eiou",
    ),
    "sl": replace(_YOLOV8, epochs=600, warmup_share=3 / 600, closing_share=10 / 600),
    "mbd": replace(
        _YOLOV8,
        warmup_share=5 / 100,
        momentum=0.95,
        weight_decay=0.001,
        mixup=0.1,
        copy_paste=0.1,
        label_smoothing=0.1,
        dropout=0.2,
        box_gain=8.0,
        class_gain=0.8,
        dfl_gain=2.0,
    ),
}


def find_recipe(name: str | None, variant: str, has_gpu: bool) -> Recipe:
    """The named recipe, or else ours for this variant and machine."""
    ours = "thermal" if variant == "uavdet-thermal" else "uavdet"
    name = name or (ours if has_gpu else f"{ours}-cpu")
    if name not in RECIPES:
        raise UavdetError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]


def for_tuning(recipe: Recipe) -> Recipe:
    """For weights that already work. A small batch's own statistics would cost them points.

    After 128 steps on 61 new images, a model of 41.3 AP50 kept that with both changes. It fell to
    37.3 with the low rate alone, and to 31.6 with neither.
    """
    return replace(recipe, rate=0.0003, frozen_share=1.0)


def changed(recipe: Recipe, assignments: Sequence[str]) -> Recipe:
    """Apply `name=value` texts. A pair is written `zoom=0.5,1.5`."""
    types = get_type_hints(Recipe)
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name not in types:
            raise UavdetError(f"a recipe has no {name!r}; choose from {', '.join(types)}")
        current, choices = getattr(recipe, name), get_args(types[name])
        if isinstance(current, str) and text not in choices:
            raise UavdetError(f"{name} cannot be {text!r}; choose from {', '.join(choices)}")
        try:
            if isinstance(current, tuple):
                low, high = map(float, text.split(","))
                recipe = replace(recipe, **{name: (low, high)})  # type: ignore[arg-type]
            else:
                recipe = replace(recipe, **{name: type(current)(text)})
        except ValueError as error:
            raise UavdetError(f"{name} cannot be {text!r}; give a value like {current}") from error
    return recipe
