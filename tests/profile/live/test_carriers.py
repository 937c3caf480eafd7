"""A profile's live commands on WebSocket, HTTP and MQTT, against others' servers."""

import pytest

from netkit import api
from netkit.errors import NetkitError, UsageError
from tests.support.profile_servers import profile_in, script_in, serve_http, serve_websockets
from tests.support.web_servers import mosquitto

PACKETS = 'schema.type = "Packet"\n'
ON_WEBSOCKET = f'carrier = "websocket"\n{PACKETS}'
PING = '[ping]\nrequest = "ping"\nreply = "pong"\nnumber_field = "cid"\n'
HI = """--data '{"text": "hi"}'"""
CHAT_HI = b"\x22\x04\x0a\x02hi"
PATHS = """carrier = "http"
[paths]
"/hello" = { client_type = "Hello", server_type = "Welcome" }
"/chat" = "Chat"
"/ping/*" = "Ping"
"""
TOPICS = """carrier = "mqtt"
[topics]
"game/chat" = "Chat"
"game/+/hello" = "Hello"
"""
LISTENERS = "allow_anonymous true\nlistener 8080 127.0.0.1\nprotocol websockets\nsocket_domain ipv4"


def echo(connection, message):
    """A ping, the last field of its packet, comes back as a pong."""
    connection.send(message[:-2] + b"\x32\0" if message.endswith(b"\x2a\0") else message)


def shown(result):
    assert result.code == 0, result.err
    return [(each["type"], each["fields"]) for each in result.records]


def test_a_bare_schema_on_a_websocket(isolated, tmp_path):
    port, received = serve_websockets(isolated, echo)
    proto = profile_in(tmp_path, "").with_suffix(".proto")
    command = f"send ws://127.0.0.1:{port}/play chat {HI} --proto {proto} --json -W 300ms"
    result = isolated.run(command, "--header", "X-Room: 7")
    assert shown(result) == [("chat", {"chat": {"text": "hi"}})] * 2
    ((request, message),) = received
    assert (request.path, request.headers["X-Room"], message) == ("/play", "7", CHAT_HI)


def test_the_route_and_the_targets_query_make_the_handshake(isolated, tmp_path):
    port, received = serve_websockets(isolated, echo, subprotocols=["game.v1"])
    route = '[route]\npath = "/ws?v=2"\nsubprotocol = "game.v1"\nheaders.X-Room = "7"'
    profile = profile_in(tmp_path, f"ports = {port}\n{ON_WEBSOCKET}{route}")
    with api.connect("127.0.0.1?token=abc", profile=profile) as client:
        client.send("chat", text="hi")
        client.expect("chat", within=10)
        with pytest.raises(UsageError, match="a connection of its own"):
            client.send("chat", {"path": "/other"})
    ((request, _),) = received
    assert (request.path, request.headers["X-Room"]) == ("/ws?v=2&token=abc", "7")


@pytest.mark.parametrize(("ping", "messages"), [(PING, 2), ("", 0)])
def test_ping_is_the_profiles_or_else_the_carriers(isolated, tmp_path, ping, messages):
    port, received = serve_websockets(isolated, echo)
    profile = profile_in(tmp_path, ON_WEBSOCKET + ping)
    result = isolated.run(f"ping 127.0.0.1:{port} -c2 -i10ms -W10s --json --profile", profile)
    assert result.records[-1]["received"] == 2
    assert len(received) == messages


def test_a_close_code_is_a_refusal(isolated, tmp_path):
    port, _ = serve_websockets(isolated, lambda connection, _: connection.close(1008, "no"))
    profile = profile_in(tmp_path, ON_WEBSOCKET)
    result = isolated.run(f"send 127.0.0.1:{port} chat -W10s --profile", profile)
    assert result.is_one_line_error(1, "close code 1008")


def test_a_framing_applies_inside_and_replay_sends_each_payload_once(isolated, tmp_path):
    port, received = serve_websockets(isolated, echo)
    profile = profile_in(tmp_path, ON_WEBSOCKET + 'framing.message = { length = "u8" }')
    target, two = f"127.0.0.1:{port} --profile {profile}", (b"\x06" + CHAT_HI) * 2
    sent = isolated.run(f"send {target} --hex {two.hex()} --json -W300ms --write", tmp_path / "x")
    assert [kind for kind, _ in shown(sent)] == ["chat"] * 4
    (counts,) = isolated.run(f"replay --json --to {target}", tmp_path / "x").records
    assert counts["replies"] == 2
    assert [message for _, message in received] == [two, two]


def test_on_http_the_type_chooses_the_path_and_the_path_the_reply(isolated, tmp_path):
    port, received = serve_http(isolated, lambda *_: (200, b"\x08\x07"))
    command = f"127.0.0.1:{port} --json --profile {profile_in(tmp_path, PATHS)}"
    result = isolated.run(f"send {command} Hello --method put --write", tmp_path / "x")
    assert shown(result) == [("Hello", {}), ("Welcome", {"player": 7})]
    assert isolated.run(f"replay --to {command}", tmp_path / "x").records[0]["replies"] == 1
    assert [(method, path, head["Content-Type"]) for method, path, head, _ in received] == [
        ("PUT", "/hello", "application/x-protobuf")
    ] * 2


def test_an_http_error_fails_send_ping_and_replay(isolated, tmp_path):
    statuses = [403, 500, 404, 200]
    port, _ = serve_http(isolated, lambda *_: (statuses.pop(), b""))
    profile = profile_in(tmp_path, PATHS + '[ping]\nrequest = "Hello"\nreply = "Welcome"')
    command = f"127.0.0.1:{port} --profile {profile}"
    assert isolated.run(f"send {command} Chat {HI} --write", tmp_path / "x").code == 0
    assert isolated.run(f"send {command} Chat").is_one_line_error(1, "status 404")
    assert isolated.run(f"ping {command} -qc1 -i10s -W10s").is_one_line_error(1, "status 500")
    replayed = isolated.run(f"replay --to {command}", tmp_path / "x")
    assert (replayed.code, "status 403" in replayed.err) == (1, True)


@pytest.mark.parametrize(
    ("text", "message_type", "route", "complaint"),
    [
        (PATHS, "Ping", None, "Ping needs a path.*in the target"),
        (TOPICS, "Hello", None, "Hello needs a topic.*with --topic"),
        (f'carrier = "mqtt"\n{PACKETS}', "chat", None, "no topic; give one with --topic"),
        (TOPICS, "Chat", {"topic": "a/#"}, "cannot publish"),
        (TOPICS, "Chat", {"topik": "a"}, "did you mean 'topic'"),
        (TOPICS + "[route]\nsubscrib = 'a'", "Chat", None, "did you mean 'subscribe'"),
        (TOPICS + "[route]\nqos = 'high'", "Chat", None, "qos must be a whole number"),
        (PACKETS, "chat", {"topic": "a"}, "a route is for a carrier"),
    ],
)
def test_a_missing_or_wrong_route_says_how_to_give_it(
    isolated, tmp_path, text, message_type, route, complaint
):
    with (
        pytest.raises(UsageError, match=complaint),
        api.connect("127.0.0.1:9", profile=profile_in(tmp_path, text)) as client,
    ):
        client.send(message_type, route)


@pytest.mark.parametrize("target", ["127.0.0.1", "mqtt+ws://127.0.0.1:8080/mqtt"])
def test_the_verbs_on_mqtt(isolated, tmp_path, target):
    mosquitto(isolated, tmp_path, LISTENERS)
    command = f"{target} --profile {profile_in(tmp_path, TOPICS)}"
    saved = tmp_path / "x"
    sent = isolated.run(f"send {command} Chat {HI} --qos 1 --retain --json -W300ms --write {saved}")
    assert shown(sent) == [("Chat", {"text": "hi"})] * 2
    assert sent.records[0]["header"] == {"topic": "game/chat", "qos": 1, "retain": True}
    assert (
        isolated.shell("mosquitto_sub -h 127.0.0.1 -t game/chat -C 1 -W 10 -F %x") == "0a026869\n"
    )
    script = script_in(
        tmp_path,
        "join: {subscribe: game/+/hello}, peer: listener",
        "send: Hello, fields: {name: Ann}, route: {topic: game/7/hello}",
        """expect: Hello, peer: listener, within: 10, where: 'header.topic == "game/7/hello"'""",
        "expect_no: Chat, peer: listener, for: 10ms",
    )
    ran = isolated.run(f"run {script} --target {command}")
    assert ran.code == 0, ran.out
    # The retained message, and then the one that is replayed.
    assert isolated.run(f"replay {saved} --json --to {command}").records[0]["replies"] == 2


def test_an_empty_message_is_typed_on_any_port_of_a_strict_service(isolated, tmp_path):
    mosquitto(isolated, tmp_path)
    profile = profile_in(tmp_path, f"ports = 1884\nstrict = true\n{TOPICS}")
    with api.connect("127.0.0.1:1883", profile=profile) as client:
        client.send("Chat")
        assert client.expect("Chat", within=10).fields() == {}


def test_silence_proves_nothing_to_a_client_with_no_subscription(isolated, tmp_path):
    mosquitto(isolated, tmp_path)
    with api.connect("127.0.0.1", profile=profile_in(tmp_path, TOPICS)) as client:
        client.join(subscribe=[])
        with pytest.raises(UsageError, match="subscribes to nothing"):
            client.expect_no("Chat", duration=0)


def test_plain_mqtt_on_a_websocket(isolated, tmp_path):
    broker = mosquitto(isolated, tmp_path, LISTENERS)
    target = "mqtt+ws://127.0.0.1:8080"
    sent = isolated.run(f"send {target} publish hi --topic a --subscribe a --json -W300ms")
    assert [f["payload"] for kind, f in shown(sent) if kind == "publish"] == ["hi", "hi"]
    assert "2 received" in isolated.run(f"ping {target} -c2 -i10ms -W10s").out
    with api.connect(target) as client:
        client.join()
        broker.kill()
        with pytest.raises(NetkitError, match="the server is not there"):
            client.expect_no("publish", duration=0.1)


def test_a_denied_subscription_is_a_refusal(isolated, tmp_path):
    """Only mosquitto's plug-in denies a subscription. Its plain ACL drops the messages."""
    rules = tmp_path / "rules.json"
    rules.write_text('{"defaultACLAccess": {"subscribe": false}}')
    plugin = isolated.shell("find /usr/lib -maxdepth 2 -name mosquitto_dynamic_security.so").strip()
    settings = f"allow_anonymous true\nplugin {plugin}\nplugin_opt_config_file {rules}"
    mosquitto(isolated, tmp_path, settings)
    result = isolated.run("send 127.0.0.1 Chat --profile", profile_in(tmp_path, TOPICS))
    assert result.is_one_line_error(1, "refused a subscription to game/chat")
