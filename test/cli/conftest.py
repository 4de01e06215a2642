import json
import signal
import sys
from typing import NamedTuple

import cv2
import pytest
from small_model import picture

from uavdet_ros.cli.main import main
from uavdet_ros.media.video_writer import VideoWriter

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, small_model):
    """Run `uavdet` in this process and in tmp_path, with a small model unless another is named."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "")  # the command leaves the allocator alone
    handlers = {number: signal.signal(number, signal.SIG_DFL) for number in SIGNALS}

    def run(text):
        verb, *words = text.split()
        has_model = verb in ("detect", "eval") and "--predictions" not in words
        model = ["--model", str(small_model), "--backend", "onnxruntime"] if has_model else []
        monkeypatch.setattr(sys, "argv", ["uavdet", verb, *model, *words])
        with pytest.raises(SystemExit) as end:
            main()
        return Done(end.value.code, *capsys.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def footage(tmp_path):
    """Write an image, or a video at 10 Hz, under each name. No two frames show the same ground."""
    ground = picture(180, 3200)
    views = (ground[:, left : left + 320].copy() for left in range(0, 2880, 100))

    def write(*names, frames=3):
        for path in (tmp_path / name for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix in (".mp4", ".mov"):
                with VideoWriter(path, 10) as video:
                    for _ in range(frames):
                        video.write(next(views))
            else:
                cv2.imwrite(str(path), next(views))

    return write
