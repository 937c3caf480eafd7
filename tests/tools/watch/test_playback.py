from netkit.message import NOWHERE, Packet, Undecoded
from netkit.tools.watch.playback import Playback


def playback(*times, speed=1):
    packets = (Packet(number, time, NOWHERE, NOWHERE, b"") for number, time in enumerate(times, 1))
    return Playback((Undecoded(packet, "raw", "datagram") for packet in packets), speed)


def frames(messages):
    return [message.packet.frame for message in messages]


def test_messages_come_at_their_recorded_pace():
    tape = playback(100, 101, 100.5, 104, speed=2)
    assert [frames(tape.advance(0.375)) for _ in range(7)] == [[1], [2, 3], [], [], [], [4], []]
    assert tape.is_over is True
    assert tape.now == 104


def test_a_step_pauses_and_jumps_any_silence():
    tape = playback(100, 5000, 5001)
    assert [frames(each) for each in (tape.step(), tape.advance(9999), tape.step())] == [
        [1],
        [],
        [2],
    ]
    assert tape.now == 5000


def test_a_dense_stretch_comes_in_portions():
    tape = playback(*[None] * 4500)
    assert [len(tape.advance(1)) for _ in range(3)] == [2000, 2000, 500]
