import subprocess
import sys

import pytest

SCRIPT = """
import gc, signal, sys
from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.perception.frame import Frame
import numpy as np

detectors = [open_detector(Choice(model=sys.argv[1], backend="openvino"), print) for _ in range(2)]
for index in range(2):
    detectors[index].detect(Frame(np.zeros((64, 64, 3), np.uint8)))
while detectors:
    detectors.pop(0).close()
    gc.collect()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.slow
def test_ctrl_c_still_works_after_two_openvino_detectors_close_oldest_first(small_model):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, small_model], text=True)
    assert output.splitlines()[-1] == "interrupted"
