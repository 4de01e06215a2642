import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# A key derivation of days stands in for an engine build: C code that no signal interrupts.
STUCK = """
import hashlib
from uavdet_ros.nodes.common.shutdown import stop_request
stop_request(0.1)
print("building", flush=True)
hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1, 4096)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_process_that_is_stuck_in_a_long_call(number):
    with subprocess.Popen([sys.executable, "-c", STUCK], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"building\n"
            process.send_signal(number)
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    "script", sorted((Path(__file__).parents[3] / "libexec").iterdir()), ids=lambda path: path.name
)
def test_ctrl_c_during_a_nodes_imports_ends_it_in_silence(script, tmp_path):
    (tmp_path / "rclpy.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    env = {**os.environ, "PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
