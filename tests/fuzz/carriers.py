"""Targets for the web carriers, and the games on them."""

from dataclasses import replace
from functools import cache

from netkit.conformance.judge import CheckOptions
from netkit.engine.dispatch import Dispatcher, choose
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import (
    JSON_PART,
    bad_json,
    disordered,
    mutated_bytes,
    mutated_text,
    some_changed,
    with_bad_bytes,
)
from tests.fuzz.samples import WEB_CAPTURES, packets_in
from tests.support import web
from tests.support.captures import decode, frames_in
from tests.support.web import DOWN, UP


def _converse(random, turns, *wanted):
    how = {"piece": random.choice((None, None, 11)), "saw_start": random.random() < 0.8}
    turns = [turn for turn in disordered(random, turns) if turn[1]]
    messages = web.read(turns, *random.choice((wanted, ())), **how)
    show(messages)
    analyse(messages, choose(()).protocols)


def mqtt(random):
    is_five = random.random() < 0.6
    names = b"\x01\x01", b"\x23\x00\x01", b"\x26\0\x01a\0\x01b", b"\x0b\x81\x01", b"\x09\0\x01\xff"

    def properties():
        chosen = b"".join(random.sample(names, random.randrange(3)))
        return (bytes([len(chosen)]) + chosen) * is_five

    level, number = bytes([4 + is_five]), b"\x00\x01"
    will = properties(), "will", "gone", "ann", "pw"
    packets = [
        (UP, 0x10, "MQTT", level + b"\xc6\x00\x3c", properties(), "me", *will),
        (DOWN, 0x20, b"\x00\x00", properties()),
        (UP, 0x82, number, properties(), "a/#", b"\x01"),
        (DOWN, 0x90, number, properties(), b"\x01"),
        (UP, 0x32, "a/b", number, properties(), b'{"a": 1}'),
        (DOWN, 0x30, "", properties(), b"\xff"),
        *((DOWN, first, number, b"\0" * is_five, properties()) for first in (0x40, 0x62, 0xB0)),
        (UP, 0xA2, number, properties(), "a/#"),
        *((UP, first, b"\0" * is_five, properties()) for first in (0xF0, 0xE0)),
    ]

    def change(packet):
        at = random.randrange(2, len(packet))
        part = packet[at]
        part = mutated_bytes(random, part if isinstance(part, bytes) else part.encode())
        first = random.choice((packet[1], packet[1], random.randrange(256)))
        return (packet[0], first, *packet[2:at], part, *packet[at + 1 :])

    turns = [web.mqtt(*packet) for packet in some_changed(random, packets, change)]
    if random.random() < 0.2:
        turns = [*web.UPGRADE, *(web.frame(*turn) for turn in turns)]
    _converse(random, turns, "mqtt")


_ENGINE_PACKETS = (
    *('0{"sid":"s","upgrades":["websocket"],"pingInterval":25000,"pingTimeout":5000}', "40"),
    *('40/a,{"sid":"p"}', '421["join player",{"roomID":"A"}]', "431[1]", "2probe", "3", "5", "1"),
    *('451-["e",{"_placeholder":true,"num":0}]', "bAQID", "b4AQID", '44{"message":"no"}', "41"),
)


def socketio(random):
    revision = random.choice((3, 4))
    path = f"/socket.io/?EIO={revision}&transport=polling"

    def change(text):
        if (found := JSON_PART.search(text)) and random.random() < 0.5:
            return text[: found.start()] + bad_json(random, found[0])
        return (
            text
            if "password" in text
            else mutated_text(random, text, _ENGINE_PACKETS).encode(errors="replace").decode()
        )

    def body(*texts):
        joined = "".join(f"{len(t)}:{t}" for t in texts) if revision == 3 else "\x1e".join(texts)
        data = joined.encode()
        return random.choice((data, data, data, mutated_bytes(random, b"\0\x02\xff40" + data)))

    first, *rest = some_changed(random, _ENGINE_PACKETS, change)
    upgrade = UP, web.UPGRADE[0][1].replace(b"/chat", f"{path}&sid=s".encode())
    turns = [
        *(web.request("GET", path), web.response(body(first))),
        *(web.request("POST", f"{path}&sid=s", body(*rest)), web.response(b"ok")),
        *(
            web.request("GET", f"{path}&sid=s"),
            web.response(body(*rest), random.choice((200, 400))),
        ),
        *(upgrade, web.UPGRADE[1]),
        *(web.frame(random.random() < 0.5, each) for each in (*rest[:9], b"\x04\x01", *rest[9:])),
    ]
    _converse(random, turns, random.choice(("engineio", "socketio")))


def _play_web(random, packets):
    choice = choose(())
    messages = Dispatcher(choice).decode(packets)
    show(messages)
    options = CheckOptions(as_documented=random.random() < 0.3)
    analyse(messages, choice.protocols, options)


def web_bytes(random):
    packets = packets_in(random.choice(WEB_CAPTURES))[: random.choice((60, 200, 600))]

    def change(packet):
        if random.random() < 0.15:
            return replace(packet, payload=b"", missing=len(packet.payload))
        if random.random() < 0.5:  # so that the lengths around it still hold
            payload = mutated_bytes(random, packet.payload).ljust(len(packet.payload))
            return replace(packet, payload=payload[: len(packet.payload)])
        return with_bad_bytes(random, packet)

    changed = some_changed(random, packets, change)
    _play_web(random, [p for p in changed if p.payload or p.missing or p.ends_stream])


@cache
def _carried(path):
    """Each carrier's message, with any text in it, and the bytes that would carry another text."""

    def taken_apart(message):
        content, way = message.content, message.from_client
        if message.protocol == "websocket" and message.type == "text":
            return message.data, lambda text: web.frame(way, text)[1]
        if message.type == "publish" and "payload" in content:
            first = 0x30 | content["qos"] << 1 | content["retain"]
            head = content["topic"], content.get("packet_id", 0).to_bytes(2) * bool(content["qos"])
            return content["payload"], lambda text: web.mqtt(way, first, *head, text.encode())[1]
        if message.protocol == "http" and content["body"]:
            line = message.packet.payload.partition(b"\r\n")[0].decode()
            sized = ("content-length", "transfer-encoding", "content-encoding")
            headers = {k: v for k, v in content["headers"].items() if k not in sized}
            return content["body"], lambda text: web.http(line, text.encode(), headers)
        return "", lambda _: message.packet.payload

    messages = decode(frames_in(path), "http", "ws", "mqtt")[0]
    # MQTT is taken out of its WebSocket.
    mqtt_links = {each.connection for each in messages if each.protocol == "mqtt"}
    return [
        (each.packet, *taken_apart(each))
        for each in messages
        if not each.problems and (each.protocol == "mqtt" or each.connection not in mqtt_links)
    ]


def web_values(random):
    """The games' own traffic, well formed, with wrong values in its JSON and its forms."""
    carried = _carried(random.choice(WEB_CAPTURES))
    carried = carried[: random.randint(20, len(carried))]

    def change(index):
        parts = texts[index].split("\x1e")
        at = random.randrange(len(parts))
        if JSON_PART.search(parts[at]):
            parts[at] = JSON_PART.sub(lambda found: bad_json(random, found[0]), parts[at])
        else:
            parts[at] = mutated_text(random, parts[at]).encode(errors="replace").decode()
        texts[index] = "\x1e".join(parts)

    texts = [text for _, text, _ in carried]
    with_text = [index for index, text in enumerate(texts) if len(text) > 8]
    for index in random.choices(with_text, k=random.choice((3, 10, 40))) if with_text else ():
        change(index)
    packets = [
        replace(packet, payload=encode(text))
        for (packet, _, encode), text in zip(carried, texts, strict=True)
    ]
    _play_web(random, packets)


TARGETS = (mqtt, socketio, web_bytes, web_values)
