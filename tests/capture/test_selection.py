"""The frames that a filtered --write saves of connections that need their history."""

import pytest

from netkit.capture import selection
from netkit.capture.selection import FrameSelection
from netkit.errors import CannotRunError
from netkit.message import Endpoint, Frame, Packet, Stream, Undecoded

STREAMS = [Stream(True, needs_history=True) for _ in range(2)]


def saved(count, matching, *, is_live=False):
    """The numbers saved of two connections' frames, of which one has the odd ones."""
    chooser, batches = FrameSelection(is_live=is_live), []
    for number in range(1, count + 1):
        frame, stream = Frame(number, number, 1, bytes(2**16), 2**16), STREAMS[number % 2]
        ends = Endpoint(f"10.0.0.2:{50000 + number % 2}"), Endpoint("10.0.0.1:443")
        packet = Packet(number, 0.0, *ends, b"", (frame,), stream=stream)
        messages = [Undecoded(packet, "raw", "data")] if number in matching else []
        batches += chooser.select([packet], messages)
    return [frame.number for batch in (*batches, *chooser.take()) for frame in batch]


def test_a_long_connection_with_no_match_is_not_saved():
    assert saved(1100, [3, 1097]) == list(range(1, 1098, 2))


def test_a_late_match_keeps_the_frames_in_order():
    assert saved(9, [5, 8]) == [1, 2, 3, 4, 5, 6, 8]


def test_only_live_traffic_has_a_limit(monkeypatch):
    monkeypatch.setattr(selection, "MAX_HELD", 2**20)
    assert saved(40, [1]) == [1]
    with pytest.raises(CannotRunError, match="over 1 MiB"):
        saved(40, [1], is_live=True)
