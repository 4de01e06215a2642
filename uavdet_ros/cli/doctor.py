"""`uavdet doctor`: what this machine is and lacks, and whether the detector works on it."""

import json
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from uavdet_ros.cli.options import profile_files
from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.media.outputs import check_output_file

if TYPE_CHECKING:
    from uavdet_ros.cli.checks import Finding
    from uavdet_ros.host.system import Host

_PACKAGES = ("uavdet_ros", "onnx", "openvino", "cuda-bindings")


def doctor(
    full: Annotated[
        bool,
        Option("--full", help="Also build, probe, score and time the model, for a bug report."),
    ] = False,
    root: Annotated[
        Path | None,
        Option(metavar="DIR", help="Read the system's files under this folder instead of /."),
    ] = None,
    json_file: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Also write the findings to this file.")
    ] = None,
) -> None:
    """Check the board, TensorRT, ROS, DDS, models and engines, and say how to fix each problem."""
    from uavdet_ros.cli.checks import Checks
    from uavdet_ros.host.system import Host
    from uavdet_ros.model.catalogue import installed_models

    if root is not None and not root.is_dir():
        raise UavdetError(f"--root is {root}, which is not a folder; give one that stands in for /")
    check_output_file(json_file, *installed_models().values(), *profile_files(), root)
    host = Host.identify(root)
    if full:
        _report_in_full(host, json_file)
        return
    checks = Checks(host)
    findings = checks.findings()
    problems = sum(finding.fix is not None for finding in findings)
    print(*map(_finding_row, findings), sep="\n")
    print(f"{problems} to fix" if problems else "Nothing to fix")
    _write_json(json_file, checks.summary(), findings)


def _report_in_full(host: "Host", json_file: Path | None) -> None:
    from uavdet_ros.cli.self_test import run_self_test
    from uavdet_ros.host.privacy import anonymised

    outcome = run_self_test(host)
    rows = [
        *map(_finding_row, (*_versions(host), *outcome.findings)),
        *(_row(step.status, step.topic, step.state, *step.messages) for step in outcome.steps),
    ]
    print("```text", "uavdet doctor --full", anonymised("\n".join(rows)), "```", sep="\n")
    steps = [step._asdict() for step in outcome.steps]
    _write_json(json_file, {**outcome.summary, "steps": steps}, outcome.findings)
    if failed := [step.topic for step in outcome.steps if step.status == "FAIL"]:
        raise UavdetError(f"failed: {', '.join(failed)}; paste the block above into a bug report")


def _versions(host: "Host") -> list["Finding"]:
    import cv2

    from uavdet_ros.cli.checks import Finding
    from uavdet_ros.host.packages import installed_version

    versions = {name: installed_version(name) for name in _PACKAGES}
    versions |= {"Python": platform.python_version(), "OpenCV": cv2.__version__}
    return [
        Finding("Versions", ", ".join(f"{name} {v}" for name, v in versions.items() if v)),
        Finding("System", host.describe()),
    ]


def _finding_row(finding: "Finding") -> str:
    if finding.fix:
        return _row("FIX", finding.topic, finding.state, f"-> {finding.fix}")
    return _row("ok", finding.topic, finding.state)


def _row(status: str, topic: str, *texts: str) -> str:
    return f"{status:<5}{topic:<14}" + f"\n{'':<19}".join("\n".join(texts).splitlines())


def _write_json(path: Path | None, report: dict[str, Any], findings: list["Finding"]) -> None:
    if path:
        report = {**report, "findings": [finding._asdict() for finding in findings]}
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(report, indent=2) + "\n")
