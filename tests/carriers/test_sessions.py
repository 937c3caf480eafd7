"""Clients and scenarios of web games, which do no I/O and so run on a simulated network."""

import pytest

from netkit import registry
from netkit.core.commands import HttpResponse
from netkit.core.session import Peer
from netkit.errors import NegativeAnswerError
from tests.support.simulated_http import SERVER, HttpNetwork

CINEMANIA = registry.find("cinemania")


@pytest.fixture
def network():
    return HttpNetwork("cinemania", CINEMANIA.service(None).server)


def join(network, **options):
    session = network.add(CINEMANIA.session(Peer(SERVER)))
    return session, network.run(session.join(options))


def test_a_second_player_joins_the_firsts_game(network):
    _, first = join(network)
    _, second = join(network, room=first["room"])
    assert second["room"] == first["room"]
    assert second["seat"] != first["seat"]


def test_a_refused_join_says_why(network):
    with pytest.raises(NegativeAnswerError, match="cannot join: join gave"):
        join(network, room="999")


def test_the_answer_to_a_liveness_ping_is_not_the_users(network):
    session, _ = join(network)
    session.inbox.clear()
    network.run(session.confirm_alive())
    assert network.messages[-1].type == "available"
    assert not session.inbox


def test_a_gateways_error_is_no_sign_of_life(network):
    session, _ = join(network)
    network.server.answer = lambda *_: HttpResponse(502, b"", "text/html")
    with pytest.raises(NegativeAnswerError, match="status 502"):
        network.run(session.confirm_alive())


def test_a_server_that_goes_down_fails_alive_at_that_probe(network):
    answer, is_down = network.server.answer, []

    def answer_until_a_turn(request, now):
        is_down.extend(["passturn"] if "passturn" in request.path else [])
        return HttpResponse(502, b"", "text/html") if is_down else answer(request, now)

    network.server.answer = answer_until_a_turn
    alive = network.check()["ALIVE"]
    assert alive.verdict == "fail"
    assert "'turns'" in alive.detail
