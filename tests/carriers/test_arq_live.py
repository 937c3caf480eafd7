"""`send`, `ping`, `run` and `proxy` with the real ikcp and libenet."""

import time
from random import Random

import pytest

from netkit import api
from netkit.core.commands import OpenKcp, SendPayload
from netkit.core.node import Node
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Endpoint
from netkit.net.transports.arq import ArqTransport
from netkit.wire.arq import link
from tests.support.arq import (
    CLIENT,
    NOTE,
    RELIABLE,
    SERVER,
    EnetRecording,
    EnetServer,
    KcpServer,
    kcp_recording,
    saved,
)
from tests.support.proxying import messages_in, start_proxy, summary_of

BAD_LINK = "--loss 15% --duplicate 15% --reorder 15% --seed 1 --show-secrets"


@pytest.fixture(params=[KcpServer, EnetServer], ids=["kcp", "enet"])
def serve(request, isolated):
    return lambda **options: request.param(isolated, **options)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(link, "TIMEOUT", 0.3)


def data_in(result):
    return [each for each in result.records if each.get("type") == "data"]


def test_send_shows_the_reply_and_saves_a_capture(serve, isolated, tmp_path):
    server, path = serve(), tmp_path / "a.pcap"
    done = isolated.run(f"send {server.target} text hello --wait 200ms --json --write", path)
    assert (done.code, server.heard) == (0, [b"hello"])
    assert [each["fields"]["text"] for each in done.records] == ["hello", "hello"]
    saved = data_in(isolated.run("decode --json", path))
    assert [each["fields"] for each in saved] == [each["fields"] for each in done.records]


def test_messages_cross_a_bad_link_once_each(serve, isolated):
    server, random = serve(), Random(0)
    proxy = start_proxy(isolated, server.target, BAD_LINK)
    sent = [random.randbytes(size) for size in (1, 0, 1376, 1377, 60_000, *[20] * 8)]
    with api.connect(proxy.target) as client:
        for payload in sent:
            client.send_bytes(payload)
        echoed = [client.expect("data", within=20).packet.payload for _ in sent]
        # Messages come in order, so a duplicate would come before this one.
        client.send_bytes(b"end")
        sent.append(b"end")
        echoed.append(client.expect("data", within=20).packet.payload)
    shown = proxy.interrupt()
    assert (server.heard, echoed) == (sent, sent)
    assert summary_of(shown)["to_server"]["dropped"] > 0
    relayed = [each["fields"]["hex"] for each in messages_in(shown) if each["type"] == "data"]
    assert sorted(relayed) == sorted(each.hex() for each in sent * 2)


def test_ping_needs_no_reply_from_the_application(serve, isolated):
    server = serve(answer=lambda _: [])
    done = isolated.run(f"ping {server.target} -c 5 -i 20ms --json")
    summary = done.records[-1]
    assert (done.code, summary["received"], server.heard) == (0, 5, [])
    assert (summary["connect_ms"] is None) == isinstance(server, KcpServer)


def test_ping_hides_no_loss_behind_a_resend(serve, isolated):
    options = "--loss 40% --delay 30ms --direction to-server --seed 1"
    proxy = start_proxy(isolated, serve().target, options)
    summary = isolated.run(f"ping {proxy.target} -c 40 -i 20ms -W 500ms --json").records[-1]
    assert 10 <= summary["received"] <= 34
    assert summary["min_ms"] >= 30


def test_a_schema_types_what_is_sent_and_what_comes(serve, isolated, tmp_path):
    (proto := tmp_path / "note.proto").write_text(NOTE)
    server = serve()
    done = isolated.run(f"""send {server.target} Note --data '{{"n": 5}}' --json --proto""", proto)
    assert (done.code, server.heard) == (0, [b"\x08\x05"])
    assert [each["fields"] for each in done.records] == [{"n": 5}] * 2


@pytest.fixture
def profile(tmp_path):
    def save(server, more=""):
        (tmp_path / "note.proto").write_text(NOTE)
        (tmp_path / "game.toml").write_text(
            f"carrier = '{server.target.partition(':')[0]}'\nports = {server.port}\n"
            f"schema = {{proto = 'note.proto', type = 'Note'}}\n{more}"
        )
        return tmp_path / "game.toml"

    return save


def test_a_profile_is_pinged_and_scripted_on_its_carrier(serve, isolated, profile, tmp_path):
    path = profile(serve())
    (script := tmp_path / "echo.yaml").write_text(
        "steps: [{send: Note, fields: {n: 5}}, {expect: Note, where: n == 5},"
        " {expect_no: Note, for: 50ms}]"
    )
    assert isolated.run("ping 127.0.0.1 -c 2 -i 20ms --profile", path).code == 0
    done = isolated.run("run --target 127.0.0.1 --profile", path, script)
    assert done.code == 0, done.out + done.err


def test_a_profiles_framing_cuts_a_kcp_stream(isolated, profile):
    server = KcpServer(isolated, lambda payload: [payload] * 3, conv=9, stream=True)
    path = profile(server, "framing.message = {length = 'u16be'}\nroute.conv = 9")
    with api.connect("127.0.0.1", profile=path) as client:
        client.send("Note", text="a" * 1000)
        assert [client.expect("Note").fields() for _ in range(3)] == [{"text": "a" * 1000}] * 3


def test_replay_sends_each_recorded_message_once(isolated, tmp_path):
    sent, server = [b"a", bytes(3000), b"b"], KcpServer(isolated, conv=8)
    path = saved(tmp_path, kcp_recording(sent, [b"c"], 1, 0.3, conv=8))
    done = isolated.run(f"replay --to {server.target} --wait 100ms", path)
    assert (done.code, server.heard) == (0, sent)


def test_replay_connects_and_sends_as_the_enet_client_did(isolated, tmp_path):
    with EnetRecording(checksum=True) as recording:
        recording.connect()
        recording.send(CLIENT, b"a", 1, RELIABLE)
        recording.send(CLIENT, b"b", 2, 0)
        recording.run(lambda: b"b" in recording.heard[SERVER])
    server, path = EnetServer(isolated, checksum=True), saved(tmp_path, recording.link.packets)
    assert isolated.run(f"replay --to {server.target} --wait 100ms", path).code == 0
    assert server.events[:3] == [
        ("connect", 7),
        ("receive", (b"a", 1, 1)),
        ("receive", (b"b", 2, 0)),
    ]


@pytest.mark.parametrize("command", ["send {} text hi", "ping {} -c 1"])
@pytest.mark.parametrize("scheme", ["kcp", "enet"])
def test_a_closed_port_is_named(isolated, scheme, command):
    done = isolated.run(command.format(f"{scheme}://127.0.0.1:9"))
    assert done.code == 1
    assert "port closed" in done.out + done.err


def test_a_message_to_a_server_that_has_died_fails(serve, impatient):
    server = serve()
    with api.connect(server.target) as client:
        client.send("text", text="first")
        client.expect("data")
        server.die()
        with pytest.raises(NegativeAnswerError, match="was not acknowledged"):
            client.send("text", text="second")


def test_the_transport_wakes_for_a_resend_of_what_was_just_issued(isolated):
    node, server = Node(), Endpoint.of(*isolated.socket().getsockname())
    transport = ArqTransport(node, server)
    isolated.callback(transport.close)
    node.issue(OpenKcp(1))
    transport.flush()
    node.issue(SendPayload(b"a"))
    now = time.perf_counter()
    assert transport.advance(now) == now


def test_a_dead_servers_silence_is_no_pass(serve, impatient):
    server = serve(answer=lambda _: [])
    with api.connect(server.target) as client:
        client.send("text", text="first")
        server.die()
        with pytest.raises(NegativeAnswerError, match="the server is not there"):
            client.expect_no("data", duration=0.01)


def test_a_script(serve, isolated, tmp_path):
    (script := tmp_path / "echo.yaml").write_text(
        "steps: [{send: text, fields: {text: hi}}, {expect: data, where: 'text == \"hi\"'},"
        " {expect_no: data, for: 50ms}]"
    )
    done = isolated.run(f"run --target {serve().target}", script)
    assert done.code == 0, done.out + done.err


@pytest.mark.parametrize(
    "form", ["{} text hi --conv 16", "{}?conv=0x10 text hi", "{} --hex 6869 --conv 16"]
)
def test_kcp_conv(isolated, form):
    server = KcpServer(isolated, conv=16)
    assert isolated.run(f"send {form.format(server.target)} --wait 0").code == 0


def test_a_message_with_the_wrong_conv_exits_1(isolated):
    done = isolated.run(f"send {KcpServer(isolated, conv=16).target} text hi")
    assert done.is_one_line_error(1, "not acknowledged in 5 s; is the server's conv 1?")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("kcp://127.0.0.1:9?channel=1", "channel"),
        ("kcp://127.0.0.1:9?conv=-1", "conv must be from 0"),
        ("enet://127.0.0.1:9?channel=x", "channel must be a whole number"),
        ("kcp://127.0.0.1", "port"),
    ],
)
def test_a_bad_target_is_refused(local, target, words):
    assert local.run(f"send {target} text hi").is_one_line_error(2, words)


def test_a_message_past_kcps_limit_is_refused(isolated):
    with api.connect("kcp://127.0.0.1:9") as client, pytest.raises(UsageError, match="174,752"):
        client.send_bytes(bytes(174_753))


@pytest.mark.parametrize("checksum", [False, True])
def test_enet_options_reach_the_server(isolated, checksum):
    server, text = EnetServer(isolated, checksum=checksum), "a" * 3000
    options = "--channel 2 --unreliable --connect-data 5" + (" --checksum" if checksum else "")
    done = isolated.run(f"send {server.target} text {text} {options} --wait 300ms --json")
    server.die()
    connect, (_, (payload, channel, flags)), goodbye = server.events
    assert (connect, goodbye) == (("connect", 5), ("disconnect", 0))
    assert (payload, channel, flags & RELIABLE) == (text.encode(), 2, 0)
    assert [each["header"] for each in done.records] == [
        {"channel": 2, "reliability": "unreliable"}
    ] * 2


def test_an_unreliable_message_is_not_overtaken_by_the_goodbye(isolated):
    server = EnetServer(isolated, answer=lambda _: [], pause=0.05)
    with api.connect(server.target) as client:
        client.send("text", text="first")
        client.send("text", text="last", unreliable=True)
    server.die()
    assert server.heard == [b"first", b"last"]


def test_a_channel_that_the_server_lacks_is_named(isolated):
    done = isolated.run(f"send {EnetServer(isolated).target} text hi --channel 4")
    assert done.is_one_line_error(2, "there is no channel 4: the server has 4 channels")


def test_a_server_that_compresses_is_named(isolated):
    done = isolated.run(f"send {EnetServer(isolated, compresses=True).target} text hi")
    assert done.is_one_line_error(1, "compression")


def test_a_server_may_disconnect_its_client(isolated):
    with api.connect(EnetServer(isolated).target) as client:
        client.send("text", text="kick", unreliable=True)
        assert client.expect("disconnect", within=5).fields() == {"data": 9}
        with pytest.raises(NegativeAnswerError, match="closed the connection"):
            client.send("text", text="hello?")
