"""Running games, on LANs that are broken or only odd: by UDP and TCP, alone and with a listener."""

import signal
import sys
import time

import pytest

from netkit.tools.doctor.probing.datagrams import Flag, parse
from netkit.tools.doctor.probing.report import parse_report
from tests.support.hosts import drain
from tests.support.lans import causes, record_of
from tests.support.needs import need_program
from tests.support.parties import SERVER, Party, expected, first_causes
from tests.support.party_lans import BROKEN, ODD

ECHO = """
import socket
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.bind(("0.0.0.0", 7000))
print("ready", flush=True)
for _ in range(100):
    sock.sendto(*sock.recvfrom(2000))
"""


@pytest.mark.parametrize("name", BROKEN)
def test_the_true_cause_is_first_and_its_command_mends_it(lan, name):
    build, firsts, is_mended = BROKEN[name]
    party = build(lan)
    party.start()
    results = party.examine()
    assert first_causes(results) == firsts, [causes(each) for each in results.values()]
    for kind in party.targets:
        result = results[kind, "listener"]
        assert any(each["commands"] for each in causes(result)) == (is_mended and bool(result.code))
        if is_mended:
            party.mend(kind, result)
            assert party.answers(kind)
    if name == "ports_and_multicast_both_dropped":
        both = [each["check"] for each in causes(results["udp", "listener"])]
        assert both == ["port_blocked", "multicast_dropped"]
    assert party.games is None or "forbidden" not in party.games.interrupt().out


@pytest.mark.parametrize("name", ODD)
def test_an_odd_lan_that_works_has_no_cause(lan, name):
    party = ODD[name](lan)
    party.start()
    results = party.examine()
    assert [(each.code, causes(each)) for each in results.values()] == [(0, [])] * 4
    assert "forbidden" not in party.games.interrupt().out


def test_it_needs_no_privilege_on_either_machine(lan):
    party = BROKEN["strict_rp_filter"][0](lan)
    party.start(without="all")
    assert first_causes(party.examine(without="all")) == expected("unreachable", "rp_filter")


def test_a_capture_holds_only_well_formed_messages_to_the_games(lan, tmp_path):
    need_program("tcpdump")
    party, path = Party(lan), tmp_path / "all.pcap"
    party.server.serve("hpw --bind 0.0.0.0")
    command = f"tcpdump -Z root -U --immediate-mode -i eth0 -w {path} ip and not port 19192"
    capture = party.server.start_program([*party.server.prefix, *command.split()])
    capture.await_line("listening", "err")
    party.start()
    player = party.players["udp"]
    found = player.run(f"doctor {SERVER} --json")
    # A plain UDP target is spoken to in the protocol of the game that turns out to be there.
    assert player.run(f"doctor udp://{SERVER}:41000").code == 0
    capture.interrupt()

    assert found.code == 0
    answered = {r["target"].partition(":")[0] for r in found.records if r["check"] == "answer"}
    assert answered == {"snake", "hpw", "minecraft"}
    # The doctors probe a game's port only at a machine where one of them holds it.
    held = [
        f"not ({'dst' if r['direction'] == 'out' else 'src'} host {SERVER}"
        f" and udp dst port {lane['port']})"
        for r in found.records
        if r["check"] == "unicast"
        for lane in r["lanes"]
    ]
    to_games = tmp_path / "games.pcap"
    party.server.shell(f"tcpdump -Z root -r {path} -w {to_games} {' and '.join(held)} and not icmp")
    decoded = player.run("decode --all --json", to_games).records
    assert [r for r in decoded if r["protocol"] == "raw"] == []
    assert [r for r in decoded if r["type"] == "malformed" or r.get("problems")] == []
    assert {(r["protocol"], r["type"]) for r in decoded} >= {("snake", "ping"), ("hpw", "ping")}
    assert "forbidden" not in party.games.interrupt().out


def test_a_plain_udp_game_and_a_web_game(lan):
    party = Party(lan)
    party.game_options = None
    party.server.start_program([*party.server.prefix, sys.executable, "-Ic", ECHO]).await_line()
    party.server.serve("duxit --bind 0.0.0.0")
    party.targets = {"udp": "udp://{}:7000", "tcp": "{} --protocol duxit"}
    party.start()
    assert [record_of(each, "answer")["verdict"] for each in party.examine().values()] == [
        "pass"
    ] * 4


def test_a_rejected_udp_port_is_not_certainly_a_missing_game(lan):
    party = Party(lan)
    party.server.start_program([*party.server.prefix, sys.executable, "-Ic", ECHO]).await_line()
    party.server.firewall("input", "udp dport 7000 reject")
    found = causes(party.players["udp"].run(f"doctor udp://{SERVER}:7000 --json"))
    assert {each["check"]: each["possibility"] for each in found} == dict.fromkeys(
        ("no_game", "bind_address", "port_blocked"), True
    )


def test_the_listener_tells_only_of_games_and_of_the_port_that_was_asked(lan):
    party = Party(lan)
    for port in ("7000", "7001"):
        program = ECHO.replace("7000", port)
        party.server.start_program(
            [*party.server.prefix, sys.executable, "-Ic", program]
        ).await_line()
    party.start()
    bystander = party.players["tcp"].socket("0.0.0.0", 19192)
    party.players["udp"].run(f"doctor udp://{SERVER}:7000")
    reports = [parse_report(parse(datagram).body) for datagram, _ in drain(bystander)]
    sockets = {each for report in reports if report for each in report.hosting.sockets}
    assert {each.game or each.port for each in sockets} == {"snake", "minecraft", 7000}
    assert {each.pid for each in sockets} == {None}


@pytest.mark.parametrize(("stalled", "seconds"), [("listener", 2.2), ("player", 3.5)])
def test_a_stall_of_either_doctor_is_not_loss(lan, stalled, seconds):
    party = Party(lan)
    party.start()
    bystander = party.players["tcp"].socket("0.0.0.0", 19192)
    player = party.players["udp"].start(f"doctor snake://{SERVER} --json")
    probes = (parse(bystander.recv(2000)) for _ in range(1000))
    next(each for each in probes if Flag.FROM_LISTENER not in each.flags and each.number > 10)
    process = (party.listener if stalled == "listener" else player).popen
    process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    process.send_signal(signal.SIGCONT)
    assert causes(player.finish()) == []
