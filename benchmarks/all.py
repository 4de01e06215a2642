"""Runs every benchmark of docs/performance.md, one after the other.

./run python benchmarks/all.py [--frames SOURCE] [--json FILE]
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import HERE, argument_parser, save

BENCHMARKS = ("latency", "host_path", "interfaces", "footage", "scale")


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    frames = ["--frames", options.frames] if options.frames else []
    figures = {}
    with TemporaryDirectory() as folder:
        for name in BENCHMARKS:
            result = Path(folder, f"{name}.json")
            command = [sys.executable, HERE / f"{name}.py", *frames, "--json", result]
            if status := subprocess.run(command, check=False).returncode:
                sys.exit(status)
            figures[name] = json.loads(result.read_text())
            save(figures, options.json)


if __name__ == "__main__":
    main()
