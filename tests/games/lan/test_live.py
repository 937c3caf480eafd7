"""`discover` and `ping`, against servers that say what the real ones in the recording said."""

import re
import socket
import time
from functools import cache

import a2s
import pytest

from tests.support.captures import decode, frames_in
from tests.support.hosts import drain
from tests.support.needs import CAPTURES
from tests.support.source_server import SourceServer, in_background


@cache
def recorded(kind):
    messages = decode(frames_in(CAPTURES / "lan-games.pcap"))[0]
    return [each.packet.payload for each in messages if each.type == kind][-1]


def serve_quake3(host, address, port):
    sock = host.socket(address, port)

    def answer():
        request, client = sock.recvfrom(2048)
        challenge = re.fullmatch(rb"\xff{4}getinfo (\w+)", request)[1]
        sock.sendto(recorded("infoResponse").replace(b"xxx", challenge), client)

    in_background(host, sock, answer)
    return sock


def serve_minecraft(host, address="0.0.0.0", port=25565, *, delay=0.0, pongs=True, name=b""):
    listener = host.socket(address, port, socket.SOCK_STREAM)
    listener.listen()

    def answer():
        with listener.accept()[0] as client, client.makefile("rb") as requests:
            if name not in requests.read(requests.read(1)[0] + 2):
                return
            time.sleep(delay)
            client.sendall(recorded("status"))
            if pongs:
                client.sendall(requests.read(10))

    in_background(host, listener, answer)
    return f"minecraft://127.0.0.1:{listener.getsockname()[1]}"


def announce(host):
    """A datagram that is never read keeps the socket readable, and so the loop going."""
    sock = host.socket("10.1.0.2")
    sock.sendto(b"", sock.getsockname())

    def repeat():
        sock.sendto(recorded("announcement"), ("224.0.2.60", 4445))
        time.sleep(0.2)

    in_background(host, sock, repeat)


@pytest.fixture
def hosts(lan):
    us, them = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    serve_quake3(them, "0.0.0.0", 27961)
    SourceServer(them, "0.0.0.0", 27016)
    serve_minecraft(them)
    serve_minecraft(them, port=41234)
    announce(them)
    return us, them


def found(result):
    return [
        (record["target"].replace("10.1.0.2", ""), record["players"]) for record in result.records
    ]


def test_listening_finds_a_world_that_is_open_to_lan_and_sends_nothing(hosts):
    us, them = hosts
    ports = [them.socket("0.0.0.0", port) for port in (27015, 27960)]
    result = us.run("discover --json --duration 700ms")
    assert found(result) == [("minecraft://:41234", None)]
    assert [drain(each) for each in ports] == [[], []]
    assert "looked for snake, hpw, minecraft; --query adds a2s, quake3" in result.err


def test_a_query_finds_those_on_their_usual_ports(hosts):
    assert found(hosts[0].run("discover --query --json --duration 1s")) == [
        ("a2s://:27016", 5),
        ("minecraft://:41234", 0),
        ("quake3://:27961", 2),
    ]


def test_a_host_is_asked_for_all_three(hosts):
    assert found(hosts[0].run("discover 10.1.0.2 --json --duration 1s")) == [
        ("a2s://:27016", 5),
        ("minecraft://:25565", 0),
        ("minecraft://:41234", 0),
        ("quake3://:27961", 2),
    ]


def test_a_filtered_tcp_port_holds_up_no_other_game(hosts):
    us, them = hosts
    them.firewall("input", "tcp dport 25565 drop")
    result = us.run("discover 10.1.0.2 --protocol minecraft --protocol quake3 --json --duration 1s")
    assert found(result) == [("minecraft://:41234", 0), ("quake3://:27961", 2)]


def test_discover_takes_no_port_that_a_server_may_want(isolated):
    serve_quake3(isolated, "0.0.0.0", 27963)
    isolated.start("discover --query --watch --duration 20s").await_line("quake3://")
    assert ":27960" not in isolated.shell("ss -uan")


@pytest.mark.parametrize(("address", "is_noted"), [("127.0.0.1", True), ("0.0.0.0", False)])
def test_a_server_that_only_its_own_machine_can_reach_is_noted(isolated, address, is_noted):
    result = isolated.run(f"discover {serve_minecraft(isolated, address)}")
    assert ("listens only on 127.0.0.1" in result.out) == is_noted


def test_a_game_that_announces_nothing_needs_a_query(isolated):
    assert isolated.run("discover --protocol a2s").is_one_line_error(2, "add --query")


def test_python_a2s_takes_the_test_server_for_a_real_one(local):
    server = SourceServer(local)
    assert a2s.info(server.sock.getsockname()).server_name == "Dorm ü"


def a2s_target(server):
    return f"a2s://127.0.0.1:{server.sock.getsockname()[1]}"


def summary(result):
    return result.records[-1]


def test_a_challenge_is_answered_and_is_not_in_the_round_trip(local):
    server = SourceServer(local, delay=0.4)
    result = local.run(f"ping {a2s_target(server)} -c 2 -i 700ms --json")
    assert (summary(result)["received"], len(server.requests)) == (2, 4)
    assert summary(result)["max_ms"] < 400


@pytest.mark.parametrize(("command", "most"), [("ping -c 1", 3), ("discover --duration 500ms", 2)])
def test_a_server_that_only_challenges_is_given_up(isolated, command, most):
    server = SourceServer(isolated, fickle=True)
    assert isolated.run(f"{command} {a2s_target(server)}").code == 1
    assert len(server.requests) == most


def test_quake3_is_pinged_and_its_rate_limit_is_explained(local):
    sock = serve_quake3(local, "127.0.0.1", 0)
    result = local.run(f"ping quake3://127.0.0.1:{sock.getsockname()[1]} -c 12 -i 10ms --json")
    assert summary(result)["received"] == 12
    assert "then one a second" in summary(result)["remarks"][0]


def test_minecrafts_round_trip_is_from_ping_to_pong(local):
    target = serve_minecraft(local, "127.0.0.1", 0, delay=0.4)
    result = local.run(f"ping {target} -c 2 -i 500ms --json")
    assert summary(result)["received"] == 2
    assert summary(result)["max_ms"] < 400


def test_minecrafts_handshake_has_the_name_that_was_given(local):
    target = serve_minecraft(local, "127.0.0.1", 0, name=b"\x09localhost")
    result = local.run(f"ping -4 {target.replace('127.0.0.1', 'localhost')} -c 1 -W 5s --json")
    assert summary(result)["received"] == 1


def test_a_status_with_no_pong_is_no_reply(local):
    target = serve_minecraft(local, "127.0.0.1", 0, pongs=False)
    assert "closed the connection" in summary(local.run(f"ping {target} -c 1 --json"))["reason"]
