import pytest

from netkit.tools.ping.tracker import ProbeTracker, shortfalls


def tracker_of(*rtts_ms):
    """One probe a second. None is never answered."""
    tracker = ProbeTracker("t", timeout=0.5)
    for seq, rtt in enumerate(rtts_ms, 1):
        tracker.sent(seq, bytes([seq]), now=seq)
        if rtt is not None:
            tracker.answered(seq, now=seq + rtt / 1000)
        tracker.expire(now=seq + 0.9)
    return tracker


def test_statistics():
    s = tracker_of(10, 30, None, 20, 100).summary()
    assert s.sent == 5
    assert s.received == 4
    assert s.loss_percent == 20
    assert s.min_ms == 10
    assert s.median_ms == 25
    assert s.mean_ms == 40
    assert s.max_ms == 100
    assert s.jitter_ms == pytest.approx((20 + 10 + 80) / 3, abs=0.001)
    assert tracker_of(*range(1, 101)).summary().p95_ms == 95


def test_late_and_duplicate_replies_are_counted_apart():
    tracker = tracker_of(None, 10)
    tracker.take_results()
    for seq in (1, 1, 2, 99):
        tracker.answered(seq, now=3)
    assert [result.outcome for result in tracker.take_results()] == [
        "late",
        "duplicate",
        "duplicate",
    ]
    s = tracker.summary()
    assert s.received == 1
    assert s.late == 1
    assert s.duplicates == 2
    assert s.max_ms == 10


def test_a_reply_read_before_its_timeout_is_noticed_is_still_late():
    s = tracker_of(600).summary()
    assert s.received == 0
    assert s.late == 1
    assert s.loss_percent == 100


def test_a_failed_send_is_not_a_loss():
    tracker = tracker_of(10)
    tracker.send_failed(2, "no route")
    s = tracker.summary()
    assert s.sent == 1
    assert s.unsent == 1
    assert s.loss_percent == 0


def test_an_icmp_error_goes_to_the_probe_it_quotes():
    tracker = ProbeTracker("t", timeout=5)
    tracker.sent(1, b"one", now=0)
    tracker.sent(2, b"two", now=1)
    tracker.bounced(b"one", "port closed")
    assert [(p.seq, p.reason) for p in tracker.take_results()] == [(1, "port closed")]


@pytest.mark.parametrize(
    ("arrival_ns", "rtt_ms", "clock"), [(1_040_000, 0.04, "kernel"), (9 * 10**9, 15, "user")]
)
def test_kernel_stamps_are_used_unless_the_wall_clock_was_stepped(arrival_ns, rtt_ms, clock):
    tracker = ProbeTracker("t", timeout=1)
    tracker.sent(1, b"one", now=0)
    tracker.departed(b"headers one", kernel_ns=1_000_000)
    tracker.answered(1, now=0.015, kernel_ns=arrival_ns)
    assert tracker.summary().median_ms == rtt_ms
    assert tracker.summary().clock == clock


def test_thresholds():
    summary = tracker_of(10, 20, 90, None).summary()
    assert shortfalls(summary, max_loss=None, max_rtt=None) == []
    assert shortfalls(summary, max_loss=25, max_rtt=0.02) == []
    assert len(shortfalls(summary, max_loss=24, max_rtt=0.019)) == 2
    assert shortfalls(tracker_of(None).summary(), None, None) == ["no answer"]
