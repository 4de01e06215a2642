"""`uavdet eval`: accuracy and timing on a data set or a bag."""

from contextlib import ExitStack, closing, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import console, say, with_progress
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop
from uavdet_ros.media.outputs import (
    check_output_file,
    check_output_folder,
    check_text_output,
    partial_path,
    whole_folder,
)

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice
    from uavdet_ros.datasets.labelled import LabelledSet
    from uavdet_ros.evaluation.predictions import Predictions
    from uavdet_ros.media.source import Source
    from uavdet_ros.perception.detector import Detector

GATE_FAILED = 3


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def evaluate(
    choice: "Choice",
    data: Annotated[
        str,
        Argument(
            help="Evaluate on this bag, video, or VisDrone, YOLO, COCO, VOC or DOTA data set."
        ),
    ],
    protocol: Annotated[
        str, Option(help="Compute AP as coco, visdrone or ultralytics does.")
    ] = "coco",
    predictions: Annotated[
        Path | None,
        Option(help="Score this folder of saved predictions instead of running a model."),
    ] = None,
    score: Annotated[
        float | None,
        Option(
            help="Give precision, recall and counts at this score threshold.",
            show_default="the model's",
        ),
    ] = None,
    split: options.Split = None,
    classes: Annotated[
        list[str] | None, Option(help="Score only these classes.", metavar="A,B")
    ] = None,
    rename: Annotated[
        list[str] | None,
        Option(help="Rename a class in both the truth and the detections.", metavar="OLD=NEW"),
    ] = None,
    image_topic: Annotated[str, _in("Bags", "Read the frames from this topic.")] = "",
    truth_topic: Annotated[
        str, _in("Bags", "Read the truth from this Detection2DArray topic.")
    ] = "",
    labels: Annotated[
        Path | None, _in("Bags", "Read the truth from this folder of label files.")
    ] = None,
    recorded: Annotated[
        bool,
        _in("Bags", "Score the detections in the bag instead of running a model.", "--recorded"),
    ] = False,
    detections_topic: Annotated[
        str, _in("Bags", "Score the detections on this topic, which implies --recorded.")
    ] = "",
    json_file: Annotated[
        Path | None, _in("Results", "Write all the figures to this file.", "--json")
    ] = None,
    report: Annotated[Path | None, _in("Results", "Write an HTML report to this file.")] = None,
    compare: Annotated[
        Path | None,
        _in("Results", "Show this earlier run's JSON beside the new run in the report."),
    ] = None,
    save: Annotated[
        Path | None, _in("Results", "Write VisDrone and COCO result files to this new folder.")
    ] = None,
    min_ap50: Annotated[
        float | None, _in("Gates", "Fail if AP50 is below this percentage.")
    ] = None,
    max_latency_ms: Annotated[
        float | None, _in("Gates", "Fail if the 95th percentile of latency is above this.")
    ] = None,
) -> None:
    """Score a model, saved predictions or recorded detections. "
    "If a gate fails, the exit status is 3."""
    from uavdet_ros.backends.choice import Choice, open_plan, resolve
    from uavdet_ros.datasets.predictions import file_stems, write_predictions
    from uavdet_ros.evaluation import summary
    from uavdet_ros.evaluation.classes import ClassMap, ClassRules
    from uavdet_ros.evaluation.eval_set import Where, open_eval_set
    from uavdet_ros.evaluation.gates import Gates
    from uavdet_ros.evaluation.predictions import recorded_predictions, saved_predictions
    from uavdet_ros.evaluation.protocols import find_protocol
    from uavdet_ros.evaluation.report import ResultFiles
    from uavdet_ros.evaluation.tables import note_lines, print_summary
    from uavdet_ros.perception.detector import Settings

    rules, gates = find_protocol(protocol), Gates(min_ap50, max_latency_ms)
    class_rules = ClassRules.parse(rename or (), classes or ())
    threshold = Settings(score).score_threshold
    recorded = recorded or bool(detections_topic)
    if bool(predictions) + recorded + (choice != Choice()) > 1:
        raise UavdetError("give only one of --predictions, --recorded and the detector's options")
    inputs = [data, labels, predictions, choice.model, *options.profile_files()]
    ResultFiles(json_file, report, compare, protocol, *inputs)  # checks them
    check_output_folder(save)
    outside = [path for path in (json_file, report) if path and not _place_in(save, path)]
    where = Where(split, image_topic, truth_topic, labels, recorded, detections_topic)
    eval_set = open_eval_set(data, where)
    if save and eval_set.truth:
        file_stems([str(image.path) for image in eval_set.truth.images])  # refuses shared names
    plan = None if predictions or recorded else resolve(choice)
    inputs += [
        plan.model.path if plan else None,
        compare,
        *_places_read(Path(data), eval_set.truth),
    ]
    for path in filter(None, (json_file, report)):
        check_output_file(path, *inputs)
        check_output_file(partial_path(path), *inputs)
    check_text_output(json_file, report, save)
    check_text_output(report, json_file, save)

    stop = Stop()
    with ExitStack() as stack:
        if plan:
            assert eval_set.source
            names = ClassMap(eval_set.truth, plan.model.info.class_names, class_rules)
            with closing(open_plan(plan, say)) as detector:
                stack.enter_context(stop)
                whole_curve = bool(eval_set.truth or save)
                predicted = _predict(detector, eval_set.source, threshold, whole_curve, stop)
            predicted.origin += (
                f", {plan.model.path.name} ({plan.model.sha256[:8]}) on {plan.board.name}"
            )
        else:
            predicted = (
                saved_predictions(predictions, eval_set)
                if predictions
                else recorded_predictions(eval_set)
            )
            predicted.threshold = predicted.threshold if threshold is None else threshold
            names = ClassMap(
                eval_set.truth, predicted.class_names, class_rules, predicted.lists_every_class
            )
        if partial := stop.requested:
            eval_set.name += " (partial)"
            eval_set.note(f"partial results: stopped after {len(predicted.by_frame)} frames")
        evaluation = summary.evaluate(eval_set, predicted, names, rules)
        try:  # the files first, as whatever reads the output may be gone
            with whole_folder(save, lambda: not partial, say) if save else nullcontext() as folder:
                if folder:
                    found = {
                        name: names.detections(got) for name, got in predicted.by_frame.items()
                    }
                    write_predictions(folder, names.names, found, eval_set.truth)
                json_file, report = (
                    _written_as(path, save, folder, partial) for path in (json_file, report)
                )
                ResultFiles(json_file, report, compare, protocol).write(evaluation, eval_set.source)
        finally:
            for line in note_lines(evaluation.summary):
                say(line)
            print_summary(evaluation.summary, console())
        for path in outside if partial else ():
            say(f"The results so far are in {partial_path(path)}")
    if failures := gates.failures(evaluation.summary):
        say(f"uavdet: {'; '.join(failures)}")
        raise Exit(GATE_FAILED)


def _predict(
    detector: "Detector", source: "Source", threshold: float | None, whole_curve: bool, stop: Stop
) -> "Predictions":
    from uavdet_ros.evaluation.predictions import is_timed, run_detector
    from uavdet_ros.media.read_ahead import read_ahead

    source.input_size = detector.decode_size
    # Decoding beside a frame that is being timed would count against the network.
    with closing(read_ahead(source, lambda index: is_timed(index, whole_curve))) as ahead:
        # A live source is not read ahead, because its next frame should be the newest.
        frames = stop.during(with_progress(source if source.live else ahead, source.count))
        first = [*islice(frames, 1)]
        if not first:  # so there is nothing to keep
            stop.raise_if_requested()
        return run_detector(detector, chain(first, frames), threshold, whole_curve)


def _place_in(save: Path | None, file: Path | None) -> Path | None:
    """The file's path below the `--save` folder, if it is to go there."""
    from uavdet_ros.datasets.predictions import COCO_FILE

    if not (save and file and file.resolve().is_relative_to(save.resolve())):
        return None
    place = file.resolve().relative_to(save.resolve())
    if str(place) in (".", COCO_FILE) or place.suffix == ".txt":
        raise UavdetError(f"{file} is also an output of --save; name another file")
    return place


def _written_as(
    file: Path | None, save: Path | None, folder: Path | None, partial: bool
) -> Path | None:
    """A file in the `--save` folder goes with it, so that a stopped run leaves its name free."""
    if folder and (place := _place_in(save, file)):
        file = folder / place
    return partial_path(file) if file and partial else file


def _places_read(data: Path, truth: "LabelledSet | None") -> set[Path]:
    """A YAML or JSON file may describe images, labels and lists that lie anywhere."""
    images = truth.images if truth else ()
    folders = {image.path.absolute().parent for image in images if image.path.is_file()}
    labels = {Path("/labels".join(str(folder).rsplit("/images", 1))) for folder in folders}
    return {*folders, *labels, *(data.parent.glob("*.txt") if data.is_file() else ())}
