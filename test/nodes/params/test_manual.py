import re
import runpy
from pathlib import Path

from uavdet_ros.nodes.detector.health import COUNTS, FrameTiming
from uavdet_ros.nodes.params.parameters import LAUNCH_ARGUMENTS
from uavdet_ros.nodes.params.params_file import read_params_file

ROOT = Path(__file__).resolve().parents[3]
PAGE = (ROOT / "docs/node.md").read_text()


def test_the_tables_are_current():
    with_tables = runpy.run_path(str(ROOT / "tools/node_tables.py"))["with_tables"]
    assert with_tables(PAGE) == PAGE, "run: ./run python tools/node_tables.py"


def test_every_argument_and_diagnostic_figure_is_described():
    names = [*LAUNCH_ARGUMENTS, *FrameTiming._fields, *(f"frames_{count}" for count in COUNTS)]
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_the_example_parameter_file_is_accepted(tmp_path):
    (tmp_path / "params.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert read_params_file(tmp_path / "params.yaml", "/uavdet")["detector"]["classes"]
