"""Frames from network interfaces, through scapy's capture sockets."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from netkit.capture.link import BSD_LOOPBACK, ETHERNET, LINUX_COOKED, RADIOTAP, RAW_IP
from netkit.errors import CannotRunError
from netkit.message import Frame
from netkit.net.poller import Poller
from netkit.net.system.capture_sockets import capture_socket_kind
from netkit.net.system.capturing import may_capture, permission_advice
from netkit.net.system.interfaces import all_interfaces, named_interfaces

_LARGEST_FRAME = 2**16 + 128
_BATCH_SIZE = 512
_HEARTBEAT = 0.1
_LINK_TYPES = {
    "Ether": ETHERNET,
    "Loopback": BSD_LOOPBACK,
    "CookedLinux": LINUX_COOKED,
    "RadioTap": RADIOTAP,
    "IP": RAW_IP,
    "IPv46": RAW_IP,
    "IPv6": RAW_IP,
}


class LiveCapture(ExitStack):
    """A capture on interfaces. As with tcpdump, named ones are made promiscuous; `any` is not."""

    def __init__(self, names: Sequence[str], bpf: str | None) -> None:
        super().__init__()
        is_any = "any" in names
        interfaces = [i for i in all_interfaces() if i.is_up] if is_any else named_interfaces(names)
        if not interfaces:
            raise CannotRunError("no interface is up")
        if not may_capture():
            raise CannotRunError(permission_advice(interfaces[0].name))
        kind = capture_socket_kind()
        # Npcap leaves out the adapters of many VPNs.
        interfaces = [i for i in interfaces if not is_any or kind.knows(i)] or interfaces
        self.names = [interface.name for interface in interfaces]
        self._sockets = [self.enter_context(kind(i, bpf, not is_any)) for i in interfaces]
        self._frame_count = 0

    def batches(self, duration: float, poller: Poller) -> Iterator[list[Frame]]:
        """Yield frames as they come, and an empty batch now and then while none do."""
        deadline = time.perf_counter() + duration
        while not poller.stop_requested and (remaining := deadline - time.perf_counter()) > 0:
            yield self._read_batch(min(remaining, _HEARTBEAT))
        # What the kernel queued before the end belongs to the capture.
        end_ns = time.time_ns()
        while frames := self._read_batch(0):
            in_time = [frame for frame in frames if (frame.time_ns or 0) <= end_ns]
            yield in_time
            if len(in_time) < len(frames):
                break

    def dropped(self) -> int:
        """How many frames the kernel has had no room for."""
        return sum(sock.dropped() for sock in self._sockets)

    def _read_batch(self, timeout: float) -> list[Frame]:
        frames: list[Frame] = []
        sockets = [each.raw for each in self._sockets]
        for _ in range(_BATCH_SIZE):
            if not (ready := sockets[0].select(sockets, timeout)):
                break
            timeout = 0
            for sock in ready:
                try:
                    layer, data, seconds = sock.recv_raw(_LARGEST_FRAME)
                except OSError as error:
                    raise CannotRunError(f"capture on {sock.iface}: {error.strerror}") from None
                if layer is not None and data:
                    time_ns = round(seconds * 1e6) * 1000 if seconds else time.time_ns()
                    link_type = _LINK_TYPES.get(layer.__name__, ETHERNET)
                    frames.append(Frame(0, time_ns, link_type, data, len(data)))
        if len(self._sockets) > 1:
            frames.sort(key=lambda frame: frame.time_ns or 0)
        for frame in frames:
            frame.number = self._frame_count = self._frame_count + 1
        return frames
