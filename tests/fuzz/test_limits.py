"""Input past a stated limit, or made to be costly, under a cap on memory and processor time."""

import gzip
import struct
import subprocess

import brotli
import pytest

from tests.fuzz import grpc, tls
from tests.support.captures import CLIENT, SERVER, save, stream
from tests.support.hosts import TIME_LIMIT
from tests.support.needs import ROOT, need_program
from tests.support.web import DOWN, UP, recorded, request, response

MIB = 2**20


@pytest.fixture
def capped(local):
    def run(command, *more):
        need_program("prlimit")
        argv = ["prlimit", f"--data={400 * MIB}", "--cpu=15", *local.argv(command, *more)]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=TIME_LIMIT, cwd=ROOT)
        assert done.returncode >= 0
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return run


def zipped(data):
    return {"body": gzip.compress(data), "content_encoding": "gzip"}


POLL = request("GET", "/socket.io/?EIO=4&sid=a")
CONVERSATIONS = {
    **grpc.COSTLY,
    "many bombs": (
        lambda: [request("POST", "/", **zipped(bytes(16 * MIB)))] * 50,
        "POST /: \\x00",
    ),
    "many Brotli bombs": (
        lambda: [response(brotli.compress(bytes(64 * MIB), quality=2), content_encoding="br")] * 99,
        "is over the limit of 16 MiB",
    ),
    "bombs within bombs": (
        lambda: (
            [
                response(
                    zipped(zipped(bytes(15 * MIB))["body"])["body"], content_encoding="gzip, gzip"
                )
            ]
            * 2000
        ),
        "past the limit of 1,032 times",
    ),
    "requests that inflate and wait": (
        lambda: [request("POST", "/", **zipped(b"a" * MIB))] * 250,
        "POST /: aaa",
    ),
    "a bomb in a poll": (
        lambda: [POLL, response(**zipped(b"6\x1e" * MIB))],
        "limit of 10,000 packets",
    ),
    "packets in a poll": (lambda: [POLL, response(b"6\x1e" * MIB)], "limit of 10,000 packets"),
    "headers": (lambda: [request("GET", "/", x="a" * 2**17)], "limit of 65,536 bytes"),
}


@pytest.mark.parametrize(("turns", "words"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_conversations(capped, tmp_path, turns, words):
    assert words in capped("decode", recorded(tmp_path, turns()))


def test_masking_takes_no_longer_than_reading(capped, tmp_path):
    turns = [request("POST", "/", body) for body in (b"token:" * 2**17, {"token": "a" * 8 * MIB})]
    assert '"json":{"token":"***"}' in capped("decode --json", recorded(tmp_path, turns))


def test_compressed_messages_behind_a_hole(capped, tmp_path):
    _, data = response(**zipped(b"a" * MIB))
    syn, first, *rest = stream(*[data] * 300, src=SERVER, dst=CLIENT)
    path = save(tmp_path / "hole.pcap", [syn, *rest, first])
    assert capped("decode", path).count("200: aaa") == 300


def test_tls_with_a_huge_gap_before_each_record(capped, tmp_path):
    (log := tmp_path / "keys.log").write_text(tls.KEY_LOG)
    (_, hello), (_, answer), (_, first) = *tls.HELLOS, tls.sealed(UP, 0, b"a\x17")
    frames, (_, unreadable) = [], tls.sealed(UP, 10**9, b"b\x17")
    for port in range(2000, 2030):
        client = f"10.0.0.2:{port}"
        syn, opening, *rest = stream(hello, first, *[10**7, unreadable] * 20, src=client)
        frames += [syn, opening, *stream(answer, src=SERVER, dst=client), *rest]
    output = capped(f"decode --tls-keylog {log}", save(tmp_path / "gaps.pcap", frames))
    assert "30 runs of TLS records lost" in output


def test_tls_with_an_endless_handshake_message(capped, tmp_path):
    flight = tls.record(22, b"\x0b\xff\xff\xff") + tls.record(22, bytes(2**14)) * 100
    output = capped("decode", recorded(tmp_path, [*tls.HELLOS, (DOWN, flight)]))
    assert "its handshake does not finish" in output


PCAP = struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 2**18, 1)
LAUGHS = "vars:\n  a0: &a0 [1]\n" + "".join(
    f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)
)
RUN = "run --dry-run --target 127.0.0.1:1"
FILES = {
    "a record": ("decode", PCAP + struct.pack("<4I", 0, 0, 2**31, 2**31), "over the limit"),
    "aliases": (RUN, f"{LAUGHS}steps: [join]".encode(), "limit of 100,000 values"),
    "a long alias": (RUN, b"[&a " + b"x" * 2**19 + b", *a" * 9999 + b"]", "100,000 values"),
    "variables": (
        RUN,
        b"{vars: {a: %b}, steps: [send: %b]}" % (b"x" * 2**16, b"$a" * 2**16),
        "variables are over the limit",
    ),
    "a deep script": (RUN, b"- " * 5000, "nested too deeply"),
    "a deep state": ("check", b"[" * 200_000, "nested too deeply"),
    "a long state": ("check", b"[" + b" " * 2**18, "limit of 262,144 bytes"),
}


@pytest.mark.parametrize(("command", "content", "words"), FILES.values(), ids=FILES)
def test_files(capped, tmp_path, command, content, words):
    (tmp_path / "costly").write_bytes(content)
    assert words in capped(command, tmp_path / "costly")


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} ",
        "decode --hex 00 --profile=",
        "decode --hex 00 --proto=",
        "send 127.0.0.1:1 join --data @",
    ],
)
def test_endless_files(capped, command):
    assert "over the limit" in capped(f"{command}/dev/zero")
