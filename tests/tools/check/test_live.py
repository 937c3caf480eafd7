import socket
from functools import cache

import pytest

from netkit.conformance.judge import CheckOptions
from netkit.engine import runner
from netkit.engine.target import parse_target
from netkit.errors import NetkitError
from netkit.tools.check import check_server, live
from tests.support.hosts import address_of


def test_a_slow_import_is_no_stall(local, monkeypatch):
    now, load_class = [0.0], runner.load_class

    @cache
    def load_slowly(name):
        now[0] += 5
        return load_class(name)

    monkeypatch.setattr(live, "clock", lambda: now[0])
    monkeypatch.setattr(runner, "load_class", load_slowly)
    target = parse_target(f"duxit://{address_of(local.socket(kind=socket.SOCK_STREAM))}", None)
    events = []
    with pytest.raises(NetkitError, match="port closed"):
        check_server(target, CheckOptions(), None, events.append, signals=False)
    assert (now, events) == ([5], [])
