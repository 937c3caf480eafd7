"""Hex dumps: rows of an offset, some bytes, and perhaps the same bytes as text."""

import re
from itertools import dropwhile, pairwise
from typing import NamedTuple

from netkit.errors import UsageError

MAX_SIZE = 2**24

_ROW = re.compile(r"\s*(?:0x(?=\w+:))?([0-9a-f]{4,16})(:?)(?:(\s+)(\S.*))?", re.IGNORECASE)
_GROUP = re.compile(r"\s*((?:[0-9a-f]{2})+)(?!\S)", re.IGNORECASE)
_BYTES = re.compile(r"[0-9a-f]{2}(?: [0-9a-f]{2})*(?!\S)", re.IGNORECASE)
_HEX_ONLY = re.compile(r"[\s0-9a-f]*", re.IGNORECASE)
# Where a row's digits end when its text column is absent, or no longer agrees with them.
_HEX_AREA = re.compile(
    r"(?:\S\S )*\S\S(?:  (?:[0-9a-f]{2} )*[0-9a-f]{2}(?=  |$))+|.*?(?=\s\s|$)", re.I
)
_WIDELY_SPACED = re.compile(r"\S\S(?:  \S\S)*")
# With -An, only od's layout tells its words and its decimal bytes from plain digits.
_OD_WORDS = re.compile(r"(?: \w{4}){1,8}|(?: \w{6}){2,8}|(?: \w{8}){2,4}|(?: \w{16}){2}")
_OD_DECIMAL = re.compile(r"(?:  \d\d){2,16}")
_OD_OFFSET_WIDTH = 7
_LONGEST_ROW = 1200  # xxd's, of 256 bytes
_REPEAT = "*"
_ADVICE = "dump the bytes with xxd, hexdump -C or od -v -tx1"
_NOT_HEX = f"that dump is in octal, decimal or characters, not hex; {_ADVICE}"


class _Row(NamedTuple):
    offset: str
    has_colon: bool
    gap: str
    body: str


def parse_dump(text: str) -> bytes | None:
    """The bytes of a dump, or None if the text has no offsets and so is not a dump."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    if any(line.lstrip().startswith("0x0000:") for line in lines):  # after tcpdump's summary
        lines = list(dropwhile(lambda line: not line.lstrip().startswith("0x0000:"), lines))
    rows = [row for line in lines if (row := _row(line))]
    if not rows or _row(lines[0]) is None or not _has_offsets(rows, len(lines)):
        if _REPEAT in map(str.strip, lines):
            raise UsageError(f"with no offsets, the '*' line hides how much repeats; {_ADVICE}")
        if lines and (_OD_WORDS.fullmatch(lines[0]) or _OD_DECIMAL.fullmatch(lines[0])):
            raise UsageError(
                f"that looks like od -An, whose words may be swapped or not hex; {_ADVICE},"
                " or remove the leading space if these are bytes in order"
            )
        return None
    if sum(row.offset == rows[0].offset for row in rows) > 1:
        raise UsageError("the dump's offsets start again, so it holds several packets; give one")
    _check_byte_order(rows)
    pieces = _pieces(_without_characters(lines, rows[0]))
    # od counts in octal unless it is told otherwise.
    bases = (8, 10, 16) if len(rows[0].offset) == _OD_OFFSET_WIDTH else (16,)
    readings = {data for base in bases if (data := _join(pieces, base)) is not None}
    if not readings:
        raise UsageError(
            "the dump's offsets do not agree with its bytes; is a line missing or cut?"
        )
    if len(readings) > 1:
        raise UsageError(
            f"the '*' line's length depends on whether the offsets are octal; {_ADVICE}"
        )
    return readings.pop()


def _row(line: str) -> _Row | None:
    match = _ROW.fullmatch(line) if len(line) <= _LONGEST_ROW else None
    return _Row(match[1], bool(match[2]), match[3] or "", match[4] or "") if match else None


def _has_offsets(rows: list[_Row], line_count: int) -> bool:
    """Whether the first column is offsets. Plain hex may be in groups too: `0801 1a 02`."""
    first = rows[0]
    if not first.body:
        return False
    if first.has_colon or len(first.offset) == _OD_OFFSET_WIDTH or _text_split(first.body):
        return True
    if len(first.body.split()[0]) == len(first.offset):
        return False
    offsets = [int(row.offset, 16) for row in rows if len(row.offset) == len(first.offset)]
    if len(offsets) > 1:
        steps = [later - earlier for earlier, later in pairwise(offsets)]
        return offsets[0] == 0 or (offsets[0] % 8 == 0 and steps[0] in (8, 16, 32))
    is_start = offsets[0] == 0 or (offsets[0] % 16 == 0 and len(first.gap) > 1)
    return (
        is_start
        and _BYTES.match(first.body) is not None
        and (line_count == 1 or len(first.gap) > 1)
    )


def _check_byte_order(rows: list[_Row]) -> None:
    first = rows[0]
    width = len(first.body.split()[0])
    if not first.has_colon and width != 2:
        if width in (4, 8, 16):
            raise UsageError(
                f"od -x and plain hexdump print words, whose bytes may be swapped; {_ADVICE}"
            )
        raise UsageError(_NOT_HEX)
    # xxd -e swaps the bytes of each group, and only the text column can show it.
    fits = {
        (bool(_text_split(row.body)), bool(_text_split(row.body, step=-1)))
        for row in (rows if width > 2 else ())
    }
    if (False, True) in fits or (width in (8, 16) and (True, False) not in fits):
        raise UsageError(f"the dump has words whose bytes may be swapped (xxd -e); {_ADVICE}")


def _without_characters(lines: list[str], first: _Row) -> list[str]:
    """`od -tx1 -c` spaces its bytes widely, with a line of characters under each row."""
    is_od = not first.has_colon and len(first.offset) in (6, _OD_OFFSET_WIDTH)
    if not (is_od and first.gap == "  " and _WIDELY_SPACED.fullmatch(first.body)):
        return lines
    kept = [line for line in lines if _row(line) or line == _REPEAT]
    if kept == lines:  # then it is decimal that is so spaced
        raise UsageError(_NOT_HEX)
    return kept


def _pieces(lines: list[str]) -> list[tuple[str, bytes] | None]:
    """Each row's offset and bytes, and None for a `*`."""
    pieces: list[tuple[str, bytes] | None] = []
    for line in lines:
        if row := _row(line):
            pieces.append((row.offset, _row_bytes(row)))
        elif line.strip() == _REPEAT:
            pieces.append(None)
        else:
            raise UsageError(f"'{line.strip()[:40]}' is not a row of the dump")
    if pieces[-1] is None:
        raise UsageError(f"no offset follows the '*' line to say how much repeats; {_ADVICE}")
    return pieces


def _row_bytes(row: _Row) -> bytes:
    if data := _text_split(row.body):
        return data
    area = _HEX_AREA.match(row.body)
    is_wide = _WIDELY_SPACED.fullmatch(row.body)
    groups = (row.body if is_wide or area is None else area[0]).split()
    if all(_GROUP.fullmatch(each) and len(each) <= len(groups[0]) for each in groups):
        return bytes.fromhex("".join(groups))
    raise UsageError(f"the row at {row.offset} has something other than hex bytes")


def _text_split(body: str, step: int = 1) -> bytes | None:
    """The bytes before a text column that shows them. A `step` of -1 swaps each group's."""
    data, end = b"", 0
    while group := _GROUP.match(body, end):
        data, end = data + bytes.fromhex(group[1])[::step], group.end()
        text = body[end:]
        is_set_apart = text.startswith(("  ", "\t")) or not _HEX_ONLY.fullmatch(text)
        if text and is_set_apart and _shows(text, data):
            return data
    return None


def _shows(text: str, data: bytes) -> bool:
    """Programs differ in how they show a space, and hexdump and od put a mark at each end."""
    expected = "".join(chr(b) if 0x20 < b < 0x7F else "." for b in data)
    spaceless = "".join(each for each, byte in zip(expected, data, strict=True) if byte != 0x20)
    shown = "".join(text.split()).replace("·", ".")
    return shown in (expected, spaceless, f"|{spaceless}|", f">{spaceless}<")


def _join(pieces: list[tuple[str, bytes] | None], base: int) -> bytes | None:
    """The rows' bytes, or None if the offsets, read in this base, do not count them."""
    data, start, last, repeats = bytearray(), None, b"", False
    for piece in pieces:
        if piece is None:
            repeats = True
            continue
        try:
            offset = int(piece[0], base)
        except ValueError:
            return None
        start = offset if start is None else start
        if offset - start > MAX_SIZE:
            raise UsageError(f"the dump is over the limit of {MAX_SIZE:,} bytes")
        if repeats and last:
            data += last * ((offset - start - len(data)) // len(last))
        if offset - start != len(data):
            return None
        last, repeats = piece[1], False
        data += last
    return bytes(data)
