from collections import namedtuple
from math import inf
from pathlib import Path
from random import Random

import pytest

from netkit.capture.source import CaptureSource
from netkit.core.replay import ReplayOptions
from netkit.engine.target import parse_target
from netkit.errors import UsageError
from netkit.tools.replay.plan import Pace, ReplayPlan
from tests.support import damage
from tests.support.captures import CLIENT, SERVER, datagram, frames_in, save
from tests.support.needs import CAPTURES, outside_files
from tests.support.snake import announcement, encode, join

FAULTS = Path(__file__).parents[2] / "capture/data"


def planned(path, senders=(), to="127.0.0.1:1", **pace):
    """The times, the items and what was skipped."""
    with CaptureSource(path if isinstance(path, list) else [str(path)]) as source:
        plan = ReplayPlan(source, parse_target(to), ReplayOptions(senders), Pace(**pace))
        return Planned(*map(list, zip(*plan.timed_items(), strict=True)), plan.skipped)


Planned = namedtuple("Planned", "times items skipped")


@pytest.mark.parametrize(
    "path", [CAPTURES / "snake-game.pcap", *outside_files("recordings/snake/*.pcap")]
)
def test_the_default_is_the_clients_side_even_across_a_failover(path):
    types = {(item.packet.src.host, item.messages[0].type) for item in planned(path).items}
    assert "join" in {kind for _, kind in types}
    assert not [pair for pair in types if pair[0] == "10.77.0.11" or pair[1] == "state"]


@pytest.fixture
def paced(tmp_path):
    return save(
        tmp_path / "x", [datagram(encode("ping"), time=time) for time in (5, 6, 16, 15, 17)]
    )


@pytest.mark.parametrize(
    ("pace", "times"),
    [
        ({}, [0, 1, 10, 11, 12]),
        ({"speed": 2}, [0, 0.5, 5, 5.5, 6]),
        ({"speed": inf}, [0] * 5),
        ({"max_gap": 2}, [0, 1, 3, 4, 5]),
        ({"max_gap": 1, "loops": 2}, [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]),
    ],
)
def test_pace(paced, pace, times):
    assert planned(paced, **pace).times == times


def test_a_clock_that_steps_back_makes_no_burst():
    assert planned(FAULTS / "clock-back.pcap", to="udp://127.0.0.1:1").times == [0, 0.5, 1, 1.5, 2]


def test_a_clock_that_steps_forward_is_not_waited_for(tmp_path):
    frames = [datagram(encode("ping", n), time=n / 2 + (7200 if n > 2 else 0)) for n in range(5)]
    times = planned(save(tmp_path / "x", frames)).times
    assert times == pytest.approx([0, 0.5, 1, 1.5, 2], abs=0.003)


def test_a_keep_alives_byte_is_not_sent():
    items = planned(FAULTS / "keepalive-first.pcap", to="tcp://127.0.0.1:1").items
    data = b"".join(item.packet.payload for item in items)
    assert (len(data), data[:3]) == (55, b"\x00\x09\x08")


def sent(paths):
    times, items, _ = planned(paths)
    return [(time, item.packet.payload) for time, item in zip(times, items, strict=True)]


def test_several_files_are_replayed_as_one_capture(tmp_path):
    whole = CAPTURES / "snake-game.pcap"
    assert sent(damage.save_in_parts(frames_in(whole), tmp_path, [300, 700])[::-1]) == sent(whole)


@pytest.mark.parametrize("fault", [damage.shuffle, damage.duplicate])
def test_a_captures_disorder_and_copies_are_not_replayed(tmp_path, fault):
    whole = CAPTURES / "snake-game.pcap"
    assert sent(damage.save_in_parts(fault(frames_in(whole), Random(1)), tmp_path)) == sent(whole)


def test_everything_skipped_has_a_reason(tmp_path):
    frames = [
        datagram(join()),
        datagram(encode("ack"), SERVER, CLIENT),
        datagram(encode("discover"), CLIENT, "239.192.0.4:9192"),
        datagram(b"dns", "10.0.0.2:5353", "10.0.0.9:53"),
        datagram(b"\xff malformed, but the client's"),
        datagram(join()),
    ]
    path = save(tmp_path / "x", frames)
    data = bytearray(path.read_bytes()[:-3])
    data[-(len(frames[-1]) - 3) - 8] -= 3  # the last record's captured length
    path.write_bytes(data)
    _, selected, skipped = planned(path)
    assert [item.packet.frame for item in selected] == [1, 5]
    assert skipped == {
        "from the server": 1,
        "not addressed to the server": 1,
        "not snake": 1,
        "not wholly captured": 1,
    }


def test_two_games_are_ambiguous_until_a_sender_is_picked(tmp_path):
    path = save(tmp_path / "x", [datagram(join()), datagram(join(), "10.0.0.4:1", "10.0.0.3:1")])
    with pytest.raises(UsageError, match=rf"2 servers.*--from.*{CLIENT}.*10.0.0.4:1"):
        planned(path)
    assert [item.packet.frame for item in planned(path, [("10.0.0.4", None)]).items] == [2]
    with pytest.raises(UsageError, match="nothing to replay"):
        planned(path, [("10.0.0.4", 2)])


def test_a_game_that_is_only_overheard_causes_no_ambiguity(tmp_path):
    frames = [datagram(announcement(), "10.0.0.3:1", "239.192.0.4:9192"), datagram(join())]
    assert len(planned(save(tmp_path / "x", frames)).items) == 1
