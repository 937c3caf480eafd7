"""Small captures, built for the purpose or recorded from real programs."""

from pathlib import Path

import pytest

from tests.support import damage
from tests.support.captures import decode, frames_in

DATA = Path(__file__).parent / "data"


def messages(name, *kinds):
    return [each for each in decode(frames_in(DATA / name))[0] if each.type in kinds]


def test_responses_after_a_lost_one_are_not_paired_wrongly():
    found = messages("pipelined-lost.pcap", "response")
    assert [(m.unit.path, m.text) for m in found] == [(None, "body of /b"), (None, "body of /c")]


@pytest.mark.parametrize(
    ("name", "kind", "body", "problems"),
    [
        ("raw-deflate.pcap", "response", '{"score":1}', ["the deflate body has no zlib header"]),
        ("http-gzip-members.pcapng", "response", "first,second", []),
        ("http-10-body.pcapng", "request", "use HTTP/1.1", []),
    ],
)
def test_bodies(name, kind, body, problems):
    assert [(m.text, m.problems) for m in messages(name, kind)] == [(body, problems)]


def test_an_event_stream_that_never_ends():
    found = messages("http-sse.pcapng", "response", "event", "truncated")
    assert [(m.summary(), m.problems) for m in found] == [("200 to GET /", []), ("event: 1", [])]


def test_a_tile_map_is_no_bomb():
    (found,) = messages("gzip-tile-map.pcap", "response")
    assert not found.problems
    assert len(found.unit.body) > 1_400_000


def test_brotli_bodies_equal_those_before_the_proxy():
    found = messages("http-secrets-brotli.pcap", "response")
    plain = {m.text for m in found if "content-encoding" not in m.unit.headers}
    squeezed = [m.text for m in found if m.unit.headers.get("content-encoding") == "br"]
    assert squeezed
    assert set(squeezed) <= plain


def test_an_unmasked_client():
    found = [m for m in messages("ws-unmasked.pcap", "text", "close") if m.from_client]
    fault = ["a client's frame is not masked"]
    assert [(m.summary(), m.faults) for m in found] == [
        ("text hello", fault),
        ("close 1000", fault),
    ]


@pytest.mark.parametrize(
    ("name", "summaries"),
    [
        ("ws-ping-in-fragments.pcapng", ["ping, 0 bytes", "text Hello", "text Hello"]),
        ("ws-close-1014.pcapng", ["close 1014"]),
    ],
)
def test_legal_websocket_traffic(name, summaries):
    found = messages(name, "text", "ping", "close", "malformed")
    assert [(m.summary(), m.problems) for m in found] == [(each, []) for each in summaries]


def test_mqtt_5_with_no_connect():
    found = [m.record() for m in messages("mqtt5-midstream.pcap", "publish")]
    assert [(r["fields"]["payload"].encode().hex(), r["header"], r["problems"]) for r in found] == [
        (f"080{n}1203616e6e1803", {"guess": "MQTT 5"}, []) for n in (1, 2, 3, 4)
    ]


def test_the_real_cinemania_server_and_client_have_no_fault():
    verdicts, stats = damage.examine([DATA / "cinemania-real.pcap"])
    assert {each.verdict for each in verdicts} == {"pass", "skip"}
    assert stats.problems == {}


def with_schema(local, *more):
    capture, schema = (DATA / f"ws-protobuf.{end}" for end in ("pcap", "proto"))
    result = local.run("decode --json", capture, "--proto", schema, *more)
    return [record["type"] for record in result.records], result.err


def test_text_is_shown_beside_a_schemas_messages(local):
    assert with_schema(local)[0] == ["Msg"] * 80 + ["text"] * 4


def test_the_carriers_other_messages_are_counted(local):
    assert "not shown: 4 other messages" in with_schema(local)[1]


def test_all_shows_the_carriers_other_messages(local):
    kinds = [kind for kind in with_schema(local, "--all")[0] if kind != "Msg"]
    assert kinds == ["request", "response", *["text"] * 4, "close", "close"]
