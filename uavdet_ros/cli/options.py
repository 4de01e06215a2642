"""The options that several commands share. Those of the detector are the launch file's."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uavdet_ros.paths import data_dir, share_dir

ImageTopic = Annotated[str, Option(help="Read this image topic, if a bag has several.")]
Split = Annotated[
    str | None, Option(help="Read this split, if the data set has several.", show_default="val")
]


def items(given: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, and written as `A,B`."""
    return [name.strip() for text in given or () for name in text.split(",") if name.strip()]


def profile_files() -> list[Path]:
    """The board profiles, which choosing a detector reads."""
    folders = (data_dir() / "boards", share_dir() / "config/boards")
    return [file for folder in folders for file in folder.glob("*.yaml")]


def _option(name: str, default: str | int, text: str, metavar: str | None = None) -> Parameter:
    option = Option(default, help=text, metavar=metavar, rich_help_panel="Detector")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=type(default))


_DETECTOR = (
    _option("variant", "auto", "Run the model of this name; auto takes the board profile's."),
    _option("board", "auto", "Use this board profile; auto identifies the machine."),
    _option("model", "", "Run this model file instead of a variant.", "FILE"),
    _option("backend", "auto", "Run the model on auto, tensorrt, openvino or onnxruntime."),
    _option("precision", "auto", "Compute in auto, fp32, fp16 or int8."),
    _option(
        "input_size",
        0,
        "Scale each frame's long side to this many pixels; "
        "0 takes the board's or the model's size.",
    ),
    _option(
        "tiles", "none", "Also detect in tiles. Give none, COLUMNSxROWS, or auto for large frames."
    ),
)


def with_choice(command: Callable[..., None], **fixed: Any) -> Callable[..., None]:
    """Replace the command's first parameter, a Choice, by an option for each field not `fixed`."""
    options = [option for option in _DETECTOR if option.name not in fixed]

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        from uavdet_ros.backends.choice import Choice

        command(Choice(**fixed, **{each.name: given.pop(each.name) for each in options}), **given)

    _, *own = signature(command).parameters.values()
    run.__dict__["__signature__"] = signature(command).replace(parameters=[*own, *options])
    return run
