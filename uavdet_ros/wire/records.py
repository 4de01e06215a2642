"""Writes a sequence of messages as CDR from parallel arrays, with no loop over its elements.

The layout comes from the message's definition. Every element gets a row of bytes with room for
its longest strings and its padding. A mask then drops what the element does not use.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype

from uavdet_ros.wire.definitions import typestore

_DEFINITIONS = typestore().fielddefs  # loaded now, so that no frame waits for them


def pack_records(type_name: str, count: int, values: dict[str, Any], offset: int) -> bytes:
    """Return the sequence, with its length, as it is `offset` bytes into a message's body.

    A field's value is one for all elements or an array of `count`; text is bytes. A nested
    message takes its fields in order. What is left out is zero or empty. The type must have a
    field of eight bytes.
    """
    fields, aligned = [], 1
    for data, size in _fields(type_name, values):
        # A field needs no padding after one that is at least as wide.
        alignment = data.itemsize if data.itemsize > aligned else 1
        fields.append((alignment, np.ascontiguousarray(data).view(np.uint8), size))
        aligned = data.itemsize

    def paddings(offsets: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Before each field and, last, from the element's end to a word."""
        for alignment, _, size in [*fields, (8, None, 0)]:
            yield (padding := -offsets & (alignment - 1))
            offsets = offsets + padding + size

    opening = bytes(-offset % 4) + count.to_bytes(4, "little")
    # An eight-byte field realigns an element, so how it ends does not depend on how it starts.
    *_, short = paddings(np.zeros(count, int))
    starts = np.append(offset + len(opening), -short)[:-1]
    width = sum(alignment - 1 + data.shape[1] for alignment, data, _ in fields)
    rows, used = np.zeros((count, width), np.uint8), np.ones((count, width), bool)
    end = 0
    for (alignment, data, size), padding in zip(fields, paddings(starts), strict=False):
        start = end + alignment - 1
        used[:, end:start] = np.arange(alignment - 1) < padding[:, None]
        end = start + data.shape[1]
        rows[:, start:end] = data
        if not isinstance(size, int):
            used[:, start:end] = np.arange(end - start) < size[:, None]
    return opening + rows[used].tobytes()


def _fields(type_name: str, values: Any) -> Iterator[tuple[NDArray[Any], Any]]:
    """Each primitive field as one row or a row an element, and how many of its bytes are used."""
    definition = dict(_DEFINITIONS[type_name][1])
    given = dict(values if isinstance(values, dict) else zip(definition, values, strict=True))
    for name, (kind, what) in definition.items():
        if kind == Nodetype.NAME:
            yield from _fields(what, given.pop(name, {}))
        elif kind == Nodetype.SEQUENCE:
            yield np.zeros((1, 1), "<u4"), 4
        elif what[0] == "string":
            texts = np.array(given.pop(name, b""), ndmin=1)
            letters = texts.astype(f"S{texts.itemsize + 1}")[:, None].view(np.uint8)
            lengths = (letters == 0).argmax(axis=1) + 1
            yield lengths.astype("<u4")[:, None], 4
            yield letters, lengths
        else:
            base, length = (what[0][1][0], what[1]) if kind == Nodetype.ARRAY else (what[0], 1)
            numbers = np.asarray(given.pop(name, [0] * length), base).reshape(-1, length)
            yield numbers, numbers.itemsize * length
    assert not given, f"{type_name} has no field {list(given)}"


def encoded(names: Sequence[str]) -> NDArray[np.bytes_]:
    return np.array([name.encode() for name in names], "S")
