"""`uavdet eval`: accuracy and timing on a data set or a bag."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from uavdet_ros.cli import options
from uavdet_ros.cli.console import console, say, with_progress
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.outputs import check_output_folder, whole_folder

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice

GATE_FAILED = 3


def _in(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def evaluate(
    choice: "Choice",
    data: Annotated[str, Argument(help="A VisDrone, YOLO, COCO, VOC or DOTA set, bag or video.")],
    protocol: Annotated[str, Option(help="coco, visdrone or ultralytics.")] = "coco",
    predictions: Annotated[
        Path | None, Option(help="Score this folder of saved predictions; run no model.")
    ] = None,
    score: Annotated[
        float | None,
        Option(help="The threshold for precision, recall and counts.", show_default="the model's"),
    ] = None,
    split: options.Split = None,
    classes: Annotated[
        list[str] | None, Option(help="Score only these classes.", metavar="A,B")
    ] = None,
    rename: Annotated[
        list[str] | None, Option(help="Rename a class, on both sides.", metavar="OLD=NEW")
    ] = None,
    image_topic: Annotated[str, _in("Bags", "The frames' topic.")] = "",
    truth_topic: Annotated[str, _in("Bags", "The Detection2DArray topic with the truth.")] = "",
    labels: Annotated[Path | None, _in("Bags", "A folder of label files as the truth.")] = None,
    recorded: Annotated[
        bool, _in("Bags", "Score the detections in the bag; run no model.", "--recorded")
    ] = False,
    detections_topic: Annotated[str, _in("Bags", "Their topic; implies --recorded.")] = "",
    json_file: Annotated[Path | None, _in("Results", "Write all figures here.", "--json")] = None,
    report: Annotated[Path | None, _in("Results", "Write an HTML report here.")] = None,
    compare: Annotated[
        Path | None, _in("Results", "An earlier run's JSON, to show beside this one.")
    ] = None,
    save: Annotated[
        Path | None, _in("Results", "A new folder for VisDrone and COCO result files.")
    ] = None,
    min_ap50: Annotated[float | None, _in("Gates", "Fail below this AP50, in percent.")] = None,
    max_latency_ms: Annotated[
        float | None, _in("Gates", "Fail if the 95th percentile is above this.")
    ] = None,
) -> None:
    """Score a model, saved predictions or recorded detections. A failed gate exits with 3."""
    from uavdet_ros.backends.choice import Choice, open_plan, resolve
    from uavdet_ros.datasets.predictions import write_predictions
    from uavdet_ros.evaluation import summary
    from uavdet_ros.evaluation.classes import ClassMap, ClassRules
    from uavdet_ros.evaluation.eval_set import Where, open_eval_set
    from uavdet_ros.evaluation.gates import Gates
    from uavdet_ros.evaluation.predictions import (
        recorded_predictions,
        run_detector,
        saved_predictions,
    )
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
    files = ResultFiles(json_file, report, compare, protocol, data, choice.model)
    check_output_folder(save)
    where = Where(split, image_topic, truth_topic, labels, recorded, detections_topic)
    eval_set = open_eval_set(data, where)

    if predictions or recorded:
        predicted = (
            saved_predictions(predictions, eval_set)
            if predictions
            else recorded_predictions(eval_set)
        )
        predicted.threshold = predicted.threshold if threshold is None else threshold
        names = ClassMap(
            eval_set.truth, predicted.class_names, class_rules, predicted.lists_every_class
        )
    else:
        assert eval_set.source
        plan = resolve(choice)
        eval_set.source.input_size = plan.tiles.decode_size(plan.input_size)
        names = ClassMap(eval_set.truth, plan.model.info.class_names, class_rules)
        with closing(open_plan(plan, say)) as detector:
            frames = with_progress(eval_set.source, eval_set.source.count)
            predicted = run_detector(detector, frames, threshold, bool(eval_set.truth or save))
        predicted.origin += (
            f", {plan.model.path.name} ({plan.model.sha256[:8]}) on {plan.board.name}"
        )

    evaluation = summary.evaluate(eval_set, predicted, names, rules)
    for line in note_lines(evaluation.summary):
        say(line)
    print_summary(evaluation.summary, console())
    if save:
        found = {name: names.detections(boxes) for name, boxes in predicted.by_frame.items()}
        with whole_folder(save) as folder:
            write_predictions(folder, names.names, found, eval_set.truth)
    files.write(evaluation, eval_set.source)
    if failures := gates.failures(evaluation.summary):
        say(f"uavdet: {'; '.join(failures)}")
        raise Exit(GATE_FAILED)
