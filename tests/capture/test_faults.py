"""Captures that release 0.1.0 misread. The right results are model-labelled."""

from pathlib import Path

from tests.support import damage
from tests.support.captures import decode, frames_in, is_impaired


def messages(name, *protocols):
    return decode(frames_in(Path(__file__).with_name("data") / name), *protocols)[0]


def requests_and_statuses(name):
    return [each.fields().get("status") or each.fields()["path"] for each in messages(name)]


def test_http_inside_gre():
    assert requests_and_statuses("gre.pcap") == ["/a", 200]


def test_http_after_a_proxy_line():
    assert requests_and_statuses("proxy-line.pcap") == ["/a", 200, "/b", 200]


def test_a_loopback_header_that_holds_an_ethertype():
    assert [each.packet.payload for each in messages("null.pcap", "raw")] == [b"hello"]


def test_a_capture_that_opens_with_a_keep_alive():
    data = b"".join(each.packet.payload for each in messages("keepalive-first.pcap", "raw"))
    assert len(data) == 55
    assert data[:3] == b"\x00\x09\x08"


def test_ordinary_traffic_with_dscp_47():
    assert {is_impaired(each.packet) for each in messages("dscp47.pcap")} == {False}


def test_that_traffic_has_all_its_failures():
    verdicts, _ = damage.examine([Path(__file__).with_name("data") / "dscp47.pcap"])
    assert sorted(rule for rule, _ in damage.failures(verdicts)) == [
        *("PLR-2", "SEQ-1", "STATE-2", "STEER-3", "STEER-4", "TIME-1", "ZOMBIE-1")
    ]
