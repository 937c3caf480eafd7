"""Causes on the player's way to a game, on every system."""

from dataclasses import replace

import pytest

from netkit.message import Endpoint
from netkit.net.system.nftables import Chain
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.hosting import Hosting, ServerSocket
from tests.support.measurements import (
    HOST,
    alone,
    attempt,
    game,
    machine,
    measurements,
    routes,
    with_listener,
)

HERE = machine("linux")
UNHEARD = {"heard_at": ()}
FAR = {"tcp_test": "silent", "is_routed": True}
SLOW = attempt(times_ms=(480.0, 490.0) * 3)


def causes(path):
    return [finding for finding in diagnose(path) if finding.rank]


@pytest.mark.parametrize(
    ("path", "checks"),
    [
        (alone(HERE, game()), []),
        (alone(HERE, game(), tcp_test="silent"), []),
        (alone(HERE), ["no_game"]),
        (alone(HERE, tcp_test="silent"), ["no_game", "port_blocked", "netmask"]),
        (alone(HERE, game("silent", "tcp"), tcp_test="silent"), ["port_blocked", "netmask"]),
        (alone(HERE, tcp_test="silent", arp="absent"), ["unreachable", "unicast_dropped"]),
        (alone(HERE, tcp_test="silent", arp=None), ["no_answer"]),
        (alone(HERE, game("closed", **UNHEARD)), ["no_game", "bind_address", "port_blocked"]),
        (alone(HERE, game(attempt=None)), []),
        (alone(HERE, game(attempt=None, **UNHEARD)), ["no_game", "announcement"]),
        (alone(HERE, game("closed")), ["port_blocked", "bind_address"]),
        (alone(HERE, game("silent", "tcp")), ["port_blocked"]),
        (alone(HERE, game(attempt=attempt(times_ms=()))), ["no_answer"]),
        (alone(HERE, game(attempt=attempt(times_ms=(1.0,) * 3))), ["loss"]),
        (alone(HERE, game(attempt=SLOW)), ["latency"]),
        (alone(HERE, game(**UNHEARD)), ["announcement", "multicast_dropped"]),
        (alone(HERE, game(heard_at=(Endpoint("224.0.0.1:9192"),))), ["announcement"]),
        (alone(HERE, game(**UNHEARD), is_routed=True), ["different_subnets"]),
        (alone(HERE, host="192.168.2.20", **FAR), ["different_subnets", "no_answer"]),
        (alone(HERE, host="10.0.2.15", **FAR), ["nat", "different_subnets", "no_answer"]),
        (alone(machine("linux", routes=routes(None, None)), host="10.9.9.9", **FAR), ["no_route"]),
        (alone(machine("linux", "169.254.1.2/16", routes=routes(None, None)), **FAR), ["no_dhcp"]),
        (alone(machine("linux", routes=routes("tun0", "VPN")), tcp_test="silent"), ["wrong_route"]),
        (alone(HERE, tcp_test="forbidden"), ["outbound_blocked"]),
        (alone(machine("darwin"), tcp_test="unreachable", arp=None), ["local_network_permission"]),
    ],
)
def test_alone(path, checks):
    assert [cause.check for cause in causes(path)] == checks


def test_possibilities_share_the_step_that_tells_them_apart():
    found = causes(alone(HERE, game("closed")))
    assert [each.is_possibility for each in found] == [True, True]
    assert len({each.fix for each in found}) == 1


@pytest.mark.parametrize(
    ("gateway", "words"),
    [(None, "no gateway answered"), (attempt(), "server's side"), (SLOW, "gateway is slow too")],
)
def test_latency_gives_the_delay_the_jitter_and_the_gateways(gateway, words):
    (cause,) = causes(alone(HERE, game(attempt=SLOW), gateway=gateway))
    assert "485 ms, with a jitter of 10 ms" in cause.detail
    assert words in cause.detail


@pytest.mark.parametrize(
    ("platform", "command"),
    [
        ("linux", "ufw allow proto tcp from 192.168.1.0/24 to any port 7000"),
        ("darwin", "--unblockapp"),
        ("win32", "-Direction Inbound -Protocol TCP -LocalPort 7000 -RemoteAddress 192.168.1.0/24"),
    ],
)
def test_a_fix_opens_the_games_own_port_and_protocol(platform, command):
    measured = measurements(HERE, machine(platform, f"{HOST}/24", firewall_on=True))
    hosting = Hosting((ServerSocket("java", 7, "tcp", "::", 7000, dropped_by=None),))
    (cause,) = causes(with_listener(measured, game("silent", "tcp"), hosting=hosting))
    assert cause.check == "port_blocked"
    assert command in str(cause.fix)


def test_sockets_that_cannot_be_listed_do_not_rule_a_game_out():
    measured = measurements(HERE, machine("darwin", f"{HOST}/24"))
    path = with_listener(measured, game("silent", "tcp"), hosting=Hosting(is_complete=False))
    assert [cause.check for cause in causes(path)] == ["port_blocked"]


def test_what_a_working_game_does_not_use_fails_nothing():
    measured = measurements(
        HERE, machine("win32", f"{HOST}/24", routes=routes(None, None)), lambda _: 1
    )
    findings = diagnose(with_listener(measured, game()))
    assert [each for each in findings if each.rank or each.verdict == "fail"] == []


def test_lost_pings_may_be_two_machines_that_take_turns():
    path = alone(HERE, game(attempt=attempt(times_ms=(1.0,) * 3)))
    path = replace(path, here=replace(path.here, peer_macs=("02:01", "02:99")))
    assert [cause.check for cause in causes(path)] == ["duplicate_address", "loss"]


def test_a_silent_port_may_be_the_other_machine_at_that_address():
    path = alone(HERE, game("silent", "tcp"))
    path = replace(path, here=replace(path.here, peer_macs=("02:01", "02:99")))
    assert [cause.check for cause in causes(path)] == ["duplicate_address", "port_blocked"]


def test_a_repeater_that_answers_arp_for_the_server_is_no_duplicate():
    there = machine("linux", f"{HOST}/24", adapter={"mac": "02:01"}, macs=("02:01",))
    measured = measurements(HERE, there)
    measured = replace(measured, here=replace(measured.here, peer_macs=("02:99",)))
    assert causes(with_listener(measured, game())) == []


def test_a_game_that_may_ignore_pings_has_a_way_to_confirm_its_port():
    first, *_ = causes(alone(HERE, game("silent", takes_any_bytes=True, **UNHEARD)))
    assert "--profile that has [ping]" in first.fix.text


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_game_that_refuses_is_not_said_to_be_hung(is_refused):
    (cause,) = causes(alone(HERE, game(attempt=attempt(times_ms=(), is_refused=is_refused))))
    assert ("hung" in cause.fix.text) != is_refused


@pytest.mark.parametrize(
    ("outcome", "shut", "is_certain"),
    [("silent", ("tcp",), True), ("silent", (), False), ("closed", ("tcp",), False)],
)
def test_a_listener_that_could_not_be_asked_tells_what_it_can(outcome, shut, is_certain):
    measured = measurements(HERE, machine("linux", f"{HOST}/24", firewall_on=True), lambda _: 1)
    hosting = Hosting(unlisted={"tcp": (Chain("inet", "filter", "input"),)}, shut=shut)
    found = causes(
        with_listener(measured, game(outcome, "tcp", groups=(), **UNHEARD), hosting=hosting)
    )
    (blocked,) = (each for each in found if each.check == "port_blocked")
    assert (blocked.is_possibility, len(found) == 1) == (not is_certain, is_certain)
    assert "7000" in blocked.fix.commands[0]
    assert not any("Run `netkit doctor`" in each.fix.text for each in found)


@pytest.mark.parametrize(("is_game_named", "verdict"), [(True, "fail"), (False, "warn")])
def test_two_doctors_can_test_a_network_before_the_game_is_started(is_game_named, verdict):
    measured = measurements(HERE, machine("linux", f"{HOST}/24"))
    path = with_listener(measured, game("closed", **UNHEARD), is_game_named=is_game_named)
    assert [(each.check, each.verdict) for each in causes(path)] == [("no_game", verdict)]
