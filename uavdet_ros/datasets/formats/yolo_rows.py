"""A YOLO row: a class, then a box or a polygon as fractions of the image, then what tools add."""

from collections.abc import Sequence

from uavdet_ros.datasets.formats import visdrone
from uavdet_ros.datasets.formats.rows import ParseRow, Row, around, check_unscored, numbers

_LARGEST_FRACTION = 2  # boxes overhang a little; more than this is pixels


def row_parser(class_ids: Sequence[int], keypoint_values: int = 0) -> ParseRow:
    """`class_ids` has each class's number. Each box is followed by `keypoint_values` values."""
    indices = {number: index for index, number in enumerate(class_ids)}

    def parse(line: str, width: int, height: int) -> Row:
        fields = line.replace(",", ".").split()  # spaces separate, so a comma is a decimal one
        if len(fields) < 5 or visdrone.is_row(line):
            if line.count(",") == 7:
                visdrone.parse_row(line, width, height)  # says so if these are results
            raise ValueError(f"expected class cx cy w h, found {line[:60]!r}")
        number, *values = numbers(fields)
        values = _shape(values, fields[-1], keypoint_values)
        if number not in indices:
            known = f"{min(indices, default=0)} to {max(indices, default=0)}"
            raise ValueError(f"class {number:g} is not one of the set's, {known}")
        if max(map(abs, values)) > _LARGEST_FRACTION:
            raise ValueError("the values are not fractions of the image's size")
        values = [value * (width, height)[i % 2] for i, value in enumerate(values)]
        if len(values) > 4:
            return around(values, indices[int(number)])
        x, y, w, h = values
        return Row(x - w / 2, y - h / 2, x + w / 2, y + h / 2, indices[int(number)])

    return parse


def _shape(values: list[float], last: str, keypoint_values: int) -> list[float]:
    """The box or polygon alone. After it may come keypoints, a score, and a track's id."""
    if keypoint_values and len(values) > 4:
        if not 0 <= len(values) - 4 - keypoint_values <= 2:
            raise ValueError(f"expected a box and the {keypoint_values} values of `kpt_shape`")
        shape, extra = values[:4], values[4 + keypoint_values :]
    elif _has_keypoints(values):
        shape, extra = values[:4], []
    elif len(values) % 2:
        shape, extra = values[:-1], values[-1:]
    elif len(values) > 4 and last.isdecimal() and values[-1] > 1 and max(values[:-1]) <= 1:
        shape, extra = values[:-2], values[-2:]
    elif len(values) == 6 and last == "1":
        raise ValueError("this may be a triangle, or a box with a score and the track id 1")
    else:
        shape, extra = values, []
    if extra and not extra[0].is_integer():
        check_unscored({"score": extra[0]})
        raise ValueError(f"{extra[0]:g} follows the box: a score or a rotation, not a track's id")
    return shape


def _has_keypoints(values: list[float]) -> bool:
    """Label Studio states no `kpt_shape`. Its points are x, y and 2, or all 0 where absent."""
    points = values[4:]
    flags = set(points[2::3])
    return len(points) % 3 == 0 and flags <= {0, 1, 2} and (2 in flags or not any(points))
