"""What the listener will and will not send."""

import random
from contextlib import suppress
from itertools import product

import pytest

from netkit.message import Endpoint
from netkit.tools.doctor.destinations import PORT
from netkit.tools.doctor.probing.datagrams import SMALLEST, Flag, Probe, ProbeType, parse
from netkit.tools.doctor.probing.report import parse_report
from tests.support.hosts import drain
from tests.support.lans import CLIENT, LISTENER, add_adapter, neighbours

OWN_LANE = Endpoint(f"0.0.0.0:{PORT}")
HOME = (LISTENER, PORT)


@pytest.fixture
def pair(lan):
    pair = neighbours(lan)
    pair.listen()
    return pair


def request(kind, cookie=bytes(8), dst=OWN_LANE, host=LISTENER, number=1):
    return Probe(kind, Flag.DIRECT, b"session1", host, dst, number, cookie)


def cookie_for(sock):
    sock.settimeout(0.3)
    for _ in range(50):
        sock.sendto(request(ProbeType.HELLO).encode(), HOME)
        with suppress(TimeoutError):
            return parse(sock.recv(2000)).cookie
    raise AssertionError("no cookie came")


def answers_until_echo(sock, cookie):
    """Requests are handled in order, so an echo marks the end of all earlier answers."""
    sock.settimeout(10)
    sock.sendto(request(ProbeType.ECHO, cookie, number=4242).encode(), HOME)
    answers = []
    while parse(data := sock.recv(65536)).number != 4242:
        answers.append(data)
    return answers


def test_a_cookie_from_another_address_earns_only_a_few_small_challenges(pair):
    owner, other = pair.client.socket(CLIENT), pair.client.socket(CLIENT)
    cookie = cookie_for(owner)
    for kind in [*ProbeType] * 10:
        other.sendto(request(kind, cookie).encode(600), HOME)
    assert answers_until_echo(owner, cookie) == []
    answers = [data for data, _ in drain(other)]
    assert {(parse(data).kind, len(data)) for data in answers} <= {(ProbeType.CHALLENGE, SMALLEST)}
    assert len(answers) < 15


def test_no_answer_is_larger_than_its_request_or_goes_elsewhere(lan, pair):
    third = lan.host(eth0="10.1.0.9/24")
    third.firewall("input", "ip daddr 10.1.0.9 counter")
    sock, bystander = pair.client.socket(CLIENT), pair.client.socket(CLIENT, 5353)
    cookie = cookie_for(sock)
    destinations = (OWN_LANE, Endpoint("10.1.0.9:9192"), Endpoint("0.0.0.0:5353"))
    answered = set()
    for kind, dst, size in product(ProbeType, destinations, (SMALLEST, 300, 1400)):
        sock.sendto(request(kind, cookie, dst, "10.1.0.9").encode(size), HOME)
        answers = answers_until_echo(sock, cookie)
        assert sum(map(len, answers)) <= size
        answered.update(parse(each).kind for each in answers)
    assert answered == {ProbeType.REPORT, ProbeType.PROBE, ProbeType.REPLY}
    assert drain(bystander) == []
    assert "counter packets 0 " in third.shell("nft list ruleset")


def test_it_outlives_damaged_requests_and_tells_of_one_network_only(lan):
    pair = neighbours(lan)
    add_adapter(pair.listener, "wg0", "10.99.0.7/24")
    process = pair.listen()
    sock, rng = pair.client.socket(CLIENT), random.Random(1)
    cookie = cookie_for(sock)
    for _ in range(10):
        for _ in range(50):
            damaged = bytearray(request(rng.choice([*ProbeType]), cookie).encode(600))
            damaged[rng.randrange(14, SMALLEST)] = rng.randrange(256)
            sock.sendto(damaged, HOME)
        answers_until_echo(sock, cookie)
    overhearing = pair.client.socket("10.1.0.255", PORT)
    report = parse_report(parse(overhearing.recv(2000)).body)
    assert [str(link.address) for link in report.machine.links] == [f"{LISTENER}/24"]
    assert process.interrupt().code == 0


def test_it_says_when_it_will_stop_and_does(lan):
    result = neighbours(lan).listener.run("doctor --listen --duration 300ms")
    assert result.code == 0
    assert result.out == f"listening on {LISTENER} (eth0) for 300ms\n"
    assert f"netkit doctor {LISTENER}" in result.err


def test_its_own_port_in_use(lan):
    host = lan.host()
    host.socket("0.0.0.0", PORT)
    assert host.run("doctor --listen").is_one_line_error(3, "--port")
