"""HTTP/2 and gRPC conversations, written by hyperframe and hpack, and a real server to call."""

import struct
import sys
from functools import cache

from grpc_reflection.v1alpha import reflection_pb2
from hpack import Encoder
from hyperframe import frame as frames

from netkit.carriers.grpc.standard import REFLECTION
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from tests.support.needs import ROOT
from tests.support.web import DOWN, UP

ARENA = ROOT / "tests/carriers/data/arena.proto"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS = frames.SettingsFrame(settings={4: 2**20}).serialize()
OPENING = (UP, PREFACE + SETTINGS), (DOWN, SETTINGS)
JOIN_ANN, WELCOME = b"\x0a\x03ann", b"\x08\x07\x12\x02hi"


@cache
def arena_profile():
    sources = Sources(proto_paths=[str(ARENA.parent)])
    return load_profile([str(ROOT / "docs/profiles/grpc.toml")], sources, (), None)


def prefixed(message, flags=0):
    return struct.pack("!BI", flags, len(message)) + message


def data(way, stream, body, *, ends=False, padding=0):
    flags = ["END_STREAM"] * ends + ["PADDED"] * bool(padding)
    return way, frames.DataFrame(stream, body, flags=flags, pad_length=padding).serialize()


def reset(way, stream, code=8):
    return way, frames.RstStreamFrame(stream, code).serialize()


def goaway(code, debug=b""):
    return DOWN, frames.GoAwayFrame(0, 1, code, debug).serialize()


class Talk:
    """The header blocks of one connection, which share its tables."""

    def __init__(self):
        self.encoders = {UP: Encoder(), DOWN: Encoder()}

    def block(self, way, headers):
        return self.encoders[way].encode([(k.replace("_", "-"), v) for k, v in headers.items()])

    def headers(self, way, stream, headers, *, ends=False):
        flags = ["END_HEADERS"] + ["END_STREAM"] * ends
        return way, frames.HeadersFrame(stream, self.block(way, headers), flags=flags).serialize()

    def request(self, stream, method, path, *, ends=False, **more):
        head = {":method": method, ":scheme": "http", ":path": path, ":authority": "a"}
        return self.headers(UP, stream, head | more, ends=ends)

    def response(self, stream, status=200, *, ends=False, **more):
        return self.headers(DOWN, stream, {":status": str(status)} | more, ends=ends)

    def call(self, stream, method, **more):
        path = method if method.startswith("/") else f"/arena.v1.Arena/{method}"
        return self.request(stream, "POST", path, **{"content_type": "application/grpc"} | more)

    def answer(self, stream, **more):
        return self.response(stream, **{"content_type": "application/grpc"} | more)

    def trailers(self, stream, code=0, **more):
        return self.headers(DOWN, stream, {"grpc-status": str(code)} | more, ends=True)

    def unary(self, stream, method="Join", request=JOIN_ANN, reply=WELCOME):
        return [
            *(self.call(stream, method), data(UP, stream, prefixed(request), ends=True)),
            *(self.answer(stream), data(DOWN, stream, prefixed(reply)), self.trailers(stream)),
        ]


def reflected(talk, version, *files, stream=1):
    reply = reflection_pb2.ServerReflectionResponse(
        file_descriptor_response={"file_descriptor_proto": files}
    )
    return talk.unary(stream, f"/{REFLECTION[version]}", b"\x22\x01a", reply.SerializeToString())


def arena_file():
    return arena_profile().services[0].schema.services[0].file.serialized_pb


def serve_arena(host, *options):
    """Start grpcio's server in a namespace, and return it with its `port` and `target`."""
    assert host.namespace
    script = ROOT / "tests/support/arena_server.py"
    server = host.start_program([*host.prefix, sys.executable, "-P", script, *options])
    server.port = int(server.await_line())
    server.target = f"grpc://127.0.0.1:{server.port}"
    return server
