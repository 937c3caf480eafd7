import os

import pytest

from netkit.capture.source import CaptureSource
from netkit.errors import DamagedCaptureError, UsageError
from tests.support.captures import datagram, save
from tests.support.needs import not_on_windows


@pytest.fixture
def ring(tmp_path):
    """Three files of two frames, in time order, whose names have wrapped."""
    return [
        str(save(tmp_path / name, [datagram(b"%d" % n, time=n) for n in (first, first + 1)]))
        for name, first in (("ring2", 1), ("ring0", 3), ("ring1", 5))
    ]


def read(source):
    return [(frame.number, int(frame.data[-1:])) for batch in source.batches() for frame in batch]


def test_files_are_read_in_time_order_and_their_numbers_run_on(ring):
    with CaptureSource(sorted(ring)) as source:
        assert read(source) == [(n, n) for n in range(1, 7)]


@pytest.mark.parametrize("count", [1, 3])
def test_files_can_be_read_again(ring, count):
    with CaptureSource(ring[:count]) as source:
        assert read(source) == read(source) != []


def test_a_frame_is_located_in_its_own_file(ring, tmp_path):
    with CaptureSource([*ring, str(save(tmp_path / "empty", [], linktype=1))]) as source:
        read(source)
        assert [source.locate(n) for n in range(1, 7)] == [(p, n) for p in ring for n in (1, 2)]


def test_the_fraction_done_is_of_all_the_files(ring):
    with CaptureSource(ring) as source:
        assert [source.fraction_done() for _ in source.batches()] == [1 / 3, 2 / 3, 1]


@not_on_windows("it has no /dev")
def test_a_pipe_that_is_copied_can_be_read_again(ring):
    reader, writer = os.pipe()
    with open(ring[0], "rb") as file, open(writer, "wb") as pipe:  # noqa: PTH123
        pipe.write(file.read())
    with CaptureSource([f"/dev/fd/{reader}"], copies_pipes=True) as source:
        os.close(reader)
        assert read(source) == read(source) == [(1, 1), (2, 2)]


def test_damage_is_raised_after_the_later_files(ring):
    os.truncate(ring[1], os.path.getsize(ring[1]) - 1)  # noqa: PTH202
    frames = []
    with CaptureSource(ring) as source, pytest.raises(DamagedCaptureError, match="ring0 is cut"):
        frames.extend(frame.data[-1:] for batch in source.batches() for frame in batch)
    assert frames == [b"1", b"2", b"3", b"5", b"6"]


def test_a_missing_file_is_refused_at_once(ring):
    with pytest.raises(UsageError, match="no such file"):
        CaptureSource([*ring, "missing"])


def test_files_that_overlap_in_time_are_not_one_capture(ring, tmp_path):
    long = save(tmp_path / "long", [datagram(b"0", time=0), datagram(b"9", time=9)])
    with CaptureSource([ring[0], str(long)]) as source, pytest.raises(UsageError, match="mergecap"):
        read(source)
