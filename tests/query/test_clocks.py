import pytest

from netkit import api
from netkit.errors import UsageError
from netkit.message import Endpoint, Packet
from netkit.query.columns import Columns
from netkit.query.paths import Scope
from netkit.query.where import compile_filter
from netkit.registry import find
from tests.support.captures import CLIENT, SERVER, datagram, save
from tests.support.schemas import game_of
from tests.support.snake import encode

NOW = 1_700_000_000


def frames_matching(tmp_path, where, start=NOW):
    """The first frame holds no message, and the others come 10, 30 and 50 seconds after it."""
    pings = [datagram(encode("ping", n), time=start - NOW + n) for n in (10, 30, 50)]
    path = save(tmp_path / "x", [datagram(b"?", "10.0.0.7:7", "10.0.0.8:8", start - NOW), *pings])
    return [message.packet.frame for message in api.read_capture(path, where=where)]


@pytest.mark.parametrize(
    ("where", "frames"),
    [
        ("elapsed > 30", [4]),
        ("10 <= elapsed < 50", [2, 3]),
        ("elapsed in (10, 50)", [2, 4]),
        ('elapsed < "0.5m"', [2]),
        (f"time > {NOW + 30}", [4]),
        ('time < "2023-11-14T22:13:50Z"', [2]),
    ],
)
def test_the_two_clocks(tmp_path, where, frames):
    assert frames_matching(tmp_path, where) == frames


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("time > 30", "use elapsed"),
        ("30 < time", "use elapsed"),
        ('time > "30s"', "use elapsed"),
        ("ack and time in (1, 2)", "use elapsed"),
        (f"time > {NOW}000", "counts seconds"),
        (f"elapsed > {NOW}", "use time"),
    ],
)
def test_a_comparison_with_the_wrong_clock_is_refused(tmp_path, where, cause):
    with pytest.raises(UsageError, match=cause):
        frames_matching(tmp_path, where)


@pytest.mark.parametrize(("where", "frames"), [("time > 30", [3, 4]), ("elapsed > 30", [4])])
def test_a_clock_that_starts_near_1970(tmp_path, where, frames):
    assert frames_matching(tmp_path, where, start=5) == frames


def received(protocol, payload, seconds):
    packet = Packet(None, NOW + seconds, Endpoint(CLIENT), Endpoint(SERVER), payload)
    return protocol.decoder().decode(packet)[0]


def test_a_sockets_traffic_is_timed_from_its_first_message_of_any_type():
    snake = find("snake")
    matches = compile_filter("ping and elapsed > 1", Scope([snake]))
    messages = [received(snake, encode("ack"), 0), received(snake, encode("ping"), 2)]
    assert list(map(matches, messages)) == [False, True]


def test_a_games_own_field_keeps_the_name():
    game = game_of(
        '[schema]\nproto = "game.proto"\ntype = "M"',
        'syntax = "proto3"; message M { int32 elapsed = 1; }',
    )
    assert Columns(["elapsed"], Scope([game])).row(received(game, b"\x08\x07", 0)) == [7]
