"""A target makes one input from a source of randomness. So a seed is all that repeats a fault."""

import signal
from contextlib import suppress
from random import Random

from netkit.errors import NetkitError
from tests.fuzz import arq, captures, carriers, datagrams, grpc, lan_games, learning, tls, typed

TARGETS = {
    target.__name__: target
    for module in (arq, captures, datagrams, lan_games, carriers, grpc, tls, typed, learning)
    for target in module.TARGETS
}

_CPU_SECONDS = 10


class Hang(BaseException):
    """Not an Exception, which the code under test might catch."""


def _interrupt(*_):
    raise Hang


def _limit_cpu(seconds):
    if hasattr(signal, "setitimer"):  # on Windows, a hang stays one
        signal.signal(signal.SIGVTALRM, _interrupt)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def run(name, seed):
    """Whether the input was accepted. Anything but that or a NetkitError is a fault."""
    _limit_cpu(_CPU_SECONDS)
    try:
        with suppress(NetkitError):
            TARGETS[name](Random(seed))
            return True
        return False
    finally:
        _limit_cpu(0)
