import subprocess
from random import Random

import pytest

from netkit.errors import UsageError
from netkit.wire.hex import parse_hex
from tests.support.captures import datagram, save, tshark
from tests.support.needs import need_program


@pytest.mark.parametrize(
    "text",
    [
        "08011a02",
        "08 01 1A 02\r\n",
        "08:01:1a:02",
        "0x08, 0x01, 0x1a, 0x02",
        "0X08011A02",
        r"\x08\x01\x1a\x02",
        "08-01-1A-02",
        "0801\n1a02",
        "0000   08 01 1a 02",
        "0020   08 01 1a 02",
        "0000 08 01 1a 02 ....",
        "0801 1a 02",
        "0000000    08  01  1a  02    \n0000004",
        "\t0x0000:  0801 1a02",
        r"b'\x08\x01\x1a\x02'",
        r"bytearray(b'\x08\x01\x1a\x02')",
        'b"\\x08\\x01"\n  b"\\x1a\\x02"',
        "0000   08 01 1a 02                                       ....",
    ],
)
def test_hex_as_people_paste_it(text):
    assert parse_hex(text) == b"\x08\x01\x1a\x02"


def test_a_dump_loses_its_offsets_and_its_text_even_when_that_looks_like_hex():
    dump = (
        "0000   61 62 20 63 64 20 65 66  20 61 62 20 63 64 20 65   ab cd ef ab cd e\n"
        "0010   61 62                                              ab\n"
    )
    assert parse_hex(dump) == b"ab cd ef ab cd eab"


@pytest.mark.parametrize(("text", "cause"), [("08 0g", "'g'"), ("08 1 02", "odd number")])
def test_bad_hex_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_hex(text)


SAMPLES = [
    b"\x08",
    b"ab",
    b"12 34 cafe beef  |<>| 0000 ab cd ef",
    b"\x08\x01" + bytes(90) + b"ab",
    b"  a  b  " * 2 + b" " * 16,
    *(Random(size).randbytes(size) for size in (7, 8, 9, 16, 300)),
]


def dump(command, data):
    need_program(command.split()[0])
    return subprocess.run(
        command.split(), input=data, capture_output=True, check=True
    ).stdout.decode()


@pytest.mark.parametrize(
    "command",
    [
        *("xxd", "xxd -a", "xxd -g1", "xxd -u -c32", "xxd -o 64", "xxd -p", "xxd -i"),
        *("hexdump -C", "od -tx1", "od -Ax -tx1z", "od -Ad -tx1", "od -An -v -tx1"),
        *("od -v -tx1 -w8", "od -v -Ax -tx1 -c"),
    ],
)
def test_real_programs_dumps(command):
    assert [parse_hex(dump(command, data)) for data in SAMPLES] == SAMPLES


@pytest.mark.parametrize("program", ["-x", "-X", "-xx", "-XX", "-v -X", "tshark"])
def test_dumps_of_a_frame(tmp_path, program):
    frame = datagram(SAMPLES[2])
    path = save(tmp_path / "x", [frame])
    if program == "tshark":
        text = tshark(path, "-x")
    else:
        text = dump(f"tcpdump -n -r - {program}", path.read_bytes())
    has_link_header = program in ("-xx", "-XX", "tshark")
    assert parse_hex(text) == bytes(frame if has_link_header else frame.payload)


@pytest.mark.parametrize("data", SAMPLES)
def test_pythons_bytes(data):
    assert parse_hex(repr(data)) == data


@pytest.mark.parametrize("text", ["00000000 0801", "0000 0801 1a02", "0801 1a 02\n0901 1a 02"])
def test_groups_of_plain_hex_are_not_offsets(text):
    assert parse_hex(text) == bytes.fromhex(text)


def test_digits_that_were_edited_win_over_the_text_column():
    assert parse_hex("00000000: 6163 6364  abcd") == b"accd"


@pytest.mark.parametrize(
    ("command", "data", "cause"),
    [
        ("od -x", b"abcd", "swapped"),
        ("od -Ax -tx4", b"abcd", "swapped"),
        ("hexdump", b"abc", "swapped"),
        ("xxd -e", b"abcdef", "swapped"),
        ("xxd -e", b"\1\2\3\4", "swapped"),
        ("xxd -e -g2", b"abcd", "swapped"),
        ("od -An -x", b"abcd", "swapped"),
        ("od -An -x", b"ab", "swapped"),
        ("od -An -x", bytes(range(41)), "swapped"),
        ("od -An -tx4", b"abcdefgh", "swapped"),
        ("od -An", b"abcd", "not hex"),
        ("od -An -tu1", b"ABCD", "not hex"),
        ("od", b"abcd", "octal"),
        ("od -b", b"abcd", "octal"),
        ("od -c", b"abcd", "characters"),
        ("od -tu1", b"ABCD", "decimal"),
        ("od -tu1", b"ABc\1z", "do not agree"),
        ("od -An -tx1", bytes(64), "how much repeats"),
        ("od -tx1", bytes(64), "whether the offsets are octal"),
    ],
)
def test_a_dump_that_is_ambiguous_is_refused_with_the_cause(command, data, cause):
    with pytest.raises(UsageError, match=cause):
        parse_hex(dump(command, data))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0000  08 01\n0010  1a 02", "is a line missing"),
        ("00000000  08 01  |..|\n*", "no offset follows"),
        ("00000000  08 01  |..|\n*\nffffffff0", "over the limit"),
        ("IP a > b\n\t0x0000:  0801\nIP b > a\n\t0x0000:  0802", "several packets"),
        ("0000  08 0g 02", "other than hex"),
        ("b'ab' + b'c'", "bytes literal"),
    ],
)
def test_a_damaged_dump_names_the_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_hex(text)
