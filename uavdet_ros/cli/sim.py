"""`uavdet sim`: a simulated flight with its truth, as a bag or as a data set."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uavdet_ros.cli.console import say, with_progress
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop
from uavdet_ros.media.outputs import whole_folder
from uavdet_ros.simulation.options import (
    DEFAULT_HEIGHT_M,
    DEFAULT_TILT_DEG,
    HELP,
    SCENERIES,
    TERRAIN_FILE,
    Flight,
)

_MAX_FRAMES = 100_000


def sim(
    out: Annotated[Path, Argument(help="Write the bag or data set to this new folder.")],
    seed: Annotated[int, Option(help=HELP["seed"])] = Flight.seed,
    scenery: Annotated[
        str, Option(help=HELP["scenery"], metavar="|".join(SCENERIES))
    ] = Flight.scenery,
    frames: Annotated[int, Option(help="Record this many frames.")] = 50,
    height: Annotated[
        float | None,
        Option(help=HELP["height"], show_default=f"{DEFAULT_HEIGHT_M:g}; varied in a data set"),
    ] = None,
    tilt: Annotated[
        float | None,
        Option(help=HELP["tilt"], show_default=f"{DEFAULT_TILT_DEG:g}; varied in a data set"),
    ] = None,
    rate_hz: Annotated[float, Option(help=HELP["rate_hz"])] = Flight.rate_hz,
    dataset: Annotated[
        bool, Option("--dataset", help="Write unrelated views as a labelled data set, not a bag.")
    ] = False,
) -> None:
    """Record a flight in Gazebo, with ground truth for every frame."""
    flight = Flight(seed, height, tilt, rate_hz, scenery)
    if not 1 <= frames <= _MAX_FRAMES:
        raise UavdetError(f"the number of frames is {frames}; give 1 to {_MAX_FRAMES}")
    from uavdet_ros.simulation import lockstep, recording, sceneries

    terrain = None if dataset else sceneries.terrain_of(flight)
    take = lockstep.scatter if dataset else lockstep.fly
    write = recording.write_dataset if dataset else recording.write_bag
    with (
        Stop() as stop,
        whole_folder(out, lambda: not stop.requested, say) as folder,
        closing(take(flight, frames)) as shots,
    ):
        say(f"rendering {frames} frames in Gazebo")
        write(stop.during(with_progress(shots, frames)), folder)
        if terrain:
            (folder / TERRAIN_FILE).write_bytes(terrain)
    say(f"{out}: {frames} frames of seed {seed}, with their truth")
    if terrain:
        say(f"{out / TERRAIN_FILE}: the heights of the ground, to give as `terrain`")
