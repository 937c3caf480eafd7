import itertools

import pytest

from netkit.games.hpw.codec import accept, encode
from tests.support.captures import datagram, save
from tests.support.needs import CAPTURES, outside_files
from tests.support.peers import Responder, run_node
from tests.support.schemas import ORBIT
from tests.support.terminal import Terminal


def of_kind(result, kind):
    return [record for record in result.records if record["record"] == kind]


def test_on_a_real_link_it_agrees_with_ping(lan, tmp_path):
    us, other = lan.host(red="10.1.0.1/24"), lan.host(red="10.1.0.2/24")
    numbers = itertools.count(1)
    slow_and_lossy = Responder(
        lambda ping: (
            [(0.03, encode("ping", time=accept(ping)[1]["time"]))] * (next(numbers) % 5 != 2)
        )
    )
    address = run_node(other, slow_and_lossy, "10.1.0.2")
    capture = us.start("decode --interface red --bpf udp --write", tmp_path / "out")
    capture.await_line("capturing", stream="err")
    summary = us.run(f"ping hpw://{address} -c 25 -i 100ms --json").records[-1]
    capture.interrupt()
    (trips,) = of_kind(us.run("stats --json", tmp_path / "out"), "round_trips")
    assert trips["loss_percent"] == summary["loss_percent"] == 20
    assert trips["median_ms"] == pytest.approx(summary["median_ms"], abs=1)
    assert trips["median_ms"] >= 30


@pytest.mark.parametrize("name", ["snake-game.pcap", "hpw-game.pcap"])
def test_the_report_fits_a_terminal_and_ends_with_what_stands_out(local, name):
    terminal = Terminal(local, "stats", CAPTURES / name, columns=200, rows=200)
    assert terminal.finish() == 0
    assert max(map(len, terminal.text.splitlines())) <= 80
    assert "█" in terminal.text
    assert terminal.text.partition("What stands out")[2].strip().endswith(".")


def test_tables_fit_a_terminal_when_peers_have_no_names(local, tmp_path):
    ends = "192.168.100.200:40000", "192.168.100.201:49099"
    payloads = [encode("ping", resend=True), *(encode("buttons", frame=n) for n in (1, 2))]
    path = save(tmp_path / "x", [datagram(p, *ends, time=n) for n, p in enumerate(payloads)])
    report = local.run("stats", path).out.partition("What stands out")[0]
    assert report.count(" > ".join(ends)) == 4
    assert max(map(len, report.splitlines())) <= 80


def test_frames_by_player(local):
    inputs = of_kind(local.run("stats --json", CAPTURES / "hpw-game.pcap"), "inputs")
    assert {each["name"]: each["missing"] for each in inputs if each["name"] != "Host"} == {
        "Alice": 0,
        "Боб": 15,
    }


def test_a_profiles_ping_gives_round_trips(local):
    result = local.run("stats --json --profile", ORBIT / "orbit.toml", CAPTURES / "orbit.pcap")
    assert [(each["samples"], each["median_ms"]) for each in of_kind(result, "round_trips")] == [
        (1, pytest.approx(0.294, abs=0.001))
    ]


def test_names_stay_text_even_where_there_is_no_unicode(local, tmp_path):
    path = save(tmp_path / "x", [datagram(encode("client_info", nickname="[/x]\x1b[2J\nЖ"))])
    assert (
        r"[/x]\x1b[2J\n\u0416 joined"
        in local.run("stats", path, env={"PYTHONIOENCODING": "ascii"}).out
    )


def test_a_capture_cut_short_is_summed_up_first(local, tmp_path):
    (tmp_path / "cut").write_bytes((CAPTURES / "snake-game.pcap").read_bytes()[:20_000])
    result = local.run("stats", tmp_path / "cut")
    assert result.is_one_line_error(1, "cut short")
    assert "bob joined" in result.out


@pytest.mark.parametrize(
    "path", outside_files("public/test0*.pcapng") + outside_files("public/reassembly.pcap")
)
def test_captures_of_other_protocols_even_with_no_times(local, path):
    total = sum(each["count"] for each in of_kind(local.run("stats --json", path), "conversation"))
    assert total == len(local.run("decode --protocol raw", path).out.splitlines()) > 0
    assert "What stands out" in local.run("stats", path).out
