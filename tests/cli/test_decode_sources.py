"""`decode` and `watch` on several files, on pasted frames, and into a pipe that closes."""

import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import IP, fragment

from netkit.capture.rings import group_by_capture
from tests.support.captures import datagram, ether, frames_in, ip_udp, save, stream
from tests.support.hosts import address_of
from tests.support.needs import CAPTURES, need_program
from tests.support.snake import encode

GAME = CAPTURES / "snake-game.pcap"
DATA = Path(__file__).parents[1] / "capture" / "data"


def split(path, folder, size):
    """As a ring that has wrapped: the names' order is not the times'."""
    need_program("editcap")
    subprocess.run(["editcap", "-c", str(size), path, folder / "ring.pcapng"], check=True)
    oldest, *rest = sorted(folder.glob("ring_*"))
    return [*rest, oldest]


def without(records, *keys):
    return [{key: value for key, value in each.items() if key not in keys} for each in records]


def test_a_ring_decodes_as_the_whole_capture_does(local, tmp_path):
    path = CAPTURES / "duxit-game.pcap"
    whole, ring = (
        local.run("decode --json", *each) for each in ([path], split(path, tmp_path, 97))
    )
    assert without(ring.records, "frame", "file") == without(whole.records, "frame") != []
    assert ring.code == 0
    assert ring.err == ""


def test_a_rings_frames_keep_their_numbers_in_their_files(local, tmp_path):
    files = split(GAME, tmp_path, 500)
    times = {(str(p), f.number): f.time_ns / 10**9 for p in files for f in frames_in(p)}
    records = local.run("decode --json", *files).records
    assert [times[each["file"], each["frame"]] for each in records] == [r["time"] for r in records]


def test_a_filter_sees_the_frame_numbers_that_are_shown(local, tmp_path):
    whole = save(tmp_path / "x", [datagram(encode("ping", n), time=n) for n in range(4)])
    second, first = split(whole, tmp_path, 2)
    result = local.run("decode --where 'frame == 2' --fields frame,elapsed", second, first)
    assert result.out == f"2\t1.0\t{first}\n2\t3.0\t{second}\n"


def test_a_datagram_whose_fragments_span_files(local, tmp_path):
    parts = [ether() / each for each in fragment(ip_udp(bytes(range(40))), 24)]
    files = split(save(tmp_path / "x", parts), tmp_path, 1)
    (record,) = local.run("decode --json --protocol raw", *files).records
    assert record["fields"] == {"hex": bytes(range(40)).hex()}


def test_a_bad_file_among_a_rings_hides_nothing(local, tmp_path):
    first, *rest = split(GAME, tmp_path, 500)
    result = local.run("decode --json", first, tmp_path / "missing", *rest)
    assert result.code == 2
    assert len(result.records) == len(local.run("decode --json", GAME).records)


def test_unrelated_files_are_each_decoded_as_they_are_alone(local):
    paths = [CAPTURES / "snake-probe.pcap", GAME, DATA / "proxy-line.pcap", DATA / "gre.pcap", GAME]
    alone = {path: local.run("decode", path).out for path in set(paths)}
    assert local.run("decode", *paths).out == "".join(f"==> {p} <==\n{alone[p]}" for p in paths)


@pytest.mark.parametrize(("src", "is_one"), [("10.0.0.2:40000", True), ("10.0.0.3:1", False)])
def test_files_with_a_long_pause_are_one_capture_if_a_conversation_goes_on(tmp_path, src, is_one):
    early = str(save(tmp_path / "a", [datagram(b"a", time=0)]))
    late = str(save(tmp_path / "b", [datagram(b"b", src, time=600)]))
    assert group_by_capture([late, early]) == ([[early, late]] if is_one else [[late], [early]])


def test_watch_follows_a_ring_as_it_does_the_whole_capture(local, tmp_path):
    whole = local.run("watch --speed 1000 --json", GAME).out
    assert local.run("watch --speed 1000 --json", *split(GAME, tmp_path, 500)).out == whole != ""


def test_write_is_completed_after_the_reader_has_gone(local, tmp_path):
    process = subprocess.Popen(
        local.argv("decode --json --write", tmp_path / "out", GAME), stdout=subprocess.PIPE
    )
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(60) == 0
    assert frames_in(tmp_path / "out") == frames_in(GAME)


@pytest.mark.parametrize("layer", [0, IP])
def test_hex_of_a_whole_packet_decodes_its_payload(local, layer):
    result = local.run("decode --hex", bytes(datagram(encode("ping", 7))[layer]).hex())
    assert result.out == "- - 10.0.0.2:40000 > 10.0.0.1:50000 snake ping 7\n"


def test_hex_of_a_whole_packet_stays_whole_when_raw(local):
    digits = bytes(stream(b"ab")[1]).hex()
    (record,) = local.run("decode --json --protocol raw --hex", digits).records
    assert record["fields"] == {"hex": digits}


def test_the_proxy_refuses_the_wrong_clock_before_it_listens(local):
    server = address_of(local.socket())
    result = local.run(f"proxy --to udp://{server} --loss 1% --duration 5 --where 'time > 30'")
    assert result.is_one_line_error(2, "use elapsed")
