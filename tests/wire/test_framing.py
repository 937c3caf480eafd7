import pytest

from netkit.errors import UsageError
from netkit.wire.checksums import CHECKSUMS
from netkit.wire.framing import (
    INTEGERS,
    Checksum,
    Framing,
    Header,
    IncompleteError,
    Length,
    Magic,
    Skip,
    Trailer,
    TypeId,
)
from netkit.wire.protobuf.records import MalformedError

U8, U16BE, U16LE, U32BE, U32LE, VARINT = (
    INTEGERS[n] for n in ("u8", "u16be", "u16le", "u32be", "u32le", "varint")
)
BODY = b"abc"
CASES = {
    "03": [Length(VARINT)],
    "0003": [Length(U16BE)],
    "0300": [Length(U16LE)],
    "03000000": [Length(U32LE)],
    "4f52 00000009": [Magic(b"OR"), Length(U32BE, "all")],
    "04 07": [Length(U8, adjust=-1), TypeId(U8)],
    "02": [Length(U8, "all", adjust=2)],
    "05 0007": [Length(U8, "rest"), TypeId(U16BE)],
    "07 eeee 03": [TypeId(VARINT), Skip(b"\xee\xee"), Length(U8)],
    "02 6868 03": [Length(U8, "header"), Header(), Length(U8)],
    "05 02 6868": [Length(U8, "header+body"), Length(U8, "header"), Header()],
}


@pytest.mark.parametrize("prefix", CASES)
def test_each_layout_is_written_and_read_whole_in_part_and_with_more_behind(prefix):
    framing, data = Framing(CASES[prefix]), bytes.fromhex(prefix) + BODY
    assert framing.write(BODY, type_id=7, header=b"hh") == data
    for before, after in ((b"", b""), (b"earlier", b"later")):
        unit = framing.read(before + data + after, len(before))
        assert unit.body == BODY
        assert unit.end == len(before + data)
        assert (unit.type_id, unit.header) in ((None, None), (7, None), (None, b"hh"))
    for size in range(len(data)):
        with pytest.raises(IncompleteError):
            framing.read(data[:size])


@pytest.mark.parametrize("size", range(124, 130))
def test_a_varint_that_counts_itself(size):
    framing = Framing([Length(VARINT, "all")])
    assert framing.read(framing.write(bytes(size))).body == bytes(size)


@pytest.mark.parametrize(
    ("parts", "data", "reason"),
    [
        ([Magic(b"OR")], b"OX", "the magic is 4f58"),
        ([Length(U32BE)], b"GET /", "over the limit"),
        ([Length(U16BE, "all")], b"\0\1", "shorter than the framing"),
    ],
)
def test_bad_framing_is_refused_at_once(parts, data, reason):
    with pytest.raises(MalformedError, match=reason) as caught:
        Framing(parts).read(data)
    assert not isinstance(caught.value, IncompleteError)


def test_a_body_too_long_for_its_length():
    with pytest.raises(UsageError, match="does not fit"):
        Framing([Length(U8)]).write(bytes(256))


CRC32 = CHECKSUMS["crc32"]
END = Trailer(b"\xee\xee")
AROUND = {
    "03 616263 eeee": [Length(U8), END],
    "05 616263 eeee": [Length(U8, "body+trailer"), END],
    "06 616263 eeee": [Length(U8, "all"), END],
    "000003 616263 352441c2": [Length(INTEGERS["u24be"]), Checksum(CRC32)],
    "09 616263 c2412435 eeee": [Length(U8, "rest"), Checksum(CRC32, "little"), END],
    "03 616263 eeee 63": [Length(U8), END, Checksum(CHECKSUMS["xor8"], covers="before")],
    "ee 29 03 616263": [
        Magic(b"\xee"),
        Checksum(CHECKSUMS["sum8"], covers="after", before_body=True),
        Length(U8),
    ],
}


@pytest.mark.parametrize("wire", AROUND)
def test_trailers_and_checksums_are_written(wire):
    assert Framing(AROUND[wire]).write(BODY) == bytes.fromhex(wire)


@pytest.mark.parametrize("wire", AROUND)
def test_trailers_and_checksums_are_read(wire):
    data = bytes.fromhex(wire)
    unit = Framing(AROUND[wire]).read(b"x" + data + b"later", 1)
    assert (unit.body, unit.end, unit.problems) == (BODY, 1 + len(data), ())


@pytest.mark.parametrize("wire", AROUND)
def test_a_message_is_not_whole_before_its_last_byte(wire):
    with pytest.raises(IncompleteError):
        Framing(AROUND[wire]).read(bytes.fromhex(wire)[:-1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("crc32", 0xCBF43926),
        ("adler32", 0x091E01DE),
        ("crc16-ccitt-false", 0x29B1),
        ("crc16-xmodem", 0x31C3),
    ],
)
def test_checksums_give_their_published_check_values(name, value):
    assert CHECKSUMS[name].compute(b"123456789") == value


@pytest.mark.parametrize(
    ("found", "remark"), [("00000000", ""), ("c2412435", ", which is the other byte order")]
)
def test_a_wrong_checksum_is_a_problem(found, remark):
    unit = Framing([Checksum(CRC32)]).read(BODY + bytes.fromhex(found))
    assert (unit.body, unit.problems) == (BODY, (f"the checksum is {found}, not 352441c2{remark}",))


def test_a_datagram_shorter_than_its_trailer():
    with pytest.raises(IncompleteError, match="needs 2 bytes but has 1"):
        Framing([END]).read(b"a")
