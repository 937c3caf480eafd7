"""The branches for Windows and macOS, as far as Linux can stand in for them."""

import errno
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace

import pytest

from netkit.errors import CannotRunError
from netkit.message import Endpoint
from netkit.net.groups import can_bind, listeners_for
from netkit.net.stamped import Arrival, StampedSocket
from netkit.net.system import ports
from netkit.net.system.firewall import read_firewall
from netkit.net.system.interfaces import all_interfaces, route_to
from netkit.net.system.keyboard import Keyboard
from netkit.net.udp import UdpSocket
from tests.support.needs import ROOT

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


def test_without_netlink_a_route_is_told_by_its_source_address(pretend):
    interfaces = all_interfaces()
    pretend("darwin")
    assert route_to("127.0.0.1", interfaces) == interfaces[0].name


@pytest.mark.parametrize(("private", "public", "is_on"), [(0, 0, False), (0, 1, True)])
def test_the_windows_firewall(pretend, monkeypatch, private, public, is_on):
    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE=None,
        OpenKey=lambda _, path: nullcontext(path),
        QueryValueEx=lambda path, _: (public if path.endswith("PublicProfile") else private, 4),
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    pretend("win32")
    assert read_firewall().is_on is is_on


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
