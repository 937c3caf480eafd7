from pathlib import Path

import pytest

from netkit.net.system.interfaces import all_interfaces


@pytest.mark.parametrize(
    "command",
    [
        "discover",
        "watch eth0",
        "broadcast snake",
        "decode --interface any",
        "decode --interface=lo",
        "serve snake --bind 0.0.0.0",
    ],
)
def test_commands_that_use_every_interface_cannot_be_run_outside_a_namespace(local, command):
    with pytest.raises(AssertionError, match="use the lan fixture"):
        local.argv(command)


def test_code_called_directly_sees_only_loopback():
    assert [interface.is_loopback for interface in all_interfaces()] == [True]


@pytest.mark.parametrize(
    "options",
    ["--listen 0.0.0.0:1", "--listen=[::]:1", "--listen 10.0.0.1", "--listen :1 --announce"],
)
def test_a_proxy_that_is_open_to_the_lan_needs_a_namespace(local, options):
    with pytest.raises(AssertionError, match="use the lan fixture"):
        local.argv(f"proxy --to 127.0.0.1:2 {options}")


@pytest.mark.parametrize("address", ["127.0.0.1:0", "[::1]:0", "localhost:1", ":1", "1"])
def test_a_proxy_on_loopback_needs_none(local, address):
    assert local.argv(f"proxy --to 127.0.0.1:2 --listen {address}")[-1] == address


def test_mosquitto_cannot_be_started_outside_a_namespace(local):
    with pytest.raises(AssertionError, match="use the isolated fixture"):
        local.argv("serve beadgame --port 0")


def test_an_isolated_test_runs_in_its_namespace(isolated):
    assert Path("/proc/thread-self/ns/net").samefile(Path("/run/netns", isolated.namespace))
