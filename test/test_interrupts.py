import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from uavdet_ros import interrupts
from uavdet_ros.interrupts import Interrupted, Stop

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
COMMAND = """
import itertools, pathlib, signal, sys, time, typer
from uavdet_ros.cli.console import run_app, say
from uavdet_ros.interrupts import Stop
signal.signal(signal.SIGHUP, signal.SIG_DFL)
app = typer.Typer()

@app.command()
def work(result: pathlib.Path):
    with Stop() as stop:
        for _ in stop.during(time.sleep(0.01) for _ in itertools.count()):
            print("working")
        say("stopped")
        print("stopped")
        result.write_text("kept")

run_app(app, "work")
"""


@pytest.fixture(autouse=True)
def hangups_are_not_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_lets_the_item_finish_and_the_results_be_saved(number):
    done, before = [], signal.getsignal(number)
    with pytest.raises(Interrupted) as caught, Stop() as stop:
        for item in stop.during(range(9)):
            if item == 1:
                signal.raise_signal(number)
            done.append(item)
        signal.raise_signal(number)
        done.append(stop.requested)
    assert (done, caught.value.status) == ([0, 1, True], 128 + number)
    assert signal.getsignal(number) == before


def test_a_signal_ends_a_wait_for_the_next_item():
    def silent():
        yield 1
        signal.raise_signal(signal.SIGTERM)
        time.sleep(600)

    with pytest.raises(Interrupted), Stop() as stop:
        done = list(stop.during(silent()))
    assert done == [1]


def test_a_later_ctrl_c_does_not_wait(monkeypatch):
    with pytest.raises(Interrupted), Stop():
        signal.raise_signal(signal.SIGINT)
        monkeypatch.setattr(interrupts, "_REPEAT_S", -1)
        signal.raise_signal(signal.SIGINT)
        pytest.fail("it went on")


def test_under_nohup_a_hangup_changes_nothing():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with Stop() as stop:
        signal.raise_signal(signal.SIGHUP)
    assert not stop.requested


def test_results_are_saved_when_the_terminal_is_gone(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", COMMAND, tmp_path / "result"]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        assert os.read(ours, 7) == b"working"
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 129
    assert (tmp_path / "result").read_text() == "kept"
