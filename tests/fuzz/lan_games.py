"""Targets for the status messages of Minecraft, Source and Quake 3."""

import json

from netkit import registry
from netkit.core.session import Peer
from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Endpoint
from netkit.wire.protobuf.records import write_varint
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import bad_json, disordered, some_changed, with_bad_bytes
from tests.fuzz.samples import packets_in
from tests.support import web
from tests.support.needs import CAPTURES

_STATUS = {
    "version": {"name": "1.20.1", "protocol": 763},
    "players": {"max": 8, "online": 1, "sample": [{"name": "ann", "id": "0"}]},
    "description": {"text": "§aa", "extra": ["b", {"translate": "c"}]},
}


def _play(random, name, ports, more=()):
    packets = packets_in(CAPTURES / "lan-games.pcap")
    packets = [each for each in packets if {each.src.port, each.dst.port} & set(ports)]
    packets = some_changed(random, packets * 3, lambda each: with_bad_bytes(random, each))
    packets = [*disordered(random, packets), *more]
    choice = choose(random.choice(([name], [f"{name}:{port}" for port in ports])))
    messages = Dispatcher(choice).decode(packets)
    show(messages)
    analyse(messages, choice.protocols)
    pinger = registry.find(name).pinger(Peer(Endpoint("10.0.0.1:1")))
    pinger.request(1)
    for packet in packets:
        if packet.transport == registry.find(name).transport:
            list(pinger.replies(packet))


def minecraft(random):
    text = bad_json(random, json.dumps(_STATUS)).encode(errors="replace")
    body = b"\0" + write_varint(len(text)) + text
    status = web.packets([(web.DOWN, write_varint(len(body)) + body)])
    _play(random, "minecraft", (25565, 41234, 4445), status)


def a2s(random):
    _play(random, "a2s", (27016,))


def quake3(random):
    _play(random, "quake3", (27961,))


TARGETS = (minecraft, a2s, quake3)
