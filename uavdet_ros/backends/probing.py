"""The check that every backend and precision passes before its first use.

The reference is ONNX Runtime with no optimisation. It is checked in turn, against the boxes
that the model gave when it was exported.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.backends.onnx_runtime import open_session, reference_maps
from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement, probe_image
from uavdet_ros.perception.backend import Level


def probe(
    model: ModelFile, images: NDArray[np.uint8], run: Callable[[], list[Level]], precision: str
) -> str | None:
    """Fill a backend's input and run it. Return what is wrong with its outputs, or None."""
    rgb = probe_image(*images.shape[1:3])
    for index, image in enumerate(images):  # each different, in case a batch is mixed up
        image[:] = np.roll(rgb, 17 * index, axis=1)
    found = run()
    for index, image in enumerate(images):
        if fault := disagreement(found, reference_maps(model.graph, image), precision, index):
            return fault
    return None


def check_model(model: ModelFile) -> None:
    """Raise unless the maps and our decoder give the boxes of the file's own decoding."""
    try:
        known = model.known_boxes(lambda graph, inputs: open_session(graph).run(None, inputs))
        fault = known.missing_from(reference_maps(model.graph, known.image()), model.info.head)
    except UavdetError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        fault = f"ONNX Runtime cannot run it ({one_line(error)})"
    if fault:
        raise UavdetError(f"cannot use the model {model.path}: {fault}; copy or export it again")
