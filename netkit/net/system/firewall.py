"""What can be read of this machine's firewall."""

import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from netkit.net.system import windows_firewall
from netkit.net.system.nftables import Chain, FirewallPacket, Ruleset
from netkit.net.system.programs import output_of
from netkit.net.system.windows_firewall import BlockRule

MAC_FIREWALL = "/usr/libexec/ApplicationFirewall/socketfilterfw"

_INBOUND_HOOKS = ("input", "prerouting", "ingress")


@dataclass(frozen=True)
class Firewall:
    name: Literal["ufw", "firewalld", "nftables", "Windows Firewall", "the macOS firewall"] | None
    is_on: bool | None
    """Whether it filters inbound traffic, or None when that cannot be read."""
    chain: Chain | None = None
    """For nftables: a chain that may drop what comes in."""
    blocks: tuple[BlockRule, ...] = ()
    """For Windows: the rules against programs that are listening."""


UNREADABLE = Firewall(None, None)


class Rules:
    """The firewall as it is now, and what it does to a packet."""

    def __init__(self) -> None:
        self._ruleset: Ruleset | None = None
        self.firewall = UNREADABLE
        if listing := output_of("nft", "--json", "--terse", "list", "ruleset"):  # needs root
            with suppress(ValueError):
                self._ruleset, self.firewall = Ruleset(listing), from_nftables(listing)
        else:
            self.firewall = read_firewall()

    def dropping(self, *crossings: FirewallPacket) -> tuple[Chain, ...] | None:
        """The chains that drop one of the packets, or None if it is not known whether any does."""
        if self._ruleset is not None:
            return self._ruleset.dropping(*crossings)
        return () if self.firewall.is_on is False else None


def read_firewall() -> Firewall:
    """What any user may read."""
    if sys.platform == "win32":
        if (is_on := windows_firewall.is_enabled()) is None:
            return UNREADABLE
        blocks = windows_firewall.read_block_rules() if is_on else ()
        return Firewall("Windows Firewall", is_on, blocks=blocks)
    if sys.platform == "darwin":
        return from_socketfilterfw(output_of(MAC_FIREWALL, "--getglobalstate") or "")
    with suppress(OSError):
        if re.search(rb"^ENABLED=yes", Path("/etc/ufw/ufw.conf").read_bytes(), re.MULTILINE):
            return Firewall("ufw", True)
    if output_of("systemctl", "is-active", "firewalld"):
        return Firewall("firewalld", True)
    return UNREADABLE


def from_socketfilterfw(output: str) -> Firewall:
    state = re.search(r"State = (\d)", output)
    return Firewall("the macOS firewall", state[1] != "0") if state else UNREADABLE


def from_nftables(ruleset: str) -> Firewall:
    """The firewall is on if a chain that inbound IPv4 passes through can drop it."""
    try:
        entries = json.loads(ruleset)["nftables"]
    except ValueError:
        return UNREADABLE
    chains = [e["chain"] for e in entries if "chain" in e and e["chain"]["family"] != "ip6"]
    rules: dict[tuple[str, ...], str] = {}
    for rule in (entry["rule"] for entry in entries if "rule" in entry):
        key = rule["family"], rule["table"], rule["chain"]
        rules[key] = rules.get(key, "") + json.dumps(rule["expr"])
    for chain in chains:
        if chain.get("hook") not in _INBOUND_HOOKS:
            continue
        key = chain["family"], chain["table"], chain["name"]
        text = _with_jumps(key, rules)
        if chain.get("policy") == "drop" or re.search(r'"(drop|reject)":|"REJECT"', text):
            if chain["table"] == "firewalld":
                return Firewall("firewalld", True)
            if '"target": "ufw-' in text:
                return Firewall("ufw", True)
            return Firewall("nftables", True, Chain(*key))
    return Firewall("nftables", False)


def _with_jumps(start: tuple[str, ...], rules: dict[tuple[str, ...], str]) -> str:
    reached = [start]
    for key in reached:
        targets = re.findall(r'"target": "([^"]+)"', rules.get(key, ""))
        reached += {(*start[:2], target) for target in targets}.difference(reached)
    return "".join(rules.get(key, "") for key in reached)
