"""scapy's capture sockets: the kernel's own on Linux, and libpcap's on Windows and macOS."""

import ctypes
import logging
import socket
import struct
import sys
from abc import abstractmethod
from contextlib import AbstractContextManager, suppress
from typing import Any

from netkit.errors import CannotRunError, UsageError
from netkit.net.system.interfaces import Interface

_BUFFER_SIZE = 8 * 2**20

# From Linux's headers; Python does not export them.
_SO_RCVBUFFORCE = 33
_MSG_DONTWAIT = 0x40
_SOL_PACKET = 263
_PACKET_STATISTICS = 6
_PACKET_IGNORE_OUTGOING = 23


class CaptureSocket(AbstractContextManager["CaptureSocket"]):
    raw: Any
    """scapy's socket."""

    def __init__(self, interface: Interface, bpf: str | None, promiscuous: bool) -> None:
        try:
            self._open(interface, bpf, promiscuous)
        except (OSError, RuntimeError) as error:  # scapy raises the second if libpcap did not load
            reason = " ".join(str(getattr(error, "strerror", None) or error).split())
            raise CannotRunError(f"cannot capture on {interface.name}: {reason}") from None

    def __exit__(self, *_: object) -> None:
        self.raw.close()

    @staticmethod
    def knows(interface: Interface) -> bool:
        """Whether it can capture on that interface."""
        return True

    @abstractmethod
    def dropped(self) -> int:
        """How many frames the kernel has had no room for."""

    @abstractmethod
    def _open(self, interface: Interface, bpf: str | None, promiscuous: bool) -> None: ...


def capture_socket_kind() -> type[CaptureSocket]:
    logging.getLogger("scapy").setLevel(logging.ERROR)
    import scapy.layers.inet6  # noqa: F401  (registers the link types, tunnels' included)
    from scapy.config import conf

    if sys.platform == "darwin":  # scapy's own BPF socket recurses once for each frame of a burst
        conf.use_pcap = True
    return _PacketSocket if sys.platform == "linux" and not conf.use_pcap else _PcapSocket


class _PacketSocket(CaptureSocket):
    _dropped: int = 0

    def dropped(self) -> int:
        counts = self.raw.ins.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)  # which resets them
        self._dropped += int(struct.unpack("II", counts)[1])
        return self._dropped

    def _open(self, interface: Interface, bpf: str | None, promiscuous: bool) -> None:
        from scapy.config import conf
        from scapy.error import Scapy_Exception

        try:
            self.raw = conf.L2listen(iface=interface.name, filter=bpf, promisc=promiscuous)
        except Scapy_Exception as error:
            # scapy wraps both of a filter's failures in one class, while handling the real one.
            if isinstance(error.__context__, ImportError):
                raise CannotRunError("--bpf needs libpcap; install it, or drop --bpf") from None
            raise _bad_filter(bpf, str(error).rpartition("' (")[2].removesuffix(")")) from None
        sock = self.raw.ins
        try:
            sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_SIZE)
        except PermissionError:  # without CAP_NET_ADMIN, take as much as net.core.rmem_max allows
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_SIZE)
        if interface.is_loopback:  # where each packet is seen leaving, and again arriving
            sock.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        # What was queued or dropped before these settings took hold is not part of the capture.
        with suppress(BlockingIOError):
            for _ in range(10_000):
                sock.recv(1, _MSG_DONTWAIT)
        sock.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)


class _PcapSocket(CaptureSocket):
    @staticmethod
    def knows(interface: Interface) -> bool:
        from scapy.config import conf

        return any(each.name == interface.name for each in conf.ifaces.values())

    def dropped(self) -> int:
        from scapy.libs.winpcapy import pcap_stat, pcap_stats

        counts = pcap_stat()
        pcap_stats(self.raw.pcap_fd.pcap, ctypes.byref(counts))
        return int(counts.ps_drop)

    def _open(self, interface: Interface, bpf: str | None, promiscuous: bool) -> None:
        from scapy.config import conf
        from scapy.error import Scapy_Exception

        if not self.knows(interface):
            raise OSError("the capture driver does not have this adapter; choose another")
        try:
            self.raw = conf.L2listen(iface=interface.name, filter=bpf, promisc=promiscuous)
        except Scapy_Exception as error:
            raise _bad_filter(bpf, str(error).removeprefix("Cannot set filter: ")) from None
        except OSError:
            if not promiscuous:
                raise
            self._open(interface, bpf, False)  # as many Wi-Fi drivers demand
        # On Windows, scapy calls a socket ready until a read has found nothing.
        self.raw.pcap_fd.setnonblock(True)


def _bad_filter(bpf: str | None, reason: str) -> UsageError:
    return UsageError(f"bad --bpf '{bpf}': {reason}; see man pcap-filter")
