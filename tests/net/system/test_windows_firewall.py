"""Block rules, from the registry's text to the command that doctor prints."""

import sys
from contextlib import nullcontext
from ipaddress import IPv4Network
from types import SimpleNamespace

import pytest

from netkit.net.system import windows_firewall
from netkit.net.system.firewall import UNREADABLE, Firewall, read_firewall
from netkit.net.system.windows_firewall import BlockRule, ProgramPort, block_rules
from netkit.tools.doctor import fixes
from netkit.tools.doctor.hosting import Hosting
from netkit.tools.doctor.probing.report import Report, parse_report
from tests.support.measurements import machine

GUID = "{1E1E3E97-A917-4E6B-B63A-AC5BD16D9364}"
NAME = rf"UDP Query User{GUID}C:\users\ann\snake.exe"
CANCELLED = (
    r"v2.10|Action=Block|Active=TRUE|Dir=In|Protocol=17|Profile=Public"
    r"|App=C:\users\ann\snake.exe|Name=snake|Desc=snake|"
)
GAME = ProgramPort(r"C:\Users\Ann\Snake.exe", "udp", 7000)
RULE = BlockRule(GUID, "snake.exe", "udp", (7000,), profiles=("Public",))
REMOVAL = f"Get-NetFirewallRule -Name '*{GUID}*' | where Action -eq Block | Remove-NetFirewallRule"


def blocking(*rules):
    return machine("win32", firewall=Firewall("Windows Firewall", True, blocks=rules))


def fix_for(rule, port=7000):
    opening = fixes.Opening(IPv4Network("192.168.1.0/24"), "udp", [port])
    return fixes.open_firewall(blocking(rule), "this machine", None, [opening])


def test_a_cancelled_prompt_is_found():
    assert block_rules({NAME: CANCELLED}, [GAME]) == (RULE,)


def test_a_path_may_have_a_variable(monkeypatch):
    monkeypatch.setenv("HOME_OF_ANN", r"C:\Users\Ann")
    text = CANCELLED.replace(r"C:\users\ann", "%HOME_OF_ANN%")
    assert block_rules({NAME: text}, [GAME]) == (RULE,)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Block", "Allow"),
        ("TRUE", "FALSE"),
        ("Dir=In", "Dir=Out"),
        ("Protocol=17", "Protocol=6"),
        ("ann", "bob"),
        ("|App", "|LPort=53|App"),
        ("|App", "|RA4=10.0.0.1|App"),
    ],
)
def test_a_rule_that_does_not_block_the_whole_game_is_left_alone(old, new):
    assert block_rules({NAME: CANCELLED.replace(old, new)}, [GAME]) == ()


def test_the_fix_removes_the_rule_first():
    assert fix_for(RULE).commands[0] == REMOVAL


def test_the_fix_names_the_program_and_the_kind_of_network():
    assert fix_for(RULE).text.startswith("Windows blocks snake.exe on Public networks")


def test_another_ports_program_stays_blocked():
    assert REMOVAL not in fix_for(RULE, port=7001).commands


def test_a_rule_against_doctor_itself_is_removed_for_any_port():
    (rule,) = block_rules({NAME: CANCELLED}, [GAME._replace(port=None)])
    assert REMOVAL in fix_for(rule, port=7001).commands


@pytest.mark.parametrize("guid", ["", "*", f"{GUID}'; calc; '"])
def test_the_other_machine_cannot_choose_the_command(guid):
    assert "Remove" not in str(fix_for(BlockRule(guid, "snake.exe", "udp", (7000,))))


def test_the_rule_reaches_the_other_doctor():
    report = Report(blocking(RULE), (), (), {}, 0, None, Hosting(), beacon=0)
    assert parse_report(report.encode()).machine.firewall.blocks == (RULE,)


@pytest.mark.parametrize(
    ("private", "public", "firewall"),
    [
        ({"EnableFirewall": 0}, {"EnableFirewall": 0}, Firewall("Windows Firewall", False)),
        ({"EnableFirewall": 0}, {"EnableFirewall": 1}, blocking(RULE).firewall),
        ({}, {}, UNREADABLE),
    ],
)
def test_reading_the_registry(monkeypatch, private, public, firewall):
    keys = {"StandardProfile": private, "PublicProfile": public, "FirewallRules": {NAME: CANCELLED}}
    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE=None,
        OpenKey=lambda _, path: nullcontext(list(keys[path.rpartition("\\")[2]].items())),
        QueryInfoKey=lambda values: (0, len(values), 0),
        EnumValue=lambda values, index: (*values[index], 1),
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr(windows_firewall, "_program_ports", lambda: [GAME])
    monkeypatch.setattr(sys, "platform", "win32")
    assert read_firewall() == firewall
