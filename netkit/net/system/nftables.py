"""What an nftables ruleset does to one IPv4 packet, as far as its rules can be followed."""

import json
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network
from typing import Any, Literal, NamedTuple

from netkit.message import BROADCAST, Endpoint

_INBOUND_HOOKS, _OUTBOUND_HOOKS = ("ingress", "prerouting", "input"), ("output", "postrouting")
_NO_EFFECT = ("counter", "log", "mangle", "continue")
_DEEPEST_JUMP = 16  # the kernel's own limit

_Fate = Literal["accept", "drop", "return", "next"]


@dataclass(frozen=True)
class Chain:
    family: str
    table: str
    name: str
    is_outbound: bool = False


class FirewallPacket(NamedTuple):
    """A packet on its way into or out of this machine."""

    transport: str
    src: Endpoint
    dst: Endpoint
    interface: str
    is_outbound: bool
    is_reply: bool = False

    def reply(self) -> "FirewallPacket":
        return self._replace(
            src=self.dst, dst=self.src, is_outbound=not self.is_outbound, is_reply=True
        )


class Ruleset:
    def __init__(self, listing: str) -> None:
        """`listing` is the output of `nft --json list ruleset`. Raises ValueError."""
        entries = json.loads(listing)["nftables"]
        self._rules: defaultdict[tuple[str, ...], list[Any]] = defaultdict(list)
        for rule in (entry["rule"] for entry in entries if "rule" in entry):
            self._rules[rule["family"], rule["table"], rule["chain"]].append(rule["expr"])
        self._policies: dict[Chain, _Fate] = {
            Chain(c["family"], c["table"], c["name"], c["hook"] in _OUTBOUND_HOOKS): c["policy"]
            for c in (entry["chain"] for entry in entries if "chain" in entry)
            if c["family"] in ("ip", "inet", "netdev")
            and c.get("type") == "filter"
            and c["hook"] in (*_INBOUND_HOOKS, *_OUTBOUND_HOOKS)
        }

    def dropping(self, *crossings: FirewallPacket) -> tuple[Chain, ...] | None:
        """The chains that surely drop one of the packets. None if the rules do not tell."""
        fates = [
            (chain, {policy if f == "return" else f for f in self._follow(chain, chain.name, each)})
            for chain, policy in self._policies.items()
            for each in crossings
            if chain.is_outbound == each.is_outbound
        ]
        sure = tuple(dict.fromkeys(chain for chain, possible in fates if possible == {"drop"}))
        return sure if sure or not any("drop" in possible for _, possible in fates) else None

    def _follow(self, base: Chain, name: str, packet: FirewallPacket, depth: int = 0) -> set[_Fate]:
        """Every way in which the packet may leave a chain."""
        fates: set[_Fate] = set()
        for rule in self._rules[base.family, base.table, name] if depth < _DEEPEST_JUMP else ():
            possible = self._apply(base, rule, packet, depth)
            fates |= possible - {"next"}
            if "next" not in possible:
                return fates
        return fates | {"return"}

    def _apply(
        self, base: Chain, rule: list[Any], packet: FirewallPacket, depth: int
    ) -> set[_Fate]:
        fates: set[_Fate] = set()
        for kind, body in (item for statement in rule for item in statement.items()):
            if kind == "match":
                holds = _holds(body, packet)
                if holds is False:
                    break
                if holds is None:
                    fates.add("next")
            elif kind in ("accept", "drop", "return"):
                return fates | {kind}
            elif kind == "reject" or (kind == "xt" and body and body.get("name") == "REJECT"):
                return fates | {"drop"}
            elif kind in ("jump", "goto"):
                inner = self._follow(base, body["target"], packet, depth + 1)
                return fates | {"next" if (f, kind) == ("return", "jump") else f for f in inner}
            elif kind == "vmap" and isinstance(body["data"], dict):
                for key, verdict in body["data"]["set"]:
                    match = {"match": {"op": "==", "left": body["key"], "right": key}}
                    possible = self._apply(base, [match, verdict], packet, depth)
                    fates |= possible - {"next"}
                    if "next" not in possible:
                        return fates
            elif kind == "vmap" or (kind == "xt" and not body):  # its contents are not listed
                fates |= {"accept", "drop", "next"}
            elif kind not in _NO_EFFECT:  # a limit, a quota or an iptables match
                fates.add("next")
        return fates | {"next"}


def _holds(match: dict[str, Any], packet: FirewallPacket) -> bool | None:
    """Whether the packet meets a condition, or None if that cannot be told."""
    left = match["left"] if isinstance(match["left"], dict) else {}
    if header := left.get("payload", {}).get("protocol"):
        if header not in ("ip", "th", "ether", packet.transport):
            return False
        key = left["payload"]["field"] if header != "ether" else None
    else:
        key = (left.get("meta") or left.get("ct") or {}).get("key")
    value = _fields(packet).get(key or "")
    if value is None or match["op"] not in ("==", "!=", "in"):
        return None
    is_among = _is_among(value, match["right"])
    return None if is_among is None else is_among != (match["op"] == "!=")


def _fields(packet: FirewallPacket) -> dict[str, Any]:
    inward, outward = ("", packet.interface) if packet.is_outbound else (packet.interface, "")
    kind = "broadcast" if packet.dst.host == BROADCAST else "multicast"
    return {
        "saddr": IPv4Address(packet.src.host),
        "daddr": IPv4Address(packet.dst.host),
        "sport": packet.src.port,
        "dport": packet.dst.port,
        "l4proto": packet.transport,
        "protocol": ("ip", packet.transport),  # `meta protocol`, or `ip protocol`
        "nfproto": "ipv4",
        "pkttype": kind if packet.dst.is_group else ("host", "unicast"),
        "state": "established" if packet.is_reply else "new",
        **dict.fromkeys(("iif", "iifname"), inward),
        **dict.fromkeys(("oif", "oifname"), outward),
    }


def _is_among(value: Any, wanted: Any) -> bool | None:
    kind = type(value)
    match wanted:
        case list(members) | {"set": list(members)}:
            found = [_is_among(value, member) for member in members]
            return True if any(found) else None if None in found else False
        case {"range": [low, high]} if kind in (int, IPv4Address):
            return bool(kind(low) <= value <= kind(high))
        case {"prefix": {"addr": address, "len": length}} if kind is IPv4Address:
            return value in IPv4Network((address, length), strict=False)
        case str() | int() if not str(wanted).startswith("@"):  # a named set is not listed
            names = value if kind is tuple else (value,)
            return any(fnmatchcase(str(name), str(wanted)) for name in names)
    return None
