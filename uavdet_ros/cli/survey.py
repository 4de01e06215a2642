"""`uavdet survey`: each object in recorded footage once, on a map and on a page to review."""

import gc
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import console, say
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice
    from uavdet_ros.objects.record import FoundObject
    from uavdet_ros.survey.run import Progress, Survey

_COMPANIONS = (".srt", ".lrf", ".lrv", ".thm", ".scr")


def _lacking(text: str, metavar: str) -> Any:
    return Option(
        help=text, metavar=metavar, rich_help_panel="Camera geometry, where the footage lacks it"
    )


def _topic(text: str) -> Any:
    return Option(help=text, metavar="TOPIC", rich_help_panel="Bags")


def survey(
    choice: "Choice",
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE", help="Read these images, videos or bags, or folders of them."),
    ],
    out: Annotated[Path, Option(help="Write the results to this folder.", metavar="DIR")],
    classes: Annotated[
        list[str] | None, Option(help="Keep only these classes.", metavar="A,B")
    ] = None,
    score: Annotated[
        float | None,
        Option(help="Count only detections with at least this score.", show_default="the model's"),
    ] = None,
    rate_hz: Annotated[
        float | None,
        Option(help="Process at most this many frames per second of footage.", show_default="all"),
    ] = None,
    terrain: Annotated[
        Path | None, Option(help="Take the ground's heights from this GeoTIFF.", metavar="FILE")
    ] = None,
    take_off: Annotated[
        str, Option(help="Give the place where the aircraft took off.", metavar="LAT,LON")
    ] = "",
    slope: Annotated[
        float | None,
        Option(
            help="Allow for this much slope of the ground in each position's uncertainty. "
            "Give 0 over water.",
            metavar="M/M",
            show_default="typical of hills",
        ),
    ] = None,
    height: Annotated[
        float | None, _lacking("Give the camera's height above the ground.", "M")
    ] = None,
    tilt: Annotated[
        float | None, _lacking("Give the camera's angle below the horizon.", "DEG")
    ] = None,
    hfov: Annotated[
        float | None, _lacking("Give the camera's horizontal field of view.", "DEG")
    ] = None,
    heading: Annotated[
        float | None, _lacking("Give the camera's compass heading, if it was constant.", "DEG")
    ] = None,
    image_topic: Annotated[str, _topic("Read this image topic, if there are several.")] = "",
    pose_topic: Annotated[
        str, _topic("Read the aircraft's pose from this topic instead of TF.")
    ] = "",
    fix_topic: Annotated[str, _topic("Read this NavSatFix topic, if there are several.")] = "",
    range_topic: Annotated[
        str, _topic("Read the distance to the ground from this Range topic.")
    ] = "",
    tiles: Annotated[
        str,
        Option(
            help="Also detect in tiles. Give none, COLUMNSxROWS, or auto for large frames.",
            show_default="auto for images, else none",
            rich_help_panel="Detector",
        ),
    ] = "",
) -> None:
    """Count and map the objects in footage. Run it again to resume after an interruption."""
    from uavdet_ros.backends.choice import resolve
    from uavdet_ros.geolocation.ground import DEFAULT_SLOPE_SIGMA
    from uavdet_ros.geolocation.terrain import Terrain
    from uavdet_ros.media.listing import list_sources
    from uavdet_ros.memory import reuse_freed_memory
    from uavdet_ros.perception.detector import Settings
    from uavdet_ros.perception.tiling import Tiles
    from uavdet_ros.survey.journal import JOURNAL_FILE, Journal
    from uavdet_ros.survey.options import Options, parse_place
    from uavdet_ros.survey.results import check_folder
    from uavdet_ros.survey.run import Survey

    # The terrain is often a TIFF beside the stills.
    listed = list_sources(_without_companions(sources), [terrain], say)
    if any(each.live for each in listed):
        raise UavdetError("a survey reads files, not cameras or streams; record the flight first")
    plan = resolve(choice)
    names = plan.model.info.class_names
    asked = Options(
        tuple(names[index] for index in plan.model.info.class_numbers(options.items(classes))),
        Settings(score).score_threshold,
        tiles and str(Tiles.parse(tiles)),
        *(rate_hz, terrain, parse_place(take_off) if take_off else None),
        *(height, tilt, hfov, heading),
        *(image_topic, pose_topic, fix_topic, range_topic),
        DEFAULT_SLOPE_SIGMA if slope is None else slope,
    )
    check_folder(out, [plan.model.path, terrain, *(file for each in listed for file in each.files)])
    reuse_freed_memory()
    try:
        with ExitStack() as stack:
            heights = stack.enter_context(closing(Terrain(terrain))) if terrain else None
            out.mkdir(parents=True, exist_ok=True)
            journal = stack.enter_context(closing(Journal(out / JOURNAL_FILE)))
            run = Survey(listed, plan, asked, heights, journal, out, say)
            stack.callback(run.close)
            gc.freeze()  # or every few thousand objects would have the collector visit all modules
            stack.callback(gc.unfreeze)
            _carry_out(run, out)
    except sqlite3.Error as error:
        raise UavdetError(
            f"cannot save the survey's progress in {out / JOURNAL_FILE} ({error}); "
            "check the disk's free space, or name another folder"
        ) from None
    if not run.frames:
        raise UavdetError("no frame could be read, so no results were written")
    if run.failures:
        raise Exit(1)


def _without_companions(sources: list[str]) -> list[str]:
    """A shell's `*` also names each video's subtitles, small copy and thumbnails."""
    parts = [os.path.splitext(source.casefold()) for source in sources]  # noqa: PTH122
    wholes = {stem for stem, suffix in parts if suffix not in _COMPANIONS}
    return [
        source
        for source, (stem, suffix) in zip(sources, parts, strict=True)
        if not (suffix in _COMPANIONS and stem in wholes)
    ]


def _carry_out(run: "Survey", out: Path) -> None:
    with Stop() as stop, closing(run.steps()) as steps:
        try:
            _show_progress(steps, stop)
        finally:  # what came before a lost GPU is still good
            objects = run.finish()
            if objects is not None:
                _print_counts(objects, run)
                say(f"Open {out / 'review.html'}; the objects are also in GeoJSON, CSV and KML")
            if run.frames and not run.is_whole:
                say("The results are partial; run the same command again to resume")


def _show_progress(steps: Iterable["Progress"], stop: Stop) -> None:
    from rich.progress import Progress

    screen = console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("starting", total=None)
        for doing, done, total in steps:
            if doing != bar.tasks[0].description:  # the time left goes by this stage's pace
                bar.reset(task, completed=done)
            bar.update(task, description=doing, completed=done, total=total)
            if stop.requested:
                return


def _print_counts(objects: Sequence["FoundObject"], run: "Survey") -> None:
    from uavdet_ros.objects.exports.fields import as_text

    once = Counter(found.class_name for found in objects if found.sightings == 1)
    for name, count in Counter(found.class_name for found in objects).most_common():
        print(f"{count:6} {as_text(name)}" + f" ({once[name]} seen once)" * (name in once))
    unplaced = sum(found.latitude is None for found in objects)
    print(
        f"{len(objects)} object{'s' * (len(objects) != 1)} in {run.frames} "
        f"frame{'s' * (run.frames != 1)}"
        + f", {run.reused} of them from an earlier run" * (run.reused > 0)
        + f"; {unplaced} without coordinates" * (unplaced > 0)
        + " (partial)" * (not run.is_whole),
        flush=True,
    )
    if run.frames > 1 and any(found.sigma_m is None for found in objects):
        say("An object with no position is counted again in each still or pass that shows it")
