"""KCP and ENet in captures, which the real ikcp and libenet write."""

from dataclasses import replace
from random import Random

import pytest

from netkit.engine.dispatch import Choice, Dispatcher, choose
from netkit.message import NOWHERE, Endpoint, Packet
from netkit.tools.stats import Stats
from netkit.tools.stats.findings import findings
from netkit.wire import kcp
from netkit.wire.enet import EnetCommand, EnetKind, write_datagram
from tests.support.arq import (
    CLIENT,
    NOTE,
    RELIABLE,
    SERVER,
    UNRELIABLE_FRAGMENTS,
    UNSEQUENCED,
    EnetRecording,
    kcp_recording,
    read,
    saved,
)
from tests.support.captures import datagram, decode, frames_in, save
from tests.support.needs import CAPTURES, outside_files
from tests.support.schemas import profile_of

SCHEMA = 'schema = {proto = "game.proto", type = "Note"}\n'


def payloads(seed, count=40):
    random = Random(seed)
    sizes = (0, 1, 20, 20, 20, 1376, 1377, 5000)
    return [bytes([n]) + random.randbytes(random.choice(sizes)) for n in range(count)] + [b""]


def notes(count, size=3):
    text = b"\x12" + bytes([size % 128 | 128, size // 128]) + b"a" * size
    return [b"\x08" + bytes([n]) + text for n in range(1, count + 1)]


def enet_recording(up, down, seed=0, badness=0.0, **options):
    with EnetRecording(seed, badness, **options) as recording:
        recording.connect()
        for src, sent in ((CLIENT, up), (SERVER, down)):
            for payload in sent:
                recording.send(src, payload)
                recording.step()
        heard = recording.heard
        recording.run(lambda: len(heard[SERVER]) > len(up) and len(heard[CLIENT]) > len(down))
        for _ in range(20):
            recording.step()
        return recording.link.packets


@pytest.fixture(params=["kcp", "enet"])
def carrier(request):
    return request.param


@pytest.fixture
def record(carrier, request):
    if carrier == "kcp":
        return kcp_recording
    request.getfixturevalue("isolated")
    return enet_recording


@pytest.fixture
def enet(isolated):
    return lambda *how, **options: isolated.enter_context(EnetRecording(*how, **options))


def sent_by(src, messages):
    return [m.packet.payload for m in messages if m.type == "data" and m.packet.src == src]


def problems_in(messages):
    return [(m.type, problem) for m in messages for problem in m.problems]


def without(packets, part):
    return [each for each in packets if part not in each.payload]


def samples_of(payload):
    """A few bytes from each of its fragments."""
    return [payload[n : n + 9] for n in range(0, len(payload), 600)] + [payload[-9:]]


def later(packets, seconds):
    return [replace(each, time=each.time + seconds) for each in packets]


@pytest.mark.parametrize(("seed", "badness"), [(0, 0), *((seed, 0.2) for seed in range(6))])
def test_each_message_comes_out_once_and_in_order(record, seed, badness):
    up, down = payloads(1), payloads(2)
    messages, _ = read(record(up, down, seed, badness))
    assert problems_in(messages) == []
    assert sent_by(CLIENT, messages) == up
    assert sent_by(SERVER, messages) == down


def test_acks_are_not_messages(record):
    messages, remarks = read(record([b"hi"], []))
    assert [m.type for m in messages if m.type not in ("connect", "verify")] == ["data"]
    assert remarks == []


def test_the_client_is_known_whatever_its_port(record):
    swapped = {CLIENT: SERVER, SERVER: CLIENT}
    packets = [replace(p, src=swapped[p.src], dst=swapped[p.dst]) for p in record([b"a"], [b"b"])]
    assert {m.connection.client for m in read(packets)[0]} == {SERVER}


@pytest.mark.parametrize("badness", [0, 0.2])
def test_a_capture_may_begin_anywhere(record, badness):
    down = [each for each in payloads(2, 30) if len(each) < 1000 or len(each) > 2000]
    packets = record(payloads(1, 25), down, 3, badness)
    for start in range(1, len(packets), 3):
        messages, _ = read(packets[start:])
        sure = sent_by(SERVER, [m for m in messages if not m.doubt])
        assert [fault for m in messages for fault in m.faults] == []
        assert len(set(sure)) == len(sure)
        assert set(sure) <= set(down)
        before = b"".join(each.payload for each in packets[:start])
        unsent = {p for p in down if not any(part in before for part in samples_of(p))}
        assert unsent <= set(sent_by(SERVER, messages))


def test_one_direction_is_enough(record):
    down = payloads(2)
    packets = [each for each in record([b"hi"], down, 1, 0.2) if each.src == SERVER]
    assert sent_by(SERVER, read(packets)[0]) == down


def test_a_gap_that_only_acks_tell_of_has_their_frame():
    opening, *rest = kcp_recording([b"hi"], [b"a", b"b"])
    acks = [each for each in rest if each.src == CLIENT]
    gap = read([opening, *acks])[0][-1]
    assert (gap.type, gap.packet.src, gap.packet.frame) == ("gap", SERVER, acks[-1].frame)


@pytest.mark.parametrize("index", [1, 2], ids=["middle", "last"])
def test_a_missing_fragment_is_the_captures_loss(record, index):
    large = Random(0).randbytes(4000)
    packets = without(record([b"first", large, b"next" * 344], []), large[index * 1400 :][:20])
    messages, _ = read(packets)
    assert problems_in(messages) == [("truncated", "the capture lacks 1 of its 3 fragments")]
    assert [fault for m in messages for fault in m.faults] == []
    assert sent_by(CLIENT, messages) == [b"first", b"next" * 344]


@pytest.mark.parametrize("index", [1, 2], ids=["middle", "last"])
def test_a_missing_message_is_a_gap(record, index):
    up = [bytes([n]) * 1000 for n in (1, 2, 3)]
    messages, _ = read(without(record(up, []), up[index]))
    assert problems_in(messages) == [("gap", "the capture lacks 1 segment")]
    assert sent_by(CLIENT, messages) == up[:index] + up[index + 1 :]


def test_what_follows_a_gap_does_not_wait_for_the_end(record):
    up = [bytes([n % 256, n // 256]) * 500 for n in range(500)]
    messages = Dispatcher(choose(())).decode(without(record(up, []), up[5]))
    assert len(sent_by(CLIENT, messages)) == 499


def test_a_segment_may_be_captured_after_its_ack(record):
    up = [bytes([n]) * 1000 for n in range(1, 6)]
    packets = record(up, [])
    moved = [each for each in packets if up[1] in each.payload]
    assert sent_by(CLIENT, read(without(packets, up[1]) + moved)[0]) == up


def test_a_capture_may_end_inside_a_message(record, local, tmp_path):
    large = Random(0).randbytes(4000)
    packets = record([large], [])
    end = next(n for n, each in enumerate(packets) if large[-20:] in each.payload)
    done = local.run("decode --json", saved(tmp_path, packets[:end]))
    assert done.records[-1]["problems"] == ["the capture lacks 1 of its 3 fragments"]


def test_a_datagram_that_a_snap_length_cut_keeps_its_secret(record):
    packets = record([b'{"password": "hunter2", "rest": "%b"}' % (b"a" * 500)], [])
    opening = record([b"hi"], [])[:1] if len(packets[0].payload) > 99 else []
    cut = [replace(p, payload=p.payload[:99], missing=max(len(p.payload) - 99, 0)) for p in packets]
    (message,) = (m for m in read(opening + cut)[0] if m.type == "truncated")
    assert message.is_partial
    assert b"hunter2".hex() not in message.fields()["hex"]


def test_two_clients_on_one_host(record):
    other = Endpoint("10.0.0.2:50001")
    first, second = record(payloads(1), []), record(payloads(2), [])
    second = [replace(p, **{"src" if p.src == CLIENT else "dst": other}) for p in second]
    messages, _ = read(sorted(first + second, key=lambda each: each.time))
    assert (sent_by(CLIENT, messages), sent_by(other, messages)) == (payloads(1), payloads(2))


@pytest.mark.parametrize("profile", [SCHEMA, "ports = 7777\n" + SCHEMA, "carrier = '{0}'\n"])
def test_a_schema_types_the_payloads(record, carrier, profile):
    profile = profile if SCHEMA in profile else profile.format(carrier) + SCHEMA
    packets = record([*notes(3, 3000), b""], [], 1, 0.2)
    records = [m.record() for m in read(packets, profile=profile_of(profile, NOTE))[0]]
    headers = {"kcp": {"conv": 1}, "enet": {"channel": 0, "reliability": "reliable"}}
    assert [each["fields"].get("n") for each in records] == [1, 2, 3, None]
    assert [each["header"] for each in records] == [headers[carrier]] * 4
    assert {each["transport"] for each in records} == {"udp"}


def stats_of(packets):
    choice = choose(())
    stats = Stats(choice.protocols)
    for message in Dispatcher(replace(choice, shows_upkeep=True)).decode(packets):
        stats.add(message, 0)
    stats.finish()
    return stats, next(each for each in stats.conversations if each.src == CLIENT)


def test_stats_times_the_acks(record):
    _, up = stats_of(record([bytes(1000)] * 20, []))
    assert up.by_type["data"].count == 20
    assert len(up.round_trips.times_ms) >= 20
    assert all(10 <= round(each) <= 30 for each in up.round_trips.times_ms)


def test_stats_counts_resends_but_not_copies(record):
    packets = record([b"a" * 1000, b"b" * 1000], [])
    sent = next(each for each in packets if b"a" * 1000 in each.payload)
    at = 8 if sent.payload[4] == kcp.PUSH else 3  # its time
    resent = replace(sent, payload=sent.payload[:at] + b"\xfe" + sent.payload[at + 1 :])
    _, up = stats_of([*packets, sent, resent, resent])
    assert up.round_trips.counts["resends"] == 1


def test_a_large_message_is_no_large_datagram(record):
    stats, _ = stats_of(record([bytes(9000)], []))
    assert [each.text for each in findings(stats)] == []


def test_a_cumulative_ack_acknowledges():
    packets = kcp_recording([bytes([n]) * 1000 for n in range(30)], [])
    acks = [each for each in packets if each.src == SERVER]
    _, up = stats_of([each for each in packets if each not in acks[:-1]])
    assert up.round_trips.counts["unacknowledged"] == 0


@pytest.mark.parametrize("first", [2**32 - 30, 2**31 - 30])
def test_kcp_numbers_wrap(first):
    up = payloads(1)
    messages, _ = read(kcp_recording(up, [], 1, 0.2, first=first))
    assert (sent_by(CLIENT, messages), problems_in(messages)) == (up, [])


def test_kcp_window_probes_are_not_messages():
    up = [bytes([n]) for n in range(250)]
    packets = kcp_recording(up, [], reads_from=9)
    commands = {segment.cmd for p in packets for segment in kcp.read_segments(p.payload)[0]}
    assert commands == set(kcp.COMMANDS)
    messages, remarks = read(packets)
    assert ([m.packet.payload for m in messages], remarks) == (up, [])


@pytest.mark.parametrize("start", [0, 30])
def test_kcp_stream_mode_is_cut_by_the_framing(start):
    framed = [len(each).to_bytes(2) + each for each in notes(100, 900)]
    profile = profile_of(f"carrier = 'kcp'\nframing.message = {{length = 'u16be'}}\n{SCHEMA}", NOTE)
    packets = kcp_recording(framed, [], 1, 0.2, stream=True)
    numbers = [
        m.fields().get("n") for m in read(packets[start:], profile=profile)[0] if not m.problems
    ]
    assert numbers == list(range(numbers[0] if start else 1, 101))


def test_the_end_of_a_kcp_message_is_a_guess_and_no_fault():
    large = notes(2, 2000)
    packets = kcp_recording([*notes(1), *large], [])
    start = next(n for n, each in enumerate(packets) if large[0][:50] in each.payload) + 1
    profile = profile_of(f"ports = 7777\n{SCHEMA}", NOTE)
    first, second = read(packets[start:], profile=profile)[0]
    assert first.record()["header"]["guess"] == "its start"
    assert (first.is_partial, first.faults, list(second.problems)) == (True, [], [])


@pytest.mark.parametrize("hello", [b"hello", b"other"], ids=["same", "other"])
def test_kcp_begins_again_with_the_same_ports_and_conv(hello):
    first, second = [b"hello", *payloads(1)], [hello, *payloads(2)]
    packets = kcp_recording(first, [b"a"]) + later(kcp_recording(second, [b"b"]), 5)
    messages, _ = read(packets)
    assert (sent_by(CLIENT, messages), sent_by(SERVER, messages)) == (first + second, [b"a", b"b"])


def test_kcp_conversations_share_a_socket():
    packets = kcp_recording([b"a", b"b"], [], conv=5) + kcp_recording([b"c", b"d"], [], conv=6)
    messages, _ = read(sorted(packets, key=lambda each: each.time))
    found = sorted((m.header["conv"], m.fields()["text"]) for m in messages)
    assert found == [(5, "a"), (5, "b"), (6, "c"), (6, "d")]


@pytest.mark.parametrize("checksum", [False, True])
@pytest.mark.parametrize("start", [0, 2])
def test_every_kind_of_enet_command(enet, checksum, start):
    recording, large = enet(checksum=checksum), Random(0).randbytes(4000)
    sent = [
        (b"r", 0, RELIABLE, "reliable"),
        (b"u", 1, 0, "unreliable"),
        (b"s", 2, UNSEQUENCED, "unsequenced"),
        (large, 3, UNRELIABLE_FRAGMENTS, "unreliable"),
        (large, 3, RELIABLE, "reliable"),
    ]
    peer, library = recording.connect()[CLIENT], recording.hosts[CLIENT].library
    for *how, _ in sent:
        recording.send(CLIENT, *how)
    recording.run(lambda: recording.link.now > 2)
    library.enet_peer_disconnect_now(peer, 9)
    recording.run(lambda: "disconnect" in recording.heard[SERVER])
    twice = [copy for each in recording.link.packets[start:] for copy in (each, each)]
    messages, remarks = read(twice)
    found = [(m.packet.payload, *m.header.values()) for m in messages if m.type == "data"]
    assert found == [(payload, channel, kind) for payload, channel, _, kind in sent]
    assert (messages[-1].summary(), remarks) == ("disconnect data=9", [])


def test_an_unreliable_message_keeps_its_place_behind_a_resend(enet):
    recording = enet()
    recording.connect()
    for payload, flags in ((b"first", RELIABLE), (b"second", 0)):
        recording.send(CLIENT, payload, 0, flags)
        recording.step()
    recording.run(lambda: b"second" in recording.heard[SERVER])
    packets = recording.link.packets
    late = [each for each in packets if b"first" in each.payload]
    assert sent_by(CLIENT, read(without(packets, b"first") + late)[0]) == [b"first", b"second"]


@pytest.mark.parametrize("flags", [0, UNSEQUENCED, UNRELIABLE_FRAGMENTS])
def test_missing_unreliable_messages_are_counted_unless_they_come_late(enet, flags):
    recording = enet()
    recording.connect()
    for name in (b"one", b"two", b"three", b"reliable", b"four", b"five"):
        payload = name * (1000 if flags == UNRELIABLE_FRAGMENTS else 1)
        recording.send(CLIENT, payload, 0, RELIABLE if name == b"reliable" else flags)
        recording.step()
    recording.run(lambda: payload in recording.heard[SERVER])
    packets = recording.link.packets
    kept = without(without(packets, b"two"), b"four")
    (remark,) = read(kept)[1]
    assert remark.startswith("2 unreliable ENet messages missing")
    assert read(kept + [each for each in packets if each not in kept])[1] == []
    midway = next(n for n, each in enumerate(packets) if b"three" in each.payload)
    assert read(packets[midway:])[1] == []


def test_enet_numbers_wrap(enet):
    recording, sent = enet(), [n.to_bytes(3) for n in range(66_000)]
    recording.connect()
    for start in range(0, len(sent), 500):
        for payload in sent[start : start + 500]:
            recording.send(CLIENT, payload)
        recording.run(lambda: len(recording.heard[SERVER]) > start + 500)  # noqa: B023
    messages, _ = read([each for each in recording.link.packets if each.src == CLIENT])
    assert sent_by(CLIENT, messages) == sent


def test_an_unsequenced_message_says_nothing_of_its_channels_numbers():
    def packet(kind, sequence, payload):
        command = EnetCommand(kind, 0, sequence, {"start": 1}, payload)
        return Packet(1, 0, CLIENT, SERVER, write_datagram(0, 0, command.encode(), None))

    packets = [packet(EnetKind.UNSEQUENCED, 0, b"a"), packet(EnetKind.RELIABLE, 40_000, b"b")]
    assert sent_by(CLIENT, read(packets)[0]) == [b"a", b"b"]


@pytest.mark.parametrize("checksum", [False, True])
def test_both_ends_of_enet_begin_again_with_the_same_ids(isolated, checksum):
    first, second = (enet_recording([each], [], checksum=checksum) for each in (b"a", b"b"))
    messages, _ = read(first + later(second, 5))
    assert (sent_by(CLIENT, messages), problems_in(messages)) == ([b"a", b"b"], [])


@pytest.mark.parametrize("leaves", [False, True], ids=["beside the first", "after the first"])
def test_a_second_enet_connection_from_one_socket(enet, leaves):
    recording = enet()
    first, host = recording.connect()[CLIENT], recording.hosts[CLIENT]
    host.send(first, b"one")
    recording.run(lambda: b"one" in recording.heard[SERVER])
    if leaves:
        host.library.enet_peer_disconnect(first, 0)
        recording.run(lambda: "disconnect" in recording.heard[CLIENT])
    second = recording.connect()[CLIENT]
    host.send(second, b"two")
    host.send(second if leaves else first, b"three")
    recording.run(lambda: {b"two", b"three"} <= {*recording.heard[SERVER]})
    messages, _ = read(recording.link.packets)
    assert sorted(sent_by(CLIENT, messages)) == [b"one", b"three", b"two"]
    assert problems_in(messages) == []


def test_a_wrong_checksum_is_named_and_its_data_left_out(isolated):
    packets = enet_recording([b"hello"], [], checksum=True)
    whole = next(each for each in packets if b"hello" in each.payload)
    damaged = replace(whole, payload=whole.payload.replace(b"hello", b"jello"))
    messages, _ = read([*packets[: packets.index(whole)], damaged, whole])
    assert problems_in(messages) == [("malformed", "the checksum is wrong")]
    assert sent_by(CLIENT, messages) == [b"hello"]


@pytest.mark.parametrize("checksum", [False, True])
def test_compression_is_refused_once_by_name(isolated, checksum):
    packets = enet_recording([bytes(900)] * 3, [], compresses=True, checksum=checksum)
    messages, remarks = read(packets)
    ((kind, problem),) = problems_in(messages)
    assert (kind, messages[0].faults) == ("compressed", [])
    assert "compression is not read" in problem
    count = sum(bool(each.payload[0] & 0x40) for each in packets)
    assert remarks == [f"not read: {count} datagrams with ENet's compression"]


@pytest.mark.parametrize(
    ("name", "text", "summary"),
    [
        ("kcp", "07000000510080001be36c4b050000000000000002000000 6869", "2 bytes: hi"),
        ("kcp", "07000000520080001be36c4b050000000600000000000000", "ack"),
        ("kcp", "07000000510080001be36c4b050000000000000009000000 6869", "malformed"),
        ("enet", "8000506f 86000009 0002 6869", "[channel 0 reliable] data, 2 bytes: hi"),
        ("enet", "8000506f 8d000009", "malformed"),
    ],
)
def test_one_datagram_by_hand(name, text, summary):
    packet, choice = Packet(None, None, NOWHERE, NOWHERE, bytes.fromhex(text)), choose([name])
    (message,) = Dispatcher(choice).decoder_for(choice.candidates[0]).decode(packet)
    assert summary in message.summary()


def test_random_datagrams_are_not_claimed():
    random, dispatcher = Random(0), Dispatcher(Choice(choose(["kcp", "enet"]).candidates))
    for _ in range(30_000):
        size = random.choice((8, 10, 12, 24, 48, random.randrange(200)))
        dispatcher.decode([Packet(None, 0, CLIENT, SERVER, random.randbytes(size))])
    assert dispatcher.unrecognised_datagrams == 30_000


def test_other_datagrams_load_neither_decoder(local, tmp_path):
    path = save(tmp_path / "a.pcap", [datagram(b"M-SEARCH * HTTP/1.1\r\nHost: a\r\n\r\n")])
    done = local.run("decode", path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "netkit.carriers.arq\n" in done.err
    assert "netkit.carriers.arq.decoder" not in done.err


OTHERS = [
    *sorted(CAPTURES.glob("*.pcap*")),
    *outside_files("recordings/protobuf/robocup-ssl/a.pcap"),
]


@pytest.mark.parametrize("path", OTHERS, ids=lambda path: path and path.name)
def test_other_games_are_not_claimed(path):
    assert decode(frames_in(path), "kcp", "enet")[0] == []
