import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# A key derivation of days stands in for an engine build: C code that no signal interrupts.
STUCK = """
import hashlib
from uavdet_ros.nodes.common.shutdown import Shutdown
Shutdown(0.1, print)
print("building", flush=True)
hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1, 4096)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_process_that_is_stuck_in_a_long_call(number):
    command = ["env", "--default-signal=HUP", sys.executable, "-c", STUCK]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"building\n"
            process.send_signal(number)
            assert process.wait(30) == 0
        finally:
            process.kill()


HANG_UP = """
import signal
from uavdet_ros.nodes.common.shutdown import Shutdown
shutdown = Shutdown(None, print)
signal.raise_signal(signal.SIGHUP)
print(shutdown.requested.wait(0.3))
"""


def test_a_hang_up_stays_ignored_under_nohup():
    command = ["nohup", sys.executable, "-c", HANG_UP]
    assert subprocess.run(command, capture_output=True, timeout=60).stdout == b"False\n"


FAILING_THREAD = """
import threading, time
from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.common.shutdown import Shutdown
Shutdown(0.1, lambda text: print(text, flush=True))
def fail():
    raise {}
threading.Thread(target=fail).start()
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ("UavdetError('no disk')", r"no disk\n"),
        ("KeyError(7)", r"Traceback.*in fail.*KeyError: 7\s+"),
    ],
)
def test_an_exception_in_a_thread_is_logged_and_ends_even_a_stuck_process(error, said):
    command = [sys.executable, "-c", FAILING_THREAD.format(error)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert re.fullmatch(said, done.stdout, re.DOTALL)


@pytest.mark.ros
@pytest.mark.parametrize(
    "script", sorted((Path(__file__).parents[3] / "libexec").iterdir()), ids=lambda path: path.name
)
def test_ctrl_c_during_a_nodes_imports_ends_it_in_silence(script, tmp_path):
    (tmp_path / "rclpy.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    env = {**os.environ, "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
