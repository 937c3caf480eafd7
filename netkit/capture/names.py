"""Names for what a capture holds besides UDP and TCP."""

from functools import lru_cache

LLC = "LLC"
WIFI_CONTROL = "802.11 management and control"
PPP_CONTROL = "PPP control"
TCP_KEEP_ALIVE = "TCP keep-alive"
GRE_KEEP_ALIVE = "GRE keep-alive"

_ROUTINE_ETHERTYPES = {0x0806: "ARP", 0x8809: "LACP", 0x888E: "EAPOL", 0x88CC: "LLDP"}
_ETHERTYPES = _ROUTINE_ETHERTYPES | {
    0x0842: "Wake-on-LAN",
    0x8035: "RARP",
    0x8137: "IPX",
    0x8863: "PPPoE discovery",
    0x88E5: "MACsec",
    0x88F7: "PTP",
}
_ROUTINE_IP_PROTOCOLS = {1: "ICMP", 2: "IGMP", 58: "ICMPv6", 112: "VRRP"}
_IP_PROTOCOLS = _ROUTINE_IP_PROTOCOLS | {
    33: "DCCP",
    50: "ESP",
    51: "AH",
    89: "OSPF",
    103: "PIM",
    132: "SCTP",
    136: "UDP-Lite",
}

ROUTINE = {LLC, WIFI_CONTROL, PPP_CONTROL, TCP_KEEP_ALIVE, GRE_KEEP_ALIVE}.union(
    _ROUTINE_ETHERTYPES.values(), _ROUTINE_IP_PROTOCOLS.values()
)
"""The network's own control traffic. Nearly every capture has some, and no game travels in it."""


def ethertype_name(ethertype: int) -> str:
    return _ETHERTYPES.get(ethertype) or f"EtherType 0x{ethertype:04x}"


def ip_protocol_name(protocol: int) -> str:
    return _IP_PROTOCOLS.get(protocol) or f"IP protocol {protocol}"


@lru_cache(maxsize=64)
def link_type_name(link_type: int) -> str:
    from scapy import data

    names = (name for name, value in vars(data).items() if value == link_type)
    name = next((name for name in names if name.startswith("DLT_")), None)
    return f"{link_type} ({name.removeprefix('DLT_')})" if name else str(link_type)
