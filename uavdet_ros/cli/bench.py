"""`uavdet bench`: how fast each choice runs on this board, and which one to keep."""

import math
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uavdet_ros.cli.build import DEFAULT_CAMERA, Camera, camera_size
from uavdet_ros.cli.console import say
from uavdet_ros.errors import GpuLost, UavdetError

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice, Plan
    from uavdet_ros.backends.timing import Speed

_ROW = "{:<12} {:>5} {:<12} {:<9} {:>10} {:>9} {:>9}"


def bench(
    choice: "Choice",
    rate: Annotated[
        float | None,
        Option(
            metavar="HZ",
            help="Find the most accurate model and input size that sustain this frame rate.",
        ),
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Save what --rate finds as your profile for this board.")
    ] = False,
    every: Annotated[
        bool, Option("--all", help="Try every installed model, at three input sizes.")
    ] = False,
    camera: Camera = DEFAULT_CAMERA,
    frames: Annotated[
        int, Option(min=1, help="Time this many frames for each configuration.")
    ] = 50,
) -> None:
    """Time the detector from pixels to boxes, at a camera's pace: 30 Hz, or --rate."""
    from uavdet_ros.backends.choice import resolve
    from uavdet_ros.backends.timing import USUAL_RATE_HZ, candidates, measure

    size = camera_size(camera)
    if rate is not None and not rate > 0:
        raise UavdetError(f"--rate is {rate}; give frames per second, above 0")
    choices = candidates(choice, every) if rate or every else [(choice.variant, resolve(choice))]
    if save:
        _check_savable(choice, rate, choices[0][1])

    print(
        _ROW.format("model", "size", "backend", "precision", "network ms", "frame ms", "holds Hz")
    )
    timed = 0
    largest_px: dict[str, float] = {}  # that each model could still hold the rate at
    for name, plan in choices:
        if not every and plan.input_size > largest_px.get(name, math.inf):
            continue  # which saves an engine's build
        try:
            speed = measure(plan, size, rate or USUAL_RATE_HZ, frames, say)
        except GpuLost:
            raise
        except UavdetError as error:
            say(f"Skipped {plan.describe()}: {error}")
            continue
        timed += 1
        figures = (f"{value:.1f}" for value in (speed.network_ms, speed.frame_ms, speed.rate_hz))
        label = plan.model.path.stem
        print(
            _ROW.format(label, plan.input_size, plan.backend, speed.precision, *figures),
            flush=True,
        )
        if rate is None:
            continue
        # At best, the time falls with the number of pixels.
        largest_px[name] = plan.input_size * math.sqrt(1000 / speed.frame_ms / rate)
        if speed.rate_hz >= rate:
            say(f"{label} at input size {plan.input_size} holds {rate:g} Hz")
            if save:
                _save(name, plan, speed, camera)
            return
    if not timed:
        raise UavdetError("no configuration could be timed; see the messages above")
    if rate is not None:
        raise UavdetError(
            f"no configuration holds {rate:g} Hz; lower --rate, or give a small --input-size"
        )


def _check_savable(choice: "Choice", rate: float | None, plan: "Plan") -> None:
    """A profile can say only so much, and what it says must be what was timed."""
    from uavdet_ros.backends.choice import choose_backend
    from uavdet_ros.host.system import Host
    from uavdet_ros.perception.tiling import NO_TILES

    if rate is None:
        raise UavdetError("--save needs a frame rate to choose by; add --rate HZ")
    if choice.model:
        raise UavdetError("a profile names variants, not files; leave out --model or --save")
    if plan.tiles != NO_TILES:
        raise UavdetError("a profile does not hold tiles; leave out --tiles or --save")
    if plan.input_size > plan.model.info.input_size:
        raise UavdetError(
            f"a profile cannot raise the model's input size of {plan.model.info.input_size}; "
            "leave out --input-size or --save"
        )
    usual, _ = choose_backend("auto", Host.identify())
    if plan.backend != usual:
        raise UavdetError(f"the node runs {usual} here by default; leave out --backend or --save")


def _save(variant: str, plan: "Plan", speed: "Speed", camera: str) -> None:
    from uavdet_ros.host.boards import save_board
    from uavdet_ros.host.power import power_mode
    from uavdet_ros.host.system import Host

    board = replace(
        plan.board,
        variants=list(dict.fromkeys([variant, *plan.board.variants])),
        input_size=plan.input_size,
        precision=speed.precision,
        timed=f"{speed.rate_hz:.1f} Hz with {plan.backend} on {camera} frames, {date.today()}",
        power_mode=power_mode(Host.identify()),
    )
    say(f"Saved {save_board(board)}; delete it to return to the shipped profile")
