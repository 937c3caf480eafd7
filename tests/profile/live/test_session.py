"""A profile's `[session]` on bare sockets, against servers that behave and that do not."""

import threading
import time
from contextlib import suppress
from itertools import count

import pytest

from netkit import api
from netkit.errors import NetkitError, UsageError
from netkit.message import NOWHERE, Packet
from netkit.profile.layout import parse_layout
from netkit.profile.writer import reframed
from tests.support.hosts import address_of
from tests.support.profile_servers import profile_in, script_in, serve_connections

HEAD = 'schema.type = "Packet"\nframing.message = { length = "u8" }\n'
PING = '[ping]\nrequest = "ping"\nreply = "pong"\nnumber_field = "number"\n'
SESSION = """[session]
login = [
    { expect = "hello" },
    { send = "hello", fields = { name = "netkit", password = "hunter22" } },
    { expect = "welcome" },
]
ids = ["hello.nonce", "welcome.player"]
refusals = "denied"
"""
ON_TCP = f'carrier = "tcp"\n{HEAD}{PING}{SESSION}'


def packet(number, body):
    return bytes([len(body) + 2, number << 3 | 2, len(body)]) + body


def denial(text):
    return packet(7, b"\x0a" + bytes([len(text)]) + text)


class Lobby:
    """Greets with a nonce, wants it back in a hello, and then wants its player in each chat."""

    def __init__(self, host):
        self.received, self._numbers = [], count(11)
        self.target = f"127.0.0.1:{serve_connections(host, self._serve)}"

    def _serve(self, connection):
        number, stream = next(self._numbers), connection.makefile("rb")
        connection.sendall(packet(2, bytes([0x18, number + 50])))
        with stream:
            while length := stream.read(1):
                self.received.append(message := stream.read(length[0]))
                connection.sendall(self._answer(message[0] >> 3, message[2:], number))

    def _answer(self, kind, body, number):
        if kind == 2:
            is_right = body.endswith(bytes([0x18, number + 50])) and b"Eve" not in body
            return packet(3, bytes([8, number])) if is_right else denial(b"go away")
        if kind == 5:
            return packet(6, body)
        return packet(4, body) if body.endswith(bytes([0x10, number])) else denial(b"not you")


def test_ids_fill_only_what_is_unset(local, tmp_path):
    with api.connect(Lobby(local).target, profile=profile_in(tmp_path, ON_TCP)) as client:
        assert client.join(name="Ann") == {"nonce": 61, "player": 11}
        client.send("chat", text="hi")
        client.expect("chat", "chat.player == 11", within=10)
        client.send("chat", text="hi", player=0)
        client.expect("denied", within=10)


def test_a_wrong_reply_is_shown_among_many_routine_messages(local, tmp_path):
    with api.connect(Lobby(local).target, profile=profile_in(tmp_path, ON_TCP)) as client:
        client.send("chat", player=0)
        for number in range(1, 7):
            client.send("ping", number=number)
        client.expect("pong", "pong.number == 6", within=10)
        with pytest.raises(AssertionError) as failure:
            client.expect("chat", within=0)
    assert str(failure.value).endswith("""'denied text="not you"', 'pong number=5'""")


def test_a_failed_test_names_another_peer_that_was_dropped(local, tmp_path):
    port = serve_connections(local, lambda connection: connection.recv(9))
    steps = "send: chat, peer: ann", "send: chat, peer: cy", "expect: chat, peer: bob, within: 2s"
    profile = profile_in(tmp_path, f'carrier = "tcp"\n{HEAD}')
    done = local.run(f"run {script_in(tmp_path, *steps)} --to 127.0.0.1:{port} --profile {profile}")
    assert "nothing came; the server had closed the connection of ann, cy" in done.out


def test_a_client_logs_in_unless_it_is_told_not_to_or_does_so_itself(local, tmp_path):
    lobby, profile = Lobby(local), profile_in(tmp_path, ON_TCP)
    with api.connect(lobby.target, profile=profile) as client:
        client.send("chat")
        client.expect("chat", within=10)
    with api.connect(lobby.target, profile=profile) as client:
        client.join(login=False)
        client.send("chat")
        client.expect("denied", within=10)
    with api.connect(lobby.target, profile=profile) as client:
        client.send("hello", name="Eve")
        client.expect("denied", within=10)
    assert [each[0] >> 3 for each in lobby.received] == [2, 4, 4, 2]


def test_a_client_that_has_left_joins_again_on_a_new_connection(local, tmp_path):
    with api.connect(Lobby(local).target, profile=profile_in(tmp_path, ON_TCP)) as client:
        client.join()
        client.leave()
        assert client.join()["player"] == 12


def test_ping_logs_in_again_after_the_server_hangs_up(local, tmp_path):
    def serve(connection):
        for message in (packet(2, b""), packet(3, b"")):
            connection.sendall(message)
            ping = connection.recv(100)
        connection.sendall(packet(6, ping[3:]))

    command = f"ping 127.0.0.1:{serve_connections(local, serve)} -c3 -w20s -i100ms --json --profile"
    assert local.run(command, profile_in(tmp_path, ON_TCP)).records[-1]["received"] >= 3


def test_send_shows_neither_the_login_nor_the_keep_alives(local, tmp_path):
    profile = profile_in(tmp_path, ON_TCP + 'keep_alive = { send = "ping", every = 0.02 }')
    result = local.run(f"send {Lobby(local).target} chat -W500ms --json --profile", profile)
    assert [each["type"] for each in result.records] == ["chat", "chat"]


def test_keep_alives_are_sent_and_their_replies_are_not_the_users(local, tmp_path):
    profile = profile_in(tmp_path, ON_TCP + 'keep_alive = { send = "ping", every = 0.02 }')
    with api.connect((lobby := Lobby(local)).target, profile=profile) as client:
        client.join()
        for _ in range(100):
            client.expect_no("pong", duration=0.1)
            if lobby.received.count(b"\x2a\0") >= 8:
                return
    pytest.fail("too few keep-alives")


def test_a_refused_login_is_shown_and_ping_does_not_try_it_again(local, tmp_path):
    lobby = Lobby(local)
    command = (
        f"""{lobby.target} --profile {profile_in(tmp_path, ON_TCP)} --login '{{"name":"Eve"}}'"""
    )
    for verb in (f"send {command} chat", f"ping {command} -qc3 -i100ms"):
        assert local.run(verb).is_one_line_error(1, 'refused the login: denied text="go away"')
    assert len(lobby.received) == 2


def test_no_join_skips_the_login_and_a_refusal_fails_send(local, tmp_path):
    command = f"send {Lobby(local).target} chat --no-join --profile"
    assert local.run(command, profile_in(tmp_path, ON_TCP)).is_one_line_error(1, "not you")


@pytest.mark.parametrize(
    ("lingers", "complaint"), [(True, "in 0.3 s"), (False, "before the connection closed")]
)
def test_an_unanswered_login_says_what_came_instead(local, tmp_path, lingers, complaint):
    def serve(connection):
        connection.sendall(packet(2, b"") + packet(2, b"\x0a\x04full\x12\x06s3cret"))
        for _ in range(1 + lingers):
            connection.recv(100)

    profile = profile_in(tmp_path, ON_TCP + f"timeout = {0.3 if lingers else 20}")
    with (
        api.connect(f"127.0.0.1:{serve_connections(local, serve)}", profile=profile) as client,
        pytest.raises(NetkitError, match=f"no welcome came {complaint}.*name=full") as error,
    ):
        client.join()
    assert "s3cret" not in str(error.value)


def test_a_server_that_dies_after_the_login_fails_send_and_replay(local, tmp_path):
    def serve(connection):
        for message in (packet(2, b""), packet(3, b"")):
            connection.sendall(message)
            connection.recv(100)
        time.sleep(0.1)  # in which a replay could wrongly hang up first

    profile, saved = profile_in(tmp_path, ON_TCP), tmp_path / "x"
    dying = f"127.0.0.1:{serve_connections(local, serve)} -W10s --profile {profile}"
    assert local.run(f"send {dying} chat").is_one_line_error(1, "closed")
    local.run(f"send {Lobby(local).target} chat -W500ms --write {saved} --profile {profile}")
    replayed = local.run(f"replay {saved} --to {dying}")
    assert (replayed.code, "where the recorded server answered" in replayed.err) == (1, True)


def test_replay_sends_the_recorded_login_with_the_live_ids(local, tmp_path):
    lobby, saved = Lobby(local), tmp_path / "x"
    command = f"{lobby.target} --profile {profile_in(tmp_path, ON_TCP)}"
    local.run(f"""send {command} chat --login '{{"name": "Ann"}}' -W200ms --write {saved}""")
    adapted = local.run(f"replay {saved} --adapt --to {command}")
    assert adapted.code == 0, adapted.err
    assert lobby.received[2:] == [
        b"\x12\x11\x0a\x03Ann\x12\x08hunter22\x18\x3e",
        b"\x22\x02\x10\x0c",
    ]
    stale = local.run(f"replay {saved} --to {command}")
    assert (stale.code, "go away" in stale.err) == (1, True)
    elsewhere = local.run(f"replay {saved} --dry-run --to {command.replace('.1:', '.2:', 1)}")
    assert "withheld the login's password, recorded for 127.0.0.1" in elsewhere.err


def serve_datagrams(host, answer, address="127.0.0.1"):
    sock, received = host.socket(address), []

    def loop():
        with suppress(OSError):
            for _ in range(100):
                data, source = sock.recvfrom(100)
                received.append(data)
                for reply in answer(data):
                    sock.sendto(reply, source)

    threading.Thread(target=loop, daemon=True).start()
    return address_of(sock), received


def test_a_login_on_udp_whose_password_goes_only_to_its_own_host(local, tmp_path):
    def answer(data):
        return [packet(3, b"\x08\x01") if data[1] == 0x12 else packet(6, data[3:])]

    profile = profile_in(tmp_path, HEAD + PING + SESSION.replace('{ expect = "hello" },', ""))
    (home, _), saved = serve_datagrams(local, answer), tmp_path / "x"
    other, received = serve_datagrams(local, answer, "127.0.0.2")
    assert "2 received" in local.run(f"ping {home} -c2 -i10ms -W10s --profile", profile).out
    assert local.run(f"send {home} ping -W10s --write {saved} --profile", profile).code == 0
    assert local.run(f"replay {saved} --to {other} -W10ms --profile", profile).code == 0
    assert received[0] == packet(2, b"\x0a\x06netkit")
    closed = local.run("ping 127.0.0.1:9 -c2 -i100ms --json --profile", profile)
    assert (closed.code, closed.records[-1]["sent"]) == (1, 2)


def test_a_filter_keeps_a_greeting_from_counting_as_a_pings_reply(local, tmp_path):
    target, _ = serve_datagrams(local, lambda _: [packet(4, b"\x0a\x02hi")])
    ping = """[ping]\nrequest = "ping"\nreply = "chat"\nwhere = 'chat.text == "{}"'"""
    for text, code in (("hi", 0), ("pong", 1)):
        profile = profile_in(tmp_path, HEAD + ping.format(text))
        assert local.run(f"ping {target} -c1 --profile", profile).code == code


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('login = { send = "helo" }', "did you mean 'hello'"),
        ('login = { send = "hello", fields.nam = "a" }', "did you mean 'name'"),
        ('login = { send = "hello", expect = "welcome" }', "either send or expect"),
        ('login = { expect = "welcome", where = "welcome.plyer" }', "bad where in session.login"),
        ("login = [" + '{ send = "hello" },' * 33 + "]", "limit of 32 steps"),
        ('keep_alive = { send = "ping" }', "keep_alive.every is missing"),
        ('keep_alive = { send = "ping", every = 0 }', "must be from 0.01"),
        ('ids = "player"', "TYPE.FIELD"),
        ('ids = "Packet.chat"', "a single value"),
        ('ids = ["welcome.player", "chat.player"]', "two fields of one name"),
    ],
)
def test_a_mistake_is_found_on_loading(tmp_path, line, complaint):
    with pytest.raises(UsageError, match=complaint):
        api.connect("127.0.0.1:9", profile=profile_in(tmp_path, f"{HEAD}[session]\n{line}"))


def test_a_rewritten_message_keeps_its_skipped_bytes_and_gets_a_new_length_and_checksum():
    message = [{"skip": 1}, {"length": "u8"}, {"checksum": "sum8"}]
    layout = parse_layout({"datagram": [{"skip": 2}], "message": message})
    recorded = Packet(None, None, NOWHERE, NOWHERE, bytes.fromhex("aabb c1010505 c2010606 ff"))
    assert reframed(layout, recorded, [None, b"\1\2", None]).hex() == "aabbc1010505c202010203ff"
