"""Failures that end a command. Each says what happened, where, and what to do next."""

from collections.abc import Iterable


class NetkitError(Exception):
    exit_code: int


class NegativeAnswerError(NetkitError):
    """The command ran, and the answer is no: no reply, nothing found, a missed threshold."""

    exit_code = 1


class DamagedCaptureError(NegativeAnswerError):
    """Raised after the capture's whole packets have been delivered."""


class UsageError(NetkitError):
    """A bad argument, file format or schema, or a selection that matches nothing."""

    exit_code = 2


class CannotRunError(NetkitError):
    """The system refused: permission, a busy port, I/O."""

    exit_code = 3


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one if it looks misspelt."""
    from difflib import get_close_matches

    choices = list(known)
    if close := get_close_matches(name, choices, n=1, cutoff=0.7):
        return UsageError(f"unknown {kind} '{name}'; did you mean '{close[0]}'?")
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return UsageError(f"unknown {kind} '{name}'; choose from: {listed or '(none)'}")


def refused_path(status: int, path: str) -> str:
    """An HTTP status and the path that got it. A 200 refuses a WebSocket, with a web page."""
    text = f"status {status} for the path {path}"
    advice = "give another as HOST:PORT/PATH, or as path under [route] in a profile"
    return f"{text} ({advice})" if status in (200, 404) else text
