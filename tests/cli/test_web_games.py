"""The three web games, on real sockets and a real broker."""

import json
import shutil
import signal
import socket
import sys
import urllib.request
from pathlib import Path
from random import Random

import psutil
import pytest

from netkit import api
from netkit.errors import CannotRunError
from netkit.net.system.mosquitto import private_broker
from tests.support.hosts import wait_until
from tests.support.needs import CAPTURES, ROOT, need, signals
from tests.support.terminal import Terminal
from tests.support.web_servers import mosquitto, serve_beadgame

DUXIT, BEADGAME = CAPTURES / "duxit-game.pcap", CAPTURES / "beadgame-game.pcap"
CINEMANIA = CAPTURES / "cinemania-game.pcapng"


def outcomes(verdicts):
    assert [str(each) for each in verdicts if each.verdict in ("fail", "warn")] == []
    return {each.rule: each.verdict for each in verdicts}


def rooms_of(server):
    with urllib.request.urlopen(server.target.replace("beadgame", "http") + "/roomlist") as answer:
        return json.load(answer)


def patched(host, patch, command):
    """A reference server, with a bug put in."""
    code = f"{patch}\nfrom netkit.cli import main\nmain()"
    server = host.start_program(
        [*host.prefix, sys.executable, "-c", code, "serve", *command.split(), "--duration", "2m"]
    )
    server.target = server.await_line()
    return server


def test_check_plays_whole_games_of_duxit_and_passes_the_reference(local):
    server = local.serve("duxit --port 0 --time-scale 0.02")
    found = outcomes(api.check_server(server.target, intrusive=True))
    assert {found[rule] for rule in ("DX-END-03", "DX-ST-05", "DX-SC-03", "DX-IO-07", "ALIVE")} == {
        "pass"
    }
    assert "game end" in server.interrupt().out


def test_check_provokes_the_real_duxit_servers_bugs(local):
    patch = """
import os
from netkit.games.duxit import server
handle, on_event = server.Room.handle, server.DuxitServer.on_event
def trusting(self, seat, event, argument, now):
    if event == "send guesser decision" and argument["cardID"] not in seat.hand and not seat.card:
        seat.hand.append(argument["cardID"])
    handle(self, seat, event, argument, now)
def fragile(self, sender, event, arguments, now):
    on_event(self, sender, event, arguments, now) if arguments else os._exit(1)
server.Room.handle, server.DuxitServer.on_event = trusting, fragile
"""
    server = patched(local, patch, "duxit --port 0 --time-scale 0.02")
    failures = {
        v.rule: v.detail
        for v in api.check_server(server.target, intrusive=True)
        if v.verdict == "fail"
    }
    assert failures.keys() == {"DX-DIFF-15", "ALIVE", "FINISHED"}
    assert "an event with no argument" in failures["ALIVE"]


def test_check_plays_beadgame_passes_the_reference_and_closes_its_rooms(isolated):
    server = serve_beadgame(isolated)
    found = outcomes(api.check_server(server.target, broker=server.broker, intrusive=True))
    assert {found[rule] for rule in ("BG-ST-02", "BG-ST-05", "BG-ST-08", "BG-CMD-07", "ALIVE")} == {
        "pass"
    }
    wait_until(lambda: rooms_of(server) == [])


def test_check_plays_cinemania_and_passes_the_reference(local):
    server = local.serve("cinemania --port 0")
    result = local.run(f"check {server.target} --json")
    assert {r["rule"] for r in result.records if r["verdict"] != "pass"} == {"CM-WIKI"}
    assert local.run(f"send {server.target} list --json").records[1]["fields"]["games"] == []


def test_the_broker_sends_the_will_of_a_server_that_is_killed(lan, tmp_path):
    host = lan.host()
    mosquitto(host, tmp_path, port=1884)
    server = host.serve("beadgame --broker 127.0.0.1:1884")
    assert host.run(f"send {server.target} status 1").is_one_line_error(1, "name it with --broker")
    listener = host.start("send mqtt://127.0.0.1:1884 subscribe catgirl/server_log -W 20s")
    listener.await_line("suback")
    server.interrupt(signal.SIGKILL)
    assert '{"id":"server","command":"break"}' in listener.await_line("publish")


def test_the_wrong_broker_is_not_taken_for_a_broken_server(lan, tmp_path):
    host = lan.host()
    mosquitto(host, tmp_path)
    server, report = serve_beadgame(host), tmp_path / "report.xml"
    result = host.run(f"check {server.target} --junit {report}")
    assert 'failures="1"' in report.read_text()
    wait_until(lambda: "0 rooms" in host.run(f"send {server.target} roomlist").out)
    assert result.code == 1
    assert "name its own with --broker" in result.err
    assert "fail" not in result.out


def test_serve_says_how_to_get_mosquitto(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(CannotRunError, match=r"install \S*[Mm]osquitto"), private_broker():
        pass


def test_serve_finds_mosquitto_where_debian_puts_it(isolated):
    need(Path("/usr/sbin/mosquitto").exists(), "mosquitto in /usr/sbin")
    result = isolated.run("serve beadgame --port 0 --duration 10ms", env={"PATH": ""})
    assert result.code == 0, result.err


@pytest.mark.parametrize("ending", signals("SIGKILL", "SIGHUP"))
def test_the_private_broker_dies_with_netkit(isolated, ending):
    server = serve_beadgame(isolated)
    children = psutil.Process(server.popen.pid).children(recursive=True)
    (broker,) = (each for each in children if each.name() == "mosquitto")
    server.popen.send_signal(ending)
    wait_until(lambda: not broker.is_running())


def test_discover_asks_a_host_for_every_game(lan):
    host = lan.host()
    assert "netkit doctor" in host.run("discover 127.0.0.1 --duration 100ms").err
    host.serve("duxit"), host.serve("cinemania"), serve_beadgame(host, "--port 9487")
    assert host.run("send beadgame://127.0.0.1 createroom ann").code == 0
    found = host.run("discover 127.0.0.1 --duration 100ms --json").records
    assert {(each["target"], each["name"], each["players"]) for each in found} == {
        ("beadgame://127.0.0.1:9487", "BeadGame server", 1),
        ("beadgame://127.0.0.1:9487", "ann", 1),
        ("duxit://127.0.0.1:3000", "Duxit server", None),
        ("cinemania://127.0.0.1:8080", "Cinemania server", None),
        ("mqtt://127.0.0.1:1883", "MQTT broker", None),
    }
    assert host.run("discover beadgame://127.0.0.1:3000").is_one_line_error(1, "not as beadgame")
    targets = ["beadgame://127.0.0.1", "duxit://127.0.0.1", "cinemania://127.0.0.1:8080"]
    summaries = host.run("ping -c 1 -W 10s --json", *targets).records[-3:]
    assert [(each["received"], each["remarks"]) for each in summaries] == [(1, [])] * 3


def test_replay_adapts_to_another_room_teller_and_deck(local):
    server = local.serve("duxit --port 0 --time-scale 0.05")
    result = local.run(f"replay {DUXIT} --to {server.target} --adapt --speed 20 --json --all")
    types = [record.get("type") for record in result.records]
    assert result.code == 0
    assert types.count("end vote") == 6
    assert types.count("game terminated") > 0

    def topics(records):
        return {r["fields"]["topic"] for r in records if r.get("type") == "teller decision"}

    def cards(kind):
        return sorted(r["fields"]["cardID"] for r in result.records if r.get("type") == kind)

    assert topics(result.records) == topics(local.run(f"decode {DUXIT} --json").records)
    assert cards("send guesser decision") == cards("guesser select card")


def test_replay_plays_beadgames_players_and_not_its_server(isolated):
    server = serve_beadgame(isolated)
    result = isolated.run(
        f"replay {BEADGAME} --to {server.target} --broker {server.broker} --adapt",
        *("--max-gap", "50ms", "--json", "--all"),
    )
    assert result.code == 0
    assert result.records[-1]["skipped_by_reason"]["from the server"] > 0
    assert "38effab15f34" not in result.out
    events = [line.rpartition(" ")[2] for line in server.interrupt().out.splitlines()]
    assert [each for each in events if each in ("start", "end", "closed")] == [
        *["start", "end"] * 2,
        "closed",
    ]


def test_replay_adapts_cinemanias_game_id(local):
    server = local.serve("cinemania --port 0")
    assert (
        local.run(f"replay {CINEMANIA} --to {server.target} --adapt --topspeed --loop 2").code == 0
    )
    assert server.interrupt().out.count("passed in game 2") == 8


@pytest.mark.parametrize(("options", "count"), [("", 0), ("--intrusive", 1)])
def test_replay_holds_back_what_would_harm_the_real_server(isolated, tmp_path, options, count):
    server, path = serve_beadgame(isolated), tmp_path / "harm.pcapng"
    script = ["send", server.broker, "publish", "catgirl/room/x"]
    for name, payload in (("null", "null"), ("debug", '{"status": "88"}')):
        isolated.run("", *script, payload, "--write", path, "--force")
        records = isolated.run(
            f"replay {path} --to {server.target} --dry-run --json {options}"
        ).records
        assert sum(r.get("protocol") == "beadgame" for r in records) == count * (name == "null")


@pytest.mark.parametrize("game", ["beadgame", "duxit", "cinemania"])
def test_the_example_scripts_pass(isolated, game):
    server = serve_beadgame(isolated) if game == "beadgame" else isolated.serve(f"{game} --port 0")
    options = ["--broker", server.broker] if game == "beadgame" else []
    result = isolated.run(f"run {ROOT}/docs/scripts/{game} --target {server.target}", *options)
    assert result.code == 0, result.out


def test_serve_shows_its_traffic_and_survives_junk(local):
    server, rng = local.serve("duxit --port 0 --bots 2 --all"), Random(0)
    port = int(server.target.rpartition(":")[2])
    starts = [b"", b"GET /socket.io/?EIO=4&transport=", b"POST /rooms HTTP/1.1\r\nContent-Length: "]
    for _ in range(200):
        with socket.create_connection(("127.0.0.1", port)) as junk:
            junk.sendall(rng.choice(starts) + rng.randbytes(40) + b"\r\n\r\n")
    with api.connect(server.target) as client:
        client.join()
        client.send("ready player", bReady=True)
        client.expect("all ready", within=10)
    server.await_line("duxit all ready")
    assert "Traceback" not in server.interrupt().err


def test_filters_and_stats_know_the_games(local):
    hints = local.run(
        f"decode {DUXIT} --json --fields topic --where", 'type == "send teller decision"'
    )
    assert len(hints.records) == 2
    records = local.run(f"stats {DUXIT} --json").records
    (room,) = [each for each in records if each["record"] == "room"]
    assert room["phase"] == "terminated"
    assert len(room["players"]) == 3
    assert sum(player["score"] for player in room["players"]) > 0
    senders = {each["src"] for each in records if each.get("type") == "join player"}
    assert senders == {
        each["src"]
        for each in records
        if each.get("type") == "connect" and each["dst"].endswith(":3000")
    }
    trips = [
        each
        for each in local.run(f"stats {BEADGAME} --json").records
        if each["record"] == "round_trips"
    ]
    assert {(each["loss_percent"], each["unacknowledged"]) for each in trips} == {(None, 0)}


@pytest.mark.parametrize(
    ("path", "text"),
    [(DUXIT, "terminated"), (CINEMANIA, "Zoé & Co 20000")],
    ids=["duxit", "cinemania"],
)
def test_watch_shows_rooms_phases_and_scores(local, path, text):
    terminal = Terminal(local, f"watch {path} --speed 1000")
    terminal.wait_for(lambda t: all(each in t.text for each in ("the end", "Room", text)))
    terminal.type("q")
    assert terminal.finish() == 0


def test_watch_follows_a_live_beadgame_server(isolated):
    server = serve_beadgame(isolated)
    terminal = Terminal(isolated, f"watch {server.target} --broker {server.broker}")
    isolated.run(f"send {server.target} createroom ann")
    terminal.wait_for("waiting for a guest")


def test_check_reads_a_state_as_people_save_it(local, tmp_path):
    text, path = (
        (CAPTURES / "cinemania-state.json").read_text(encoding="utf-8"),
        tmp_path / "état.json",
    )
    path.write_bytes(
        b"\xef\xbb\xbf// mine\r\n"
        + text.replace('"position": 37', '"position": 40').replace("\n", "\r\n").encode()
    )
    result = local.run("check --json", path)
    (failure,) = [each for each in result.records if each["verdict"] == "fail"]
    assert result.code == 1
    assert failure["detail"].partition(":")[0] == "$.players[1].position"
    path.write_text(text, encoding="utf-16")
    assert local.run("check", path).is_one_line_error(2, "save it as UTF-8")
