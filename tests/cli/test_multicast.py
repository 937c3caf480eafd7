"""Scripts, the API, `send` and `replay`, with a multicast group for their target."""

import socket
import struct
import threading

import psutil
import pytest

from netkit import api
from tests.support.captures import datagram, save
from tests.support.hosts import Lan, drain

GROUP, PORT = "239.1.2.3", 10006
TARGET = f"udp://{GROUP}:{PORT}"
IP_RECVTTL = 12
ALL_INTERFACES = psutil.net_if_stats


@pytest.fixture(scope="module")
def hosts():
    """We are on two networks and have a route by red. Each has one other host."""
    with Lan() as lan:
        us = lan.host(red="10.1.0.1/24", blue="10.2.0.1/24")
        us.shell("ip route add 239.0.0.0/8 dev red")
        yield {"us": us, "red": lan.host(red="10.1.0.2/24"), "blue": lan.host(blue="10.2.0.2/24")}


@pytest.fixture
def us(hosts):
    return hosts["us"]


@pytest.fixture
def member(hosts):
    """Makes a socket that has joined the group, on the other host of a network."""
    sockets = []

    def join(network="red", group=GROUP, port=PORT):
        own = socket.inet_aton({"red": "10.1.0.2", "blue": "10.2.0.2"}[network])
        sockets.append(sock := hosts[network].socket("0.0.0.0", port))
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, own)
        sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
        return sock

    yield join
    for sock in sockets:
        sock.close()


@pytest.fixture
def publish(member):
    """Sends `aa` to the group twenty times a second, for a minute at most."""
    is_over, threads = threading.Event(), []

    def start(network="red", to=(GROUP, PORT)):
        def send():
            for _ in range(1200):
                if is_over.wait(0.05):
                    return
                sock.sendto(b"\xaa", to)

        sock = member(network)
        threads.append(threading.Thread(target=send))
        threads[-1].start()
        return sock

    yield start
    is_over.set()
    for thread in threads:
        thread.join()


@pytest.fixture
def run(us, tmp_path):
    def run(steps, options="", target=TARGET):
        (path := tmp_path / "listen.yaml").write_text(f"steps: [{steps}]")
        return us.run(f"run --target {target} {options}", path)

    return run


HEAR = "{expect: datagram, where: 'hex == \"aa\"', within: 20s}"


@pytest.mark.parametrize("network", ["red", "blue"])
def test_a_script_hears_a_group_on_any_interface(run, publish, network):
    publish(network)
    assert run(HEAR).code == 0


def test_a_script_that_listens_sends_nothing(run, publish):
    sock = publish()
    assert run(HEAR + ", {expect_no: datagram, where: 'length > 1', for: 100ms}").code == 0
    assert drain(sock) == []


@pytest.mark.parametrize(
    ("network", "to"),
    [("blue", (GROUP, PORT)), ("red", (GROUP, PORT + 1)), ("red", ("239.1.2.4", PORT))],
    ids=["interface", "port", "group"],
)
def test_a_script_does_not_hear_another(run, publish, network, to):
    publish(network, to)
    assert "nothing came" in run("{expect: datagram, within: 300ms}", "--interface red").out


def test_a_script_does_not_hear_itself(run):
    assert "nothing came" in run("{send_hex: aa}, {expect: datagram, within: 300ms}").out


def test_expect_no_fails_on_a_silent_group(run):
    result = run("{expect_no: datagram, for: 100ms}")
    assert result.code == 1
    assert "nothing is being sent to" in " ".join(result.out.split())


@pytest.mark.parametrize(
    ("steps", "options", "target", "reason"),
    [
        ("join", "", TARGET, "needs no join"),
        (HEAR, "", f"snake://{GROUP}", "a group needs a port"),
        (HEAR, "", "udp://[ff02::1]:1", "only an IPv4 group"),
        (HEAR, "--interface red", "udp://10.1.0.2:1", "are for an IPv4 group"),
    ],
)
def test_a_script_that_cannot_listen_is_refused(run, steps, options, target, reason):
    assert run(steps, options, target).is_one_line_error(2, reason)


@pytest.fixture
def inside(us, monkeypatch):
    """The test itself runs on our host, and so may use its interfaces."""
    with type(us)(us.namespace) as host:
        host.enter()
        monkeypatch.setattr(psutil, "net_if_stats", ALL_INTERFACES)
        yield


def test_the_api_reads_a_group_with_a_schema(inside, member, tmp_path):
    (schema := tmp_path / "ball.proto").write_text('syntax = "proto3"; message Ball {int32 x = 1;}')
    with api.connect(f"{GROUP}:{PORT}", proto=schema, type="Ball", interface="blue") as client:
        member("blue").sendto(b"\x08\x05", (GROUP, PORT))
        assert client.expect("Ball", within=20).fields() == {"x": 5}


def test_a_members_reply_comes_from_its_own_address(inside, member):
    sock = member()
    with api.connect(TARGET) as client:
        client.send_bytes(b"who")
        sock.sendto(b"me", sock.recvfrom(100)[1])
        assert client.expect("datagram", within=20).packet.src == f"10.1.0.2:{PORT}"


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    """One socket sends to two ports of the group, beside a client and its server."""
    ends = {
        b"vision": ("10.9.0.1:5000", f"{GROUP}:{PORT}"),
        b"tracker": ("10.9.0.1:5000", f"{GROUP}:10010"),
        b"referee": ("10.9.0.2:5000", f"239.1.2.4:{PORT}"),
        b"command": ("10.9.0.3:5000", "10.9.0.1:10301"),
        b"camera": ("10.9.0.4:5000", f"{GROUP}:{PORT}"),
    }
    frames = [datagram(payload, *pair) for payload, pair in ends.items()]
    return save(tmp_path_factory.mktemp("match") / "match.pcap", frames)


def replay(us, match, options="", target=TARGET):
    return us.run(f"replay --to {target} --topspeed --wait 100ms {options}", match)


@pytest.mark.parametrize(
    ("options", "sent"), [("", [b"vision", b"camera"]), ("--from 10.9.0.1", [b"vision"])]
)
def test_a_group_gets_what_was_sent_to_it(us, match, member, options, sent):
    sock = member()
    assert replay(us, match, options).code == 0
    assert [payload for payload, _ in drain(sock)] == sent


@pytest.mark.parametrize("options", ["", "--from 10.9.0.1"])
def test_a_group_that_the_capture_lacks_is_refused(us, match, options):
    result = replay(us, match, options, "udp://239.7.7.7:7")
    assert result.is_one_line_error(2, f"{GROUP}:10010 (1 message)")


def test_one_destinations_traffic_can_go_to_another_group(us, match, member):
    sock = member(group="239.7.7.7", port=7)
    replay(us, match, "--where 'dst_port == 10010'", "udp://239.7.7.7:7")
    assert [payload for payload, _ in drain(sock)] == [b"tracker"]


@pytest.mark.parametrize(("options", "counts"), [("", [2, 0]), ("--interface blue", [0, 2])])
def test_a_replay_leaves_by_one_interface(us, match, member, options, counts):
    sockets = member("red"), member("blue")
    replay(us, match, options)
    assert [len(drain(sock)) for sock in sockets] == counts


@pytest.mark.parametrize(("options", "counts"), [("", [1, 0]), ("--interface blue", [0, 1])])
def test_send_leaves_by_one_interface(us, member, options, counts):
    sockets = member("red"), member("blue")
    us.run(f"send {TARGET} --hex aa --wait 0s {options}")
    assert [len(drain(sock)) for sock in sockets] == counts


@pytest.mark.parametrize(("options", "ttl"), [("", 1), ("--ttl 9", 9)])
def test_a_replay_has_the_ttl_that_is_asked_for(us, match, member, options, ttl):
    sock = member()
    sock.setsockopt(socket.IPPROTO_IP, IP_RECVTTL, 1)
    replay(us, match, options)
    ((*_, value),) = sock.recvmsg(100, 100)[1]
    assert struct.unpack("i", value) == (ttl,)


def test_a_replay_with_no_route_asks_for_an_interface(hosts, match):
    assert replay(hosts["red"], match).is_one_line_error(3, "--interface")


def test_only_a_namespace_may_use_a_group(local):
    with pytest.raises(AssertionError, match="use the lan fixture"):
        local.argv(f"run --target {TARGET} listen.yaml")
