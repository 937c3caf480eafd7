"""What differs between systems when capturing."""

import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

from netkit.net.system.interfaces import Interface

_BUFFER_SIZE = 8 * 2**20

# From Linux's headers; Python does not export them.
_SO_RCVBUFFORCE = 33
_SOL_PACKET = 263
_PACKET_STATISTICS = 6
_PACKET_IGNORE_OUTGOING = 23


def prepare_socket(sock: socket.socket, interface: Interface) -> None:
    """Give a capture socket a large buffer, and have it see each loopback packet once."""
    if sys.platform != "linux":
        return
    try:
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_SIZE)
    except PermissionError:  # without CAP_NET_ADMIN, take as much as net.core.rmem_max allows
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_SIZE)
    if interface.is_loopback:  # where each packet is seen leaving, and again arriving
        sock.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    # What was queued or dropped before these settings took hold is not part of the capture.
    with suppress(BlockingIOError):
        for _ in range(10_000):
            sock.recv(1, socket.MSG_DONTWAIT)
    take_drop_count(sock)


def take_drop_count(sock: socket.socket) -> int | None:
    """Frames dropped since the last call; None where the system does not count them."""
    if sys.platform != "linux":
        return None
    _, dropped = struct.unpack("II", sock.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
    return int(dropped)


def may_capture() -> bool:
    if sys.platform == "win32":
        return Path(os.environ["SYSTEMROOT"], "System32", "Npcap", "wpcap.dll").exists()
    if sys.platform != "linux":
        return os.access("/dev/bpf0", os.R_OK | os.W_OK)
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()  # protocol 0 hears nothing
    except OSError:
        return False
    return True


def permission_advice(interface: str, platform: str = sys.platform) -> str:
    refusal = f"not permitted to capture on {interface}"
    if platform == "win32":
        return f"{refusal}; install Npcap (npcap.com), and use an Administrator terminal"
    # sudo resets PATH, so name the interpreter that has netkit.
    sudo = f"sudo {sys.executable} -m netkit decode --interface {interface}"
    if platform == "darwin":
        return (
            f"{refusal}; install ChmodBPF (brew install --cask wireshark-chmodbpf), or run: {sudo}"
        )
    pipe = f"sudo tcpdump -i {interface} -U -w - | netkit decode -"
    return f"{refusal} without CAP_NET_RAW; run `{sudo}` or `{pipe}`"
