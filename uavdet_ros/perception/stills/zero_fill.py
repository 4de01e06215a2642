"""Notices a file whose end was never written, as after a loss of power or an interrupted copy.

Such a file has its full length, but ends in zeros, which formats without a checksum decode.
"""

import numpy as np

# A plain area of a lossy image is coded as zeros too, at up to 0.004 bytes a pixel.
_PLAIN_BYTES_PER_PIXEL, _PADDING_BYTES = 0.005, 16
_LEAST_LOST_BYTES, _LEAST_BRIGHTNESS, _LEAST_FILLED = 4, 16, 0.75


def trailing_zeros(data: bytes) -> int:
    return len(data) - len(data.rstrip(b"\0")) if data.endswith(b"\0") else 0


def coding_ends_early(data: bytes, size: tuple[int, int], exif: bytes) -> bool:
    """For compressed pixels. The EXIF may come last, and have zeros for padding."""
    plain = _PADDING_BYTES + _PLAIN_BYTES_PER_PIXEL * size[0] * size[1]
    return trailing_zeros(data) > plain + trailing_zeros(exif)


def rows_end_early(data: bytes, row_bytes: int) -> bool:
    """For uncompressed rows that end the file. Zeros are black there, and a margin may be black.

    A margin begins with a whole row, or follows the edge of the row above. Lost bytes begin
    anywhere in a row, under pixels that go on.
    """
    if row_bytes < 1 or not data.endswith(bytes(row_bytes)):
        return False
    zeros = trailing_zeros(data)
    lost, start = zeros % row_bytes, len(data) - zeros - row_bytes
    if lost < _LEAST_LOST_BYTES or start < row_bytes:
        return False
    above = np.frombuffer(data, np.uint8, lost, start)
    return bool(above.mean() >= _LEAST_BRIGHTNESS and (above > 0).mean() >= _LEAST_FILLED)
