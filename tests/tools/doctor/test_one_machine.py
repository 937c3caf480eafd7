import pytest

from netkit.net.system.firewall import UNREADABLE
from netkit.net.system.nftables import Chain
from netkit.tools.doctor.causes.one_machine import check_machine
from netkit.tools.doctor.hosting import Announcement, Hosting, ServerSocket
from netkit.tools.doctor.machine import Port
from tests.support.measurements import ADAPTERS, DESTINATIONS, PLATFORMS, link, machine, routes


def causes(facts, chosen=(), hosting=None):
    findings = check_machine(facts, hosting or Hosting(), DESTINATIONS, False, chosen)
    return [finding for finding in findings if finding.rank]


def beside(platform, other, **changes):
    return machine(platform, links=(*machine(platform).links, other), **changes)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_faults_that_one_machine_can_see(platform):
    hamachi = link("Hamachi", "25.1.2.3/8", "Hamachi")
    table = [
        (machine(platform), []),
        (machine(platform, firewall=UNREADABLE), []),
        (beside(platform, hamachi), []),
        (machine(platform, ports=(Port("hpw", 49099, "udp", "busy"),)), []),
        (beside(platform, hamachi, routes=routes("Hamachi", "Hamachi")), ["wrong_route"]),
        (machine(platform, routes=routes(None, None)), ["no_route"]),
        (beside(platform, link("docker0", "192.168.0.1/20", "Docker")), ["overlap"]),
        (machine(platform, "169.254.3.4/16"), ["no_dhcp"]),
        (machine(platform, "172.17.0.2/16", adapter={"guest": "Docker"}), ["container"]),
        (machine(platform, "172.20.3.4/20", adapter={"guest": "WSL2"}), ["nat"]),
        (machine(platform, "169.254.3.4/16", routes=routes(None)), ["no_dhcp", "no_route"]),
        (machine(platform, links=(link("lo", "127.0.0.1/8", "loopback"),)), ["no_network"]),
        (machine(platform, firewall_on=True, routes=routes(None)), ["no_route", "firewall"]),
    ]
    assert [[cause.check for cause in causes(facts)] for facts, _ in table] == [
        checks for _, checks in table
    ]


@pytest.mark.parametrize(("game", "is_doubted"), [("hpw", False), (None, True)])
def test_a_port_that_the_game_itself_holds_is_not_doubted(game, is_doubted):
    facts = machine("linux", ports=(Port("hpw", 49099, "udp", "busy"),))
    hosting = Hosting((ServerSocket("server", 7, "udp", "0.0.0.0", 49099, game),))
    findings = check_machine(facts, hosting, DESTINATIONS, False)
    assert any(each.check == "port" for each in findings) == is_doubted


@pytest.mark.parametrize("platform", PLATFORMS)
def test_for_players_on_a_vpn_it_is_the_lan_that_is_the_wrong_way(platform):
    (cause,) = causes(beside(platform, link("zt0", "10.147.17.5/24", "ZeroTier")), ["zt0"])
    assert f"by {ADAPTERS[platform]} (LAN), and not by zt0 (ZeroTier)" in cause.detail
    assert "zt0" in cause.fix.commands[0]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_running_game_is_judged_by_what_it_does_and_not_by_the_routes(platform):
    facts = machine(platform, routes=routes(None, None))
    sock = ServerSocket("java", 7, "udp", "0.0.0.0", 41000, "snake")

    def checks(ttl):
        heard = Announcement("snake", 41000, ("239.192.0.4:9192",), (ADAPTERS[platform],), ttl)
        return [
            each.check for each in causes(facts, (), Hosting((sock,), True, (heard,), ("snake",)))
        ]

    assert checks(ttl=1) == []
    assert checks(ttl=0) == ["announcement"]


def test_a_program_on_loopback_and_behind_a_firewall_has_both_faults():
    sock = ServerSocket("py", 7, "tcp", "127.0.0.1", 7101, dropped_by=(Chain("inet", "t", "in"),))
    found = causes(machine("linux"), (), Hosting((sock,)))
    assert [each.check for each in found] == ["bind_address", "port_blocked"]


@pytest.mark.parametrize(
    ("game", "chosen", "mended"),
    [
        (None, (), []),
        ("snake", (), ["239.192.0.4"]),
        (None, ["eth0"], ["239.192.0.4", "255.255.255.255"]),
    ],
)
def test_only_a_route_that_a_running_game_uses_is_a_cause(game, chosen, mended):
    hosting = Hosting((ServerSocket("server", 7, "tcp", "0.0.0.0", 7000, game),))
    found = causes(machine("linux", routes=routes(None, None)), chosen, hosting)
    assert [host for each in found for host in each.facts["destinations"]] == mended
