"""Each frame gets the calibration that it was taken with."""

from types import SimpleNamespace

import numpy as np
import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.calibration import Calibrations, pinhole, read_calibration

SECOND = 10**9
RAY = np.array([[0.1, 0, 1]])
FILE = """image_width: 1280
image_height: 720
camera_name: narrow_stereo
camera_matrix: {rows: 3, cols: 3, data: [1e3, 0, 639.5, 0, 1000., 359.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-1, 0, 0, 0, 0]}
projection_matrix: {rows: 3, cols: 4, data: [900, 0, 639.5, 0, 0, 900, 359.5, 0, 0, 0, 1, 0]}
"""


def info(focal_px):
    return SimpleNamespace(
        **dict(width=1280, height=720, binning_x=0, binning_y=0, d=[], distortion_model=""),  # noqa: C408
        k=[focal_px, 0, 639.5, 0, focal_px, 359.5, 0, 0, 1],
        p=[0] * 12,
        roi=SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0),
    )


def test_a_zoom_cameras_frame_gets_its_own_calibration_while_those_keep_coming():
    calibrations = Calibrations(rectified=False)
    for second in (1, 2, 3):
        calibrations.add(second * SECOND, info(1000 * second))
    seen = [calibrations.at(second * SECOND).pixels(RAY)[0, 0] for second in (0, 1, 2, 3)]
    assert seen == [740, 740, 840, 940]
    with pytest.raises(UavdetError, match=r"zooms, and its newest CameraInfo is 2\.0 s older"):
        calibrations.at(5 * SECOND)


def test_a_fixed_lenss_calibration_never_expires():
    calibrations = Calibrations(rectified=False)
    for second in (1, 2, 3):
        calibrations.add(second * SECOND, info(1000))
    assert calibrations.at(1000 * SECOND).pixels(RAY)[0, 0] == 740


def test_a_field_of_view_reaches_the_images_edges():
    edges = pinhole(90, (640, 480)).pixels(np.array([[-1.0, 0, 1], [1, 0, 1]]))
    np.testing.assert_allclose(edges, [[0, 240], [640, 240]], atol=1e-9)


def test_a_calibration_file_serves_raw_and_rectified_images(tmp_path):
    (tmp_path / "ost.yaml").write_text(FILE)
    seen = [read_calibration(tmp_path / "ost.yaml", each).pixels(RAY)[0, 0] for each in (0, 1)]
    assert seen == pytest.approx([739, 730])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FILE.replace("image_width", "width"), "it lacks 'image_width'"),
        (FILE.replace("1e3", "0"), "not calibrated"),
        (FILE.replace("1e3, ", ""), "8 numbers, not 9"),
        (FILE.replace("1280", "0"), "impossible"),
        (FILE.replace("1280", ".inf"), "impossible"),
        ("", "not a YAML mapping"),
        ("{", "cannot use"),
    ],
)
def test_a_file_that_is_no_calibration_is_refused(tmp_path, text, cause):
    (tmp_path / "ost.yaml").write_text(text)
    with pytest.raises(UavdetError, match=cause):
        read_calibration(tmp_path / "ost.yaml", False)
