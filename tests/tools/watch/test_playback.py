from netkit.message import NOWHERE, Packet, Undecoded
from netkit.tools.watch.playback import Playback


def new_playback(*times, speed=1):
    packets = (Packet(number, time, NOWHERE, NOWHERE, b"") for number, time in enumerate(times, 1))
    return Playback((Undecoded(packet, "raw", "datagram") for packet in packets), speed)


def frames(messages):
    return [message.packet.frame for message in messages]


def test_messages_come_at_their_recorded_pace():
    playback = new_playback(100, 101, 100.5, 104, speed=2)
    assert [frames(playback.advance(0.375)) for _ in range(7)] == [[1], [2, 3], [], [], [], [4], []]
    assert playback.is_over is True
    assert playback.now == 104


def test_a_step_pauses_and_jumps_any_silence():
    playback = new_playback(100, 5000, 5001)
    assert [
        frames(each) for each in (playback.step(), playback.advance(9999), playback.step())
    ] == [
        [1],
        [],
        [2],
    ]
    assert playback.now == 5000


def test_a_dense_stretch_comes_in_portions():
    playback = new_playback(*[None] * 4500)
    assert [len(playback.advance(1)) for _ in range(3)] == [2000, 2000, 500]
