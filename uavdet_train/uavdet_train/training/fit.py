"""The training loop."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from uavdet_ros.errors import UavdetError
from uavdet_train.data.aims import FalseAlarm
from uavdet_train.data.batches import Batch, Batches
from uavdet_train.data.mix import Mix
from uavdet_train.models.network import Network
from uavdet_train.recipes import Recipe
from uavdet_train.training.journal import Journal, Row
from uavdet_train.training.learner import Learner
from uavdet_train.training.loss import TERMS
from uavdet_train.training.machine import Machine
from uavdet_train.training.mining import false_alarms
from uavdet_train.training.scoring import score_mix
from uavdet_train.weights import Description, read_tensors, save_weights, write_tensors

CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
SCORED = "scored"  # the folder of the weights at each scoring
REPORTS = 20  # in a whole run
MININGS = 4
CHECKPOINT_EVERY_S = 120.0


@dataclass(frozen=True)
class Run:
    """What to train and for how long. The same `Run` again goes on from its checkpoint."""

    variant: str
    recipe: Recipe
    mix: Mix
    folder: Path
    minutes: float | None = None  # of training steps, in place of the recipe's epochs
    stretch_minutes: float = math.inf  # stop with a checkpoint after this long
    validations: int = 4
    compiled: bool = False

    @property
    def description(self) -> Description:
        mix = self.mix
        return Description(self.variant, mix.class_names, self.recipe.input_size, mix.describe())

    def identity(self, processes: int) -> dict[str, Any]:
        """All that must stay the same for a checkpoint to belong to this run."""
        facts = {
            "minutes": self.minutes,
            "processes": processes,
            "shares": [round(part.share, 6) for part in self.mix.parts],
            "meanings": [[row.nonzero()[0].tolist() for row in p.meanings] for p in self.mix.parts],
        }
        return dict(json.loads(json.dumps(asdict(self.description) | asdict(self.recipe) | facts)))


@dataclass
class Position:
    step: int = 0
    seconds: float = 0.0
    history: list[Row] = field(default_factory=list)
    minings: int = 0
    false_alarms: list[list[FalseAlarm]] = field(default_factory=list)  # for each set


def fit(run: Run, network: Network, machine: Machine) -> bool:
    """Train, leaving weights and a checkpoint in the run's folder. False: there is more to do."""
    deadline = time.monotonic() + 60 * run.stretch_minutes
    recipe, learner = run.recipe, Learner(network, run.recipe, machine, run.compiled)
    position = _resume(run, learner, machine)
    steps_per_epoch = len(run.mix) / (recipe.batch * machine.processes)

    def progress(step: int) -> float:
        if run.minutes is None:
            return min(1.0, step / math.ceil(recipe.epochs * steps_per_epoch))
        return min(1.0, position.seconds / (60 * run.minutes))

    if progress(position.step) == 1:
        return True
    batches = Batches(run.mix, recipe, machine.image_budget_bytes, machine.rank)

    with ExitStack() as stack:
        journal = None
        if machine.leads:
            journal = Journal(run.folder, position.history, position.step)
            stack.enter_context(closing(journal))
            journal.draw_batch(batches[0, False], run.mix.class_names)
        losses, ticked, saved = [], None, time.monotonic()
        for batch, is_first in _feed(run, batches, learner, machine, position, progress):
            before = progress(position.step)
            torch.manual_seed(hash((recipe.seed, machine.rank, position.step)))  # for dropout
            losses.append(learner.step(batch, position.step, before))
            now = machine.agreed(time.monotonic())
            position.step += 1
            # A first step, which follows compiling or mining, is not charged to the budget.
            position.seconds += 0 if is_first else now - (ticked or now)
            after, ticked = progress(position.step), now
            stopping = after == 1 or bool(machine.agreed(now >= deadline))
            scoring = _crosses(before, after, run.validations)
            saving = stopping or scoring or bool(machine.agreed(now - saved > CHECKPOINT_EVERY_S))

            if saving or _crosses(before, after, REPORTS):
                terms, losses = torch.stack(losses).mean(0).tolist(), []
                if not (math.isfinite(sum(terms)) and learner.is_finite()):
                    raise UavdetError(
                        f"the loss is not finite by step {position.step}; earlier checkpoints in "
                        f"{run.folder} are intact; start a new run with a lower --set rate=..."
                    )
                if journal:
                    row = {"step": position.step, "epoch": position.step / steps_per_epoch}
                    row |= {
                        "minutes": position.seconds / 60,
                        **dict(zip(TERMS, terms, strict=True)),
                    }
                    description = run.description
                    if scoring:
                        scores, description = score_mix(learner.average, description, run.mix)
                        row |= scores
                        name = f"{int(after * run.validations)}.safetensors"
                        save_weights(run.folder / SCORED / name, learner.average, description)
                    journal.record(row)
                    if saving and _is_best(row, position.history):
                        save_weights(run.folder / WEIGHTS, learner.average, description)
                    if saving:
                        journal.write_curves()
                        facts = {"run": run.identity(machine.processes), "at": asdict(position)}
                        write_tensors(run.folder / CHECKPOINT, "checkpoint", learner.state(), facts)
                ticked = machine.agreed(time.monotonic())
                saved = ticked if saving else saved
            if journal:
                journal.advance(after, position.step)
            if stopping:
                break
    return progress(position.step) == 1


def _feed(
    run: Run,
    batches: Batches,
    learner: Learner,
    machine: Machine,
    position: Position,
    progress: Callable[[int], float],
) -> Iterator[tuple[Batch, bool]]:
    """Yield batches, and whether each is its loader's first. Each mining starts a new loader."""
    recipe, on_gpu = run.recipe, machine.device.type == "cuda"

    def must_mine() -> bool:
        return recipe.hard_negatives > 0 and progress(position.step) * MININGS >= position.minings

    while True:
        if must_mine():
            new = []
            if machine.leads:
                new = false_alarms(learner.average, run.description, run.mix, position.minings)
            pairs = itertools.zip_longest(position.false_alarms, machine.shared(new), fillvalue=())
            position.false_alarms = [[*old, *new] for old, new in pairs]
            position.minings = int(progress(position.step) * MININGS) + 1
        for cropper, alarms in zip(batches.croppers, position.false_alarms, strict=False):
            cropper.aimer.false_alarms = alarms
        steps = itertools.count(position.step)
        keys = ((step, progress(step) >= 1 - recipe.closing_share) for step in steps)
        for number, batch in enumerate(batches.load(keys, machine.loader_workers, pin=on_gpu)):
            yield batch, number == 0
            if must_mine():
                break


def _is_best(row: Row, history: list[Row]) -> bool:
    """A long run on a small set ends below its peak, so only a better score replaces weights."""
    return all(row.get("ap", -1) >= other["ap"] for other in history if "ap" in other)


def _crosses(before: float, after: float, parts: int) -> bool:
    return int(after * parts) > int(before * parts)


def _resume(run: Run, learner: Learner, machine: Machine) -> Position:
    if not (run.folder / CHECKPOINT).exists():
        return Position()
    state, facts = read_tensors(run.folder / CHECKPOINT, "checkpoint")
    for name, value in run.identity(machine.processes).items():
        if facts["run"].get(name, value) != value:
            raise UavdetError(
                f"{run.folder} holds a run with {name} {facts['run'][name]}, not {value}; "
                "repeat its command to go on with it, or give another --out"
            )
    learner.load_state(state)
    return Position(**facts["at"])
