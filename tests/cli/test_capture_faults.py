"""`check` and `stats` blame no program for what the capture, a filter or netkit itself did."""

import gc
import signal
import time
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from netkit.conformance.judge import CheckOptions
from netkit.engine.dispatch import choose
from netkit.message import Message
from netkit.tools.check.judges import Judges
from netkit.tools.stats.findings import findings
from tests.support import damage
from tests.support.captures import decode, frames_in
from tests.support.damage import SECOND, failures
from tests.support.needs import CAPTURES

DATA = Path(__file__).parents[1] / "capture/data"
CORRECT_SNAKE, MASTER = DATA / "two-interfaces.pcapng", "10.99.0.1:41000"
FAULTY_SNAKE, DUXIT = CAPTURES / "snake-probe.pcap", CAPTURES / "duxit-game.pcap"


@pytest.fixture
def examine(tmp_path):
    return lambda frames, where=None: damage.examine(damage.save_in_parts(frames, tmp_path), where)


def in_order(path):
    return sorted(frames_in(path), key=lambda frame: frame.time_ns)


def shifted(frames, start, seconds):
    later = (replace(each, time_ns=each.time_ns + seconds * SECOND) for each in frames[start:])
    return [*frames[:start], *later]


def kinds(stats):
    return {finding.kind for finding in findings(stats)}


def outcomes(result):
    return {(each["rule"], each["subject"]): each["verdict"] for each in result.records}


@pytest.mark.parametrize(
    "name", ["two-interfaces.pcapng", "any-on-a-bridge.pcap", "snaplen.pcapng"]
)
def test_a_correct_game_is_clean(name):
    verdicts, stats = damage.examine([DATA / name])
    assert {each.verdict for each in verdicts} == {"pass", "skip"}
    assert kinds(stats) == set()


@pytest.mark.parametrize("name", ["two-interfaces.pcapng", "any-on-a-bridge.pcap"])
def test_every_request_has_its_round_trip(name):
    _, stats = damage.examine([DATA / name])
    trips = [each.round_trips for each in stats.conversations if each.round_trips]
    assert {(each.loss_percent, each.counts["resends"], bool(each.times_ms)) for each in trips} == {
        (0, 0, True)
    }


def test_watch_shows_no_disorder_or_copies(local, tmp_path):
    whole, random = CAPTURES / "snake-game.pcap", Random(1)
    frames = damage.shuffle(damage.duplicate(frames_in(whole), random), random)
    shown, right = (
        [each | {"frame": 0} for each in local.run("watch --speed 1000 --json", path).records]
        for path in (*damage.save_in_parts(frames, tmp_path), whole)
    )
    assert shown == right != []


def test_a_missing_switch_to_websocket_makes_no_faulty_message(examine):
    frames = [frame for frame in frames_in(DUXIT) if b"HTTP/1.1 101" not in frame.data]
    assert examine(frames)[1].problems == {}


def test_a_missing_segment_fails_no_timer(examine):
    verdicts, stats = examine([frame for frame in frames_in(DUXIT) if frame.number != 580])
    assert failures(verdicts) == set()
    assert stats.problems == {}


@pytest.mark.parametrize("seconds", [-3600, -5, 5, 3600])
@pytest.mark.parametrize("path", [CORRECT_SNAKE, DUXIT], ids=["snake", "duxit"])
def test_a_step_of_the_clock_changes_no_finding(examine, path, seconds):
    frames = in_order(path)
    verdicts, stats = examine(shifted(frames, len(frames) // 2, seconds))
    assert failures(verdicts) == set()
    assert kinds(stats) == set()


def test_a_true_failure_outlasts_a_step(examine):
    frames = frames_in(CAPTURES / "duxit-stale-timer.pcap")
    assert failures(examine(shifted(frames, 100, 3600))[0]) == failures(examine(frames)[0]) != set()


def test_a_real_stall_is_still_found(examine):
    frames = in_order(CORRECT_SNAKE)
    start = frames[0].time_ns / SECOND
    unsent = {
        each.packet.frame
        for each in decode(frames_in(CORRECT_SNAKE))[0]
        if each.sender == MASTER and 8 < each.packet.time - start < 11
    }
    _, stats = examine([frame for frame in frames if frame.number not in unsent])
    assert kinds(stats) >= {"silence", "freeze"}


def test_replies_that_are_cut_short_are_not_loss(examine):
    frames = in_order(CORRECT_SNAKE)
    _, stats = examine([*frames[:100], *(replace(f, data=f.data[:43]) for f in frames[100:])])
    assert kinds(stats) == set()


def test_where_does_not_make_the_rest_unsent(local):
    chosen = local.run("check --json --where", 'type != "ack"', CORRECT_SNAKE)
    assert chosen.code == 0
    assert chosen.records == local.run("check --json", CORRECT_SNAKE).records


def test_where_chooses_the_nodes_whose_verdicts_are_reported():
    master = "10.77.0.11:35668"
    chosen, _ = damage.examine([FAULTY_SNAKE], lambda message: message.sender == master)
    everything, _ = damage.examine([FAULTY_SNAKE])
    assert list(map(str, chosen)) == [str(each) for each in everything if each.subject == master]


def test_where_changes_the_traffic_that_is_counted_and_no_measurement(local):
    chosen = local.run("stats --json --where", 'type != "ack"', CORRECT_SNAKE).records
    everything = local.run("stats --json", CORRECT_SNAKE).records

    def without_totals(records):
        return sorted(
            str(each) for each in records if each["record"] not in ("conversation", "timeline")
        )

    assert without_totals(chosen) == without_totals(r for r in everything if r.get("type") != "ack")


@pytest.mark.parametrize(("command", "code"), [("check", 2), ("stats", 1)])
def test_where_that_matches_nothing_is_no_success(local, command, code):
    result = local.run(f"{command} --where", "length > 9999", FAULTY_SNAKE)
    assert result.is_one_line_error(code, "--where matches")


@pytest.mark.parametrize("command", ["check", "stats"])
def test_several_files_are_one_capture(local, tmp_path, command):
    parts = damage.save_in_parts(frames_in(FAULTY_SNAKE), tmp_path, [157, 300])
    whole = local.run(f"{command} --json", FAULTY_SNAKE)
    assert local.run(f"{command} --json", *reversed(parts)).records == whole.records


def test_a_report_is_not_written_over_any_of_several_files(local, tmp_path):
    parts = damage.save_in_parts(frames_in(FAULTY_SNAKE), tmp_path, [157])
    before = Path(parts[1]).read_bytes()
    result = local.run("check --force --html", parts[1], *parts)
    assert result.code == 2
    assert Path(parts[1]).read_bytes() == before


def test_a_finished_snake_game_is_let_go():
    bench, frames = Judges(choose(()).protocols, CheckOptions()), frames_in(FAULTY_SNAKE)

    def messages_held_after(games):
        for game in games:
            bench.observe(decode(shifted(frames, 0, 60 * game))[0])
        gc.collect()
        return sum(Message in type(each).__mro__ for each in gc.get_objects())

    settled = messages_held_after(range(5))
    assert messages_held_after(range(5, 8)) <= settled


@pytest.mark.parametrize(
    ("options", "probe"),
    [("duxit --port 0 --time-scale 0.02", "probe: "), ("cinemania --port 0", None)],
    ids=["duxit", "cinemania"],
)
def test_a_live_check_and_its_saved_file_agree_even_after_a_stall(lan, tmp_path, options, probe):
    host, path = lan.host(), tmp_path / "saved.pcapng"
    server = host.serve(options)
    check = host.start(f"check {server.target} --intrusive --json --write", path)
    if probe:
        check.await_line(probe, "err")
        hold_up(check)
    live = check.finish(time_limit=90)  # Duxit waits for its own timers
    assert live.code == 0, live
    again = outcomes(host.run("check --json", path))
    assert again == {key: each for key, each in outcomes(live).items() if key[0] != "ALIVE"}


def test_a_stalled_check_of_datagrams_blames_nobody_and_nor_does_its_file(lan, tmp_path):
    host, path = lan.host(), tmp_path / "saved.pcapng"
    server = host.serve("hpw")
    check = host.start(f"check {server.target} --intrusive --json --write", path)
    check.await_line("probe: pausing", "err")
    hold_up(check)
    live = check.finish()
    assert live.code == 0, live
    assert "netkit was held up" in live.err, live
    assert host.run("check", path).code == 0


def hold_up(process):
    process.popen.send_signal(signal.SIGSTOP)
    time.sleep(2)
    process.popen.send_signal(signal.SIGCONT)
