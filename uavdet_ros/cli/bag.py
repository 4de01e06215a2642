"""`uavdet bag`: a labelled data set or a video as a rosbag."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import say, with_progress
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop
from uavdet_ros.media.outputs import check_output_folder, whole_folder

_STILLS_RATE_HZ = 10.0
_RATES_HZ = (0.001, 1000)


def bag(
    data: Annotated[str, Argument(help="Read this labelled data set, video or folder of images.")],
    out: Annotated[Path, Argument(help="Write the bag to this new folder.")],
    rate_hz: Annotated[
        float | None,
        Option(help="Stamp the frames at this rate.", show_default="a video's own, or 10"),
    ] = None,
    split: options.Split = None,
) -> None:
    """Write frames, and their labels if they have any, to a bag for rosbag2 and Foxglove."""
    from uavdet_ros.datasets.to_bag import IMAGE_TOPIC, TRUTH_TOPIC, write_frames
    from uavdet_ros.evaluation.eval_set import Where, open_eval_set
    from uavdet_ros.media.bag_writer import BagWriter

    if rate_hz is not None and not _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1]:
        raise UavdetError(f"the rate is {rate_hz:g} Hz; give {_RATES_HZ[0]} to {_RATES_HZ[1]}")
    check_output_folder(out)
    eval_set = open_eval_set(data, Where(split))
    source = eval_set.source
    if eval_set.bag or source is None:
        raise UavdetError(f"{data} is a bag already; give a data set or a video")
    rate_hz = rate_hz or source.rate_hz or _STILLS_RATE_HZ
    with (
        Stop() as stop,
        whole_folder(out, lambda: not stop.requested, say) as folder,
        BagWriter(folder) as writer,
    ):
        frames = stop.during(with_progress(source, source.count))
        count = write_frames(writer, frames, source.stills, rate_hz, eval_set.truth)
    for note in eval_set.notes:
        say(note)
    truth = f", truth on {TRUTH_TOPIC}" if eval_set.truth else ""
    say(f"{out.resolve()}: {count} frames at {rate_hz:g} Hz on {IMAGE_TOPIC}{truth}")
