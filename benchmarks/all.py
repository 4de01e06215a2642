"""Runs every benchmark of speed, one after the other.

./run python benchmarks/all.py [--frames SOURCE] [--train DATA --val DATA] [--json FILE]
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import HERE, VISDRONE, argument_parser, progress, save, stay_on_this_machine

SAVED = ("latency", "host_path", "interfaces", "footage", "scale")


def run(name: str, *words: str | Path) -> None:
    progress(f"benchmarks/{name}.py")
    if status := subprocess.run([sys.executable, HERE / f"{name}.py", *words]).returncode:
        sys.exit(status)


def main() -> None:
    parser = argument_parser(__doc__)
    for name, folder in (("train", "train-sample"), ("val", "val")):
        default = VISDRONE.with_name(folder)
        parser.add_argument(f"--{name}", type=Path, default=default, help="a set of VisDrone's")
    options, figures = parser.parse_args(), {}
    for folder in (options.train, options.val):
        if not folder.exists():
            parser.error(f"{folder} does not exist; give --train and --val sets of VisDrone's")
    frames = ["--frames", options.frames] if options.frames else []
    own = {
        "latency": ["--calibration", options.train, "--validation", options.val],
        "interfaces": ["--data", options.val],
    }
    stay_on_this_machine()
    with TemporaryDirectory() as scratch:
        for name in SAVED:
            result = Path(scratch, f"{name}.json")
            run(name, *frames, *own.get(name, []), "--json", result)
            figures[name] = json.loads(result.read_text())
            save(figures, options.json)
    run("tracking", "speed")
    run("objects", "speed")
    run("ground_node", "--hours", "0")
    run("tiling", "time", options.val)
    run("scoring", "speed", options.val)
    run("training", options.train, "--repeats", "3")


if __name__ == "__main__":
    main()
