"""The error that users can act on."""


class UavdetError(Exception):
    """Bad input or set-up. The message is one line naming the cause and the remedy."""


def one_line(error: object) -> str:
    """Return a library's complaint in a form that fits inside one of ours."""
    text = " ".join(str(error).split())
    return text if len(text) <= 400 else f"{text[:140]} ... {text[-260:]}"
