"""Where the values of a JSON text lie."""

import json
import re

from netkit.wire.ranges import FieldPath, FieldRange, FieldRanges

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]|[^][{}",:\s]++')


def json_ranges(data: bytes) -> FieldRanges:
    """The ranges of every value in a valid JSON text."""
    ranges: FieldRanges = {}
    containers: list[tuple[FieldPath, int, int]] = []
    counts: list[int | None] = []  # the items so far of each open array; None for an object
    key: re.Match[bytes] | None = None
    for token in _TOKEN.finditer(data):
        if token[0] in (b"]", b"}"):
            path, start, value_start = containers.pop()
            counts.pop()
        elif counts and counts[-1] is None and key is None:
            key = token
            continue
        else:
            path, start, value_start = (), token.start(), token.start()
            if key is not None:
                path, start, key = (*containers[-1][0], json.loads(key[0])), key.start(), None
            elif counts and (index := counts[-1]) is not None:
                path, counts[-1] = (*containers[-1][0], index), index + 1
            if token[0] in (b"[", b"{"):
                containers.append((path, start, value_start))
                counts.append(0 if token[0] == b"[" else None)
                continue
        ranges.setdefault(path, []).append(FieldRange(start, value_start, token.end()))
    return ranges
