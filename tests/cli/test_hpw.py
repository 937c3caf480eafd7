import sys

import pytest

from netkit.games.hpw.codec import accept, encode
from tests.support.hosts import address_of, drain, wait_until
from tests.support.needs import CAPTURES
from tests.support.peers import Responder, run_node
from tests.support.terminal import Terminal


def test_one_discover_finds_snake_and_both_dialects_with_no_route(lan):
    us = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
    red, blue = lan.host(red="10.1.0.2/24"), lan.host(blue="10.2.0.2/24")
    snake = red.serve("snake --bind 0.0.0.0")
    red.serve("hpw --bind 0.0.0.0 --name Хост")
    blue.start("broadcast hpw --dialect stream --name fake --interval 300ms").await_line(
        "announcing", stream="err"
    )
    records = us.run("discover --json --duration 3s", without="all").records
    assert [(r["target"], r["name"], r["interface"], r.get("dialect")) for r in records] == [
        ("hpw://10.1.0.2:49099", "Хост", "red", "struct"),
        ("hpw://10.2.0.2:49099", "fake", "blue", "stream"),
        (snake.target, "netkit", "red", None),
    ]


def test_broadcast_leaves_by_an_adapter_with_no_subnet_and_lists_who_joins(lan):
    us, peer = lan.host(red="10.1.0.1/24", vpn="25.0.0.1/32"), lan.host(vpn="25.0.0.2/8")
    us.shell("ip route add 25.0.0.0/8 dev vpn")
    fake = us.start("broadcast hpw --interval 200ms")
    peer.serve("hpw --bind 0.0.0.0 --join any --name Ann")
    assert fake.await_line("sent") == '25.0.0.2:49099 sent client "Ann"'


def test_two_instances_and_a_listener_share_one_machine(lan):
    host = lan.host()
    first = host.serve("hpw --bind 127.0.0.1 --name one")
    second = host.serve("hpw --bind 127.0.0.2 --name two")
    assert [
        r["target"] for r in host.run("discover --json --protocol hpw --duration 2.5s").records
    ] == [first.target, second.target]
    second.interrupt()
    guest = host.serve("hpw --bind 127.0.0.2 --name two --join 127.0.0.1")
    assert first.await_line("joined") == '"two" joined from 127.0.0.2:49099'
    guest.await_line("playing with")
    first.interrupt()
    assert guest.finish().code == 1


@pytest.mark.parametrize("listener_first", [True, False])
def test_a_server_open_to_the_lan_shares_its_port_with_listeners_but_not_servers(
    lan, listener_first
):
    host = lan.host(red="10.1.0.1/24")
    server = None if listener_first else host.serve("hpw --bind 0.0.0.0")
    terminal = Terminal(host, "discover --watch")
    terminal.wait_for("listening")
    server = server or host.serve("hpw --bind 0.0.0.0")
    terminal.wait_for(server.target)
    assert host.run("ping -c 3 -i 10ms --max-loss 0 hpw://10.1.0.1").code == 0
    assert host.run("serve hpw --bind 0.0.0.0").is_one_line_error(3, "in use")


def test_a_check_goes_on_where_broadcasts_cannot_be_heard_beside_the_game(lan):
    host = lan.host()
    server = host.serve("hpw")
    as_on_macos = "import netkit.cli as c, netkit.net.groups as g; g.can_bind = lambda _: False"
    argv = [sys.executable, "-c", f"{as_on_macos}; c.main()", "check", "--json", server.target]
    done = host.start_program([*host.prefix, *argv]).finish()
    verdicts = {each["rule"]: each["verdict"] for each in done.records}
    assert (done.code, verdicts["HPW-PING"], verdicts["HPW-LOBBY"]) == (0, "pass", "pass")
    assert "announcements will not be judged: port 49099 is in use" in done.err


def test_every_verb_against_the_server(local):
    server = local.serve("hpw --port 0 --rate 20 --timeout 1m")
    assert local.run("ping -c 2 -i 10ms --json", server.target).records[-1]["received"] == 2
    sent = local.run(
        "send --json --frame 7 --name '[/x]\x1b'", server.target, "buttons", "up+shoot", "left"
    ).records
    assert [(r["type"], r["fields"].get("frame")) for r in sent] == [
        ("client_info", None),
        ("buttons", 7),
        ("buttons", 8),
        ("disconnect", None),
    ]
    assert server.await_line("joined").startswith(r'"[/x]\x1b" joined')
    assert "over the game's limit of 507" in local.run("send", server.target, "chat", "x" * 124).out
    server.await_line("says: xxx")
    local.run("send", server.target, "pause")
    server.await_line("paused")
    answer = local.run("send --json --frame 1", server.target, "need_sync").records
    assert [r["fields"]["frame"] for r in answer if r["type"] == "buttons"] == [1]
    server.await_line("resumed")
    counts = local.run(
        "replay --json --speed 20", CAPTURES / "hpw-game.pcap", "--to", server.target
    ).records[-1]
    assert counts["senders"] == 5
    server.await_line('"Carol" says: good luck')


@pytest.mark.parametrize(
    ("dialect", "expected"), [("struct", "0500fa0700fe"), ("stream", "0300fc0500fe")]
)
def test_the_dialect_chooses_what_is_written(local, dialect, expected):
    sock = local.socket()
    assert local.run(f"send hpw://{address_of(sock)} disconnect -W 0 --dialect {dialect}").code == 0
    assert [payload.hex() for payload, _ in drain(sock)] == [expected]


def test_keys_from_the_keyboard(local):
    server = Responder(lambda _: [])
    terminal = Terminal(local, f"send hpw://{run_node(local, server)} --keys --rate 50")
    terminal.wait_for("buttons #0 none")
    terminal.type("\x1b[Dz")
    terminal.wait_for("left+shoot")
    terminal.type("q")
    assert terminal.finish() == 0
    assert terminal.is_restored is True
    wait_until(lambda: server.received[-1] == encode("disconnect"))
    buttons = [fields for kind, fields in map(accept, server.received) if kind == "buttons"]
    assert [each["frame"] for each in buttons] == list(range(len(buttons)))
    assert ["left", "shoot"] in [each["keys"] for each in buttons]


def test_an_option_of_another_game_is_refused(local):
    assert local.run("send 127.0.0.1:1 ping --frame 3").is_one_line_error(
        2, "--frame does not apply to snake"
    )
