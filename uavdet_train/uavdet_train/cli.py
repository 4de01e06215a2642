"""The `uavdet-train` command. Each verb imports torch when it runs, so that --help is quick."""

import gc
import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from uavdet_ros.cli.console import run_app, say
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.media.outputs import check_output_file
from uavdet_train.clock import Clock
from uavdet_train.recipes import RECIPES, changed, find_recipe, for_tuning

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Variant = Annotated[str, Argument(help="Name a variant, or a row of a paper's ablation table.")]
Data = Annotated[
    Path, Argument(help="Read this VisDrone, YOLO, COCO, VOC or DOTA data set, or this pack.")
]


@app.command()
def fit(
    variant: Variant,
    data: Annotated[
        list[Path],
        Argument(
            help="Train on these data sets or packs. "
            "With --teacher, unlabelled images and videos work too."
        ),
    ],
    empty: Annotated[
        list[Path] | None,
        Option(
            help="Also train on these images or this video, which show no objects. "
            "You can repeat this option."
        ),
    ] = None,
    shares: Annotated[
        list[str] | None,
        Option("--share", help="Set a data set's share of the training crops, as in SET=0.2."),
    ] = None,
    renames: Annotated[
        list[str] | None,
        Option(
            "--rename",
            help="Map a data set's class to the model's, as in OLD=NEW or OLD=NEW+OTHER.",
        ),
    ] = None,
    teacher: Annotated[
        str | None, Option(help="Distil from this teacher: uavdet-s, a run or a weights file.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="Save the run in this folder.", show_default="runs/VARIANT")
    ] = None,
    val: Annotated[
        Path | None, Option(help="Validate on this data set instead of part of the first one.")
    ] = None,
    recipe: Annotated[
        str | None,
        Option(
            help=f"Train with one of these recipes: {', '.join(RECIPES)}.",
            show_default="chosen for this machine",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            help="Change a value of the recipe, as in NAME=VALUE. You can repeat this option.",
        ),
    ] = None,
    start: Annotated[
        str | None,
        Option("--from", help="Start from uavdet-n, a run, a weights file or a YOLOv8 .pt file."),
    ] = None,
    minutes: Annotated[
        float | None,
        Option(min=0.001, help="Finish after this many minutes instead of the recipe's epochs."),
    ] = None,
    stretch_minutes: Annotated[
        float | None,
        Option(min=0, help="Pause after this many minutes. Run the same command to resume."),
    ] = None,
    validations: Annotated[int, Option(min=1, help="Validate this many times during the run.")] = 4,
    compiled: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
) -> None:
    """Train a model. Run the same command again to resume from the last checkpoint."""
    leads = os.environ.get("RANK", "0") == "0"  # under torchrun, one process speaks
    with Clock(say if leads else lambda _: None, minutes) as clock:
        clock.begin("loading PyTorch")
        import torch

        from uavdet_train.data.sources import check_object_sizes, read_mix
        from uavdet_train.models.variants import build_network
        from uavdet_train.training import fit as loop
        from uavdet_train.training.checkpoint import CHECKPOINT, Run, seconds_spent
        from uavdet_train.training.journal import IMAGES
        from uavdet_train.training.machine import joined_machine
        from uavdet_train.training.pacing import TEACHING_SHARE
        from uavdet_train.training.start import find_weights, initialise, is_tuning
        from uavdet_train.training.teacher import Teacher

        folder = out or Path("runs") / variant
        chosen = find_recipe(recipe, variant, torch.cuda.is_available())
        if not recipe and is_tuning(variant, start, folder):
            chosen = for_tuning(chosen)
        chosen = changed(chosen, changes or [])
        stretch = math.inf if stretch_minutes is None else stretch_minutes
        clock.earlier_s, is_new = seconds_spent(folder), not (folder / CHECKPOINT).exists()
        with joined_machine() as machine:
            tutor = Teacher(find_weights(teacher), machine) if teacher else None
            taught = tutor.description.class_names if tutor else ()
            mix = read_mix(data, empty or (), val, shares or (), renames or (), taught, clock)
            check_object_sizes(mix, chosen.input_size)
            for name in IMAGES:
                check_output_file(folder / name, *mix.files())
            torch.manual_seed(chosen.seed)
            network = build_network(variant, len(mix.class_names), chosen.dropout)
            if is_new:
                _refuse_existing(folder / loop.WEIGHTS, "give another --out")
                clock.say(initialise(network, start, mix.class_names, clock.begin))
            clock.say(f"classes: {', '.join(mix.class_names)}; {machine.device}")
            if tutor:
                phase = clock.begin("teaching", TEACHING_SHARE * clock.left_s)
                mix = tutor.teach(mix, chosen.distil, phase, clock.say)
            run = Run(variant, chosen, mix, folder, minutes, stretch, validations, compiled)
            done = loop.fit(run, network, machine, clock)
        clock.say(
            f"finished: {folder / loop.WEIGHTS}" if done else "paused; repeat the command to resume"
        )


@app.command()
def average(
    weights: Annotated[
        list[str],
        Argument(
            help="Average these runs, weights files or shipped models. "
            "One that you name twice counts twice."
        ),
    ],
    out: Annotated[Path, Option(help="Write the weights to this file.")],
    data: Annotated[
        list[Path] | None,
        Option(
            help="Score on this set's held-out part. Repeat this option for more of the run's "
            "sets, in their order. The first one chooses the threshold."
        ),
    ] = None,
    renames: Annotated[
        list[str] | None,
        Option("--rename", help="Map a data set's class to the model's, as you did for fit."),
    ] = None,
) -> None:
    """Write the mean of several weights of one model."""
    from uavdet_train.data.sources import read_mix
    from uavdet_train.training.scoring import score_mix
    from uavdet_train.training.start import find_weights
    from uavdet_train.weights import mean_weights, save_weights

    _refuse_existing(out, "give another --out")
    network, description = mean_weights([find_weights(name) for name in weights])
    if data:
        mix = read_mix(data, renames=renames or ())
        if mix.class_names != description.class_names:
            raise UavdetError(
                f"--data has the classes {mix.class_names}, not the weights' "
                f"{description.class_names}; give the sets and --rename that they were fitted "
                "with, the first set first"
            )
        with Clock(say) as clock:
            scores, description = score_mix(network, description, mix, clock.begin("validating"))
        say("  ".join(f"{name} {value:.1f}" for name, value in scores.items()))
    save_weights(out, network, description)
    say(f"wrote {out}, with score threshold {description.score_threshold}")


@app.command()
def export(
    weights: Annotated[
        str, Argument(help="Export this run's folder, weights file or shipped model.")
    ],
    data: Annotated[Path, Argument(help="Calibrate and score INT8 on this data set or pack.")],
    name: Annotated[
        str | None, Option(help="Install the model under this name, for variant:=NAME.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            help="Write the model to this file instead of installing it.",
            show_default="./VARIANT.onnx",
        ),
    ] = None,
    install: Annotated[
        bool,
        Option(
            "--install",
            help="Install the model under --name, or under its variant's name if no shipped model "
            "has it.",
        ),
    ] = False,
    force: Annotated[
        bool,
        Option("--force", help="Replace an existing file, or the shipped model that --name names."),
    ] = False,
) -> None:
    """Write the model file, after checking it against PyTorch."""
    from uavdet_ros.model import catalogue

    if install and out:
        raise UavdetError("--install writes where variant:= looks; leave out --install or --out")
    if name is not None:
        catalogue.check_name(name)
    from uavdet_train import export as exporter
    from uavdet_train.data.splits import train_and_val
    from uavdet_train.training.checkpoint import is_unfinished
    from uavdet_train.training.start import find_weights
    from uavdet_train.weights import load_weights

    source = find_weights(weights)
    network, description = load_weights(source)
    description = replace(description, variant=name or description.variant)
    installing = install or bool(name and not out)
    if installing:
        path = catalogue.install_path(description.variant, over_shipped=bool(name and force))
    else:
        path = out or Path(f"{description.variant}.onnx")
    if not force:
        _refuse_existing(path, "add --force to replace it")
    check_output_file(path, source, None if path.suffix == ".onnx" else data)
    if is_unfinished(source.parent):
        say(f"these weights are partial; repeat the `fit` of {source.parent} to finish it")
    with Clock(say) as clock:
        clock.begin(f"reading {data}")
        train, validation = train_and_val(data, None)
        clock.begin("exporting and calibrating")
        exporter.export(network, description, train, path, validation, clock.say)
    say(f"wrote {path}; launch it with " + (f"variant:={path.stem}" if installing else "model:="))


@app.command()
def info(
    variant: Variant,
    json_file: Annotated[
        Path | None, Option("--json", help="Also write the figures to this file.")
    ] = None,
) -> None:
    """Print a network's parameters and GFLOPs, fused, for 10 classes at 640x640."""
    from uavdet_train.models.size import measure
    from uavdet_train.models.variants import build_network

    check_output_file(json_file)
    size = measure(build_network(variant, classes=10))
    print(f"{variant}: {size.params_m:.2f} M parameters, {size.gflops:.1f} GFLOPs")
    if json_file:
        with atomic_path(json_file) as path:
            path.write_text(json.dumps({"variant": variant, **size._asdict()}))


@app.command("data")
def describe_data(
    data: Data,
    split: Annotated[str, Option(help="Read this split, if the data set has several.")] = "train",
    pack: Annotated[Path | None, Option(help="Write a compact copy to this new folder.")] = None,
    tile: Annotated[
        int | None,
        Option(
            min=64,
            help="Cut the pack's images into tiles of this many pixels a side, as DOTA needs.",
        ),
    ] = None,
    download: Annotated[
        bool, Option("--download", help="First download VisDrone2019-DET into DATA.")
    ] = False,
) -> None:
    """Summarise a data set, and list its bad labels by file and line."""
    from uavdet_train.data.download import download_visdrone
    from uavdet_train.data.pack import read_data, write_pack
    from uavdet_train.data.summary import summarise

    if tile and not pack:
        raise UavdetError("--tile needs --pack, the folder to write the tiles to")
    if download:
        with Clock(say) as clock:
            download_visdrone(data, clock=clock)
    labelled = read_data(data, split)
    print(summarise(labelled))
    if pack:
        with Clock(say) as clock:
            clock.begin("packing")
            write_pack(labelled, pack, tile)
        say(f"wrote {pack}")


def _refuse_existing(path: Path, remedy: str) -> None:
    if path.exists():
        raise UavdetError(f"{path} exists already; {remedy}")


def main() -> None:
    try:
        run_app(app, "uavdet-train")
    finally:
        gc.freeze()  # or Python would overrun --minutes, collecting PyTorch's objects as it ends


if __name__ == "__main__":
    main()
