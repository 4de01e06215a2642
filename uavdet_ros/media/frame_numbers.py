"""Finds lost H.264 frames by their numbers. FFmpeg conceals such a loss, and does not report it."""

import re

_START_CODE = re.compile(b"\0\0\1(?=.)", re.DOTALL)
_SLICE, _IDR_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\3", b"\0\0"))
        self._at = 0

    def fixed(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        return self.fixed(2 * (self._bits.index("1", self._at) - self._at) + 1) - 1


class FrameNumbers:
    """Follows frame_num, of section 7.4.3 of ITU-T H.264, through an Annex B stream."""

    def __init__(self) -> None:
        self._width = 0  # in bits; 0 while unknown, or if the stream may skip numbers
        self._reference: int | None = None

    @property
    def count(self) -> int:
        """After how many frames the number repeats. While that is unknown, the least possible."""
        return 1 << max(self._width, 4)

    def skipped_before(self, data: bytes) -> bool:
        """Take in a frame or parameter sets. Return whether a reference frame is missing."""
        try:
            for start in _START_CODE.finditer(data):
                header, body = data[start.end()], start.end() + 1
                if header & 31 == _SEQUENCE_PARAMETERS:
                    self._width = _width_of_numbers(_Bits(data[body : body + 512]))
                elif header & 31 in (_SLICE, _IDR_SLICE) and self._width:
                    return self._skipped(header, _Bits(data[body : body + 16]))
        except ValueError:  # a header is cut short
            return True
        return False

    def _skipped(self, header: int, bits: _Bits) -> bool:
        for _ in range(3):  # the first macroblock, the slice's type and its parameter set
            bits.golomb()
        number, previous = bits.fixed(self._width), self._reference
        is_reference = header >> 5
        self._reference = number if is_reference else number - 1
        if previous is None or header & 31 == _IDR_SLICE:
            return False
        return (number - previous) % (1 << self._width) > 1


def _width_of_numbers(bits: _Bits) -> int:
    """Read a sequence parameter set, by section 7.3.2.1.1."""
    profile = bits.fixed(24) >> 16
    bits.golomb()
    if profile in _HIGH_PROFILES:
        if bits.golomb() == 3:  # 4:4:4, whose slices have another layout
            return 0
        bits.golomb(), bits.golomb(), bits.fixed(1)
        for size in [16] * 6 + [64] * 2 if bits.fixed(1) else ():
            _skip_scaling_list(bits, size if bits.fixed(1) else 0)
    width, order_type = bits.golomb() + 4, bits.golomb()
    if order_type == 0:
        bits.golomb()
    elif order_type == 1:
        bits.fixed(1), bits.golomb(), bits.golomb()
        for _ in range(bits.golomb()):
            bits.golomb()
    bits.golomb()
    gaps_allowed = bits.fixed(1)
    return 0 if gaps_allowed or width > 16 else width


def _skip_scaling_list(bits: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if scale == 0:
            return
