"""Seeded random damage to a file's bytes."""

from hypothesis import strategies as st

_WORDS = [
    b"-",
    b".",
    b",",
    b":",
    b"\n",
    b" ",
    b"[",
    b"{",
    b'"',
    b"0",
    b"9" * 400,
    b"1e-50",
    b"1e99",
]
_WORDS += [b"nan", b"null", b"true", b"[]", b"{}", b"~x", b"/", b"\\u0000", b"\\ud800", b"\xc2\xb2"]


@st.composite
def damaged(draw, content, text=False, places=None):
    """Up to three runs of bytes, which start at `places`, are replaced."""
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(places or range(len(content) + 1)))
        new = draw(st.sampled_from(_WORDS) if text else st.binary(min_size=1, max_size=2))
        length = draw(st.sampled_from([0, 1, 2, 4] if text else [len(new)]))
        content[start : start + length] = new
    return bytes(content)
