"""What the manual says happens beyond a limit, tried at the limit's real value."""

import gzip
import struct

import pytest

from netkit.games.hpw.codec import encode
from netkit.wire.protobuf.records import write_varint
from tests.support.captures import as_frames, datagram, decode, save, stream

PING = bytes.fromhex("08011200")
SCHEMA = 'syntax = "proto3"; message N { N n = 1; int32 x = 2; }'
RUN = "run --dry-run --to 127.0.0.1:9"


def posted(body, header):
    head = b"POST / HTTP/1.1\r\n%b\r\nContent-Length: %d\r\n\r\n" % (header, len(body))
    (message,), _ = decode(as_frames(stream(head + body)))
    return message


def nested(depth):
    body = b"\x10\x01"
    for _ in range(depth):
        body = b"\x0a" + write_varint(len(body)) + body
    return body.hex()


@pytest.mark.parametrize(("count", "is_read"), [(4, True), (5, False)])
def test_content_codings(count, is_read):
    body = b"hello"
    for _ in range(count):
        body = gzip.compress(body)
    message = posted(body, b"Content-Encoding: " + b",".join([b"gzip"] * count))
    assert (message.fields().get("body") == "hello", not message.problems) == (is_read, is_read)


@pytest.mark.parametrize(("depth", "is_json"), [(100, True), (101, False)])
def test_deep_json_stays_text(depth, is_json):
    text = "[" * depth + "1" + "]" * depth
    fields = posted(text.encode(), b"Content-Type: application/json").fields()
    assert ("json" in fields, fields["body"]) == (is_json, text)


def test_deep_protobuf_is_malformed(local, tmp_path):
    (schema := tmp_path / "n.proto").write_text(SCHEMA)
    (record,) = local.run(f"decode --json --type N --hex {nested(101)} --proto", schema).records
    assert (record["type"], "limit of 100" in record["problems"][0]) == ("malformed", True)


def test_deep_protobuf_with_no_schema_ends_in_bytes(local):
    (record,) = local.run(f"decode --json --protocol protobuf --hex {nested(40)}").records
    assert record["guesses"][".".join("1" * 32)]["guess"] == "bytes"


@pytest.mark.parametrize(("size", "types"), [(4000, ["request"]), (5000, [])])
def test_a_proxy_header_that_is_long_in_coming(size, types):
    header = b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack(">H", size) + bytes(size)
    frames = stream(header[:-1], header[-1:] + b"GET / HTTP/1.1\r\n\r\n")
    assert [each.type for each in decode(as_frames(frames))[0]] == types


def test_many_endpoints(local, tmp_path):
    frames = [datagram(PING, src=f"10.0.0.2:{10_000 + n}") for n in range(2002)]
    path = save(tmp_path / "many.pcap", frames)
    assert local.run("check", path).is_one_line_error(2, "limit of 2,000 endpoints")
    replay = local.run("replay --dry-run --to 127.0.0.1:9", path)
    assert replay.is_one_line_error(2, "limit of 256 senders")
    records = local.run("stats --json", path).records
    rest = [r["count"] for r in records if r["record"] == "conversation" and r["src"] is None]
    assert rest == [2]


def test_a_long_timeline(local, tmp_path):
    frames = [datagram(encode("chat", text=str(n)), time=n / 1000) for n in range(2005)]
    assert "and 5 more" in local.run("stats --all", save(tmp_path / "chat.pcap", frames)).out


PROFILE = "decode --hex 00 --profile"
PEERS = "".join(f"- {{send: ping, peer: p{n}}}\n" for n in range(101))
REFUSED = {
    "65,536 bytes": (PROFILE, "#" * 65_537),
    "64 services": (PROFILE, "".join(f"[[service]]\nports = {n + 1}\n" for n in range(65))),
    "1,000 dots": (PROFILE, "a." * 1001 + "a = 1"),
    "100 peers": (RUN, f"steps:\n{PEERS}- {{expect: ack, peer: p0}}"),
    "1 to 100,000": (RUN, "steps: [{repeat: 100001, steps: [expect: ack]}]"),
    "3600 seconds": (RUN, "steps: [wait: 61m, expect: ack]"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_file_is_refused_before_anything_is_sent(local, tmp_path, words):
    command, text = REFUSED[words]
    (path := tmp_path / "file").write_text(text)
    assert local.run(command, path).is_one_line_error(2, words)
