"""The errors that users can act on."""


class UavdetError(Exception):
    """Bad input or set-up. The message is one line naming the cause and the remedy."""


class GpuLost(UavdetError):
    """The GPU has hung, or failed in a way that CUDA cannot undo. Only a new process can use it."""


class WrongType(UavdetError, TypeError):
    """A program passed an argument of the wrong type."""


def one_line(error: object) -> str:
    """Return a library's complaint in a form that fits inside one of ours."""
    text = " ".join(str(error).split())
    return text if len(text) <= 400 else f"{text[:140]} ... {text[-260:]}"
