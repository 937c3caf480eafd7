"""Conversations on TCP, typed out or recorded, and ways to tamper with them."""

import json
import struct
import zlib
from copy import copy
from dataclasses import replace
from functools import cache
from itertools import count

from netkit import registry
from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.engine.dispatch import Dispatcher, choose
from netkit.message import Endpoint, Packet, Stream
from netkit.tools.check.judges import Judges
from tests.support.captures import CLIENT, SERVER, decode, frames_in
from tests.support.schemas import as_profile

UP, DOWN = True, False
UPGRADE = (
    (UP, b"GET /chat HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"),
    (DOWN, b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"),
)


def packets(turns, *, piece=None, saw_start=True, client=CLIENT, is_cut=False):
    """Each turn is a direction, and bytes or the size of a gap. The last to speak closes first."""
    ends = {UP: (client, SERVER), DOWN: (SERVER, client)}
    streams = {way: Stream(way if saw_start else None, is_cut) for way in (UP, DOWN)}

    frames = count(1)

    def packet(way, payload=b"", **more):
        src, dst = map(Endpoint, ends[way])
        return Packet(next(frames), 0.0, src, dst, payload, stream=streams[way], **more)

    for way, data in turns:
        if isinstance(data, int):
            yield packet(way, missing=data)
        else:
            size = piece or len(data)
            yield from (packet(way, data[i : i + size]) for i in range(0, len(data), size))
    for way in dict.fromkeys(way for way, _ in reversed(turns)):
        yield packet(way, ends_stream=True)


def recorded(folder, turns):
    with CaptureWriter(str(folder / "talk.pcapng"), overwrite=False) as writer:
        recorder = Recorder(writer)
        for packet in packets(turns, piece=60_000):
            recorder.record(packet)
    return folder / "talk.pcapng"


def read(turns, *wanted, profile=None, shows_secrets=False, **how):
    dispatcher = Dispatcher(choose(wanted, as_profile(profile), shows_secrets=shows_secrets))
    return dispatcher.decode(packets(turns, **how))


def request(method, path, body=b"", **headers):
    return UP, http(f"{method} {path} HTTP/1.1", body, {"host": "a", **headers})


def response(body=b"", status=200, **headers):
    return DOWN, http(f"HTTP/1.1 {status} Words", body, headers)


def http(line, body, headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"content_length": len(body), **headers}
    lines = [line, *(f"{name.replace('_', '-')}: {value}" for name, value in fields.items())]
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body


def frame(way, data, first_byte=None):
    """A WebSocket frame: text or binary, and final, unless `first_byte` says otherwise."""
    first_byte = (0x81 if isinstance(data, str) else 0x82) if first_byte is None else first_byte
    data = data.encode() if isinstance(data, str) else data
    size, mask = len(data), b"\x01\x02\x03\x04" * way
    length = struct.pack("!BQ", 127, size) if size > 0xFFFF else struct.pack("!BH", 126, size)
    length = bytes([size]) if size < 126 else length
    body = bytes(byte ^ mask[i % 4] for i, byte in enumerate(data)) if way else data
    return way, bytes([first_byte, length[0] | 0x80 * way]) + length[1:] + mask + body


def mqtt(way, first_byte, *parts):
    """Strings get their length in front."""
    body = b"".join(
        part if isinstance(part, bytes) else len(part.encode()).to_bytes(2) + part.encode()
        for part in parts
    )
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return way, bytes([first_byte]) + length + bytes([size]) + body


MQTT_CONNECT = mqtt(UP, 0x10, "MQTT", b"\x04\x02\x00\x3c", "me")


def findings(messages, **options):
    """The rules that fail or warn."""
    return {each.rule for each in verdicts(messages, **options) if each.verdict in ("fail", "warn")}


def verdicts(messages, **options):
    judges = Judges(registry.recognised(), CheckOptions(**options))
    judges.observe(messages)
    return judges.verdicts()


@cache
def _decoded(path):
    return decode(frames_in(path))[0]


class Log(list):
    """A capture's messages. A change replaces a message, so the cached ones stay as they are.

    Messages are picked by type, direction, any `where` function, and values in their content.
    """

    def __init__(self, path):
        super().__init__(_decoded(path))

    def all(self, kind, way=DOWN, where=None, **content):
        return [
            each
            for each in self
            if (each.type, each.from_client) == (kind, way)
            and all(each.content.get(key) == value for key, value in content.items())
            and (where is None or where(each))
        ]

    def first(self, *selection, **content):
        return self.all(*selection, **content)[0]

    def edit(self, message, change=None, /, **values):
        """`change` alters a copy of the content in place."""
        edited = copy(message)
        edited.content = json.loads(json.dumps(message.content)) | values
        if change is not None:
            change(edited.content)
        self[self.index(message)] = edited
        return edited

    def edit_all(self, messages, change=None, /, **values):
        for message in messages:
            self.edit(message, change, **values)

    def drop(self, messages):
        self[:] = [each for each in self if each not in set(messages)]

    def delay(self, message, seconds):
        """It, and all that follows."""
        start = self.index(message)
        self[start:] = [at(each, each.time + seconds) for each in self[start:]]

    def add(self, after, like, kind=None, /, **content):
        """Just after one message, another that travels as `like` does."""
        added = at(like, after.time + 1e-4)
        added.type, added.content = kind or like.type, content if kind else like.content | content
        self.insert(self.index(after) + 1, added)
        return added


def at(message, time):
    moved = copy(message)
    moved.packet = replace(message.packet, time=time)
    if message.carrier is not None:
        moved.carrier = at(message.carrier, time)
        if getattr(message.carrier, "request", None):
            request = message.carrier.request
            moved.carrier.request = at(request, request.time + time - message.time)
    return moved


DEFLATE_UPGRADE = (
    UPGRADE[0],
    (DOWN, UPGRADE[1][1][:-2] + b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n"),
)


def deflated(*texts):
    squeezer = zlib.compressobj(wbits=-15)
    return [(squeezer.compress(t) + squeezer.flush(zlib.Z_SYNC_FLUSH))[:-4] for t in texts]


def engine_socket(revision):
    return (UP, UPGRADE[0][1].replace(b"/chat", b"/socket.io/?EIO=%d" % revision)), UPGRADE[1]
