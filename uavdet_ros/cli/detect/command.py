"""`uavdet detect`: the node's detector on files and streams, with no ROS."""

import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import say
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop
from uavdet_ros.media.outputs import (
    check_output_files,
    check_output_folder,
    check_text_output,
    partial_folders,
    whole_folder,
)

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice


def detect(
    choice: "Choice",
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE",
            help="Read these images, folders, videos or bags, or a camera's device, URL or SDP "
            "file.",
        ),
    ],
    score: Annotated[
        float | None,
        Option(help="Keep only detections with at least this score.", show_default="the model's"),
    ] = None,
    classes: Annotated[
        list[str] | None, Option(help="Keep only these classes.", metavar="A,B")
    ] = None,
    json_file: Annotated[
        Path | None,
        Option("--json", help="Write the JSON Lines to this file instead of standard output."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="Save the images and videos in this folder, with the boxes drawn on them."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            help="Save distinct frames and their boxes in this new folder, as a model-labelled "
            "YOLO data set."
        ),
    ] = None,
    track: Annotated[
        bool, Option("--track", help="Track objects from frame to frame, and give each an id.")
    ] = False,
    image_topic: options.ImageTopic = "",
    wait: Annotated[
        float,
        Option(
            min=1, help="Wait this many seconds for a live source's next frame; inf waits for ever."
        ),
    ] = 10.0,
) -> None:
    """Find objects in every frame, and write one line of JSON for each frame."""
    from uavdet_ros.backends.choice import resolve
    from uavdet_ros.cli.detect.results import AnnotatedCopies, JsonLines, Labels, annotated_files
    from uavdet_ros.cli.detect.run import Run
    from uavdet_ros.media.listing import list_sources
    from uavdet_ros.memory import reuse_freed_memory
    from uavdet_ros.perception.detector import Settings

    listed = list_sources(sources, [out, labels, *partial_folders(labels)], say)
    plan = resolve(choice)
    info = plan.model.info
    chosen = info.class_numbers(options.items(classes))
    names = tuple(info.class_names[index] for index in chosen)
    settings = Settings(info.score_threshold if score is None else score, names if classes else ())
    copies = annotated_files(out, listed) if out else {}
    inputs = [file for each in listed for file in each.files]
    inputs += [plan.model.path, *options.profile_files()]
    check_output_files([json_file, *copies.values()], inputs)
    check_text_output(json_file, out, labels)
    check_output_folder(labels, json_file, out)

    reuse_freed_memory()
    run = Run(listed, plan, settings, track, image_topic, wait, in_full=bool(labels))
    failure = None
    with Stop() as stop, ExitStack() as stack:
        lines = JsonLines(json_file, info.class_names)
        drawn = AnnotatedCopies(copies, info.class_names)
        stack.callback(lambda: _say_kept(lines.close(run.whole)))
        stack.callback(lambda: _say_kept(drawn.close(run.whole)))
        writers = [drawn.add] if out else []
        if labels:
            folder = stack.enter_context(whole_folder(labels, lambda: run.whole, say))
            origin = f"{info.variant} at a score of {settings.score_threshold:g} or more"
            picked = Labels(folder, info.class_names, chosen, origin)
            stack.callback(picked.writer.close)
            writers.append(picked.add)
        with closing(run.frames(show_progress=bool(json_file))) as frames:
            try:
                for frame in stop.during(frames):
                    for write in (*writers, lines.add):
                        write(frame)
                    run.count(frame)
            except BrokenPipeError:  # whatever read the lines has ended
                stop.request(signal.SIGPIPE)
            except UavdetError as error:  # such as a lost GPU: what came before is still good
                failure = error
        if run.done:
            say(run.summary())
        if run.done and labels:
            say(f"{len(picked.writer)} frames are model-labelled; correct them before training")
    if failure:
        raise failure
    if run.failures:
        raise Exit(1)


def _say_kept(files: list[Path]) -> None:
    if files:
        more = f" and {len(files) - 1} more files" if len(files) > 1 else ""
        say(f"The results so far are in {files[0]}{more}")
