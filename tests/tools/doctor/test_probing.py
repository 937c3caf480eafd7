import random
import zlib
from dataclasses import astuple, replace

import orjson
import pytest

from netkit.net.system.firewall import Firewall
from netkit.net.system.nftables import Chain
from netkit.net.system.windows_firewall import BlockRule
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.hosting import Announcement, Hosting, ServerSocket
from netkit.tools.doctor.machine import Port, Program
from netkit.tools.doctor.probing.datagrams import (
    LARGEST,
    SAFE_SIZE,
    SMALLEST,
    Flag,
    Probe,
    ProbeType,
    parse,
)
from netkit.tools.doctor.probing.report import ProbeCounts, Report, parse_report
from netkit.tools.doctor.probing.sizes import SizeSearch
from tests.support.measurements import DESTINATIONS, game, machine, measurements, with_listener

PROBE = Probe(
    ProbeType.REPORT, Flag.WHOLE, b"12345678", "10.0.0.1", DESTINATIONS.groups[0], 7, body=b"body"
)
MACHINE = machine(
    "win32",
    "192.168.1.20/24",
    ports=(Port("snake", 9192, "udp", "taken", (Program("javaw.exe"),)),),
)
COUNTS = {str(dst): 90 + n for n, dst in enumerate(DESTINATIONS.all)}
PROBE_COUNTS = ProbeCounts("0123456789abcdef", 0, 115, COUNTS, COUNTS, 3, MACHINE.routes[0])
SOCKET = ServerSocket(
    "javaw.exe", 4120, "udp", "::1", 7000, "snake", None, (Chain("ip", "t", "i"),)
)
HOSTING = Hosting(
    (SOCKET,), True, (Announcement("snake", 7000, ("224.0.0.1:9192",), ("lo",), 1),), ("snake",)
)
REPORT = Report(
    MACHINE, tuple(COUNTS), tuple(COUNTS), {"0.0.0.0:1": "other"}, 900, PROBE_COUNTS, HOSTING, 7
)


@pytest.mark.parametrize("size", [SMALLEST + 4, 135, SAFE_SIZE, 16391, LARGEST])
def test_a_probe_survives(size):
    data = PROBE.encode(size)
    assert len(data) == size
    assert parse(data) == PROBE


def test_a_report_survives_and_fits_the_smallest_mtu():
    assert parse_report(REPORT.encode()) == REPORT
    assert SMALLEST + len(REPORT.encode()) <= SAFE_SIZE


def test_a_report_has_no_pid_of_a_ports_holder():
    held = replace(MACHINE.ports[0], holders=(Program("javaw.exe", 4120),))
    assert replace(MACHINE, ports=(held,)).for_network("eth0").ports[0].holder == "javaw.exe"


def test_a_report_has_no_rule_against_another_program():
    rules = BlockRule("a", "game", "udp", (7000, 7001)), BlockRule("b", "diary", "tcp", (8000,))
    blocked = replace(MACHINE, firewall=Firewall("Windows Firewall", True, blocks=rules))
    assert blocked.with_rules_for({7000}).firewall.blocks == (replace(rules[0], ports=(7000,)),)


def test_the_fullest_report_fits_one_frame():
    rng = random.Random(7)
    sockets = tuple(
        replace(
            SOCKET, name=rng.randbytes(6).hex(), pid=rng.randrange(2**22), port=rng.randrange(2**16)
        )
        for _ in range(12)
    )
    heard = tuple(replace(HOSTING.announcements[0], port=each.port) for each in sockets[:8])
    report = replace(REPORT, hosting=Hosting(sockets, False, heard))
    assert SMALLEST + len(report.encode()) <= 1100


def test_damaged_probes_are_refused_or_read_as_they_are():
    rng, accepted = random.Random(7), 0
    for _ in range(5000):
        data = bytearray(PROBE.encode(80)[: rng.choice([80, 80, rng.randrange(80)])])
        for _ in range(rng.randrange(3) if data else 0):
            data[rng.randrange(len(data))] = rng.randrange(256)
        if probe := parse(bytes(data)):
            accepted += 1
            assert data.startswith(probe.encode(len(data))[: SMALLEST + len(probe.body)])
    assert 1000 < accepted < 4000


def test_a_report_of_the_wrong_shape_is_refused_and_any_other_can_be_judged():
    rng, accepted = random.Random(7), 0
    oddities = [
        None,
        True,
        -1,
        0,
        2**40,
        1.5,
        "",
        "\x1b[2J",
        "0.0.0.0/0",
        "::1",
        [],
        [[]],
        {"a": []},
    ]
    for _ in range(1500):
        tree = node = orjson.loads(orjson.dumps(astuple(REPORT), default=str))
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], list | dict) and rng.random() < 0.85):
                break
            node = node[key]
        node[key] = rng.choice(oddities)
        if report := parse_report(zlib.compress(orjson.dumps(tree))):
            accepted += 1
            measured = measurements(machine("linux"), report.machine, lambda _: rng.randrange(2))
            games = rng.choice([(), [game("silent", heard_at=())], [game(heard_at=())]])
            findings = diagnose(with_listener(measured, *games, hosting=report.hosting))
            assert orjson.dumps([finding.record() for finding in findings])
    assert 50 < accepted < 750


@pytest.mark.parametrize(
    "body",
    [b"", b"junk", zlib.compress(b"[" * 10**4), zlib.compress(b" " * 10**7 + b"[]")],
    ids=len,
)
def test_a_report_that_is_junk_deep_or_huge_is_refused(body):
    assert parse_report(body) is None


@pytest.mark.parametrize("limit", [SMALLEST, 548, 1172, 1472, 9216, LARGEST])
@pytest.mark.parametrize(("loss", "tries"), [(0, 2), (0.3, 8)])
def test_the_search_finds_the_exact_size(limit, loss, tries):
    search, rng = SizeSearch(LARGEST, tries), random.Random(limit)
    for _ in range(100):
        for size in (sizes := search.next_sizes()):
            if size <= limit and rng.random() >= loss:
                search.arrived(size)
    assert search.largest == limit
    assert sizes == []
