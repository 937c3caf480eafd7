"""`stats` names other traffic that may fill the link."""

import pytest

from netkit.capture.source import CaptureSource
from netkit.capture.synthesis import Recorder
from netkit.capture.writer import CaptureWriter
from netkit.engine.decode_setup import DecodeSetup
from netkit.message import Endpoint, Packet
from netkit.tools.stats import measure_capture
from netkit.tools.stats.bulk import BulkTraffic
from netkit.tools.stats.findings import findings

CLIENT, SERVER = Endpoint("10.0.0.2:40000"), Endpoint("10.0.0.1:41000")
ELSEWHERE, BROWSER = Endpoint("10.9.9.9:443"), Endpoint("10.0.0.2:50000")
PING = (0.0, CLIENT, SERVER, bytes.fromhex("08011200"))


def download(seconds, src=ELSEWHERE, dst=BROWSER):
    return [(1 + seconds * n / 499, src, dst, b"\xf0" + n.to_bytes(999)) for n in range(500)]


def said(folder, datagrams, protocols=()):
    with CaptureWriter(path := str(folder / "a.pcapng"), overwrite=False) as writer:
        recorder = Recorder(writer)
        for time, *rest in datagrams:
            recorder.record(Packet(None, 1.7e9 + time, *rest))
    with CaptureSource([path]) as source:
        setup = DecodeSetup(protocols, None, None)
        stats = measure_capture(source, setup, print, lambda *_: None).stats
    return [each.text for each in findings(stats) if each.kind == "other_traffic"]


@pytest.mark.parametrize("protocols", [(), ("snake",)])
def test_a_download_beside_a_game_is_named_with_its_rate(tmp_path, protocols):
    (text,) = said(tmp_path, [PING, *download(2)], protocols)
    assert f"UDP from {ELSEWHERE} to {BROWSER}, took 2.0 Mbit/s from 1.0 s to 3.0 s" in text


@pytest.mark.parametrize(
    "datagrams",
    [[PING, *download(20)], [PING, *download(2, SERVER, CLIENT)], download(2)],
    ids=["slow", "the game's own", "no game"],
)
def test_other_cases_are_not_blamed(tmp_path, datagrams):
    assert said(tmp_path, datagrams) == []


def test_a_large_flow_outlives_any_number_of_small_ones():
    bulk = BulkTraffic()
    small = [
        (0.0, Endpoint(f"10.1.{n // 256}.{n % 256}:1"), BROWSER, bytes(600)) for n in range(5000)
    ]
    bulk.add([Packet(None, *each) for each in [*download(2), *small]], 0)
    transfers = bulk.transfers(but_for=())
    assert (transfers[0].bytes, len(transfers) <= 2000) == (500_000, True)
