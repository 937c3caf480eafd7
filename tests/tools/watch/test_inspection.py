import os
import stat
import tempfile
from random import Random

import pytest

from netkit import api
from netkit.capture.source import CaptureSource
from netkit.conformance.judge import CheckOptions
from netkit.engine.analysis.observing import Observers
from netkit.engine.dispatch import choose
from netkit.errors import CannotRunError, UsageError
from netkit.games.hpw.codec import encode
from netkit.output.inspector.dashboard import Dashboard, EndpointColours
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from netkit.tools.check import check_capture
from netkit.tools.watch import reading, scratch
from netkit.tools.watch.history import HistoryLimit
from netkit.tools.watch.state import WatchState
from tests.support.captures import datagram, decode, frames_in, save
from tests.support.inspecting import settled
from tests.support.needs import CAPTURES, ROOT, not_on_windows
from tests.support.schemas import ORBIT

SNAKE, HPW, DUXIT = (CAPTURES / f"{name}-game.pcap" for name in ("snake", "hpw", "duxit"))


@pytest.fixture(autouse=True)
def _close_checkpoints(monkeypatch):
    """So that the example captures have several."""
    monkeypatch.setattr(reading, "CHECKPOINT_SPACING", 100)
    monkeypatch.setattr(reading, "_STATE_BYTES_A_MESSAGE", 10**9)


def shown(inspection):
    return [inspection.history[index] for index in inspection.matches.walk(0, forwards=True)]


def frames(messages):
    return [message.packet.frame for message in messages]


def selected(inspection):
    return settled(inspection).history[inspection.selected]


def filtered(inspection, where):
    inspection.show(inspection.with_filter(where))
    return settled(inspection)


def pauses(tmp_path, *times):
    packets = [datagram(encode("pause", frame=n), time=time) for n, time in enumerate(times)]
    return save(tmp_path / "pauses.pcap", packets)


@pytest.mark.parametrize(
    ("path", "where"),
    [
        (SNAKE, "state.state.snakes[1].head_direction == LEFT and elapsed > 3"),
        (SNAKE, 'src_port == 41220 and transport == "udp" and "ack" in summary'),
        (HPW, 'type == "connected" or "bomb" in keys'),
        (DUXIT, 'header.event == "enter room" and transport == "tcp" or length > 300'),
    ],
)
def test_a_filter_shows_what_decode_would(inspect, path, where):
    inspection = inspect.read(path)
    inspection.toggle_keep_alives()
    expected = [message.record() for message in api.read_capture(path, where=where)]
    assert [message.record() for message in shown(filtered(inspection, where))] == expected != []


@pytest.mark.parametrize(
    ("where", "complaint"), [("typ == 1", "did you mean 'type'"), ("time > 3", "use elapsed")]
)
def test_a_bad_filter_is_refused_before_it_is_applied(inspect, where, complaint):
    with pytest.raises(UsageError, match=complaint):
        inspect.read(HPW).with_filter(where)


def test_a_filter_begins_at_the_selected_message(inspect):
    inspection = inspect.read(SNAKE)
    inspection.select(1000)
    inspection.show(inspection.with_filter('type == "state"'))
    assert not inspection.matches.is_complete
    assert abs(inspection.selected - 1000) < 50


def test_keep_alives_are_hidden_at_first_and_counted(inspect):
    inspection = inspect.read(HPW)
    pings = [m for m in api.read_capture(HPW) if m.type == "ping"]
    assert "ping" not in {message.type for message in shown(inspection)}
    assert inspection.matches.hidden == len(pings)
    inspection.toggle_keep_alives()
    assert settled(inspection).matches.shown == inspection.history.end


def test_a_conversation_has_both_directions_and_nobody_else(inspect):
    inspection = inspect.read(SNAKE, where='type == "join"')
    join = selected(inspection).packet
    filtered(inspection, "").toggle_conversation()
    routes = {(m.packet.src, m.packet.dst) for m in shown(settled(inspection))}
    assert routes == {(join.src, join.dst), (join.dst, join.src)}


def test_moving_stops_at_both_ends(inspect):
    inspection = inspect.read(SNAKE)
    everything, visited = frames(shown(inspection)), []
    for rows in (3, -1, 10**6, -2, -(10**6)):
        inspection.move(rows)
        visited.append(selected(inspection).packet.frame)
    assert visited == [everything[row] for row in (3, 2, -1, -3, 0)]


def test_going_to_a_frame_waits_until_it_has_been_read(inspect):
    inspection, last = inspect.unread(SNAKE), frames(shown(inspect.read(SNAKE)))[-1]
    while not inspection.history.end:
        inspection.work()
    inspection.select_frame(last)
    assert selected(inspection).packet.frame == last


def test_going_to_a_keep_alive_shows_it(inspect):
    inspection, ping = inspect.read(HPW), list(api.read_capture(HPW, where='type == "ping"'))[-1]
    inspection.select_frame(ping.packet.frame)
    assert selected(inspection).record() == ping.record()


@pytest.mark.parametrize("name", ["snake-game.pcap", "duxit-stale-timer.pcap"])
def test_the_jumps_visit_every_problem_and_all_of_checks_evidence(inspect, name):
    with CaptureSource([str(CAPTURES / name)]) as source:
        verdicts = check_capture(source, choose([]), CheckOptions()).verdicts
    evidence = {frame for each in verdicts if each.is_finding for frame in each.frames}
    problems = {m.packet.frame for m in api.read_capture(CAPTURES / name) if m.problems}
    inspection = inspect.read(CAPTURES / name)
    visited = {selected(inspection).packet.frame} & evidence
    for _ in range(inspection.history.end):
        inspection.select_problem(forwards=True)
        visited.add(selected(inspection).packet.frame)
    assert visited == evidence | problems != set()
    assert inspection.notice == "no problem or broken rule after this"


def test_live_traffic_is_judged_when_a_jump_asks(inspect):
    inspection = inspect.unread(SNAKE, limit=HistoryLimit())
    while inspection.history.end < 200:
        inspection.work()
    assert inspection.broken_rules == {}
    inspection.select_problem(forwards=True)
    assert selected(inspection).packet.frame in inspection.broken_rules


@pytest.mark.parametrize("path", [SNAKE, HPW, DUXIT], ids=lambda path: path.stem)
def test_seeking_either_way_shows_what_playing_from_the_start_would(inspect, path):
    def drawn(state, now):
        return Dashboard(state, now, EndpointColours()).lines(100, 40)

    messages, observers = decode(frames_in(path))[0], Observers(choose([]).protocols)
    state, wanted = WatchState(buttons=observers.buttons), {}
    stops = Random(1).sample(range(len(messages)), 12)
    for index, message in enumerate(messages):
        state.add(message, observers.facts(message), message.packet.time)
        if index in stops:
            wanted[index] = drawn(state, message.packet.time)
    inspection = inspect.read(path)
    for index in stops:
        inspection.select(index)
        assert drawn(inspection.playback.state(), inspection.now) == wanted[index]


def test_messages_come_at_their_recorded_pace(inspect, tmp_path):
    inspection, positions = inspect.read(pauses(tmp_path, 0, 1, 1.25, 4)), []
    inspection.toggle_pause()
    inspection.playback.change_speed(2)
    for _ in range(6):
        inspection.playback.advance(0.375)
        positions.append(inspection.playback.position)
    assert positions == [0, 2, 2, 2, 2, 3]


def test_a_step_pauses_and_jumps_any_silence(inspect, tmp_path):
    inspection = inspect.read(pauses(tmp_path, 0, 20, 21))
    inspection.toggle_pause()
    inspection.step()
    inspection.playback.advance(99)
    assert inspection.now - inspection.history.origin == 20


def test_a_pause_loses_nothing_within_the_limit(inspect):
    inspection = inspect.read(HPW, limit=HistoryLimit(messages=2000))
    assert (inspection.playback.position, inspection.history.start) == (0, 0)
    inspection.toggle_pause()
    assert inspection.playback.position == len(list(api.read_capture(HPW))) - 1


def test_past_the_limit_the_oldest_go_with_their_files(inspect, monkeypatch):
    monkeypatch.setattr(scratch, "_FILE_SIZE", 1)
    inspection = inspect.unread(HPW, limit=HistoryLimit(messages=200))
    while not inspection.history.end:
        inspection.work()
    first_file = inspection.history.pages[0].checkpoint.file
    history, matches = settled(inspection).history, inspection.matches
    assert 200 <= history.end - history.start < 1000
    assert matches.shown + matches.hidden == history.end - history.start
    assert inspection.playback.state().message_count == history.start + 1
    assert first_file.closed


@not_on_windows("its files have no modes")
def test_the_history_is_private_and_has_no_name(inspect):
    status = os.fstat(inspect.read(HPW).history.pages[0].checkpoint.file.fileno())
    assert (stat.S_IMODE(status.st_mode), status.st_nlink) == (0o600, 0)


def test_a_history_that_cannot_be_kept_is_an_error(inspect, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(CannotRunError, match="TMPDIR"):
        inspect.read(HPW)


@pytest.mark.parametrize(
    ("path", "where"),
    [
        (SNAKE, "src_port == 41220"),
        (DUXIT, "elapsed > 5 and length > 100"),
        (ROOT / "tests/carriers/data/arena.pcap", 'type == "status"'),
    ],
)
def test_saving_writes_the_file_that_decode_does(inspect, local, tmp_path, path, where):
    local.run("decode", path, "--where", where, "--write", tmp_path / "decoded")
    inspection = filtered(inspect.read(path), where)
    inspection.save(tmp_path / "saved", overwrite=False)
    assert settled(inspection).notice.startswith("saved ")
    assert frames_in(tmp_path / "saved") == frames_in(tmp_path / "decoded") != []
    if os.name == "posix":
        assert stat.S_IMODE((tmp_path / "saved").stat().st_mode) == 0o600


def test_saving_waits_for_the_rest_of_a_file(inspect, tmp_path):
    inspection = inspect.unread(SNAKE)
    inspection.save(tmp_path / "saved", overwrite=False)
    settled(inspection)
    assert len(frames_in(tmp_path / "saved")) == len(frames_in(SNAKE))


@not_on_windows("a symbolic link needs a privilege")
def test_saving_never_writes_over_the_input(inspect, tmp_path):
    (tmp_path / "link").symlink_to(path := pauses(tmp_path, 0))
    with pytest.raises(UsageError, match="is being read"):
        inspect.read(path).save(tmp_path / "link", overwrite=True)


def test_a_filter_waits_for_a_schemas_type_to_be_found(inspect):
    framing = '{magic = "4f 52"}, {length = "u16be"}'
    profile = load_profile([], Sources([str(ORBIT / "orbit.proto")]), (), framing)
    inspection = inspect.read(CAPTURES / "orbit.pcap", profile=profile, where="thrust")
    assert {message.type for message in shown(inspection)} == {"thrust"}
