"""The steps of `uavdet doctor --full`: build, probe, score and time the default detector."""

import multiprocessing
import signal
import traceback
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection
from typing import NamedTuple

from uavdet_ros.backends.choice import USUAL_CAMERA, Choice, Log, build_ahead, open_plan, resolve
from uavdet_ros.backends.probing import probe
from uavdet_ros.backends.timing import USUAL_RATE_HZ, measure
from uavdet_ros.cli.checks import Checks, Finding
from uavdet_ros.cli.console import say
from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.evaluation.classes import GROUPED, ClassMap
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.evaluation.predictions import run_detector
from uavdet_ros.evaluation.protocols import find_protocol
from uavdet_ros.evaluation.summary import evaluate
from uavdet_ros.host.system import Host
from uavdet_ros.paths import cache_dir, share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER

_TOPICS = ("Checks", "Detector", "Build", "Probe", "Accuracy", "Speed")
_LOWEST_VEHICLE_AP50 = 60.0
_TIMED_FRAMES = 100
_MESSAGES_KEPT = 8


class Step(NamedTuple):
    topic: str
    status: str  # ok, FAIL or skip
    state: str
    messages: tuple[str, ...] = ()  # the last that were logged before a failure


@dataclass
class Outcome:
    summary: dict[str, str | None] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


def run_self_test(host: Host) -> Outcome:
    """Run every step in a child process, so that a crash in native code is a result too."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_steps, args=(host, sender))
    outcome = Outcome()
    steps: list[Step] = []
    logged: list[str] = []
    child.start()
    sender.close()
    try:
        with suppress(EOFError):
            while len(steps) < len(_TOPICS):
                match receiver.recv():
                    case Outcome() as checked:
                        outcome = checked
                    case Step() as step:
                        steps.append(_with_messages(step, logged))
                    case text:
                        say(text)
                        logged.append(text)
        child.join(5)
    finally:
        child.kill()
        child.join()
    if unfinished := _TOPICS[len(steps) :]:
        status = child.exitcode or 0
        end = signal.strsignal(-status) if status < 0 else f"status {status}"
        crash = Step(unfinished[0], "FAIL", f"the process ended: {end}")
        steps += [_with_messages(crash, logged), *(_not_run(topic) for topic in unfinished[1:])]
    return replace(outcome, steps=steps)


def _with_messages(step: Step, logged: list[str]) -> Step:
    if step.status != "FAIL":
        return step
    messages = tuple(logged[-_MESSAGES_KEPT:])
    logged.clear()
    return step._replace(messages=messages)


def _not_run(topic: str) -> Step:
    return Step(topic, "skip", "not run, because an earlier step failed")


def _run_steps(host: Host, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    test, blocked = _SelfTest(host, parent), False
    for topic in _TOPICS:
        try:
            step = _not_run(topic) if blocked else Step(topic, *getattr(test, topic.lower())())
        except Exception as error:
            if not isinstance(error, UavdetError):
                parent.send(traceback.format_exc(limit=-3))
            step = Step(topic, "FAIL", one_line(error) or repr(error))
            blocked = topic in ("Detector", "Build", "Probe")
        parent.send(step)


class _SelfTest:
    """One method for each topic, which returns a status and a state."""

    def __init__(self, host: Host, parent: Connection) -> None:
        self._host, self._parent = host, parent
        self._log: Log = parent.send

    def checks(self) -> tuple[str, str]:
        checks = Checks(self._host)
        # The Build step says what becomes of the engine.
        findings = [each for each in checks.findings() if each.topic != "Engine"]
        self._parent.send(Outcome(checks.summary(), findings))
        return "ok", f"{sum(finding.fix is not None for finding in findings)} to fix"

    def detector(self) -> tuple[str, str]:
        self._plan = resolve(Choice(), self._host)
        return "ok", f"{self._plan.describe()}, model hash {self._plan.model.sha256[:8]}"

    def build(self) -> tuple[str, str]:
        if self._plan.backend != "tensorrt":
            return "skip", f"{self._plan.backend} needs no engine"
        return "ok", build_ahead(self._plan, USUAL_CAMERA, self._log).name

    def probe(self) -> tuple[str, str]:
        wanted = self._plan.precision
        with closing(open_plan(self._plan, self._log)) as detector:
            backend = detector.backend
            images = backend.input_buffer(*self._plan.shape())
            precision = backend.precision
            # Run afresh: the stored verdict may be from before a driver's update.
            fault = probe(self._plan.model, images, backend.run, precision)
        self._plan = replace(self._plan, precision=precision)
        if fault:
            return "FAIL", f"{precision} passed once, but now {fault}; delete {cache_dir()}"
        if precision != wanted:
            return "FAIL", f"{wanted} was refused, and {precision} runs in its place"
        return "ok", f"{precision} agrees with the model"

    def accuracy(self) -> tuple[str, str]:
        plan = self._plan
        if not set(GROUPED.rename) <= set(plan.model.info.class_names):
            return "skip", "this model lacks the bundled flight's classes"
        self._log("Scoring the bundled flight")
        flight = open_eval_set(str(share_dir() / DEMO_FOLDER), Where())
        assert flight.source
        flight.source.input_size = plan.input_size
        classes = ClassMap(flight.truth, plan.model.info.class_names, GROUPED)
        with closing(open_plan(plan, self._log)) as detector:
            predictions = run_detector(detector, flight.source, None, whole_curve=True)
        summary = evaluate(flight, predictions, classes, find_protocol("coco")).summary
        ap50 = {name: scores["ap50"] for name, scores in summary["per_class"].items()}
        state = f"AP50 on the bundled flight's {summary['images']} frames: " + ", ".join(
            f"{name} {value:.1f}" for name, value in ap50.items()
        )
        if ap50["vehicles"] >= _LOWEST_VEHICLE_AP50:
            return "ok", state
        return "FAIL", f"{state}; vehicles should reach {_LOWEST_VEHICLE_AP50:g}"

    def speed(self) -> tuple[str, str]:
        camera = f"{USUAL_CAMERA[0]}x{USUAL_CAMERA[1]} at {USUAL_RATE_HZ:g} Hz"
        self._log(f"Timing {camera}")
        speed = measure(self._plan, USUAL_CAMERA, USUAL_RATE_HZ, _TIMED_FRAMES, self._log)
        return "ok", (
            f"{camera} in {speed.precision}: a median of {speed.frame_ms:.1f} ms a frame, "
            f"{speed.network_ms:.1f} in the network; 95% of frames keep up with "
            f"{speed.rate_hz:.1f} Hz"
            + ", so frames would be dropped"
            * (speed.rate_hz < USUAL_RATE_HZ)
        )
