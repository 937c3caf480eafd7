"""Targets for HTTP/2, gRPC, and the schemas that reflection gives."""

import base64
import gzip

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hyperframe.frame import HeadersFrame

from netkit.engine.dispatch import choose
from tests.fuzz.consumers import analyse, show
from tests.fuzz.mutation import disordered, mutate_message, mutated_bytes, some_changed
from tests.support import web
from tests.support.grpc import (
    JOIN_ANN,
    OPENING,
    WELCOME,
    Talk,
    arena_file,
    arena_profile,
    data,
    goaway,
    prefixed,
    reflected,
    reset,
)
from tests.support.web import DOWN, UP

MIB = 2**20
_SNAPSHOT = bytes.fromhex("0801120a080115000000402201611a020801")


def _read(random, turns):
    how = {"piece": random.choice((None, None, 7)), "saw_start": random.random() < 0.7}
    profile, wanted = random.choice(((None, ()), (None, ("http2",)), (arena_profile(), ())))
    turns = [turn for turn in turns if turn[1]]
    messages = web.read(turns, *wanted, profile=profile, **how)
    show(messages)
    analyse(messages, choose(wanted, profile).protocols)


def http2(random):
    talk, zipped = Talk(), prefixed(gzip.compress(_SNAPSHOT), 1)
    turns = [
        *OPENING,
        talk.request(1, "POST", "/a", cookie="a=b"),
        talk.call(3, "Watch", grpc_timeout="1S"),
        data(UP, 1, b'{"a": 1}', ends=True, padding=3),
        data(UP, 3, prefixed(b"\x08\x02"), ends=True),
        talk.answer(3, grpc_encoding="gzip"),
        *(talk.response(1, 100), talk.response(1, content_encoding="gzip")),
        data(DOWN, 3, zipped[:9]),
        data(DOWN, 1, gzip.compress(b"text"), ends=True),
        data(DOWN, 3, zipped[9:] + prefixed(_SNAPSHOT)),
        *(talk.trailers(3, 5, grpc_message="%ff%1b"), *talk.unary(5), *talk.unary(7)[:3]),
        *(reset(UP, 7), goaway(2, b"\x1b\xff")),
    ]

    def change(turn):
        way, wire = turn
        if isinstance(wire, int) or random.random() < 0.2:
            return way, random.choice((1, 9, 40))
        if random.random() < 0.6:  # so that the frame's length still holds
            kept = random.choice((3, 9))
            size = len(wire) - kept
            return way, wire[:kept] + mutated_bytes(random, wire[kept:]).ljust(size)[:size]
        return way, mutated_bytes(random, wire)

    _read(random, disordered(random, some_changed(random, turns, change)))


def grpc_web(random):
    kind = random.choice(("grpc-web", "grpc-web-text", "grpc-web+json", "grpc"))
    trailers = prefixed(b"grpc-status: 3\r\ngrpc-message: a\r\n", 0x80)

    def body(*parts):
        whole = b"".join(some_changed(random, parts, lambda each: mutated_bytes(random, each)))
        whole = base64.b64encode(whole) if kind.endswith("text") else whole
        return random.choice((whole, whole, mutated_bytes(random, whole)))

    head = {"content_type": f"application/{kind}", "grpc_encoding": "gzip"}
    asked = body(*[prefixed(JOIN_ANN)] * 9)
    answer = body(*[prefixed(WELCOME), prefixed(gzip.compress(WELCOME), 1)] * 5, trailers)
    talk = Talk()
    on_http_2 = [*OPENING, talk.call(1, "Join", **head), data(UP, 1, asked, ends=True)]
    on_http_2 += [talk.answer(1, **head), data(DOWN, 1, answer[:11]), data(DOWN, 1, answer[11:])]
    request = web.request("POST", "/arena.v1.Arena/Join", asked, **head)
    _read(random, random.choice((on_http_2, [request, web.response(answer, **head)])))


def grpc_reflection(random):
    file = FileDescriptorProto.FromString(arena_file())
    fields = [field for message in file.message_type for field in message.field]
    parts = [file, *file.message_type, *fields, *file.service, *file.service[0].method]
    for part in random.choices(parts, k=random.choice((0, 1, 1, 3))):
        changed = mutated_bytes(random, part.SerializePartialToString())
        if random.random() < 0.7:
            mutate_message(random, part)
        elif len(changed) == len(part.SerializePartialToString()):
            wire = file.SerializePartialToString().replace(part.SerializePartialToString(), changed)
            break
    else:
        wire = file.SerializePartialToString()
    talk, others = Talk(), random.choice(((), (b"\x0a\x01\xff",), (arena_file(),)))
    turns = [*OPENING, *reflected(talk, 0, *others, wire), *talk.unary(3)]
    turns += [*talk.unary(5, "Watch", b"\x08\x01", _SNAPSHOT), data(UP, 9, prefixed(JOIN_ANN))]
    _read(random, turns)


TARGETS = (http2, grpc_web, grpc_reflection)


def _on_http2(make):
    """A conversation that `make` writes with one connection's header tables."""
    return lambda: [*OPENING, *make(Talk())]


def _zipped_calls(talk, message, count, method="/grpc.health.v1.Health/Check"):
    frame = data(UP, 1, prefixed(gzip.compress(message), 1))
    return [talk.call(1, method, grpc_encoding="gzip"), *[frame] * count]


def _header_bombs(talk):
    first = talk.request(1, "GET", "/", ends=True, x="y" * 3900)
    bombs = (HeadersFrame(n, b"\xbe" * 16, flags=["END_HEADERS"]) for n in range(3, 19_000, 2))
    return [first, (UP, b"".join(each.serialize() for each in bombs))]


def _unfinished_bodies(talk):
    heads = [talk.request(n, "POST", "/") for n in range(1, 20, 2)]
    return [*heads, *(data(UP, n, b"a" * 8 * MIB) for n in range(1, 20, 2))]


def _endless_reflection(talk):
    files = (arena_file().replace(b"Unit", b"U%03d" % n) for n in range(600))
    return [
        turn
        for n, file in enumerate(files)
        for turn in (*reflected(talk, 0, file, stream=4 * n + 1), *talk.unary(4 * n + 3))
    ]


COSTLY = {
    "gRPC bombs": (_on_http2(lambda t: _zipped_calls(t, bytes(17 * MIB), 20)), "limit of 16 MiB"),
    "gRPC bombs with no schema": (
        _on_http2(lambda t: _zipped_calls(t, b"\x08\x01" * 2**17, 30, "/a.B/C")),
        "too large to be read without its schema",
    ),
    "header bombs": (_on_http2(_header_bombs), "limit of 1,032 times"),
    "unfinished HTTP/2 bodies": (_on_http2(_unfinished_bodies), "128 MiB of unfinished"),
    "endless reflection": (_on_http2(_endless_reflection), "limit of 32 MiB"),
}
"""Conversations past a limit, and the words that must then be shown."""
