"""Traffic in large packets, such as a download, whether or not anything decodes it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from netkit.message import Endpoint, Packet

_LARGE = 512
_MAX_FLOWS = 2000


@dataclass
class Transfer:
    """The large packets one way between two hosts. Its ends are those of its largest flow."""

    src: Endpoint
    dst: Endpoint
    transport: str
    start: float
    end: float
    bytes: int = 0


class BulkTraffic:
    def __init__(self) -> None:
        self._flows: dict[tuple[Endpoint, Endpoint, str], Transfer] = {}

    def add(self, packets: Iterable[Packet], origin: float) -> None:
        for packet in packets:
            if (size := len(packet.payload) + packet.missing) < _LARGE or packet.time is None:
                continue
            key, now = (packet.src, packet.dst, packet.transport), packet.time - origin
            if (flow := self._flows.get(key)) is None:
                if len(self._flows) == _MAX_FLOWS:
                    kept = self._largest_first()[: _MAX_FLOWS // 2]
                    self._flows = {(each.src, each.dst, each.transport): each for each in kept}
                flow = self._flows[key] = Transfer(*key, now, now)
            flow.bytes, flow.end = flow.bytes + size, now

    def transfers(self, but_for: Collection[Endpoint]) -> list[Transfer]:
        """What went between each pair of hosts, leaving out the flows of some endpoints."""
        found: dict[tuple[str, str], Transfer] = {}
        for flow in self._largest_first():
            if flow.src not in but_for and flow.dst not in but_for:
                empty = Transfer(flow.src, flow.dst, flow.transport, flow.start, flow.end)
                whole = found.setdefault((flow.src.host, flow.dst.host), empty)
                whole.start, whole.end = min(whole.start, flow.start), max(whole.end, flow.end)
                whole.bytes += flow.bytes
        return list(found.values())

    def _largest_first(self) -> list[Transfer]:
        return sorted(self._flows.values(), key=lambda each: -each.bytes)
