"""vision_msgs/Detection2DArray to and from arrays.

A serialised Detection2D with one hypothesis is a header, the hypothesis count and class_id,
then 8-byte words: score, pose (7), covariance (36), centre x, y and angle, size x and y, and
last the id. Boxes share all but a few of the words, so only those are written for each.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.frame import BadFrame
from uavdet_ros.wire.cdr import PREAMBLE, Bytes, Reader, pack_string, pack_uint32
from uavdet_ros.wire.header import Header, pack_header, unpack_header

UNLABELLED = "unlabelled"  # the class of a detection that has no hypothesis

_POSE_WORDS = 7 + 36
_WORDS = np.zeros(1 + _POSE_WORDS + 5, "<f8")
_WORDS[7] = 1  # the pose's orientation.w: the default quaternion is the identity
_BOX_WORDS = np.r_[0, 1 + _POSE_WORDS : len(_WORDS)]  # score, centre x and y, angle, size x and y
_UPRIGHT_WORDS = np.delete(_BOX_WORDS, 3)[:, None]
_NO_ID = pack_string("")
_LONGEST_PLAIN_TEXT = 256


class _Columns(NamedTuple):
    names: NDArray[Any]  # of bytes, as are the ids
    numbers: NDArray[np.float64]  # (N, 6): score, centre x and y, angle, size x and y
    ids: NDArray[Any]


class DetectionWriter:
    """Serialises detections whose `classes` index `class_names`."""

    def __init__(self, class_names: Sequence[str]) -> None:
        labels = [pack_uint32(1) + pack_string(name) for name in class_names]
        # From a detection's header to its id, by where that header ends: on a word or halfway.
        words = _WORDS.tobytes()
        bodies = [[each + bytes((at + len(each)) % 8) + words for each in labels] for at in (0, 4)]
        self._bodies = np.array(bodies, object)
        self._sizes = np.array([[len(body) for body in row] for row in bodies])

    def write(
        self,
        header: Header,
        detections: Detections,
        ids: Sequence[object] | None = None,
        poses: ArrayLike | None = None,
    ) -> bytes:
        """`poses` are (N, 7): each hypothesis's position and quaternion."""
        packed, count = pack_header(header), len(detections)
        opening = packed + pack_uint32(count)
        if not count:
            return PREAMBLE + opening
        # Each body follows the previous detection's id, or the opening, and then a header.
        leads = np.full(count, len(_NO_ID) + len(packed))
        if ids is not None:
            tails = [pack_string(str(each)) for each in ids]
            leads[1:] = [len(tail) + len(packed) for tail in tails[:-1]]
        leads[0] = len(opening) + len(packed)
        chosen = leads // 4 % 2, detections.classes
        bodies = self._bodies[chosen].tolist()
        bodies[0] = PREAMBLE + opening + packed + bodies[0]
        if ids is None:
            bodies[-1] += _NO_ID
            message = bytearray(_NO_ID + packed).join(bodies)
        else:
            message = bytearray(packed).join(map(bytes.__add__, bodies, tails))

        x1, y1, x2, y2 = detections.xyxy.T.astype(np.float64)
        values = (detections.scores, (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
        starts = (leads + self._sizes[chosen]).cumsum() // 8 - len(_WORDS)
        words = np.frombuffer(message, "<f8", starts[-1] + len(_WORDS), len(PREAMBLE))
        words[starts + _UPRIGHT_WORDS] = values
        if poses is not None:
            words[starts[:, None] + np.arange(1, 8)] = poses
        return bytes(message)


def read_detections(cdr: Bytes) -> tuple[Header, Detections, tuple[str, ...]]:
    """Read any node's array; return its header, its boxes and the names that `classes` index.

    A detection takes its best hypothesis, and a rotated box becomes the upright box around it.
    """
    return read_tracks(cdr)[:3]


def read_tracks(cdr: Bytes) -> tuple[Header, Detections, tuple[str, ...], NDArray[Any]]:
    """As `read_detections`, with each detection's id as bytes."""
    reader = Reader(cdr)
    header = unpack_header(reader)
    count = reader.length()
    columns = _read_plain(cdr, header, count, reader.offset) or _read_any(reader, count)
    names, first, ranks = np.unique(columns.names, return_index=True, return_inverse=True)
    order = first.argsort()
    classes = order.argsort().astype(np.int32)[ranks]
    scores, x, y, angle, size_x, size_y = columns.numbers.T
    with np.errstate(invalid="ignore", over="ignore"):
        cos, sin = np.abs(np.cos(angle)), np.abs(np.sin(angle))
        half_x, half_y = (size_x * cos + size_y * sin) / 2, (size_x * sin + size_y * cos) / 2
        xyxy = np.stack([x - half_x, y - half_y, x + half_x, y + half_y], axis=1)
        detections = Detections(xyxy, scores, classes)
    if not (np.isfinite(detections.xyxy).all() and np.isfinite(detections.scores).all()):
        raise BadFrame("a detection's box or score is NaN or infinite; check its publisher")
    texts = tuple(name.decode(errors="replace") for name in names[order].tolist())
    return header, detections, texts, columns.ids


def _read_plain(cdr: Bytes, header: Header, count: int, offset: int) -> _Columns | None:
    """Read all detections at once, if each has the array's header and one hypothesis.

    They are found by that header, and trusted only if each ends where the next begins.
    """
    if not count or bytes(cdr[:2]) != PREAMBLE[:2]:
        return None
    body = np.frombuffer(cdr, np.uint8, offset=len(PREAMBLE))
    quads = body[: len(body) // 4 * 4].view("<u4")
    opening = np.frombuffer(pack_header(header), "<u4")
    starts = offset // 4 + np.flatnonzero(quads[offset // 4 + 2 :] == opening[2])
    starts = starts[(quads[starts] == opening[0]) & (quads[starts + 1] == opening[1])]
    if len(starts) != count or starts[0] * 4 != offset:
        return None

    def at(places: NDArray[Any]) -> NDArray[np.int64]:
        return quads.take(places, mode="clip").astype(np.int64)

    name_at = starts + len(opening) + 1
    score_at = (4 * name_at + 4 + at(name_at) + 7) // 8
    id_at = 2 * (score_at + len(_WORDS))
    ends = 4 * id_at + 4 + at(id_at)
    if not (
        (at(name_at - 1) == 1).all()
        and ((ends[:-1] + 3) // 4 == starts[1:]).all()
        and ends[-1] <= len(body)
        and max(at(name_at).max(), at(id_at).max()) <= _LONGEST_PLAIN_TEXT
    ):
        return None

    def texts(places: NDArray[Any]) -> NDArray[np.bytes_]:
        lengths = at(places)[:, None]
        within = np.arange(int(lengths.max(initial=1)))
        letters = body.take(4 * places[:, None] + 4 + within, mode="clip") * (within < lengths)
        letters *= np.logical_and.accumulate(letters, axis=1)
        strings: NDArray[np.bytes_] = letters.view(f"S{len(within)}")[:, 0]
        return strings

    words = body[: len(body) // 8 * 8].view("<f8")
    numbers = words[score_at[:, None] + _BOX_WORDS]
    return _Columns(texts(name_at), numbers, texts(id_at))


def _read_any(reader: Reader, count: int) -> _Columns:
    names, rows, ids = [], [], []
    for _ in range(count):
        reader.take(8, alignment=4)  # stamp
        reader.octets()  # frame_id
        name, score = _best_hypothesis(reader)
        names.append(name.encode())
        rows.append((score, *reader.fields("5d", 8)))
        ids.append(reader.string().encode())
    return _Columns(np.array(names, object), np.array(rows).reshape(-1, 6), np.array(ids, object))


def _best_hypothesis(reader: Reader) -> tuple[str, float]:
    best = (UNLABELLED, 0.0)
    for index in range(reader.length()):
        name = reader.string()
        (score,) = reader.fields("d", alignment=8)
        reader.take(8 * _POSE_WORDS)
        if index == 0 or score > best[1]:
            best = (name, score)
    return best
