import itertools
import json
import lzma
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from common_fixtures import RELEASED
from labelled_sets import write_files

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Interrupted
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import Detector
from uavdet_train.clock import Clock
from uavdet_train.data.mix import Mix
from uavdet_train.models.variants import build_network
from uavdet_train.recipes import RECIPES, changed
from uavdet_train.training.checkpoint import CHECKPOINT, Run
from uavdet_train.training.fit import SCORED, WEIGHTS, fit
from uavdet_train.training.learner import Learner
from uavdet_train.training.loss import TERMS
from uavdet_train.training.machine import Machine
from uavdet_train.training.start import initialise, is_tuning
from uavdet_train.weights import load_weights, mean_weights, read_tensors

pytestmark = pytest.mark.slow

SMALL = ["crop=64", "batch=2", "input_size=320", "dropout=0.1"]


def train(run, prepare=lambda network: None):
    torch.manual_seed(0)
    network = build_network(run.variant, len(run.mix.class_names), run.recipe.dropout)
    prepare(network)
    return fit(run, network, Machine(torch.device("cpu")))


def small_run(data, folder, recipe="uavdet", val=None, **options):
    chosen = changed(RECIPES[recipe], [*SMALL, "epochs=1"])
    return Run("uavdet-n", chosen, Mix.of(data, val), folder, validations=1, **options)


def flock(folder, count):
    files = {"classes.txt": "sheep"}
    for number in range(count):
        files |= {f"{number}.jpg": None, f"{number}.txt": "0 0.5 0.5 0.2 0.2"}
    return read_labelled(write_files(folder / "flock", files))


def command(data, folder, *extra):
    changes = [f"--set={change}" for change in SMALL]
    return ["-m", "uavdet_train.cli", "fit", "yolov8n", data, f"--out={folder}", *changes, *extra]


def assert_same_state(one, other):
    first, second = (read_tensors(folder / CHECKPOINT, "checkpoint")[0] for folder in (one, other))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("recipe", ["anywhere", "mbd"])
def test_a_run_in_stretches_ends_exactly_as_an_unbroken_one(sample, tmp_path, recipe):
    assert train(small_run(sample, tmp_path / "whole", recipe))
    broken = small_run(sample, tmp_path / "broken", recipe, stretch_minutes=0)
    assert [train(broken) for _ in range(3)] == [False, False, True]
    assert_same_state(tmp_path / "whole", tmp_path / "broken")


def test_a_killed_run_resumes_exactly(sample_folder, tmp_path):
    whole, killed = (
        [sys.executable, *command(sample_folder, tmp_path / name, "--set=epochs=8")]
        for name in ("whole", "killed")
    )
    subprocess.run(whole, check=True)
    with subprocess.Popen(killed) as process:
        while process.poll() is None and not (tmp_path / "killed" / CHECKPOINT).exists():
            time.sleep(0.01)
        process.kill()
    assert read_tensors(tmp_path / "killed" / CHECKPOINT, "checkpoint")[1]["at"]["step"] < 24
    subprocess.run(killed, check=True)
    assert_same_state(tmp_path / "whole", tmp_path / "killed")


def test_a_time_budget_ends_the_run_and_leaves_weights_scores_and_pictures(sample, tmp_path):
    assert train(small_run(sample, tmp_path, val=sample, minutes=0.005))
    last = json.loads((tmp_path / "history.json").read_text())[-1]
    assert 0 <= last["ap50"] <= 100
    assert load_weights(tmp_path / WEIGHTS)[1].class_names == sample.class_names
    for pattern in ("curves.png", "batch.jpg", "tensorboard/events*"):
        assert next(tmp_path.glob(pattern)).stat().st_size > 100


def test_the_weights_kept_are_those_that_scored_best(sample, tmp_path, monkeypatch):
    scripted, scored = iter([2.0, 9.0, 5.0]), []

    def validate(network, *_):
        scored.append(next(network.parameters()).detach().half())
        return SimpleNamespace(ap=(ap := next(scripted)), ap50=ap, best_threshold=ap / 10)

    monkeypatch.setattr("uavdet_train.training.scoring.validate", validate)
    run = replace(small_run(sample, tmp_path, val=sample, stretch_minutes=0), validations=3)
    assert [train(run) for _ in range(3)] == [False, False, True]
    network, description = load_weights(tmp_path / WEIGHTS)
    kept = next(network.parameters()).half()
    assert [torch.equal(kept, each) for each in scored] == [False, True, False]
    assert description.score_threshold == 0.9

    mean, described = mean_weights([tmp_path / SCORED / f"{n}.safetensors" for n in (1, 2, 3)])
    torch.testing.assert_close(next(mean.parameters()), torch.stack(scored).float().mean(0))
    assert described.score_threshold == 0.53


def test_mined_false_alarms_steer_the_crops_and_outlast_a_pause(sample, tmp_path):
    blank = [replace(i, xyxy=i.xyxy[:1], classes=i.classes[:1]) for i in sample.images[:4]]
    data = replace(sample, images=tuple(blank))

    def shipped(network):
        initialise(network, "uavdet-n")

    def run(name, chance, **options):
        small = small_run(data, tmp_path / name, **options)
        return replace(small, recipe=replace(small.recipe, hard_negatives=chance))

    assert train(run("whole", 1.0), shipped)
    assert [train(run("broken", 1.0, stretch_minutes=0), shipped) for _ in "12"] == [False, True]
    assert_same_state(tmp_path / "whole", tmp_path / "broken")
    (alarms,) = read_tensors(tmp_path / "whole" / CHECKPOINT, "checkpoint")[1]["at"]["false_alarms"]
    # The objects whose labels were taken away are what the model sees, wrongly now.
    on_objects = [
        ((boxes[:, :2] <= (x, y)) & (boxes[:, 2:] >= (x, y))).all(1).any()
        for number, x, y in alarms
        for boxes in [sample.images[number].xyxy]
    ]
    assert len(on_objects) > 20
    assert sum(on_objects) > 0.6 * len(on_objects)


def test_a_checkpoint_of_release_0_1_resumes(tmp_path):
    # 0.1.0 wrote it after one of this run's three steps. To fit here, its tensors are all zeros.
    stored = (RELEASED / "checkpoint.safetensors.xz").read_bytes()
    write_files(tmp_path / "run", {CHECKPOINT: lzma.decompress(stored)})
    run = small_run(flock(tmp_path, 6), tmp_path / "run", stretch_minutes=0)
    assert not is_tuning("uavdet-n", "uavdet-n", run.folder)  # so its command keeps its recipe
    assert [train(run) for _ in range(2)] == [False, True]
    history = json.loads((tmp_path / "run/history.json").read_text())
    assert [row["step"] for row in history] == [1, 2, 3]


@pytest.mark.parametrize(
    ("start", "tunes"), [("uavdet-n", True), ("uavdet-s", False), ("y.pt", False), (None, False)]
)
def test_only_weights_of_the_same_network_are_tuned(tmp_path, start, tunes):
    assert is_tuning("uavdet-n", start, tmp_path) == tunes


@pytest.mark.parametrize(("share", "updates"), [(0, 3), (0.5, 2), (1, 0)])
def test_frozen_norms_keep_their_statistics(tmp_path, share, updates):
    run = small_run(flock(tmp_path, 6), tmp_path / "run")
    assert train(replace(run, recipe=replace(run.recipe, frozen_share=share)))
    state = read_tensors(run.folder / CHECKPOINT, "checkpoint")[0]
    counts = [v for k, v in state.items() if k.startswith("network/") and "num_batches" in k]
    assert {int(each) for each in counts} == {updates}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_any_phase_keeps_the_run_which_then_ends_as_an_unbroken_one(
    tmp_path, monkeypatch, number
):
    data = flock(tmp_path, 4)
    whole, broken = (small_run(data, tmp_path / name, "anywhere", data) for name in ("1", "2"))
    assert train(whole)
    # In the first step, in the mining that follows it, and in the last scoring.
    owner, name, nth = {
        signal.SIGINT: (Learner, "step", 1),
        signal.SIGTERM: (Detector, "detect", 6),
        signal.SIGHUP: (Detector, "detect", 10),
    }[number]
    calls, method = itertools.count(1), getattr(owner, name)

    def signalling(*arguments):
        if next(calls) == nth:
            signal.getsignal(number)(number, None)
        return method(*arguments)

    monkeypatch.setattr(owner, name, signalling)
    before = signal.signal(number, signal.SIG_DFL)  # a test runner may ignore it
    try:
        with pytest.raises(Interrupted):
            train(broken)
    finally:
        signal.signal(number, before)
    assert load_weights(broken.folder / WEIGHTS)[1].class_names == ("sheep",)
    assert train(broken)
    assert_same_state(whole.folder, broken.folder)
    assert "ap" in json.loads((broken.folder / "history.json").read_text())[-1]


@pytest.mark.parametrize(("image_s", "scorings"), [(0.2, 2), (3, 1)])
def test_every_phase_keeps_to_the_minutes_as_the_machine_slows(
    tmp_path, monkeypatch, image_s, scorings
):
    now = [0.0]
    for module in ("clock", "training.fit"):
        monkeypatch.setattr(
            f"uavdet_train.{module}.time", SimpleNamespace(monotonic=lambda: now[0])
        )

    def taking(seconds, work):
        def timed(*arguments):
            now[0] += seconds * (1 if now[0] < 30 else 1.5)
            return work(*arguments)

        return timed

    nothing = SimpleNamespace(detections=Detections.empty())
    monkeypatch.setattr(Detector, "detect", taking(image_s, lambda *_: nothing))
    monkeypatch.setattr(Learner, "step", taking(2, lambda *_: torch.zeros(len(TERMS))))
    data, said = flock(tmp_path, 100), []
    run = replace(small_run(data, tmp_path / "run", "anywhere", data, minutes=2), validations=2)
    clock = Clock(said.append, run.minutes)
    now[0] += 10  # spent on starting
    assert fit(run, build_network(run.variant, 1), Machine(torch.device("cpu")), clock)
    assert 108 < now[0] <= 120
    assert (
        sum("ap" in row for row in json.loads((run.folder / "history.json").read_text()))
        == scorings
    )
    phases = {"decoding", "mining", "training", "validating", "saving"}
    assert phases <= {line.split()[0] for line in said}


def test_a_non_finite_loss_stops_the_run_and_keeps_the_checkpoint(sample, tmp_path):
    run = small_run(sample, tmp_path, stretch_minutes=0)
    train(run)
    good = [(tmp_path / name).read_bytes() for name in (CHECKPOINT, WEIGHTS)]
    with pytest.raises(UavdetError, match="not finite"):
        train(run, lambda net: net.backbone.register_forward_pre_hook(lambda _, x: x[0] / 0))
    assert [(tmp_path / name).read_bytes() for name in (CHECKPOINT, WEIGHTS)] == good


def test_another_runs_folder_is_refused(sample, tmp_path):
    run = small_run(sample, tmp_path, stretch_minutes=0)
    train(run)
    with pytest.raises(UavdetError, match="batch 2, not 3"):
        train(replace(run, recipe=replace(run.recipe, batch=3)))


def test_two_processes_share_the_epochs_under_torchrun(sample_folder, tmp_path):
    # A static rendezvous listens only on the address that it is given.
    port = 20000 + os.getpid() % 10000
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = command(sample_folder, tmp_path, "--set=epochs=4", "--set=hard_negatives=0.5")
    subprocess.run(
        [*torchrun, *arguments], check=True, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    )
    facts = read_tensors(tmp_path / CHECKPOINT, "checkpoint")[1]
    assert (facts["run"]["processes"], facts["at"]["step"]) == (2, 6)


def test_fine_tuning_on_other_classes_keeps_all_but_the_class_layers():
    shipped, own = build_network("uavdet-n", 10), build_network("uavdet-n", 2)
    initialise(shipped, "uavdet-n")
    initialise(own, "uavdet-n")
    expected = shipped.state_dict()
    fresh = [k for k, v in own.state_dict().items() if not torch.equal(v, expected[k])]
    assert fresh
    assert all(name.startswith("head.classes.") for name in fresh)


def test_fine_tuning_keeps_what_is_known_of_a_class_wherever_it_stands():
    shipped, own = build_network("uavdet-n", 10), build_network("uavdet-n", 3)
    initialise(shipped, "uavdet-n")
    initialise(own, "uavdet-n", ("Car", "sheep", "person"))
    for theirs, ours in zip(shipped.head.classes, own.head.classes, strict=True):
        assert torch.equal(ours.weight[[0, 2]], theirs.weight[[3, 0]])
        assert not any(torch.equal(ours.weight[1], row) for row in theirs.weight)
