"""A run, how far it has come, and the file from which it goes on."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from uavdet_ros.errors import UavdetError
from uavdet_train.data.aims import FalseAlarm
from uavdet_train.data.mix import Mix
from uavdet_train.recipes import Recipe
from uavdet_train.training.journal import Row
from uavdet_train.training.learner import Learner
from uavdet_train.weights import Description, read_tensors, write_tensors

CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Run:
    """What to train and for how long. The same `Run` again goes on from its checkpoint."""

    variant: str
    recipe: Recipe
    mix: Mix
    folder: Path
    minutes: float | None = None  # for all its phases, in place of the recipe's epochs
    stretch_minutes: float = math.inf  # stop with a checkpoint after this long
    validations: int = 4
    compiled: bool = False

    @property
    def description(self) -> Description:
        mix = self.mix
        return Description(self.variant, mix.class_names, self.recipe.input_size, mix.describe())

    def steps_per_epoch(self, processes: int) -> float:
        return len(self.mix) / (self.recipe.batch * processes)

    def progress_by_epochs(self, step: int, processes: int) -> float:
        return min(1.0, step / math.ceil(self.recipe.epochs * self.steps_per_epoch(processes)))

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
    progress: float = 0.0  # from 0 to 1, which the rate's schedule follows
    scored_at: float = 0.0  # the progress at the last scoring
    scored_images: int | None = None  # of each set, once a time limit has settled that; 0: none yet


def seconds_spent(folder: Path) -> float:
    file = folder / CHECKPOINT
    return float(read_tensors(file, "checkpoint")[1]["at"]["seconds"]) if file.exists() else 0.0


def is_unfinished(folder: Path) -> bool:
    file = folder / CHECKPOINT
    return file.exists() and read_tensors(file, "checkpoint")[1]["at"].get("progress", 1) < 1


def write_checkpoint(run: Run, learner: Learner, position: Position, processes: int) -> None:
    facts = {"run": run.identity(processes), "at": asdict(position)}
    write_tensors(run.folder / CHECKPOINT, "checkpoint", learner.state(), facts)


def resume(run: Run, learner: Learner, processes: int) -> Position:
    if not (run.folder / CHECKPOINT).exists():
        return Position()
    state, facts = read_tensors(run.folder / CHECKPOINT, "checkpoint")
    for name, value in run.identity(processes).items():
        if facts["run"].get(name, value) != value:
            raise UavdetError(
                f"{run.folder} holds a run with {name} {facts['run'][name]}, not {value}; "
                "repeat its command to go on with it, or give another --out"
            )
    learner.load_state(state)
    position = Position(**facts["at"])
    if "progress" not in facts["at"]:  # written by 0.1.0, which scored on every image
        position.progress = position.scored_at = (
            min(1.0, position.seconds / (60 * run.minutes))
            if run.minutes
            else run.progress_by_epochs(position.step, processes)
        )
        if any("ap" in row for row in position.history):
            position.scored_images = max(len(p.val.images) for p in run.mix.parts if p.val)
    return position
