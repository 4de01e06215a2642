"""`uavdet doctor`: what this machine is and lacks."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.media.outputs import check_output_file


def doctor(
    root: Annotated[
        Path | None, Option(metavar="DIR", help="A folder that stands in for /.")
    ] = None,
    json_file: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Also write the findings here.")
    ] = None,
) -> None:
    """Check the board, TensorRT, ROS, DDS, models and engines, and name each problem's fix."""
    from uavdet_ros.cli.checks import Checks
    from uavdet_ros.host.system import Host

    if root is not None and not root.is_dir():
        raise UavdetError(f"--root is {root}, which is not a folder; give one that stands in for /")
    check_output_file(json_file)
    checks = Checks(Host.identify(root))
    findings = checks.findings()
    for topic, state, fix in findings:
        print(f"{'FIX' if fix else 'ok':<4}{topic:<14}{state}")
        if fix:
            print(f"{'':<18}-> {fix}")
    problems = sum(finding.fix is not None for finding in findings)
    print(f"{problems} to fix" if problems else "Nothing to fix")
    if json_file:
        report = {**checks.summary(), "findings": [finding._asdict() for finding in findings]}
        with atomic_path(json_file) as partial:
            partial.write_text(json.dumps(report, indent=2) + "\n")
