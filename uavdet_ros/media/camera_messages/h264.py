"""Notices that H.264 frames are missing, which FFmpeg conceals without saying so.

The syntax is that of ITU-T H.264, sections 7.3.2.1.1 and 7.3.3.
"""

from collections import deque
from statistics import median

_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_MIN_GAPS = 5
_MIN_WRAP_NS = 250_000_000  # a shorter gap may be a driver that stamps packets in bursts


class Continuity:
    """Each reference frame raises `frame_num` by one, so a larger step is a loss."""

    def __init__(self) -> None:
        self._number_bits = 0
        self._reference: int | None = None  # the latest one's frame_num
        self._stamp_ns = 0
        self._gaps_ns: deque[int] = deque(maxlen=30)

    def follows(self, units: list[bytes], stamp_ns: int) -> bool:
        """Take in a frame's NAL units. Tell whether all that it builds on has been seen."""
        gap_ns, self._stamp_ns = abs(stamp_ns - self._stamp_ns), stamp_ns
        period_ns = median(self._gaps_ns) if len(self._gaps_ns) >= _MIN_GAPS else 0
        self._gaps_ns.append(gap_ns)
        try:
            for unit in units:
                kind = unit[0] & 0x1F
                if kind == _SPS:
                    self._number_bits = _frame_num_bits(_Bits(unit[1:1024]))
                elif kind in (_SLICE, _IDR_SLICE) and self._number_bits:
                    # The number wraps, often at 16, so only the stamps show so long a loss.
                    wrap_ns = period_ns * (2**self._number_bits - 1)
                    wrapped = period_ns and gap_ns > max(wrap_ns, _MIN_WRAP_NS)
                    return (self._is_next(unit) and not wrapped) or kind == _IDR_SLICE
        except ValueError:
            pass  # cut short
        return False

    def _is_next(self, unit: bytes) -> bool:
        bits = _Bits(unit[1:32])
        bits.skip_golombs(3)  # first_mb_in_slice, slice_type and pic_parameter_set_id
        number, previous = bits.read(self._number_bits), self._reference
        is_reference = unit[0] & 0x60
        self._reference = number if is_reference else number - 1
        # A frame's second field repeats its number.
        return previous is not None and (number - previous) % 2**self._number_bits <= 1


class _Bits:
    def __init__(self, escaped: bytes) -> None:
        self._text = "".join(f"{byte:08b}" for byte in escaped.replace(b"\0\0\3", b"\0\0"))
        self._position = 0

    def read(self, count: int) -> int:
        self._position += count
        return int(self._text[self._position - count : self._position], 2)

    def golomb(self) -> int:
        zeros = self._text.index("1", self._position) - self._position
        return self.read(2 * zeros + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


def _frame_num_bits(sps: _Bits) -> int:
    profile = sps.read(24) >> 16
    sps.golomb()  # the set's id
    if profile in _HIGH_PROFILES:
        is_444 = sps.golomb() == 3
        if is_444:
            sps.read(1)
        sps.skip_golombs(2)  # bit depths
        sps.read(1)
        has_scaling_lists = sps.read(1)
        for index in range((12 if is_444 else 8) * has_scaling_lists):
            if sps.read(1):
                _skip_scaling_list(sps, 16 if index < 6 else 64)
    bits = sps.golomb() + 4
    if bits > 16:
        raise ValueError("frame_num is too long")
    return bits


def _skip_scaling_list(sps: _Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = sps.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return
