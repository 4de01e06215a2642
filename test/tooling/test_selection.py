import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

SKIP = "import pytest\ndef test_it(): pytest.skip('no browser')"
SKIP_MODULE = "import pytest\npytest.importorskip('nothing_of_this_name')"
LACKING = "raise ModuleNotFoundError(name={!r})"


@pytest.mark.parametrize(
    ("environment", "ci", "source", "passes"),
    [
        ("jazzy", "", SKIP, True),
        ("jazzy", "true", SKIP, False),
        ("jazzy", "true", SKIP_MODULE, False),
        ("jazzy", "true", LACKING.format("torch"), False),
        ("jetpack", "true", SKIP, False),
        ("jetpack", "true", LACKING.format("torch"), True),
        ("jetpack", "true", "def test_it(): " + LACKING.format("rclpy.node"), True),
        ("jetpack", "true", LACKING.format("onnx"), False),
    ],
)
def test_ci_excuses_only_what_an_environment_lacks_on_purpose(
    tmp_path, environment, ci, source, passes
):
    (tmp_path / "test_case.py").write_text(source)
    (tmp_path / "test_other.py").write_text("def test_other(): pass")
    env = {
        "UAVDET_ENV": environment,
        "CI": ci,
        "PYTHONPATH": str(Path(__file__).parents[1] / "helpers"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "selection"],
        cwd=tmp_path,
        env={**os.environ, **env},
        capture_output=True,
        text=True,
    )
    assert ("1 passed, 1 skipped" if passes else "1 failed" if "def" in source else "1 error") in (
        done.stdout
    )
    assert (done.returncode == 0) == passes
