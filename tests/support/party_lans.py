"""Ways in which a LAN party is broken, and ways in which it is only odd."""

from tests.support.lans import add_adapter
from tests.support.parties import GAME_PORTS, GATEWAY, SERVER, Party, expected

BROKEN, ODD = {}, {}
PORTLESS = {"udp": "snake://{}", "tcp": "minecraft://{}"}
DEFAULT_DENY = "policy drop; ct state established,related accept; iif lo accept"


def broken(*first_causes, is_mended=False, **more):
    """`is_mended` says that doctor prints commands, at least with a listener."""
    return lambda build: BROKEN.setdefault(
        build.__name__, (build, expected(*first_causes, **more), is_mended)
    )[0]


def odd(build):
    return ODD.setdefault(build.__name__, build)


def sysctl(host, **settings):
    for name, value in settings.items():
        host.shell(f"sh -c 'echo {value} > /proc/sys/net/ipv4/conf/all/{name}'")


def router(lan, **addresses):
    host = lan.host(**addresses)
    host.shell("sh -c 'echo 1 > /proc/sys/net/ipv4/ip_forward'")
    return host


@broken("no_game")
def no_game(lan):
    party = Party(lan)
    party.game_options, party.targets = None, PORTLESS
    return party


@broken("port_blocked", is_mended=True)
def default_deny_on_the_server(lan):
    party = Party(lan)
    party.server.firewall("input", DEFAULT_DENY)
    party.targets = PORTLESS
    return party


@broken("port_blocked", is_mended=True)
def ports_rejected_by_the_server(lan):
    party = Party(lan)
    party.server.firewall("input", f"{GAME_PORTS} reject")
    return party


@broken("port_blocked", is_mended=True)
def ports_dropped_as_the_player_sends(lan):
    party = Party(lan)
    for player in party.players.values():
        player.firewall("output", f"{GAME_PORTS} drop")
    return party


@broken("port_blocked")
def ports_dropped_by_the_switch(lan):
    party = Party(lan)
    lan.filter(f"{GAME_PORTS} drop")
    return party


@broken("latency")
def download_from_the_server(lan):
    party = Party(lan)
    lan.host(eth0=f"{GATEWAY}/24")
    party.congest(party.server, GATEWAY)
    return party


@broken("address_family")
def name_gives_ipv6_first(lan):
    party = Party(lan)
    party.server.shell("ip address add fd00::3/64 dev eth0 nodad")
    for number, player in enumerate(party.players.values()):
        player.shell(f"ip address add fd00::1{number}/64 dev eth0 nodad")
        player.set_hosts(f"fd00::3 gamebox\n{SERVER} gamebox\n")
    party.address = "gamebox"
    return party


# Minecraft's announcement comes from another socket, so that alone a firewall fits as well.
@broken("no_game", "bind_address", tcp=("port_blocked", "bind_address"))
def bound_to_loopback(lan):
    party = Party(lan)
    party.game_options, party.targets = "--bind 127.0.0.1", PORTLESS
    return party


@broken("no_game", "bind_address", tcp=("port_blocked", "bind_address"))
def bound_to_a_vm_adapter(lan):
    party = Party(lan)
    add_adapter(party.server, "vboxnet0", "192.168.56.1/24")
    party.game_options = "--bind 192.168.56.1"
    return party


@broken("announcement")
def announced_to_another_group(lan):
    party = Party(lan)
    party.game_options = "--group 239.192.0.5"
    return party


@broken("announcement")
def announced_by_another_adapter(lan):
    party = Party(lan)
    add_adapter(party.server, "ham0", "25.1.2.3/8")
    party.game_options = "--by 25.1.2.3"
    return party


@broken("no_game", "announcement")
def announced_with_ttl_0(lan):
    party = Party(lan)
    party.game_options, party.targets = "--ttl 0", PORTLESS
    return party


# TCP answers from the address that was asked, and is announced from the other.
@broken("reply_address", tcp=(None, None), is_mended=True)
def replies_from_the_cable(lan):
    party = Party(lan)
    party.add_wifi()
    party.address = "10.1.0.4"
    return party


@broken("unreachable", "rp_filter", is_mended=True)
def strict_rp_filter(lan):
    party = replies_from_the_cable(lan)
    sysctl(party.server, rp_filter=1, arp_ignore=1)
    return party


@broken("duplicate_address")
def address_taken_twice(lan):
    party = Party(lan)
    twin = lan.host(eth0=f"{SERVER}/24")
    mac = twin.shell("cat /sys/class/net/eth0/address").strip()
    party.on_players(f"ip neigh replace {SERVER} lladdr {mac} dev eth0")
    return party


@broken("nat")
def inner_address_of_a_guest(lan):
    guest = lan.host(docker0="172.17.0.2/16")
    outer = router(lan, eth0=f"{SERVER}/24", docker0="172.17.0.1/16")
    masquerade = "chain n { type nat hook postrouting priority 100; oif eth0 masquerade; }"
    outer.shell("nft -f -", stdin=f"table ip nat {{ {masquerade}; }}")
    guest.shell("ip route add default via 172.17.0.1")
    lan.host(eth0=f"{GATEWAY}/24")
    party = Party(lan, guest)
    party.address, party.listener_host = "172.17.0.2", outer
    return party


@broken("overlap", is_mended=True)
def docker_overlaps_the_lan(lan):
    party = Party(lan, "172.17.5.3/16", "172.17.9.{}/16", "172.17.9.1")
    for player in party.players.values():
        add_adapter(player, "docker0", "172.17.5.1/24")
    return party


@broken("port_blocked", is_mended=True)
def ports_and_multicast_both_dropped(lan):
    party = Party(lan)
    party.server.firewall("input", f"{GAME_PORTS} drop")
    lan.filter("ip daddr 224.0.0.0/4 drop")
    return party


@odd
def hotspot_with_its_default_route_elsewhere(lan):
    party = Party(lan, f"{GATEWAY}/24", gateway=None)
    party.on_players(f"ip route add default via {GATEWAY}")
    add_adapter(party.server, "wwan0", "100.70.1.5/20")
    party.server.shell("ip route add default via 100.70.0.1")
    party.game_options = f"--by {GATEWAY}"
    return party


@odd
def default_deny_but_for_this_game(lan):
    party = Party(lan)
    party.server.firewall("input", f"{DEFAULT_DENY}; {GAME_PORTS} accept")
    for player in party.players.values():
        player.firewall("input", f"{DEFAULT_DENY}; udp dport {{ 9192, 4445 }} accept")
    return party


@odd
def cable_and_wifi_together(lan):
    party = Party(lan)
    party.add_wifi()
    for number, player in enumerate(party.players.values()):
        party.add_wifi(f"10.1.0.2{number}/24", player)
    return party


@odd
def idle_vpn_and_docker(lan):
    party = Party(lan)
    for host in (party.server, *party.players.values()):
        add_adapter(host, "docker0", "172.17.0.1/16")
        add_adapter(host, "tun0", "10.8.0.2/24")
    party.targets = {"udp": "{}", "tcp": PORTLESS["tcp"]}
    return party


@odd
def one_cable_and_no_dhcp(lan):
    party = Party(lan, "169.254.7.3/16", "169.254.9.{}/16", gateway=None)
    party.game_options = "--by 169.254.7.3"
    return party
