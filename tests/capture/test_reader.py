import gzip
import io
import subprocess

import lz4.frame
import pytest
import zstandard
from scapy.utils import rdpcap

from netkit.capture.reader import read_frames
from netkit.errors import DamagedCaptureError, UsageError
from tests.support.captures import datagram, frames_in, save
from tests.support.needs import CAPTURES, need_program

GAME = CAPTURES / "snake-probe.pcap"


class ShortReads(io.RawIOBase):
    def __init__(self, data, size):
        self._data, self._size = io.BytesIO(data), size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[: self._size])


def read(data, size=2**20):
    """The frames, and the damage that followed them."""
    frames = []
    try:
        for batch in read_frames(io.BufferedReader(ShortReads(data, size)), "x"):
            frames += batch
    except DamagedCaptureError as error:
        return frames, str(error)
    return frames, None


@pytest.fixture(params=["pcap", "nsecpcap", "modpcap", "pcapng"])
def converted(request, tmp_path):
    need_program("editcap")
    subprocess.run(["editcap", "-F", request.param, GAME, tmp_path / "out"], check=True)
    return (tmp_path / "out").read_bytes()


def test_frames_equal_scapys():
    expected = [(int(p.time * 10**9), bytes(p)) for p in rdpcap(str(GAME))]
    assert [(frame.time_ns, frame.data) for frame in frames_in(GAME)] == expected


def test_each_format_gives_the_same_frames_whole_byte_by_byte_or_gzipped(converted):
    expected = (frames_in(GAME), None)
    assert read(converted) == expected
    assert read(converted, size=1) == expected
    assert read(gzip.compress(converted), size=100) == expected


@pytest.mark.parametrize("nano", [False, True])
def test_big_endian_pcap(tmp_path, nano):
    (frame,) = frames_in(
        save(tmp_path / "x", [datagram(b"hi", time=0.25)], endianness=">", nano=nano)
    )
    assert frame.time_ns == 1_700_000_000_250_000_000
    assert frame.data[-2:] == b"hi"


def test_a_file_cut_short_gives_its_whole_frames_first(converted):
    whole = frames_in(GAME)
    frames, damage = read(converted[:-5])
    assert frames == whole[:-1]
    assert f"cut short after frame {len(whole) - 1}" in damage


def test_a_gzip_file_cut_short_gives_its_whole_frames_first():
    frames, damage = read(gzip.compress(GAME.read_bytes())[:-500])
    assert len(frames) > 100
    assert frames == frames_in(GAME)[: len(frames)]
    assert "cut short" in damage


COMPRESSORS = pytest.mark.parametrize("compress", [zstandard.compress, lz4.frame.compress])


@COMPRESSORS
@pytest.mark.parametrize("size", [1, 2**20])
def test_zstd_and_lz4(compress, size):
    assert read(compress(GAME.read_bytes()), size) == (frames_in(GAME), None)


@COMPRESSORS
def test_a_file_compressed_in_several_parts(compress):
    data = GAME.read_bytes()
    assert read(compress(data[:999]) + compress(data[999:])) == (frames_in(GAME), None)


@COMPRESSORS
def test_a_compressed_file_cut_between_two_records_is_still_cut_short(compress):
    frames, damage = read(compress(GAME.read_bytes()) + compress(GAME.read_bytes()[24:])[:12])
    assert frames == frames_in(GAME)
    assert "cut short" in damage


@COMPRESSORS
def test_a_compressed_file_with_rubbish_after_it_is_damaged(compress):
    assert "is damaged" in read(compress(GAME.read_bytes()) + bytes(range(99)))[1]


def test_an_absurd_record_length_is_refused_without_waiting_for_it():
    frames, damage = read(GAME.read_bytes() + bytes(8) + b"\xff\xff\xff\x7f" * 2)
    assert frames == frames_in(GAME)
    assert "over the limit" in damage


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"hello, world", "not a pcap"),
        (gzip.compress(b"hello", mtime=0), "not a pcap"),
        (b"\x1fx", "not a pcap"),
        (b"(hello, world)", "not a pcap"),
        (b"\x04hello, world, and more", "not a pcap"),
    ],
)
def test_what_is_not_a_capture(data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)
