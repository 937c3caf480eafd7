"""The scripts that one would write with scapy, for netkit to be measured beside.

python -m benchmarks.scapy_peer summary|json FILE, sniff INTERFACE, or send FILE INTERFACE
"""

import json
import sys

from google.protobuf.json_format import MessageToDict
from scapy.layers.inet import IP, UDP
from scapy.packet import Packet
from scapy.sendrecv import sendp, sniff
from scapy.utils import PcapReader, rdpcap

from netkit.games.snake.codec.schema.modern_pb2 import GameMessage


def as_summary(packet: Packet) -> str:
    src, dst, message = _read(packet)
    return f"{packet.time} {src} > {dst} {message.WhichOneof('Type')} {message.msg_seq}"


def as_json(packet: Packet) -> str:
    src, dst, message = _read(packet)
    fields = MessageToDict(message, preserving_proto_field_name=True)
    return json.dumps({"time": float(packet.time), "src": src, "dst": dst, "fields": fields})


def _read(packet: Packet) -> tuple[str, str, GameMessage]:
    ip, udp = packet[IP], packet[UDP]
    return f"{ip.src}:{udp.sport}", f"{ip.dst}:{udp.dport}", GameMessage.FromString(udp.load)


def main() -> None:
    match sys.argv[1:]:
        case ["summary" | "json" as form, path]:
            for line in map(as_json if form == "json" else as_summary, PcapReader(path)):
                print(line)
        case ["sniff", interface]:
            sniff(
                iface=interface,
                filter="udp",
                prn=as_json,
                store=False,
                timeout=60,
                started_callback=lambda: print("capturing on", interface, file=sys.stderr),
            )
        case ["send", path, interface]:
            sendp(rdpcap(path), iface=interface, verbose=False)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
