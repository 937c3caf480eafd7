import statistics
from random import Random

import pytest

from netkit.core.distribution import Distribution
from netkit.engine.dispatch import Dispatcher, choose
from netkit.games.hpw.codec import encode as hpw
from netkit.message import Endpoint, Packet
from netkit.tools import stats as stats_module
from netkit.tools.stats import Stats
from netkit.tools.stats.findings import findings
from tests.support.captures import CLIENT, SERVER, as_frames, datagram, decode, frames_in
from tests.support.needs import CAPTURES, outside_files
from tests.support.schemas import as_profile, game_of
from tests.support.snake import announcement
from tests.support.snake import encode as snake

PINGS = {
    "snake": (lambda n: snake("ping", n), lambda n: snake("ack", n)),
    "hpw": (
        lambda n: hpw("ping", time=n, resend=True),
        lambda n: hpw("ping", time=n, resend=False),
    ),
}


def gather(messages, choice):
    stats = Stats(choice.protocols)
    for message in messages:
        stats.add(message, messages[0].packet.time)
    stats.finish()
    return stats


def stats_of(*traffic):
    """Each item is a time and a payload, from the client unless it gives other ends."""
    packets = [
        Packet(number, time, *map(Endpoint, ends or (CLIENT, SERVER)), payload)
        for number, (time, payload, *ends) in enumerate(
            sorted(traffic, key=lambda item: item[0]), 1
        )
    ]
    choice = choose([], rest_as_raw=True)
    return gather(Dispatcher(choice).decode(packets), choice)


def from_client(stats):
    return next(each for each in stats.conversations if each.src == CLIENT)


def reply(time, payload):
    return time, payload, SERVER, CLIENT


@pytest.mark.parametrize("protocol", PINGS)
def test_known_delay_loss_and_reordering_are_reported(protocol):
    ask, answer = PINGS[protocol]
    random, traffic, delays = Random(1), [], []
    for n in range(1, 201):
        traffic.append((n / 10, ask(n)))
        if n % 10 != 5:
            delays.append(0.180 if n % 50 == 1 else random.uniform(0.040, 0.060))
            traffic.append(reply(n / 10 + delays[-1], answer(n)))
    stats = stats_of(*traffic)
    trips = from_client(stats).round_trips
    assert trips.loss_percent == 10
    assert trips.counts["unacknowledged"] == 20
    assert trips.counts["reordered"] == 4
    distribution = Distribution.of(trips.times_ms)
    assert distribution.median_ms == pytest.approx(statistics.median(delays) * 1000, abs=0.001)
    assert distribution.max_ms == pytest.approx(180, abs=0.001)
    assert distribution.p95_ms == pytest.approx(sorted(delays)[170] * 1000, abs=0.001)
    assert [finding.kind for finding in findings(stats)] == ["loss", "reordering"]


def test_a_capture_of_one_direction_is_not_called_certain_loss():
    (finding,) = findings(stats_of(*[(n, hpw("ping", time=n, resend=True)) for n in range(20)]))
    assert finding.text.endswith("got no reply, or the capture has only that direction.")


def test_a_resent_request_gives_no_sample():
    steer = snake("steer", 1, direction="UP")
    traffic = [
        (0, steer),
        (0.1, steer),
        reply(0.15, snake("ack", 1)),
        (0.2, steer),
        reply(0.25, snake("ack", 1)),
    ]
    trips = from_client(
        stats_of(*traffic, (1, snake("ping", 2)), reply(1.02, snake("ack", 2)))
    ).round_trips
    assert list(trips.times_ms) == [pytest.approx(20)]
    assert trips.counts["resends"] == 2
    assert trips.loss_percent == 25


def test_a_reused_number_is_matched_to_its_latest_send():
    traffic = [
        (0, snake("ping", 1)),
        reply(0.01, snake("ack", 1)),
        (1, snake("ping", 1)),
        reply(1.02, snake("ack", 1)),
    ]
    traffic += [
        (2, snake("ping", 1)),
        (3, snake("steer", 1, direction="UP")),
        reply(3.03, snake("ack", 1)),
    ]
    trips = from_client(stats_of(*traffic)).round_trips
    assert list(trips.times_ms) == pytest.approx([10, 20, 30])
    assert trips.counts["resends"] == 0


def test_a_request_at_the_very_end_is_not_a_loss():
    trips = from_client(
        stats_of((0, snake("ping", 1)), reply(0.01, snake("ack", 1)), (1, snake("ping", 2)))
    ).round_trips
    assert trips.loss_percent == 0
    assert trips.counts["unacknowledged"] == 0


def test_irregular_ticks():
    times = [n * 0.1 + 0.04 * (n % 2) for n in range(20)]
    states = [
        (time, snake("state", n, state={"state_order": n, "players": {}}))
        for n, time in enumerate(times)
    ]
    resends = [(time + 0.01, payload) for time, payload in states]
    stats = stats_of((0, announcement(tick_ms=100), CLIENT, "239.192.0.4:9192"), *states, *resends)
    (gaps,) = [each.ticks.gaps_ms for each in stats.conversations if each.ticks]
    assert len(gaps) == 19
    assert min(gaps) == pytest.approx(60)
    assert max(gaps) == pytest.approx(140)
    assert "19 of 19 ticks" in next(
        finding.text for finding in findings(stats) if finding.kind == "ticks"
    )


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        ("0a 1a 2a", (0, 0, 0, 0, 0)),
        ("0a 1b 2b 3a", (0, 0, 0, 2, 1)),
        ("0a 3a 4a 9a", (6, 0, 0, 0, 0)),
        ("0a 2a 1a 1a 2a", (0, 1, 2, 0, 0)),
        ("0a 2a 3a 4a 1b", (0, 1, 0, 1, 4)),
        ("5a 4a", (0, 1, 0, 0, 0)),
        ("7a 9a 1a 3a", (1, 2, 0, 0, 0)),
    ],
)
def test_missing_late_and_duplicate_frames_and_rollbacks(arrivals, expected):
    keys = {"a": ["up", "shoot"], "b": []}
    traffic = [
        (n, hpw("buttons", frame=int(word[0]), keys=keys[word[1]]))
        for n, word in enumerate(arrivals.split())
    ]
    inputs = from_client(stats_of(*traffic)).inputs
    missing, late, duplicates, rollbacks, deepest_rollback = expected
    assert inputs.missing == missing
    assert inputs.late == late
    assert inputs.duplicates == duplicates
    assert inputs.rollbacks == rollbacks
    assert inputs.deepest_rollback == deepest_rollback


@pytest.mark.parametrize(("receivers_frame", "depth"), [(17, 7), (5, 1), (90_000, 1)])
def test_a_rollback_goes_back_from_the_receivers_own_frame(receivers_frame, depth):
    traffic = [(0, hpw("buttons", frame=10, keys=["up", "left"]))]
    traffic += [reply(2, hpw("buttons", frame=receivers_frame)), (3, hpw("buttons", frame=11))]
    assert from_client(stats_of(*traffic)).inputs.deepest_rollback == depth


def play(start, frames):
    return [(start + n / 240, hpw("buttons", frame=frame)) for n, frame in enumerate(frames)]


@pytest.mark.parametrize(
    ("first", "second", "says_goodbye"),
    [
        (range(30), range(30), True),
        (range(30), range(5000, 5030), True),
        (range(100), range(300), False),
        (range(9000, 9030), range(30), False),
    ],
)
def test_a_frame_counter_that_restarts_begins_a_new_run(first, second, says_goodbye):
    between = [(2, hpw("disconnect")), (3, hpw("client_info"))] * says_goodbye
    stats = stats_of(*play(0, first), *between, *play(4, [n for n in second if n != second[9]]))
    inputs, ticks = from_client(stats).inputs, from_client(stats).ticks
    assert inputs.missing == 1
    assert inputs.late == 0
    assert inputs.duplicates == 0
    assert inputs.frames == ticks.count == len(first) + len(second) - 1
    assert max(ticks.gaps_ms) == pytest.approx(1000 / 240)


def test_a_run_that_opens_with_a_straggler_misses_nothing():
    assert from_client(stats_of(*play(0, [100, *range(169, 180)]))).inputs.missing == 0


def test_old_frames_sent_again_are_no_restart():
    frames = [*range(500), 7, 8, 9, *range(500, 520), 3]
    inputs = from_client(stats_of(*play(0, frames))).inputs
    assert inputs.frames == 520
    assert inputs.missing == 0
    assert inputs.duplicates == 4


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_freeze_stands_out_but_a_pause_does_not(is_paused):
    pause = [reply(0.5, hpw("pause")), reply(1.9, hpw("need_sync"))] * is_paused
    stats = stats_of(*play(0, range(121)), *pause, *play(2, range(121, 200)))
    assert [finding.text.partition(SERVER)[2] for finding in findings(stats)] == (
        [] if is_paused else [" froze for 1,500 ms at 0.5 s."]
    )


def test_the_largest_is_a_whole_datagram():
    game = game_of('ports = [50000]\nframing.message = [{length = "u8"}]')
    messages, _ = decode(as_frames([datagram(b"\x02\x08\x01" * 500)]), profile=game)
    stats = gather(messages, choose([], as_profile(game)))
    total = from_client(stats).total
    assert total.count == 500
    assert total.bytes == 1500
    assert total.largest == 1500
    assert [finding.kind for finding in findings(stats)] == ["size"]


def test_volume_for_any_protocol():
    (only,) = stats_of((0, b"x" * 10), (1, b"x" * 2000), (3.5, b"x"), (4, b"x")).conversations
    volume = only.by_type["datagram"]
    assert volume.count == 4
    assert volume.bytes == 2012
    assert volume.largest == 2000
    assert volume.per_second == 0.75
    assert volume.over_time(4, steps=4) == [1, 1, 0, 2]


def test_conversations_past_the_limit_are_summed(monkeypatch):
    monkeypatch.setattr(stats_module, "MAX_CONVERSATIONS", 3)
    stats = stats_of(*[(n, snake("ping"), f"10.0.0.2:{n + 1}", SERVER) for n in range(10)])
    assert [(each.src, each.total.count) for each in stats.conversations][:2] == [
        ("", 7),
        ("10.0.0.2:1", 1),
    ]


def test_the_timeline_of_a_real_game():
    stats = gather(decode(frames_in(CAPTURES / "snake-game.pcap"))[0], choose([]))
    assert [
        (entry.kind, stats.participants.label(entry.who), entry.frame) for entry in stats.timeline
    ] == [
        ("host", "Master", 1),
        ("role", "bob", 17),
        ("join", "bob", 18),
        ("join", "carol", 59),
        ("join", "dave", 379),
        ("leave", "carol", 524),
        ("silence", "Master", 726),
        ("takeover", "bob", 791),
    ]
    # The dead master's silence is one finding, and not also loss on every link to it.
    assert [finding.kind for finding in findings(stats)] == ["silence", "takeover"]


@pytest.mark.parametrize("path", outside_files("recordings/snake/*.pcap"))
def test_every_recording_has_its_host_and_its_joins(path):
    stats = gather(decode(frames_in(path))[0], choose([]))
    assert stats.timeline[0].kind == "host"
    assert stats.timeline[0].who.host == "10.77.0.11"
    assert path.name == "c-outsider.pcap" or "join" in {entry.kind for entry in stats.timeline}
    assert all(finding.text for finding in findings(stats))
