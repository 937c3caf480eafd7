import socket

import pytest

from netkit.message import Endpoint
from tests.support.hosts import address_of, drain
from tests.support.peers import Responder, run_node
from tests.support.snake import Quirks, QuirkyMaster, announcement, encode
from tests.support.terminal import Terminal


class Repeater(Responder):
    """Sends one payload to the group, twice a second."""

    def __init__(self, payload):
        super().__init__(lambda _: [])
        self._payload, self._next = payload, 0

    def advance(self, now):
        if now >= self._next:
            self._next = now + 0.5
            self.send(self._payload, Endpoint("239.192.0.4:9192"))
        return self._next


def test_a_host_with_two_interfaces_finds_a_server_on_each_and_on_loopback(lan):
    us = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
    red = lan.host(red="10.1.0.2/24").serve("snake --bind 0.0.0.0 --name r --width 20 --bots 1")
    blue = lan.host(blue="10.2.0.2/24").serve("snake --bind 10.2.0.2 --name b")
    own = us.serve("snake --name own")
    result = us.run("discover --json --duration 2.5s", without="all")
    keys = ("target", "name", "interface", "players", "width", "joinable", "protocol")
    assert [tuple(record[key] for key in keys) for record in result.records] == [
        (red.target, "r", "red", 2, 20, True, "snake"),
        (blue.target, "b", "blue", 1, 40, True, "snake"),
        (own.target, "own", "lo", 1, 40, True, "snake"),
    ]
    assert [record["name"] for record in us.run("discover --json --interface blue").records] == [
        "b"
    ]


def test_more_interfaces_than_one_socket_could_join(lan):
    us = lan.host(red="10.1.0.1/24")
    links = (
        f"link add a{n} up type veth peer name b{n}\nlink set b{n} up\n"
        f"address add 10.9.{n}.1/24 dev a{n}"
        for n in range(22)
    )
    us.shell("ip -batch -", stdin="\n".join(links))
    lan.host(red="10.1.0.2/24").serve("snake --bind 0.0.0.0")
    assert [record["interfaces"] for record in us.run("discover --json").records] == [["red"]]


def test_with_nothing_to_find_it_says_where_it_listened_and_has_sent_nothing(lan):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    capture = other.start("decode --interface red --bpf udp --all")
    capture.await_line("capturing", stream="err")
    assert us.run("discover").is_one_line_error(
        1,
        "239.192.0.4:9192 and broadcast:49099,49098,49091 and 224.0.2.60:4445"
        " on red (10.1.0.1), lo (127.0.0.1); looked for snake, hpw, minecraft",
    )
    assert capture.interrupt().out == ""


def test_a_query_finds_a_server_whose_announcements_do_not_arrive(lan):
    us = lan.host(red="10.1.0.1/24")
    server = lan.host(red="10.1.0.2/24").serve("snake --bind 0.0.0.0")
    us.firewall("input", "ip daddr 239.192.0.4 drop")
    assert us.run("discover").code == 1
    for how in ("--query", server.target):
        records = us.run(f"discover --json {how}").records
        assert [(record["target"], record["interface"]) for record in records] == [
            (server.target, "red")
        ]


def test_a_game_on_this_machine_keeps_its_unicast_while_we_listen(lan):
    host = lan.host()
    game = host.socket(port=None)
    game.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    game.bind(("0.0.0.0", 9192))
    host.serve("snake")
    host.start("discover --watch").await_line("appeared")
    assert host.run("discover 127.0.0.1").code == 0
    assert encode("discover", 1, 0) in [payload for payload, _ in drain(game)]


def test_the_query_carries_sender_id_0(lan):
    host = lan.host()
    sock = host.socket()
    assert host.run("discover --duration 300ms", address_of(sock)).code == 1
    assert [payload for payload, _ in drain(sock)] == [encode("discover", 1, 0)]


@pytest.mark.parametrize(
    ("node", "note", "joinable"),
    [
        (lambda: QuirkyMaster(Quirks(group="224.0.0.1:9192")), "heard only on 224.0.0.1", True),
        (lambda: Repeater(announcement(players=[])), "no MASTER", False),
        (
            lambda: Repeater(bytes.fromhex("080132160a100a0e0a016110011a002088272801380012020828")),
            "old",
            False,
        ),
    ],
)
def test_odd_games_are_marked(lan, node, note, joinable):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    address = run_node(other, node(), "10.1.0.2")
    (record,) = us.run("discover --json").records
    assert record["target"] == f"snake://{address}"
    assert record["joinable"] == joinable
    assert note in record["notes"][0]


def test_watch_shows_servers_appearing_and_expiring(lan):
    host = lan.host()
    terminal, piped = Terminal(host, "discover --watch"), host.start("discover --watch --json")
    terminal.wait_for("listening")
    server = host.serve("snake --name '[/clan]\x1b[2J'")
    terminal.wait_for(lambda t: server.target in t.text and r"[/clan]\x1b[2J" in t.text)
    piped.await_line('"appeared"')
    server.kill()
    terminal.wait_for(lambda t: "expired at" in t.text and t.text.count(server.target) == 1)
    piped.await_line('"expired"')
    terminal.type("\x03")
    assert terminal.finish() == 0
    assert terminal.is_restored is True
    assert piped.interrupt().code == 0


def test_a_busy_port(lan):
    host = lan.host()
    host.socket("0.0.0.0", 9192)
    assert host.run("discover --interface lo").is_one_line_error(3, "port 9192 is in use")
