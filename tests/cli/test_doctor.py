"""One machine, and the command line."""

import socket

import pytest

from tests.support.lans import add_adapter, apply_fix, causes, record_of
from tests.support.profile_servers import profile_in
from tests.support.terminal import Terminal


@pytest.fixture
def host(lan):
    host = lan.host(eth0="10.1.0.2/24")
    host.shell("ip route add default via 10.1.0.1")
    return host


def test_a_healthy_machine_has_no_fault_and_sends_nothing(host):
    host.firewall("output", "meta l4proto udp counter")
    result = host.run("doctor --json")
    assert result.code == 0
    assert causes(result) == []
    interface = record_of(result, "interface")
    facts = [interface[key] for key in ("interface", "kind", "address", "broadcast", "mtu")]
    assert facts == ["eth0", "LAN", "10.1.0.2/24", "10.1.0.255", 1500]
    assert record_of(result, "delivery")["verdict"] == "unknown"
    assert all({"check", "verdict", "detail", "advice"} <= set(each) for each in result.records)
    assert "counter packets 0 " in host.shell("nft list ruleset")


def test_without_privileges_the_firewall_is_unknown_and_capture_is_not_a_cause(host):
    result = host.run("doctor --json", without="all")
    assert record_of(result, "capture")["verdict"] == "warn"
    assert record_of(result, "firewall")["verdict"] != "pass"
    assert result.code == 0


def test_a_vpn_that_takes_the_group_is_named_and_the_printed_command_mends_it(host):
    add_adapter(host, "zt5u4y25lk", "10.147.17.5/24")
    host.shell("ip route add 224.0.0.0/4 dev zt5u4y25lk")
    result = host.run("doctor --json")
    (cause,) = causes(result)
    assert result.code == 1
    assert cause["check"] == "wrong_route"
    assert "239.192.0.4 and 224.0.2.60 by zt5u4y25lk (ZeroTier)" in cause["detail"]
    assert host.run("doctor --protocol snake --interface zt5u4y25lk").code == 0
    apply_fix(host, cause)
    assert host.run("doctor").code == 0


def test_a_route_to_loopback_is_not_hidden_by_a_borrowed_source_address(host):
    host.shell("ip route add 224.0.0.0/4 dev lo")
    assert "by lo (loopback)" in causes(host.run("doctor --json"))[0]["detail"]


def test_ports_are_told_apart_by_how_they_are_held(host):
    host.socket("0.0.0.0", 9192)
    host.socket("127.0.0.1", 49098)
    sharing = host.socket(port=None)
    sharing.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sharing.bind(("0.0.0.0", 49099))
    ports = {r["port"]: r for r in host.run("doctor --json").records if r["check"] == "port"}
    verdicts = {port: ports[port]["verdict"] for port in (9192, 49099, 49098, 49091)}
    assert verdicts == {9192: "fail", 49099: "pass", 49098: "warn", 49091: "pass"}
    assert "(pid " in ports[9192]["holder"]


def listen_on_tcp(host, address):
    """Any program, known only by its socket."""
    sock = host.socket(address, 7000, socket.SOCK_STREAM)
    sock.listen(32)


def test_a_running_game_is_described_and_the_command_opens_its_own_port(lan, host):
    target = host.serve("snake --bind 0.0.0.0").target
    host.firewall("input", "policy drop; udp dport 9192 accept")
    result = host.run("doctor --json")
    game, (cause,) = record_of(result, "game"), causes(result)
    assert f"{game['protocol']}://10.1.0.2:{game['port']}" == target
    assert game["announces_to"] == ["239.192.0.4:9192"]
    assert (result.code, cause["check"]) == (1, "port_blocked")
    apply_fix(host, cause)
    assert lan.host(eth0="10.1.0.3/24").run(f"ping -c 1 {target}").code == 0


def test_any_program_may_be_the_game_and_is_let_in_by_tcp(lan, host):
    listen_on_tcp(host, "0.0.0.0")
    host.firewall("input", "policy drop")
    (cause,) = causes(host.run("doctor --json"))
    assert cause["check"] == "port_blocked"
    apply_fix(host, cause)
    assert lan.host(eth0="10.1.0.3/24").run("ping -c 1 tcp://10.1.0.2:7000").code == 0


def test_a_game_on_loopback_is_named(host):
    host.serve("snake")
    assert [each["check"] for each in causes(host.run("doctor --json"))] == ["bind_address"]


def test_ones_own_address_is_recognised(host):
    assert causes(host.run("doctor 10.1.0.2 --json"))[0]["check"] == "own_address"


def test_at_ones_own_address_a_game_on_loopback_is_named(host):
    listen_on_tcp(host, "127.0.0.1")
    found = causes(host.run("doctor tcp://10.1.0.2:7000 --json"))
    assert [each["check"] for each in found] == ["bind_address", "own_address"]


def test_a_terminal_gets_a_checklist_that_stops_where_the_way_does(lan, host):
    listen_on_tcp(lan.host(eth0="10.1.0.3/24"), "127.0.0.1")
    terminal = Terminal(host, "doctor tcp://10.1.0.3:7000")
    assert terminal.finish() == 1
    steps = [line.split()[:2] for line in terminal.text.splitlines() if line[:4].isupper()]
    assert steps[:4] == [["PASS", "route"], ["PASS", "ARP"], ["PASS", "host"], ["FAIL", "port"]]
    assert "delay" not in terminal.text
    assert "127.0.0.1" in terminal.text


def test_a_profile_gives_the_ports(host):
    result = host.run("doctor --json --profile docs/orbit/orbit.toml")
    assert {each["port"] for each in result.records if each["check"] == "port"} == {7777, 7778}


def test_a_machine_with_no_network(lan):
    result = lan.host().run("doctor")
    assert result.code == 1
    assert "1. fail no_network" in result.out


def test_a_terminal_gets_a_table_and_commands_that_can_be_copied(host):
    host.shell("ip route del default")
    terminal = Terminal(host, "doctor", rows=40)
    assert terminal.finish() == 1
    rows = [line.split() for line in terminal.text.splitlines()]
    assert ["eth0", "LAN", "10.1.0.2/24", "10.1.0.255", "1500"] in rows
    assert "sudo ip route replace 239.192.0.4/32 dev eth0" in map(" ".join, rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--listen 10.1.0.3", "on the other"),
        ("--watch", "needs a HOST"),
        ("10.1.0.255", "the address that"),
        ("239.192.0.4", "the address that"),
        ("tcp://10.1.0.3", "needs a port"),
        ("gamebox.invalid", "cannot resolve 'gamebox.invalid'"),
        (":9192", "give a name or an IPv4 address"),
        ("10.1", "'10.1' is not an IP address; give a name or an IPv4 address"),
        ("--protocol raw", "no port or group"),
        ("--port 9192", "snake uses port 9192"),
    ],
)
def test_bad_usage(host, options, cause):
    assert host.run(f"doctor {options}").is_one_line_error(2, cause)


def test_arp_is_read_on_the_adapter_that_the_route_takes(host):
    host.shell("ip neigh add 10.1.0.200 lladdr 02:00:00:00:00:01 dev eth0 nud reachable")
    add_adapter(host, "docker0", "10.1.0.129/25")
    result = host.run("doctor tcp://10.1.0.200:7000 --json")
    assert record_of(result, "arp")["verdict"] == "fail"
    assert causes(result)[0]["check"] == "overlap"


def test_a_bare_host_is_tested_at_the_profiles_ports_and_on_its_carrier(lan, host, tmp_path):
    listen_on_tcp(lan.host(eth0="10.1.0.3/24"), "0.0.0.0")  # and never answer
    profile = profile_in(tmp_path, 'schema.type = "Packet"\ncarrier = "http"\nports = [6999, 7000]')
    (cause,) = causes(host.run("doctor 10.1.0.3 --json --profile", profile))
    assert "TCP port 7000 is open, but does not answer" in cause["detail"]
