"""Windows Firewall's settings, from the registry, which any user may read in any language."""

import ntpath
import re
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

RULE_GUID = re.compile(r"\{[\dA-Fa-f-]{36}\}")

_POLICY = r"SYSTEM\CurrentControlSet\Services\SharedAccess\Parameters\FirewallPolicy"
_TRANSPORTS: dict[str, Literal["tcp", "udp"]] = {"6": "tcp", "17": "udp"}
# The keys of [MS-GPFAS] that a rule for a whole program has. Any other narrows it.
_PLAIN_KEYS = {"Action", "Active", "Dir", "Protocol", "Profile", "App", "Name", "Desc", "Defer"}
_MAX_RULES = 8  # so that doctor's report stays one datagram


@dataclass(frozen=True)
class BlockRule:
    """A rule that keeps everything from a program, as cancelling Windows' prompt makes."""

    guid: str
    """The part of the rule's name that is unique. The rest may hold a user's folder."""
    program: str
    transport: Literal["udp", "tcp"]
    ports: tuple[int, ...]
    """Where the program listens."""
    is_doctors: bool = False
    """Whether the program is the Python that runs doctor."""
    profiles: tuple[str, ...] = ()
    """The kinds of network on which it applies. With none, all."""


class ProgramPort(NamedTuple):
    path: str
    transport: str
    port: int | None
    """None for doctor's own, which are yet to be opened."""


def is_enabled() -> bool | None:
    """Whether it is on for private or public networks, or None if that cannot be read."""
    try:
        profiles = [_values(name) for name in ("StandardProfile", "PublicProfile")]
        return any(profile["EnableFirewall"] for profile in profiles)
    except (OSError, KeyError):
        return None


def read_block_rules() -> tuple[BlockRule, ...]:
    try:
        return block_rules(_values("FirewallRules"), list(_program_ports()))
    except OSError:
        return ()


def block_rules(rules: dict[str, object], programs: Iterable[ProgramPort]) -> tuple[BlockRule, ...]:
    """Those of the registry's rules that block one of these programs."""
    listening: dict[tuple[str, str], set[int | None]] = {}
    for path, transport, port in programs:
        listening.setdefault((ntpath.normcase(path), transport), set()).add(port)
    found = []
    for name, text in rules.items():
        pairs = re.findall(r"\|(\w+)=([^|]*)", str(text))
        rule, guid = dict(pairs), RULE_GUID.search(name)
        effect = rule.get("Action"), rule.get("Active"), rule.get("Dir")
        if not guid or effect != ("Block", "TRUE", "In") or rule.keys() - _PLAIN_KEYS:
            continue
        path = ntpath.expandvars(rule.get("App", ""))
        profiles = tuple(value for key, value in pairs if key == "Profile")
        for number, kind in _TRANSPORTS.items():
            ports = listening.get((ntpath.normcase(path), kind))
            if ports and rule.get("Protocol", number) == number:
                program, numbers = ntpath.basename(path), tuple(sorted(filter(None, ports)))
                found.append(BlockRule(guid[0], program, kind, numbers, None in ports, profiles))
    return tuple(found[:_MAX_RULES])


def _program_ports() -> Iterator[ProgramPort]:
    import psutil

    # In a virtual environment, sys.executable only launches this one.
    yield ProgramPort(getattr(sys, "_base_executable", sys.executable), "udp", None)
    for each in psutil.net_connections("inet"):
        if each.laddr and each.pid and not each.raddr:
            with suppress(psutil.Error, OSError):
                transport = "tcp" if each.type == socket.SOCK_STREAM else "udp"
                yield ProgramPort(psutil.Process(each.pid).exe(), transport, each.laddr.port)


def _values(key_name: str) -> dict[str, object]:
    if sys.platform != "win32":
        return {}
    import winreg

    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_POLICY}\{key_name}") as key:
        count = winreg.QueryInfoKey(key)[1]
        return dict(winreg.EnumValue(key, index)[:2] for index in range(count))
