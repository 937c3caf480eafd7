"""Causes that the probes between two doctors show."""

import shlex
from dataclasses import replace

import pytest

from netkit.net.system.firewall import Firewall
from netkit.net.system.nftables import Chain
from netkit.tools.doctor import History
from netkit.tools.doctor.causes import diagnose
from netkit.tools.doctor.machine import Port, Program
from netkit.tools.doctor.measurements import Count, ProbeFlow
from tests.support.measurements import (
    DESTINATIONS,
    PLATFORMS,
    link,
    machine,
    measurements,
    routes,
    with_listener,
)

HERE, THERE = machine("linux"), "192.168.1.20/24"
TAKEN = Port("snake", 9192, "udp", "taken", (Program("java", 7),))


def causes(facts):
    """Between two doctors, with no game running."""
    found = diagnose(with_listener(facts))
    return [finding for finding in found if finding.rank and finding.check != "no_game"]


def groups(flow):
    return flow.delivery != "unicast"


def routed_by_table(flow):
    return flow.dst in DESTINATIONS.groups and (
        flow.delivery == "multicast" or flow.direction == "in"
    )


# The listener's settings, what is lost, other facts; the cause; its fix on Linux, macOS, Windows.
FAULTS = {
    "inbound": (
        ({"firewall_on": True}, lambda flow: flow.direction == "out", {}),
        "inbound_blocked",
        ("ufw allow proto udp from 192.168.1.0/24", "--unblockapp", "-NetworkCategory Private"),
    ),
    "one port": (
        ({"firewall_on": True}, lambda f: (f.dst.port, f.direction) == (9192, "out"), {}),
        "port_blocked",
        ("to any port 9192", "--unblockapp", "-LocalPort 9192 -RemoteAddress 192.168.1.0/24"),
    ),
    "vpn": (
        ({"routes": routes("Radmin VPN", "Radmin")}, routed_by_table, {}),
        "wrong_route",
        (
            "ip route replace 239.192.0.4/32 dev eth0",
            "route -n add -host 239.192.0.4 -interface en0",
            "-InterfaceAlias 'Radmin VPN' -InterfaceMetric 9000",
        ),
    ),
    "no route": (
        ({"routes": routes(None, None)}, routed_by_table, {}),
        "no_route",
        ("255.255.255.255/32 dev eth0", "-interface en0", "'Ethernet 2' -InterfaceMetric 1"),
    ),
    "netmask": (
        ({"address": "192.168.1.200/25"}, lambda flow: flow.delivery == "unicast", {}),
        "netmask",
        ("address add 192.168.1.200/24", "netmask 255.255.255.0", "-PrefixLength 24"),
    ),
    "mtu": (
        ({"adapter": {"mtu": 1280}}, None, {"largest_whole": 1252, "largest_in_fragments": 1252}),
        "mtu",
        ("ip link set dev eth0 mtu 1500", "ifconfig en0 mtu 1500", "-NlMtuBytes 1500"),
    ),
    "port": (
        ({"ports": (TAKEN,)}, None, {}),
        "port",
        ("ss -lnp --udp", "lsof -nP -iUDP:9192", "Get-NetUDPEndpoint -LocalPort 9192"),
    ),
    "router": (
        ({"address": "192.168.2.20/24"}, groups, {"routers": 1}),
        "different_subnets",
        ("join by address",) * 3,
    ),
    "container": (
        ({"address": "172.17.0.2/16", "adapter": {"guest": "Docker"}}, groups, {}),
        "container",
        ("--network host",) * 3,
    ),
    "multicast": (
        ({}, lambda f: f.delivery == "multicast", {}),
        "multicast_dropped",
        ("IGMP",) * 3,
    ),
    "broadcast": (
        ({}, lambda f: f.delivery == "broadcast", {}),
        "broadcast_dropped",
        ("filter",) * 3,
    ),
    "unicast": (({}, lambda f: f.delivery == "unicast", {}), "unicast_dropped", ("isolation",) * 3),
    "loss": (
        ({"adapter": {"kind": "Wi-Fi"}}, lambda flow: 0.3 * (flow.direction == "in"), {}),
        "loss",
        ("nearer the access point",) * 3,
    ),
}


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_has_one_cause_and_the_fix_for_that_system(fault, platform):
    (settings, lost, facts), check, fixes = FAULTS[fault]
    there = machine(platform, **{"address": THERE} | settings)
    (cause,) = causes(measurements(HERE, there, lost or (lambda _: 0), **facts))
    assert cause.check == check
    assert cause.verdict == "fail"
    assert fixes[PLATFORMS.index(platform)] in str(cause.fix)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_settings_that_do_no_harm_are_not_causes(platform):
    there = machine(platform, THERE, firewall_on=True, routes=routes("wlan0", "Wi-Fi"))
    assert causes(measurements(HERE, there)) == []


def test_a_vpn_without_subnets_is_no_netmask_fault():
    here, there = (
        machine("linux", f"100.64.0.{n}/32", adapter={"kind": "Tailscale"}) for n in (1, 2)
    )
    found = causes(measurements(here, there, groups))
    assert [cause.check for cause in found] == ["virtual_network"]


def test_two_faults_are_both_named_with_the_certain_one_first():
    there = machine("linux", THERE, routes=(routes("tun0", "VPN")[0], routes("eth0")[1]))
    found = causes(measurements(HERE, there, lambda flow: flow.dst in DESTINATIONS.groups))
    assert [cause.check for cause in found] == ["wrong_route", "broadcast_dropped"]


def test_no_cause_says_that_what_another_blames_arrives():
    found = causes(
        measurements(HERE, machine("linux", THERE), lambda f: f.dst in DESTINATIONS.groups)
    )
    assert [each.detail.partition("while ")[2] for each in found] == [
        "one-to-one traffic arrives"
    ] * 2


def test_a_flow_that_is_silent_by_chance_under_heavy_loss_is_not_called_blocked():
    facts = measurements(HERE, machine("linux", THERE), lambda flow: 0.7 * (flow.direction == "in"))
    facts.counts[ProbeFlow(DESTINATIONS.groups[0], "in")] = Count(7, 0)
    assert [cause.check for cause in causes(facts)] == ["loss"]


@pytest.mark.parametrize(
    ("firewall", "command"),
    [
        (Firewall("firewalld", True), "sudo firewall-cmd --add-rich-rule="),
        (Firewall("nftables", True, Chain("inet", "f", "in")), "sudo nft insert rule inet f in "),
        (
            Firewall("nftables", True, Chain("inet", "f; flush ruleset", "x")),
            "`sudo netkit doctor`",
        ),
        (Firewall(None, None), "`sudo netkit doctor`"),
    ],
)
def test_each_linux_firewall_gets_its_own_command(firewall, command):
    facts = measurements(
        HERE, machine("linux", THERE, firewall=firewall), lambda f: f.direction == "out"
    )
    assert command in str(causes(facts)[0].fix)


def test_a_name_from_the_other_machine_stays_one_word_in_a_command():
    def command(platform, name):
        there = machine(platform, links=(link(name, THERE),), routes=routes(None))
        return causes(measurements(HERE, there, routed_by_table))[0].fix.commands[0]

    assert shlex.split(command("linux", "a'; reboot $(id)"))[-1] == "a'; reboot $(id)"
    assert " 'a''; b\u2019\u2019; c' " in command("win32", "a'; b\u2019; c")


def test_a_watch_remembers_what_stopped_even_if_it_came_back():
    healthy, history = measurements(HERE, machine("linux", THERE)), History()
    history.add(healthy, 0)
    history.add(
        measurements(HERE, machine("linux", THERE), lambda flow: flow.delivery == "multicast"), 261
    )
    last = history.add(replace(healthy, largest_whole=None), 300)
    (cause,) = causes(last)
    assert cause.check == "multicast_stopped"
    assert last.largest_whole == 1472
    assert "after 261 s" in cause.detail
