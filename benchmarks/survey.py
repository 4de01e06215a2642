"""Time `uavdet survey` against the network alone, on the same frames.

    ./run python benchmarks/survey.py SOURCE [the survey's options]

The clock runs from the first frame's boxes until the results are written.
"""

import resource
import sys
import time
from tempfile import TemporaryDirectory

from common import show
from typer.main import get_command

from uavdet_ros.cli.main import app
from uavdet_ros.perception.detector import Detector


def measure(words: list[str]) -> dict[str, dict[str, float]]:
    detect, started, network_s = Detector.detect, [], []

    def timed(detector: Detector, *given):
        result = detect(detector, *given)
        if started:
            network_s.append(result.network_ms / 1e3)
        else:  # the first frame compiles the network
            started.append(time.perf_counter())
        return result

    Detector.detect = timed
    with TemporaryDirectory() as out:
        get_command(app).main(["survey", *words, "--out", out], standalone_mode=False)
        spent_s = time.perf_counter() - started[0]
    return {
        words[0]: {
            "frames a second": len(network_s) / spent_s,
            "the network alone": len(network_s) / sum(network_s),
            "% of that": 100 * sum(network_s) / spent_s,
            "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        }
    }


if __name__ == "__main__":
    show("Survey", measure(sys.argv[1:]))
