"""The training loop."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

import torch
from torch import Tensor

from uavdet_ros.errors import UavdetError
from uavdet_ros.interrupts import Stop
from uavdet_train.clock import Clock, Phase, Stopped
from uavdet_train.data.batches import Batch, Batches
from uavdet_train.models.network import Network
from uavdet_train.training import pacing
from uavdet_train.training.checkpoint import Position, Run, resume, write_checkpoint
from uavdet_train.training.journal import Journal, Row
from uavdet_train.training.learner import Learner
from uavdet_train.training.loss import TERMS
from uavdet_train.training.machine import Machine
from uavdet_train.training.mining import false_alarms
from uavdet_train.training.pacing import ENOUGH_IMAGES, Pace, held_out_images, sampled
from uavdet_train.training.scoring import score_mix
from uavdet_train.weights import Description, save_weights

WEIGHTS = "weights.safetensors"
SCORED = "scored"  # the folder of the weights at each scoring
REPORTS = 20  # in a whole run
MININGS = 4
CHECKPOINT_EVERY_S = 120.0
_TIMED_IMAGES = 3


def fit(run: Run, network: Network, machine: Machine, clock: Clock | None = None) -> bool:
    """Train, leaving weights and a checkpoint in the run's folder. False: there is more to do.

    `clock` has run since the command began. A signal raises Interrupted, once all is saved.
    """
    clock = clock or Clock(minutes=run.minutes)
    learner = Learner(network, run.recipe, machine, run.compiled)
    position = resume(run, learner, machine.processes)
    clock.earlier_s = position.seconds
    if position.scored_at == 1:
        return True
    if position.step:
        clock.say(f"going on from step {position.step}, at {position.progress:.0%}")
    decoding = clock.begin("decoding the images", pacing.DECODING_SHARE * clock.left_s)
    batches = Batches(run.mix, run.recipe, machine.image_budget_bytes, machine.rank, decoding)
    with ExitStack() as stack:
        stop, journal = stack.enter_context(Stop()), None
        if machine.leads:
            journal = Journal(run.folder, position.history, position.step, clock.say)
            stack.enter_context(closing(journal))
            journal.draw_batch(batches[0, False], run.mix.class_names)
        _Stretch(run, learner, machine, position, clock, stop, journal).train(batches)
    return position.scored_at == 1


class _Stretch:
    """One command's part of a run. All processes follow the leading one's clock and signals."""

    def __init__(
        self,
        run: Run,
        learner: Learner,
        machine: Machine,
        position: Position,
        clock: Clock,
        stop: Stop,
        journal: Journal | None,
    ) -> None:
        self._run, self._learner, self._machine, self._at = run, learner, machine, position
        self._clock, self._stop, self._journal = clock, stop, journal
        self._pace = Pace()
        self._losses: list[Tensor] = []
        self._saved_step = position.step
        self._ticked = self._saved = time.monotonic()

    def train(self, batches: Batches) -> None:
        at, run, agreed = self._at, self._run, self._machine.agreed
        if self._must_score():  # a signal cut this scoring short
            self._report(saving=True)
        for batch, is_first in self._feed(batches):
            before = at.progress
            self._step(batch, is_first)
            now = time.monotonic()
            pausing = now >= self._clock.started + 60 * run.stretch_minutes
            ending = at.progress == 1 or bool(agreed(pausing or self._stop.requested))
            saving = ending or self._must_score() or agreed(now - self._saved > CHECKPOINT_EVERY_S)
            if saving or _crosses(before, at.progress, REPORTS):
                self._report(bool(saving))
            if ending:
                break
        if at.step != self._saved_step:
            self._report(saving=True)
        if self._stop.requested and at.step:
            self._clock.say(
                f"stopped, and kept {run.folder / WEIGHTS}; repeat the command to go on"
            )

    def _feed(self, batches: Batches) -> Iterator[tuple[Batch, bool]]:
        """Yield batches, and whether each is its loader's first. Each mining starts a new one."""
        at, run, machine = self._at, self._run, self._machine

        def is_closing(step: int) -> bool:
            progress = (
                at.progress if run.minutes else run.progress_by_epochs(step, machine.processes)
            )
            return progress >= 1 - run.recipe.closing_share

        while at.progress < 1 and not machine.agreed(self._stop.requested):
            if self._must_mine():
                self._mine()
                continue
            for cropper, alarms in zip(batches.croppers, at.false_alarms, strict=False):
                cropper.aimer.false_alarms = alarms
            keys = ((step, is_closing(step)) for step in itertools.count(at.step))
            loader = batches.load(keys, machine.loader_workers, pin=machine.device.type == "cuda")
            self._ticked = time.monotonic()
            for number, batch in enumerate(loader):
                yield batch, number == 0
                if self._must_mine():
                    break

    def _step(self, batch: Batch, is_first: bool) -> None:
        at, run, machine = self._at, self._run, self._machine
        self._clock.begin("training")
        self._clock.report(f"step {at.step + 1}, {at.progress:.0%}")
        torch.manual_seed(hash((run.recipe.seed, machine.rank, at.step)))  # for dropout
        self._losses.append(self._learner.step(batch, at.step, at.progress))
        at.step += 1
        # A loader's first step may include compiling, so it says nothing of the pace.
        seconds = 0 if is_first else time.monotonic() - self._ticked
        if seconds:
            self._pace.stepped(seconds)
        if run.minutes is None:
            at.progress = run.progress_by_epochs(at.step, machine.processes)
        else:
            at.progress = machine.agreed(self._timed_progress(seconds) if machine.leads else 0)
        self._ticked = time.monotonic()

    def _timed_progress(self, step_s: float) -> float:
        """Spread the rest of the schedule over the time that the last scoring and saving leave."""
        pace, progress = self._pace, self._at.progress
        if step_s and not pace.knows_scoring:
            self._plan_scoring()
        count = self._at.scored_images or pace.images_in(self._scoring_s, self._run.mix)
        left_s = self._clock.left_s - pace.ending_s(held_out_images(self._run.mix, count))
        if left_s > pace.step_s:
            return progress + (1 - progress) * step_s / (step_s + left_s)
        if progress == 0:
            self._clock.say("starting up has left no time to train; give more --minutes")
        return 1.0

    @property
    def _scoring_s(self) -> float:
        return pacing.SCORING_SHARE * 60 * (self._run.minutes or math.inf)

    def _plan_scoring(self) -> None:
        """Time a few images, and settle how many each scoring can have."""
        run, at = self._run, self._at
        if not (every := held_out_images(run.mix)):
            return
        with suppress(Stopped):
            self._score(_TIMED_IMAGES, "timing the validation")
            if at.scored_images is None:
                count = self._pace.images_in(self._scoring_s / run.validations, run.mix)
                images = held_out_images(run.mix, count)
                at.scored_images = count if images >= min(every, ENOUGH_IMAGES) else 0
                if images < every:
                    plan = (
                        f"on {images} of {every} images" if at.scored_images else "only at the end"
                    )
                    self._clock.say(f"to keep to --minutes, the run is scored {plan}")

    def _must_mine(self) -> bool:
        at = self._at
        return self._run.recipe.hard_negatives > 0 and at.progress * MININGS >= at.minings

    def _mine(self) -> None:
        at, run, new = self._at, self._run, None
        if self._machine.leads:
            seconds = pacing.MINING_SHARE * 60 * (run.minutes or math.inf) / MININGS
            phase = self._begin("mining false alarms", min(seconds, self._clock.left_s / 4))
            with suppress(Stopped):
                network = self._learner.average
                new = false_alarms(network, run.description, run.mix, at.minings, phase)
        if (new := self._machine.shared(new)) is not None:
            pairs = itertools.zip_longest(at.false_alarms, new, fillvalue=())
            at.false_alarms = [[*old, *more] for old, more in pairs]
            at.minings = int(at.progress * MININGS) + 1

    def _begin(self, doing: str, seconds: float = math.inf) -> Phase:
        return self._clock.begin(doing, seconds, lambda: self._stop.requested)

    def _must_score(self) -> bool:
        return _crosses(self._at.scored_at, self._at.progress, self._run.validations)

    def _score(self, count: int | None, doing: str) -> tuple[Row, Description]:
        run, began = self._run, time.monotonic()
        mix = sampled(run.mix, count)
        if not (images := held_out_images(mix)):
            return {}, run.description
        phase = self._begin(f"{doing} on {images} images")
        scores, description = score_mix(self._learner.average, run.description, mix, phase)
        self._pace.scored(images, time.monotonic() - began)
        is_enough = images >= min(ENOUGH_IMAGES, held_out_images(run.mix))
        return scores, description if is_enough else run.description

    def _validate(self) -> tuple[Row, Description]:
        """Where time is short, only the last scoring takes place, on as many images as fit."""
        run, at = self._run, self._at
        scores, description = Row(), run.description
        if run.minutes is None or at.scored_images:
            scores, description = self._score(at.scored_images, "validating")
        elif at.progress == 1:
            count = self._pace.images_in(self._clock.left_s - self._pace.ending_s(0), run.mix)
            scores, description = self._score(count, "validating")
        name = f"{int(at.progress * run.validations)}.safetensors"
        save_weights(run.folder / SCORED / name, self._learner.average, description)
        at.scored_at = at.progress
        return scores, description

    def _report(self, saving: bool) -> None:
        run, at, learner = self._run, self._at, self._learner
        terms = torch.stack(self._losses).mean(0).tolist() if self._losses else []
        self._losses = []
        if not (math.isfinite(sum(terms)) and learner.is_finite()):
            raise UavdetError(
                f"the loss is not finite by step {at.step}; earlier checkpoints in "
                f"{run.folder} are intact; start a new run with a lower --set rate=..."
            )
        if journal := self._journal:
            scores, description = Row(), run.description
            if self._must_score():
                with suppress(Stopped):
                    scores, description = self._validate()
            at.seconds, began = self._clock.spent_s, time.monotonic()
            row = {"step": at.step, "epoch": at.step / run.steps_per_epoch(self._machine.processes)}
            row |= {"minutes": at.seconds / 60, **dict(zip(TERMS, terms, strict=False)), **scores}
            journal.record(row)
            if saving:
                self._clock.begin("saving")
                if _is_best(row, at.history):
                    save_weights(run.folder / WEIGHTS, learner.average, description)
                write_checkpoint(run, learner, at, self._machine.processes)
                journal.write_curves()
                self._pace.saved(time.monotonic() - began)
        at.scored_at = self._machine.agreed(at.scored_at)
        self._ticked = time.monotonic()
        if saving:
            self._saved, self._saved_step = self._ticked, at.step


def _is_best(row: Row, history: list[Row]) -> bool:
    """A long run on a small set ends below its peak, so only a better score replaces weights."""
    return all(row.get("ap", -1) >= other["ap"] for other in history if "ap" in other)


def _crosses(before: float, after: float, parts: int) -> bool:
    return int(after * parts) > int(before * parts)
