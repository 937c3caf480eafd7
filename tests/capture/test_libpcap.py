"""Live capture through libpcap, as on Windows and macOS."""

import json
import sys

import pytest

from tests.support.needs import need_library
from tests.support.snake import encode

# An adapter with `npcap` in its name is one that the driver lacks.
ON_LIBPCAP = """
import scapy.layers.inet6
from scapy.config import conf
conf.use_pcap = True
for key in [key for key in conf.ifaces if "npcap" in key]:
    del conf.ifaces.data[key]
from netkit.cli import main
main()
"""


@pytest.fixture
def host(lan):
    need_library("pcap")
    return lan.host(red="10.1.0.1/24", nonpcap="10.2.0.1/24")


def decode(host, *arguments):
    return host.start_program(
        [*host.prefix, sys.executable, "-c", ON_LIBPCAP, "decode", *arguments]
    )


def test_any_captures_on_every_adapter_that_the_driver_has(host):
    process = decode(host, "--interface", "any", "--bpf", "udp port 7000", "--json")
    assert "nonpcap" not in process.await_line("capturing on", stream="err")
    sock = host.socket()
    for number, port in [(1, 7001), (2, 7000)]:
        sock.sendto(encode("ping", number), ("127.0.0.1", port))
    assert json.loads(process.await_line())["fields"]["msg_seq"] == "2"
    assert "1 message in 1 frame; 0 dropped" in process.interrupt().err


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["red", "--bpf", "udp prt"], 2, "syntax error"),
        (["nonpcap"], 3, "does not have this adapter"),
    ],
)
def test_a_bad_filter_or_adapter(host, arguments, code, words):
    assert decode(host, "--interface", *arguments).finish().is_one_line_error(code, words)
