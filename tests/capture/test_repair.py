"""Frames out of order, frames seen twice, and clocks that step."""

import subprocess
from dataclasses import replace
from itertools import count, islice, pairwise
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q

from netkit.capture import repair
from netkit.capture.synthesis import frame_for
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.errors import DamagedCaptureError
from netkit.message import Endpoint, Frame, Packet
from tests.support.captures import CLIENT, SERVER, decode, ether, frames_in, segment, tshark_fields
from tests.support.needs import need_program

DATA = Path(__file__).parent / "data"
START = 1_700_000_000
HOUR = 3600


def at(*timed):
    """Frames from pairs of seconds and scapy packet."""
    return [
        Frame(number, START * 10**9 + round(time * 1e9), 1, bytes(packet), len(packet))
        for number, (time, packet) in enumerate(timed, 1)
    ]


def datagrams(times, ends=((CLIENT, SERVER),)):
    """As netkit saves them. Each has a payload of its own, and the senders take turns."""
    return [
        frame_for(Packet(n, START + time, *map(Endpoint, ends[n % len(ends)]), b"%d" % n))
        for n, time in enumerate(times, 1)
    ]


def exchange(times):
    return datagrams(times, ((CLIENT, SERVER), (SERVER, CLIENT)))


def read(frames):
    return decode(frames, "raw")[0]


def numbers(frames):
    return [message.packet.frame for message in read(frames)]


def longest_gap(frames):
    gaps = [b.packet.time - a.packet.time for a, b in pairwise(read(frames))]
    assert min(gaps) >= 0
    return max(gaps)


def spans(frames):
    return sorted({message.span.first_frame for message in read(frames)})


def stepped(size, period=0.05, length=100):
    return [n * period + (size if n >= length // 2 else 0) for n in range(length)]


def test_two_interfaces_are_read_as_after_reordercap(tmp_path):
    need_program("reordercap")
    path, ordered = DATA / "two-interfaces.pcapng", tmp_path / "ordered.pcapng"
    subprocess.run(["reordercap", path, ordered], check=True, capture_output=True, timeout=30)
    ours, theirs = ([m.packet.payload for m in read(frames_in(p))] for p in (path, ordered))
    assert ours == theirs


def test_moved_frames_keep_wiresharks_numbers():
    path = DATA / "two-interfaces.pcapng"
    rows = tshark_fields(path, "frame.number", "udp.payload", where="udp && !icmp")
    ours = {str(m.packet.frame): m.packet.payload.hex() for m in read(frames_in(path))}
    assert ours == dict(rows)


def test_moved_frames_are_counted():
    _, remarks = decode(datagrams([0, 0.2, 0.1, 0.3]), "raw")
    assert remarks == ["1 frame moved into time order (first at frame 3)"]


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_every_frame_is_saved_as_it_was_read(batch_size):
    names = "two-interfaces.pcapng", "any-on-a-bridge.pcap", "clock-back.pcap"
    for name in names:
        frames = frames_in(DATA / name)
        batches = (frames[n : n + batch_size] for n in range(0, len(frames), batch_size))
        saved = [each for _, read in Decoding(choose(["raw"])).packets(batches) for each in read]
        assert saved == frames_in(DATA / name)


def test_a_live_frame_does_not_wait_for_the_next():
    source = iter([[frame] for frame in datagrams([0, 0.001])])
    next(filter(None, Decoding(choose(["raw"]), is_live=True).messages(source)))
    assert len(list(source)) == 1


@pytest.mark.parametrize(("period", "most"), [(0.1, 200), (0, repair.MAX_HELD_FRAMES + 200)])
def test_only_so_many_frames_are_read_ahead(period, most):
    (first,), serials = datagrams([0]), count(1)
    source = (
        [replace(first, number=n, time_ns=round(n * period * 1e9)) for n in islice(serials, 50)]
        for _ in range(2000)
    )
    next(filter(None, Decoding(choose(["raw"])).messages(source)))
    assert next(serials) < most


@pytest.mark.parametrize("ending", [DamagedCaptureError, KeyboardInterrupt])
def test_held_frames_come_out_before_a_failure(ending):
    def source():
        yield datagrams([0, 0.1])
        raise ending

    batches = filter(None, Decoding(choose(["raw"])).messages(source()))
    assert len(next(batches)) == 2
    with pytest.raises(ending):
        next(batches)


def test_a_bridges_datagrams_are_each_read_once():
    path = DATA / "any-on-a-bridge.pcap"
    rows = tshark_fields(path, "ip.src", "ip.id", "udp.payload", where="udp && !icmp")
    assert len(read(frames_in(path))) == len(set(map(tuple, rows)))


def v4(id=0, ttl=64, link=None, data=b"same", src="10.0.0.2"):
    return (
        (link or ether()) / IP(src=src, dst="10.0.0.1", id=id, ttl=ttl, flags="DF") / UDP() / data
    )


def v6(hlim=64, link=None, src="fd00::2"):
    return (link or ether()) / IPv6(src=src, dst="fd00::1", hlim=hlim) / UDP() / b"same"


TAGGED = ether() / Dot1Q(vlan=5)
EARLIER = -1, v4(id=6, data=b"other")


@pytest.mark.parametrize(
    ("timed", "kept"),
    [
        pytest.param([(-0.1, EARLIER[1]), (0, v4(7)), (0.04, v4(7))], [1, 2], id="queued copy"),
        pytest.param([(0, v4(7)), (0.04, v4(7, ttl=63))], [1], id="routed copy"),
        pytest.param(
            [(0, v4(7)), (0, v4(8, src="10.0.0.3")), (0.001, v4(7, ttl=63))],
            [1, 2],
            id="another sender in between",
        ),
        pytest.param([(0, v4(7)), (1e-5, v4(8))], [1, 2], id="sent twice at once"),
        pytest.param([(0, v4(1)), (0.05, v4(1))], [1, 2], id="resent by a generator"),
        pytest.param([(0, v4()), (3e-5, v4())], [1], id="mirrored, id 0"),
        pytest.param([(0, v4()), (0.005, v4())], [1, 2], id="resent, id 0"),
        pytest.param([(0, v6()), (0.002, v6(link=TAGGED))], [1], id="IPv6 on two links"),
        pytest.param([(0, v6()), (0.005, v6())], [1, 2], id="IPv6 resent"),
        pytest.param([(0, v6(src="::1")), (1e-5, v6(src="::1"))], [1, 2], id="twice on loopback"),
        pytest.param(
            [(0, v6()), (0.02, v6(63)), (0.05, v6()), (0.07, v6(63))],
            [1, 3],
            id="IPv6 resent, and both routed",
        ),
    ],
)
def test_a_copy_is_told_from_a_resend(timed, kept):
    assert numbers(at(*timed)) == kept


def test_what_netkit_received_twice_is_kept():
    (first,) = datagrams([0])
    assert numbers([first, replace(first, number=2, time_ns=first.time_ns + 5000)]) == [1, 2]


def test_copies_are_counted():
    _, remarks = decode(at((0, v4(7)), (0, v4(7))), "raw")
    assert remarks == [
        "1 datagram left out, which the capture saw more than once (first at frame 2)"
    ]


def test_a_clock_that_steps_back_keeps_the_later_gaps():
    times = [message.packet.time for message in read(frames_in(DATA / "clock-back.pcap"))]
    assert [time - times[0] for time in times] == [0, 0.5, 1, 1.5, 2]


@pytest.mark.parametrize("size", [-HOUR - 0.123456, -0.7, 100.000001, 24 * HOUR])
def test_the_time_that_is_shown_is_the_recorded_one(size):
    frames = exchange(stepped(size))
    assert [m.record()["time"] for m in read(frames)] == [f.time_ns / 10**9 for f in frames]


@pytest.mark.parametrize("size", [-START, -HOUR, -5, -1, -0.3, 90, HOUR, START])
def test_a_step_is_taken_out(size):
    assert longest_gap(exchange(stepped(size))) == pytest.approx(0.05, abs=0.003)


def test_a_lone_senders_step_of_an_hour_is_taken_out():
    assert longest_gap(datagrams(stepped(HOUR, 0.5, 5))) == pytest.approx(0.5, abs=0.003)


def test_playback_does_not_wait_out_a_step():
    times = [message.packet.time for message in read(exchange(stepped(HOUR)))]
    assert times[-1] - times[0] <= 5.1


def test_a_short_silence_of_all_is_kept_and_not_timed():
    frames = exchange(stepped(5))
    assert longest_gap(frames) == pytest.approx(5.05)
    assert spans(frames) == [0, 51]


def test_a_lone_senders_stall_is_no_step():
    assert spans(datagrams(stepped(30))) == [0]


def test_a_stall_while_another_goes_on_is_no_step():
    assert spans(exchange(stepped(0, length=50)) + datagrams(range(3, 9))) == [0]


def test_two_sessions_hours_apart_stay_so():
    later = datagrams([HOUR, HOUR + 1], (("10.0.0.3:1", SERVER),))
    assert longest_gap(datagrams([0, 1]) + later) == HOUR - 1


def segments(capture_times, own_times, rate=1000, port=20):
    def segment(n, own):
        stamp = ("Timestamp", (round(own * rate) + 5, 0))
        return ether() / IP(src="10.0.0.2", dst="10.0.0.1") / TCP(
            sport=port, seq=n, flags="PA", options=[("NOP", None), ("NOP", None), stamp]
        ) / b"x"  # fmt: skip

    pairs = enumerate(zip(capture_times, own_times, strict=True))
    return at(*((time, segment(n, own)) for n, (time, own) in pairs))


@pytest.mark.parametrize("size", [-10, 3, 5 * HOUR])
def test_tcp_timestamps_show_a_step_inside_a_silence(size):
    frames = segments([0, 0.1, 25.1 + size], [0, 0.1, 25.1])
    assert longest_gap(frames) == pytest.approx(25, abs=0.003)


def test_tcp_timestamps_show_that_a_long_silence_is_real():
    assert spans(segments([0, 0.1, HOUR], [0, 0.1, HOUR])) == [0]


@pytest.mark.parametrize("rate", [10, 100, 250, 10**6])
def test_tcp_timestamps_of_another_rate_show_no_step(rate):
    times = [0, 0.1, 0.2, 25, 25.1, 50]
    assert spans(segments(times, times, rate)) == [0]


def beside_an_idle_connection(times, resumes_at, step):
    """Datagrams at those times, with a connection that says nothing from 0.1 s on."""
    idle = segments([0, 0.1, resumes_at + step], [0, 0.1, resumes_at])
    return in_time_order(idle + datagrams(times))


def in_time_order(frames):
    ordered = sorted(frames, key=lambda frame: frame.time_ns)
    return [replace(frame, number=number) for number, frame in enumerate(ordered, 1)]


def busy(start, seconds, period=0.01):
    return [start + n * period for n in range(round(seconds / period))]


def spans_in_batches(frames, size=50):
    batches = (frames[n : n + size] for n in range(0, len(frames), size))
    messages = (each for batch in Decoding(choose(["raw"])).messages(batches) for each in batch)
    return sorted({message.span for message in messages})


@pytest.mark.parametrize("step", [5, HOUR])
@pytest.mark.parametrize("seconds_before", [0.01, 1.5])
def test_a_connection_that_resumes_much_later_shows_a_step(step, seconds_before):
    before = busy(0.11, seconds_before)
    frames = beside_an_idle_connection(before + busy(before[-1] + step, 2), before[-1] + 2, step)
    assert spans_in_batches(frames)[1:] == [(len(before) + 3, pytest.approx(-step, abs=0.003))]


def test_tcp_timestamps_show_a_step_in_a_live_capture():
    source = ([frame] for frame in segments([0, 0.1, 30.1], [0, 0.1, 25.1]))
    *_, (last,) = filter(None, Decoding(choose(["raw"]), is_live=True).messages(source))
    assert last.span == (3, pytest.approx(-5, abs=0.003))


def test_a_gap_is_timed_if_that_connection_agrees_with_the_clock():
    assert spans_in_batches(beside_an_idle_connection(busy(5, 2), 7, step=0)) == [(0, 0)]


def test_no_gap_that_may_hold_the_step_is_timed():
    times = [*busy(10, 1), *busy(12, 1), *busy(20, 1)]  # the second gap is too short for it
    frames = beside_an_idle_connection(times, 16, step=5)
    assert spans_in_batches(frames) == [(0, 0), (3, 0), (203, 0)]


def test_a_gap_that_another_connection_vouches_for_is_timed():
    other = segments([0.01, 0.05, 10], [0.01, 0.05, 10], port=21)
    frames = in_time_order(beside_an_idle_connection(busy(20, 1), 16, step=5) + other)
    assert spans_in_batches(frames) == [(0, 0), (6, 0)]


@pytest.mark.parametrize("size", [10, 60_000])
def test_only_so_much_is_read_on_after_a_gap(size):
    first, serials = replace(datagrams([0])[0], data=bytes(size)), count(1)
    source = ([replace(first, number=n, time_ns=n * 10**9)] for n in islice(serials, 10**5))
    next(each for _, each in Decoding(choose(["raw"])).packets(source) if each)
    assert next(serials) < min(repair.MAX_HELD_FRAMES, repair.MAX_HELD_BYTES // size) + 100


def unanswered(*later):
    """Five bytes are seen, and the other side acknowledges ten."""
    reply = segment(0, src=SERVER, dst=CLIENT, ack=110)
    return at((0, segment(100, b"first")), (0.1, reply), *later)


def test_bytes_that_only_an_acknowledgement_reveals_are_a_gap():
    assert [(m.type, m.length, m.packet.frame) for m in read(unanswered())][1:] == [("gap", 5, 2)]


def test_that_gap_does_not_wait_for_the_end():
    elsewhere = segment(1, b"other", src="10.0.0.3:1")
    assert numbers(unanswered((2, elsewhere))) == [1, 2, 3]


def test_an_acknowledgement_just_before_its_bytes_is_no_gap():
    frames = unanswered((0.2, segment(105, b"later")))
    assert [message.packet.payload for message in read(frames)] == [b"first", b"later"]
