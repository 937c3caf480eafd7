"""The branches for Windows and macOS, as far as Linux can stand in for them."""

import errno
import select
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack
from ipaddress import IPv4Interface
from types import SimpleNamespace

import pytest

from netkit.errors import CannotRunError
from netkit.message import BROADCAST, Endpoint
from netkit.net import groups, poller, tcp
from netkit.net.failures import UnreachableError, bind_failure, explain, portable
from netkit.net.groups import can_bind, listeners_for
from netkit.net.stamped import Arrival, StampedSocket
from netkit.net.system import ports, windows
from netkit.net.system.interfaces import Interface, all_interfaces, route_to
from netkit.net.system.keyboard import Keyboard
from netkit.net.udp import Datagram, UdpSocket
from tests.support.needs import ROOT, linux_only

pytestmark = linux_only("it has Linux stand in for the others")

LOOPBACK = Endpoint("127.0.0.1:0")


@pytest.fixture
def pretend(monkeypatch):
    return lambda platform: monkeypatch.setattr(sys, "platform", platform)


def test_every_module_imports_without_the_unix_ones():
    program = """
import importlib, pkgutil, signal, socket, sys
sys.modules.update(dict.fromkeys(["termios", "tty", "pty", "fcntl", "pwd", "grp"]))
del socket.SO_REUSEPORT, socket.AF_PACKET, socket.AF_NETLINK, socket.MSG_DONTWAIT
del socket.MSG_ERRQUEUE, signal.SIGHUP, signal.SIGPIPE, signal.SIGWINCH
import netkit
for module in pkgutil.walk_packages(netkit.__path__, "netkit."):
    if module.name != "netkit.__main__":
        print(importlib.import_module(module.name).__name__)
"""
    imported = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert "netkit.cli.doctor" in imported.split()


def test_a_connection_reset_on_windows_does_not_end_the_reading():
    outcomes = [OSError(errno.ECONNRESET, ""), (b"next", ("127.0.0.1", 5)), BlockingIOError()]

    def recvfrom(_):
        if isinstance(outcome := outcomes.pop(0), OSError):
            raise outcome
        return outcome

    sock = UdpSocket()
    sock.close()
    sock.raw = SimpleNamespace(recvfrom=recvfrom)
    assert [datagram.payload for datagram in sock.receive()] == [b"next"]


@pytest.mark.parametrize(("platform", "reuses_port"), [("darwin", 1), ("win32", 0)])
def test_sharing_a_port(pretend, platform, reuses_port):
    pretend(platform)
    with UdpSocket() as sock:
        sock.share_port()
        assert sock.raw.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT) == reuses_port


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_without_kernel_timestamps_datagrams_still_arrive(pretend, platform):
    pretend(platform)
    with StampedSocket() as sock:
        sock.bind(LOOPBACK)
        sock.send(b"hello", sock.local)
        select.select([sock], [], [], 5)
        assert list(sock.events()) == [Arrival(b"hello", None)]


@pytest.mark.parametrize(
    ("platform", "bindable"),
    [("linux", [True, True]), ("darwin", [True, False]), ("win32", [False, False])],
)
def test_which_group_addresses_can_be_bound(pretend, platform, bindable):
    pretend(platform)
    assert [can_bind("239.192.0.4"), can_bind("255.255.255.255")] == bindable


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_no_listener_opens_where_it_could_rob_a_game(pretend, monkeypatch, platform):
    interfaces = all_interfaces()
    monkeypatch.setattr(ports, "holders", lambda port: [])
    with UdpSocket() as game, ExitStack() as stack:
        game.share_port()
        game.bind(LOOPBACK)
        pretend(platform)
        group = Endpoint.of("255.255.255.255", game.local.port)
        with pytest.raises(CannotRunError, match="in use"):
            stack.enter_context(next(listeners_for(group, interfaces)))


def test_windows_is_asked_who_has_a_port_since_binding_would_succeed(pretend, monkeypatch):
    pretend("win32")
    monkeypatch.setattr(ports, "holders", lambda port: [ports.Holder("0.0.0.0", 4, "game.exe")])
    with pytest.raises(CannotRunError, match="another program"):
        ports.claim(LOOPBACK)


def test_a_tcp_server_on_one_address_is_seen_though_all_addresses_can_be_bound(monkeypatch):
    bind = socket.socket.bind
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        monkeypatch.setattr(socket.socket, "bind", lambda s, to: to[0] == "0.0.0.0" or bind(s, to))
        assert not ports.is_free(port, "tcp")


def test_a_privileged_port_that_nobody_has_is_free(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EACCES, "")

    monkeypatch.setattr(socket.socket, "bind", refuse)
    monkeypatch.setattr(ports, "listening", list)
    assert ports.is_free(80, "tcp")


def test_a_server_on_windows_shares_its_port_with_nobody(isolated, pretend):
    pretend("win32")
    with UdpSocket.bound(Endpoint("0.0.0.0:49099"), beside_listeners=True) as sock:
        assert not sock.raw.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)


def test_windows_denies_access_to_a_port_that_is_not_shared(pretend):
    pretend("win32")
    assert "in use" in str(bind_failure(LOOPBACK, windows_error(10013, errno.EACCES)))


def test_without_netlink_a_route_is_told_by_its_source_address(pretend):
    interfaces = all_interfaces()
    pretend("darwin")
    assert route_to("127.0.0.1", interfaces) == interfaces[0].name


def test_keys_from_a_windows_console(pretend, monkeypatch):
    typed = list("W\xe0H\xe0K\x00;q")
    console = SimpleNamespace(kbhit=lambda: bool(typed), getwch=lambda: typed.pop(0))
    monkeypatch.setitem(sys.modules, "msvcrt", console)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    pretend("win32")
    keys = []
    with Keyboard() as keyboard:
        while "quit" not in keys and select.select([keyboard], [], [], 5)[0]:
            keys += keyboard.read()
    assert keys == ["w", "up", "left", "quit"]


def adapter(name, address):
    return Interface(name, True, name == "lo0", (IPv4Interface(address),))


def test_macos_binds_no_broadcast_address(pretend):
    pretend("darwin")
    interfaces = [adapter("lo0", "127.0.0.1/8"), adapter("utun4", "10.9.0.2/24")]
    with ExitStack() as stack:
        listeners = map(stack.enter_context, listeners_for(Endpoint.of(BROADCAST, 0), interfaces))
        assert [each.local.host for each in listeners] == ["0.0.0.0", "0.0.0.0"]


def test_netkits_own_listener_is_not_taken_for_a_game(pretend):
    interfaces = all_interfaces()
    with UdpSocket.bound(LOOPBACK) as unused:
        group = Endpoint.of(BROADCAST, unused.local.port)
    pretend("darwin")
    with next(listeners_for(group, interfaces)), next(listeners_for(group, interfaces)) as second:
        assert second.local.port == group.port


def test_macos_is_given_room_to_send_the_largest_datagram(pretend, monkeypatch):
    options = {}
    monkeypatch.setattr(socket.socket, "setsockopt", lambda _, *a: options.update([a[1:]]))
    pretend("darwin")
    UdpSocket().close()
    assert options[socket.SO_SNDBUF] > 65_507


@pytest.mark.parametrize(
    ("sender", "heard"),
    [
        ("192.168.1.7", {"LAN": ["LAN"], "VPN": []}),
        ("25.1.2.3", {"LAN": [], "VPN": ["VPN"]}),
        ("10.0.0.7", {"LAN": [None], "VPN": [None]}),
    ],
)
def test_windows_credits_a_broadcast_to_the_senders_network(pretend, monkeypatch, sender, heard):
    interfaces = [adapter("LAN", "192.168.1.5/24"), adapter("VPN", "25.0.0.9/8")]
    monkeypatch.setattr(groups, "usable_interfaces", lambda: interfaces)
    monkeypatch.setattr(ports, "holders", lambda port: [])
    monkeypatch.setattr(UdpSocket, "receive", lambda _: [Datagram(b"", Endpoint.of(sender, 5))])
    pretend("win32")
    with ExitStack() as stack:
        listeners = map(stack.enter_context, listeners_for(Endpoint.of(BROADCAST, 0), interfaces))
        credits = {e.interface.name: [d.interface for d in e.receive_here()] for e in listeners}
    assert credits == heard


def windows_error(code, number):
    error = OSError(number, "in the user's language")
    error.winerror = code
    return error


@pytest.mark.parametrize(
    ("code", "number", "words"),
    [
        (10054, errno.ECONNRESET, "the server closed the connection"),
        (10053, errno.ECONNABORTED, "the server closed the connection"),
        (64, errno.EINVAL, "the server closed the connection"),
        (1225, errno.EINVAL, "port closed"),
        (1232, errno.EINVAL, "no route to the host"),
        (121, errno.EINVAL, "no answer"),
    ],
)
def test_windows_errors_of_a_connection(pretend, code, number, words):
    pretend("win32")
    assert explain(portable(windows_error(code, number))).startswith(words)


def test_on_windows_a_reset_of_a_udp_socket_is_a_closed_port(pretend):
    def recvfrom(_):
        raise windows_error(10054, errno.ECONNRESET)

    sock = UdpSocket.connected(Endpoint("127.0.0.1:9"))
    sock.close()
    sock.raw = SimpleNamespace(recvfrom=recvfrom)
    pretend("win32")
    with pytest.raises(UnreachableError, match="port closed"):
        list(sock.receive())


@pytest.mark.parametrize(
    ("host", "is_hurried", "count"),
    [("127.0.0.1", False, 0xFE), ("192.0.2.1", True, 0xFE), ("192.0.2.1", False, 1)],
)
def test_windows_is_kept_from_repeating_a_refused_syn(
    pretend, monkeypatch, host, is_hurried, count
):
    calls = []
    ws2_32 = SimpleNamespace(WSAIoctl=lambda _, code, value, *__: calls.append((code.value, value)))
    monkeypatch.setattr(windows, "_dlls", SimpleNamespace(ws2_32=ws2_32))
    pretend("win32")
    tcp.client_socket(Endpoint.of(host, 9), is_hurried=is_hurried).close()  # never connected
    assert calls == [(0x98000011, struct.pack("HBx", 0xFFFF, count))]


def test_windows_waits_for_more_sockets_than_one_select_takes(pretend, monkeypatch):
    def small_select(readable, writable, *_):
        if max(len(readable), len(writable)) > 512:
            raise ValueError("too many file descriptors in select()")
        return [each for each in readable if each % 500 == 0], [], []

    monkeypatch.setattr(select, "select", small_select)
    pretend("win32")
    assert poller.wait_for(range(1, 1200), [], 1) == [500, 1000]
