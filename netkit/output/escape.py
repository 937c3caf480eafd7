"""Text from the wire stays text: it cannot move the cursor, end a line or reorder one."""

import re

# JSON escapes the C0 controls itself, but not DEL, C1, line separators or direction overrides.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def html_text(text: str) -> str:
    """A page gets passed around, so it is masked even where its protocol masks nothing."""
    from html import escape

    from netkit.wire.secrets import masked_text

    return escape(printable(masked_text(text)))


def printable_json(encoded: bytes | bytearray) -> bytes | bytearray:
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded.decode()).encode()
