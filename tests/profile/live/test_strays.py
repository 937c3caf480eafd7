"""A server that answers from another socket than the one that was asked."""

import threading
from contextlib import suppress

import pytest

from netkit import api
from netkit.errors import NegativeAnswerError
from tests.support.hosts import address_of
from tests.support.needs import not_on_windows
from tests.support.profile_servers import profile_in

PROFILE = """schema.type = "Packet"
ping = { request = "ping", reply = "pong", number_field = "number" }
session = { login = [{ send = "hello" }, { expect = "welcome" }], timeout = 0.5 }
"""


@not_on_windows("a second socket on a connected one's port might take its datagrams")
@pytest.mark.parametrize("carrier", ["udp", "kcp"])
def test_each_client_says_what_came_and_from_where(local, tmp_path, carrier):
    asked, other = local.socket(), local.socket()

    def echo():
        with suppress(OSError):
            for _ in range(1000):
                other.sendto(*asked.recvfrom(2000))

    threading.Thread(target=echo, daemon=True).start()
    profile = profile_in(tmp_path, f'carrier = "{carrier}"\n{PROFILE}')
    came = f"(hello) came from {address_of(other)}"
    assert came in local.run(f"ping -c1 {address_of(asked)} --profile", profile).out
    with (
        api.connect(address_of(asked), profile=profile) as client,
        pytest.raises(NegativeAnswerError) as error,
    ):
        client.join()
    assert came in str(error.value)
