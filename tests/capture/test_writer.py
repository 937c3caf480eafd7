import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6

from netkit.capture.synthesis import Recorder, frame_for
from netkit.capture.writer import CaptureWriter
from netkit.errors import CannotRunError, UsageError
from netkit.message import Endpoint, Packet, Stream
from tests.support.captures import as_frames, decode, frames_in, is_impaired, tshark_fields
from tests.support.needs import CAPTURES, need, need_program, not_on_windows

DATA = Path(__file__).with_name("data")
CHECKSUMS = ("-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE")


def test_what_is_written_reads_back_before_the_file_is_closed(tmp_path):
    frames = frames_in(CAPTURES / "snake-probe.pcap")
    frames[3] = replace(frames[3], link_type=101, time_ns=frames[3].time_ns + 7)
    with CaptureWriter(str(tmp_path / "out"), overwrite=False) as writer:
        writer.write(frames)
        assert frames_in(tmp_path / "out") == frames


def test_tshark_accepts_frames_made_for_socket_traffic(tmp_path):
    packets = [
        Packet(1, 1700000000.25, Endpoint("10.0.0.1:4000"), Endpoint("10.0.0.2:4001"), b"odd"),
        Packet(2, 1700000001.5, Endpoint("[fd00::1]:4002"), Endpoint("[fd00::2]:4003"), b"even"),
    ]
    with CaptureWriter(str(tmp_path / "out"), overwrite=False) as writer:
        writer.write(map(frame_for, packets))
    names = (
        "frame.time_epoch",
        "udp.dstport",
        "udp.payload",
        "udp.checksum.status",
        "ip.checksum.status",
    )
    assert tshark_fields(tmp_path / "out", *names, options=CHECKSUMS) == [
        ["1700000000.250000000", "4001", b"odd".hex(), "1", "1"],
        ["1700000001.500000000", "4003", b"even".hex(), "1", ""],
    ]


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "out").write_text("precious")
    with pytest.raises(UsageError, match="--force"):
        CaptureWriter(str(tmp_path / "out"), overwrite=False)
    assert (tmp_path / "out").read_text() == "precious"


@pytest.mark.parametrize("exists", [False, True])
@not_on_windows("its files have no modes")
def test_a_capture_is_for_its_owner_only(tmp_path, exists):
    umask = os.umask(0)
    try:
        if exists:
            (tmp_path / "out").write_text("old" * 99)
        CaptureWriter(str(tmp_path / "out"), overwrite=exists).__exit__(None, None, None)
    finally:
        os.umask(umask)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    assert frames_in(tmp_path / "out") == []


@not_on_windows("its files have no modes")
def test_a_pipe_that_is_written_to_keeps_its_mode(tmp_path):
    os.mkfifo(tmp_path / "out")
    (tmp_path / "out").chmod(0o666)
    with (tmp_path / "out").open("r+b", 0), CaptureWriter(str(tmp_path / "out"), overwrite=True):
        assert (tmp_path / "out").stat().st_mode & 0o777 == 0o666


def test_a_full_disk_is_reported():
    need(Path("/dev/full").exists(), "/dev/full")
    with pytest.raises(CannotRunError, match="No space left"):
        CaptureWriter("/dev/full", overwrite=True)


def test_connections_that_reuse_their_ports_stay_apart(tmp_path):
    client, server = Endpoint("10.0.0.1:4000"), Endpoint("[fd00::2]:4001")
    with CaptureWriter(str(tmp_path / "out"), overwrite=False) as writer:
        recorder = Recorder(writer)
        for request in (b"first", b"second"):
            up = Packet(None, 1.0, client, server, request, stream=Stream(from_client=True))
            down = Packet(None, 1.0, server, client, b"ok", stream=Stream(from_client=False))
            recorder.add(up)
            recorder.comment(request.decode())
            recorder.add(down)
            for packet in (up, down):
                recorder.record(replace(packet, payload=b"", ends_stream=True))
    messages, remarks = decode(frames_in(tmp_path / "out"), "raw")
    assert [each.packet.payload for each in messages] == [b"first", b"ok", b"second", b"ok"]
    assert remarks == []
    assert messages[-1].packet.frame == down.frame
    names = ("tcp.stream", "frame.comment", "ipv6.src")
    assert tshark_fields(
        tmp_path / "out",
        *names,
        where="frame.comment || tcp.analysis.lost_segment || tcp.analysis.retransmission",
    ) == [
        ["0", "first", "::ffff:10.0.0.1"],
        ["1", "second", "::ffff:10.0.0.1"],
    ]


@pytest.mark.parametrize("end", [Endpoint("10.0.0.1:4000"), Endpoint("[fd00::1]:4000")])
@pytest.mark.parametrize("impaired", [True, False])
def test_the_mark_of_an_impaired_path_reads_back(tmp_path, end, impaired):
    with CaptureWriter(str(tmp_path / "out"), overwrite=False) as writer:
        Recorder(writer, impaired=impaired).record(Packet(None, 1.0, end, end, b"x"))
    (message,), _ = decode(frames_in(tmp_path / "out"), "raw")
    assert is_impaired(message.packet) == impaired


def marks(frames):
    return {is_impaired(message.packet) for message in decode(frames, "raw")[0]}


@pytest.mark.parametrize("copy", ["", "-F pcap", "-s 70 -t 5"])
def test_an_impaired_proxys_capture_from_release_0_1_0_is_recognised(tmp_path, copy):
    """It has UDP and TCP, over IPv4 and IPv6."""
    need_program("editcap")
    argv = ["editcap", *copy.split(), DATA / "impaired-0.1.0.pcapng", tmp_path / "out"]
    subprocess.run(argv, check=True)
    messages, _ = decode(frames_in(tmp_path / "out"), "raw")
    found = {
        (m.packet.transport, m.packet.src.is_ipv6, is_impaired(m.packet))
        for m in messages
        if m.type != "gap"
    }
    assert found == {(name, is_ipv6, True) for name in ("udp", "tcp") for is_ipv6 in (False, True)}


@pytest.mark.parametrize(
    "headers",
    [
        IP(src="10.0.0.2", dst="10.0.0.1", tos=47 << 2, id=0, flags="DF") / UDP(),
        IP(src="10.0.0.2", dst="10.0.0.1", tos=47 << 2, id=7) / UDP(),
        IP(src="10.0.0.2", dst="10.0.0.1", tos=47 << 2, id=0, ttl=63) / UDP(),
        IP(src="10.0.0.2", dst="10.0.0.1", tos=47 << 2, id=0) / TCP(flags="PA", window=65535),
        IPv6(src="fd00::2", dst="fd00::1", tc=47 << 2, fl=0x12345) / UDP(),
        IPv6(src="fd00::2", dst="fd00::1", tc=47 << 2) / TCP(flags="A"),
    ],
)
def test_the_dscp_alone_is_no_mark(headers):
    assert marks(as_frames([headers / b"hi"], link_type=101)) == {False}
