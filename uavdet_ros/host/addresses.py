"""Host names and IPv4 addresses, as users write them in URLs."""

import re
from ipaddress import IPv4Address

_LABEL = "[A-Za-z0-9_-]{1,63}"
_NAME = re.compile(rf"({_LABEL}\.)*{_LABEL}\.?")
_NUMBERS = re.compile(r"((\d+|0[xX][\da-fA-F]*)(\.|$))+")


def is_host(text: str) -> bool:
    """The resolver would take 192.168.1 for 192.168.0.1, and 192.168.1.010 for 192.168.1.8."""
    if not _NUMBERS.fullmatch(text):
        return bool(_NAME.fullmatch(text))
    try:
        IPv4Address(text)
    except ValueError:
        return False
    return True
