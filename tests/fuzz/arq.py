"""Targets for KCP and ENet: their decoders, and their clients' links."""

from dataclasses import replace

from netkit.core.commands import ArqPing, Close, OpenEnet, OpenKcp, SendPayload
from netkit.core.node import Call
from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Packet
from netkit.wire.enet import EnetCommand, EnetKind, write_datagram
from netkit.wire.enet_link import EnetLink
from netkit.wire.kcp_link import KcpLink
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import HOSTILE, SECRET, disordered, some_changed, with_bad_bytes
from tests.support.arq import CLIENT, SERVER, kcp_recording

_PAYLOADS = (
    b"",
    b"\x08\x01",
    HOSTILE.encode(),
    bytes(3000),
    repr(SECRET).replace("'", '"').encode(),
)
_NUMBERS = (0, 1, 1, 1, 2, 2, 3, 4, 254, 255, 32_768, 65_535)
_NAMES = (
    "sequence sent_time peer_id mtu window channels incoming_bandwidth outgoing_bandwidth data"
    " start throttle_interval throttle_acceleration throttle_deceleration count index total offset"
)


def _damaged(random, packets):
    def change(packet):
        if b"password" in packet.payload or random.random() < 0.3:
            return replace(packet, time=packet.time + random.choice((-9, 2, 40, 400)))
        return with_bad_bytes(random, packet)

    return some_changed(random, disordered(random, packets), change)


def _play(random, packets, link):
    choice = choose(random.choice(((), ("kcp:7777",), ("enet:7777",), ("protobuf",))))
    dispatcher = Dispatcher(replace(choice, shows_upkeep=True))
    messages = dispatcher.decode(packets) + dispatcher.finish()
    if choice.candidates[0].name != "protobuf":  # which knows no secret by its name
        show([each for each in messages if not each.is_upkeep])
    analyse(messages, choice.protocols)
    commands = SendPayload(bytes(3000)), SendPayload(b"", 1, False), ArqPing(), Close()
    for packet in packets:
        link.receive(packet.payload, packet.time)
        link.perform(Call(random.choices(commands, (9, 9, 9, 1))[0]), packet.time)
        assert all(len(each) <= 1400 for each in link.take_datagrams(packet.time))


def kcp(random):
    up, down = (random.choices(_PAYLOADS, k=random.randrange(1, 9)) for _ in "ab")
    first = random.choice((0, 0, 2**32 - 3))
    packets = kcp_recording(up, down, random.random(), 0.1, first=first)
    _play(random, _damaged(random, packets), KcpLink(OpenKcp(1), Call(OpenKcp(1)), 0))


def enet(random):
    def command():
        fields = {name: random.choice(_NUMBERS) for name in _NAMES.split()}
        fields |= {"incoming_session": 0, "outgoing_session": 0, "connect_id": random.randrange(2)}
        kind, payload = random.choice(list(EnetKind)), random.choice(_PAYLOADS)[:1000]
        if kind.name.endswith(("RELIABLE", "FRAGMENT", "UNSEQUENCED")):
            fields["total"] = random.choice((2 * len(payload), 2**31))
            return EnetCommand(kind, random.randrange(2), random.choice(_NUMBERS), fields, payload)
        return EnetCommand(kind, random.choice((0, 255, 255, 255)), fields["sequence"], fields)

    seed, packets = random.choice((None, None, 0)), []
    for number in range(1, 60):
        commands = b"".join(command().encode() for _ in range(random.choice((1, 1, 3))))
        data = write_datagram(random.choice((0, 0, 0, 1, 0xFFF, 0x4000)), number, commands, seed)
        packets.append(Packet(number, number / 10, *random.sample((CLIENT, SERVER), 2), data))
    opening = OpenEnet(0, has_checksum=seed is not None)
    _play(random, _damaged(random, packets), EnetLink(opening, Call(opening), 0))


TARGETS = (kcp, enet)
