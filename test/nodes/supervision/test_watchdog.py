import subprocess
import sys

import pytest

from uavdet_ros.nodes.supervision.stall import Activity, Limit, Stall

PROGRAM = """
import os, signal, subprocess, threading, time
from uavdet_ros.nodes.common.shutdown import Shutdown
from uavdet_ros.nodes.detector import watched_backend
from uavdet_ros.nodes.supervision.watchdog import start_watchdog

class Backend:
    name = precision = "any"
    def input_buffer(self, *shape): pass
    def run(self): exec(work)

def frame(height, to_do):
    global work
    work = to_do
    backend.input_buffer(height, 64)
    backend.run()

watched_backend._LEAST_LIMIT_S = 0.5
backend = watched_backend.WatchedBackend(Backend())
start_watchdog(Shutdown(None, lambda text: print(text, flush=True)).fail)
"""


def run(frames):
    command = [sys.executable, "-c", PROGRAM + frames]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)


@pytest.mark.parametrize("hang", ["threading.Event().wait()", "while True: pass"])
def test_a_backend_that_blocks_or_spins_ends_its_process_with_status_1(hang):
    done = run(f"frame(64, 'pass'); frame(64, {hang!r})")
    assert done.returncode == 1
    assert done.stdout.startswith("any has hung for")


@pytest.mark.parametrize(
    "frames",
    [
        "frame(64, 'time.sleep(0.9)'); frame(64, 'time.sleep(0.9)')",
        "frame(64, 'pass'); frame(128, 'time.sleep(0.9)')",
        "for tile in range(20): frame(64, 'time.sleep(0.05)')",
        "frame(64, 'pass'); frame(64, '''os.system(f'kill -STOP {os.getpid()}; sleep 1;"
        " kill -CONT {os.getpid()}')''')",
    ],
    ids=["always slow", "a new shape", "many tiles", "suspended"],
)
def test_slow_work_is_not_a_hang(frames):
    done = run(frames)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("states", "share_of_a_core", "hung"),
    [("SS", 0, True), ("SR", 8, True), ("SR", 0.05, False), ("SD", 0, False), ("tt", 0, False)],
    ids=["asleep", "spinning", "waiting for a core", "waiting for the disk", "in a debugger"],
)
def test_five_seconds_count_only_if_the_machine_was_not_the_cause(states, share_of_a_core, hung):
    stall = Stall()
    for tick in range(50):
        stall.tick(Activity(states, tick * 0.1 * share_of_a_core))
    assert stall.exceeds(Limit(1.5, 1.5)) == hung
    assert not stall.exceeds(Limit(5.1, 5.1))
