"""Bytes that turn out to be a whole frame, as `tcpdump -x` and Wireshark print them."""

import struct
from contextlib import suppress

from netkit.capture.dissect import Dissector
from netkit.capture.link import ETHERNET, LINK_LAYERS, RAW_IP, ip_size
from netkit.capture.omissions import Omissions
from netkit.message import Frame, Packet

_LINK_TYPES = (RAW_IP, ETHERNET, 113, 276, 0)  # then Linux's two for `any`, and BSD's loopback
_SMALLEST_ETHERNET_FRAME = 60


def payload_of_frame(data: bytes) -> Packet | None:
    """The UDP or TCP payload, if the bytes have headers whose lengths fit them exactly."""
    for link_type in _LINK_TYPES:
        with suppress(IndexError, struct.error):
            part = LINK_LAYERS[link_type](data)
            if isinstance(part, str) or not (size := ip_size(data, part.start)):
                continue
            is_padded = link_type == ETHERNET and len(data) == _SMALLEST_ETHERNET_FRAME
            if is_padded or part.start + size == len(data):
                frame = Frame(1, None, link_type, data, len(data))
                for found in Dissector(Omissions()).dissect([frame]):
                    return Packet(None, None, found.src, found.dst, found.payload)
    return None
