"""Hex as people paste it."""

import ast
import re
import warnings

from netkit.errors import UsageError

_SEPARATORS = re.compile(r"[\s,:-]+|0x|\\x")
_BYTES_LITERAL = re.compile(r"(?:bytearray)?\(?\s*([bB]['\"].*['\"])\s*\)?", re.DOTALL)


def parse_hex(text: str) -> bytes:
    """Read digits with any spaces, colons, commas, `0x` or `\\x`, a hex dump, or Python's bytes."""
    from netkit.wire.hexdump import parse_dump

    if literal := _BYTES_LITERAL.fullmatch(text.strip()):
        return _parse_literal(literal[1])
    if (dump := parse_dump(text)) is not None:
        return dump
    groups = _SEPARATORS.split(text.lower())
    for group in groups:
        if stray := re.search(r"[^0-9a-f]", group):
            raise UsageError(f"'{stray.group()}' in '{group}' is not a hex digit")
        if len(group) % 2:
            raise UsageError(f"'{group}' has an odd number of hex digits; a byte takes two")
    return bytes.fromhex("".join(groups))


def _parse_literal(text: str) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(f"({text})", mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        node = None
    if isinstance(node, ast.Constant) and isinstance(node.value, bytes):
        return node.value
    raise UsageError("that begins as Python's b'...' does, but is not one whole bytes literal")
