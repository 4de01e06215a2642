"""`uavdet detect`: the node's detector on files and streams, with no ROS."""

import json
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import say, with_progress
from uavdet_ros.files import atomic_path
from uavdet_ros.media.outputs import check_output_file, unused

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from uavdet_ros.backends.choice import Choice
    from uavdet_ros.media.source import Source, SourceFrame
    from uavdet_ros.perception.detections import Detections
    from uavdet_ros.perception.detector import Detector, Settings
    from uavdet_ros.perception.frame import Frame
    from uavdet_ros.tracking.tracker import Tracks

_DEFAULT_RATE_HZ = 10.0
_INTERRUPTED = 130


def detect(
    choice: "Choice",
    source: Annotated[str, Argument(help="An image, folder, video, bag, device, URL or SDP file.")],
    score: Annotated[
        float | None, Option(help="The lowest score to keep.", show_default="the model's")
    ] = None,
    json_file: Annotated[
        Path | None, Option("--json", help="Write the JSON Lines here, not to standard output.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A folder for the images, or a video, with boxes drawn.")
    ] = None,
    track: Annotated[
        bool, Option("--track", help="Follow objects from frame to frame, and give each an id.")
    ] = False,
    image_topic: options.ImageTopic = "",
    wait: Annotated[
        float, Option(min=1, help="Seconds to wait for a live source's next frame, or inf.")
    ] = 10.0,
) -> None:
    """Find objects in every frame, and write one line of JSON for each."""
    from uavdet_ros.backends.choice import open_detector
    from uavdet_ros.media.sources import open_source
    from uavdet_ros.perception.detector import Settings
    from uavdet_ros.perception.drawing import draw_detections
    from uavdet_ros.tracking.trails import Trails

    settings = Settings(score)
    check_output_file(json_file, source, choice.model)
    frames = open_source(source, say, image_topic, wait)
    done = boxes = 0
    stopped: BaseException | None = None
    with ExitStack() as stack:
        stack.callback(frames.close)
        save = _picture_saver(frames, out, stack) if out else None
        detector = stack.enter_context(closing(open_detector(choice, say)))
        names, frames.input_size = detector.info.class_names, detector.decode_size
        follow = _follower(detector, settings) if track else None
        trails = Trails()
        lines = sys.stdout
        if json_file:
            partial = stack.enter_context(atomic_path(json_file))
            lines = stack.enter_context(partial.open("w", encoding="utf-8"))
        try:
            for each in with_progress(frames, frames.count) if json_file else frames:
                stamp_ns = each.stamp_ns or round(done * 1e9 / (frames.rate_hz or _DEFAULT_RATE_HZ))
                if follow:
                    found, ids, _ = follow(each.frame, stamp_ns)
                else:
                    found, ids = detector.detect(each.frame, settings).detections, None
                if save:
                    picture = _in_full(each, frames.stills)
                    if ids is not None:
                        trails.draw(picture, found, ids.astype("S"), stamp_ns)
                    draw_detections(picture, found, names)
                    save(each.name, picture)
                print(_json_line(each, found, ids, names), file=lines, flush=True)
                done, boxes = done + 1, boxes + len(found)
        except BaseException as error:
            # Ctrl-C or a lost link is how a live source ends, so what it gave is kept. A file
            # can be read again, and half its results should not replace an earlier whole.
            if not (frames.live and done):
                raise
            stopped = error
    skipped = f"; {frames.bad_frames} bad frames skipped" if frames.bad_frames else ""
    say(f"{boxes} detections in {done} frames{skipped}")
    if stopped:
        raise Exit(_INTERRUPTED) if isinstance(stopped, KeyboardInterrupt) else stopped


def _follower(detector: "Detector", settings: "Settings") -> Callable[["Frame", int], "Tracks"]:
    from uavdet_ros.tracking.tracker import Tracker
    from uavdet_ros.tracking.weak import threshold_of, with_weak_boxes

    tracker, threshold = Tracker(), threshold_of(detector, settings)
    settings = with_weak_boxes(settings, threshold)
    return lambda frame, stamp_ns: tracker.update(
        detector.detect(frame, settings).detections, stamp_ns, threshold
    )


def _json_line(
    each: "SourceFrame",
    found: "Detections",
    ids: "NDArray[np.int64] | None",
    names: tuple[str, ...],
) -> str:
    rows = zip(found.classes.tolist(), found.scores.tolist(), found.xyxy.tolist(), strict=True)
    detections = [
        {"class": names[index], "score": round(score, 6), "xyxy": [round(v, 3) for v in xyxy]}
        for index, score, xyxy in rows
    ]
    if ids is not None:
        detections = [{**box, "id": id_} for box, id_ in zip(detections, ids.tolist(), strict=True)]
    size = {"width": each.frame.width, "height": each.frame.height}
    return json.dumps({"source": each.name, **size, "detections": detections})


def _in_full(each: "SourceFrame", is_file: bool) -> "NDArray[np.uint8]":
    """A large JPEG is decoded for the detector at a fraction of its size."""
    from uavdet_ros.perception.frame import decode_image

    if is_file and each.frame.reduction > 1:
        return decode_image(Path(each.name).read_bytes()).to_bgr()
    return each.frame.to_bgr()


def _picture_saver(
    frames: "Source", out: Path, stack: ExitStack
) -> Callable[[str, "NDArray[np.uint8]"], None]:
    """Stills keep their names; anything else becomes one video."""
    import cv2

    from uavdet_ros.media.video_writer import VideoWriter

    def save_still(name: str, bgr: "NDArray[np.uint8]") -> None:
        file = Path(name).name
        # Formats such as PGM cannot hold the colours.
        file += "" if file.lower().endswith((".jpg", ".jpeg", ".png")) else ".png"
        with atomic_path(unused(out / file)) as partial:
            partial.write_bytes(cv2.imencode(partial.suffix, bgr)[1].tobytes())

    out.mkdir(parents=True, exist_ok=True)
    if frames.stills:
        return save_still
    stem = "live" if frames.live else Path(frames.name).absolute().stem
    writer = VideoWriter(unused(out / f"{stem}.mp4"), frames.rate_hz or _DEFAULT_RATE_HZ)
    stack.enter_context(writer)
    return lambda _name, bgr: writer.write(bgr)
