"""Where the secrets are in a text, which may be cut short or be of no known format.

Every repeat is possessive or bounded, and no value is read twice, so the time is linear.
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from netkit.wire.secrets.names import (
    SECRET_MEMBERS,
    STEMS,
    Secrecy,
    is_plain_word,
    is_trivial,
    secrecy_of,
)

MASK = "***"

Extent = tuple[int, int]
Accepts = Callable[[str, str], bool]
"""Given a name and a value that are taken for a secret, it says whether they count."""

_MAX_ESCAPING = 4
"""How many times a text may have been quoted or percent-encoded."""

# What a secret cannot do without: a stem, a shape, a query, or a letter written as an escape.
_HINT = re.compile(rf"{STEMS}|eyj|@|\?|%|\\u00")
_ESCAPE = re.compile(r'%([0-7][0-9A-Fa-f])|\\u00([0-7][0-9A-Fa-f])|\\(["\'\\/nrt])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}

_JWT = re.compile(r"eyJ[\w-]*+(\.[\w-]*+(?:\.[\w-]*+)++|\.eyJ[\w-]*+)?", re.ASCII)
_SHAPES = (
    re.compile(r"^PASS ([^\r\n]{2,}+)\r$", re.MULTILINE),  # as IRC and FTP log in
    re.compile(r'://[^\s/:"]*+:([^\s/?#"]+)@'),
    re.compile(r"-----BEGIN [A-Z ]{,20}PRIVATE KEY[A-Z ]{,6}-----\s*+((?:[^-]++|-(?!----))*+)"),
)
_BEARER = re.compile(r"bearer[ ,+]++([\w.~+/=-]++)", re.IGNORECASE)
_QUERY = re.compile(r'\?[^\s"]++')
_PARAMETER = re.compile(r"[?&]([^?&=]++)=([^&#\\]++)")
_SUBPROTOCOLS = re.compile(r"sec-websocket-protocol: *+([^\r\n]*+)", re.IGNORECASE)
_AFTER_SUBPROTOCOL = re.compile(
    r"(?:bearer|token|auth|authorization|jwt|key|password)[ ,._=-]++(?!token\b)(.+)", re.IGNORECASE
)
_BINARY_PAIR = re.compile(r"(?<![\w-])([\w-]++)(?=[^\t\n\r -~][^ -~]{,3}+([ -~]++))", re.ASCII)

_NAME = r"[\w.%\[\]-]"
_LABEL = re.compile(
    rf"""
    ;\ ?name=["']?(?P<part>[^"';\r\n]{{1,128}}+)[^\r\n<>]{{,256}}+
        (?:\r?\n[^\r\n]{{1,256}}+){{,4}}+\r?\n\r?\n
    | ["']?\b(?:name|key)["']?\s?[:=]\s?["'](?P<entry>[^"']{{1,128}}+)["'][\s,]{{1,32}}+
        ["']?(?:value|content)["']?\s?[:=]\s?
    | \[\s?"(?P<pair>[^"]{{1,128}}+)",\s?
    | ["'](?P<member>[^"'=:\r\n]{{1,128}}+)["'][\s+]*+:[\s+]*+
    | <(?P<element>[\w:.-]++)(?=(?P<attributes>[^<>]*+)(?<!/)>)
    | (?<!{_NAME})(?:(?P<parameter>{_NAME}++)(?:=|\ =\ )|(?P<header>{_NAME}++)\ ?:\ *+)
    """,
    re.VERBOSE | re.ASCII,
)
_STRING = r""""((?:[^"\\]++|\\.)*+)"?|'((?:[^'\\]++|\\.)*+)'?"""
_SCALAR = re.compile(rf"{_STRING}|(-?\d[\d.eE+-]*+)", re.DOTALL)
_JSON_TOKEN = re.compile(rf"(?:{_SCALAR.pattern})(?P<colon>\s*+:)?|[\[\]{{}}]", re.DOTALL)
_FLAT = re.compile(r"[^\[\]{}]*+")
_SECRET_MEMBER = re.compile(rf'"(?:{"|".join(SECRET_MEMBERS)})"\s*+:\s*+(?:{_STRING})', re.DOTALL)
_PARAMETER_VALUE = re.compile(r'(?:[^&\s"\\]++|"(?=\w)|\\(?![nr"]|u0026))*+')
_LINE = re.compile(r"[^\r\n]*+")
_PHRASE = re.compile(r'[^\r\n"\\]*+')
_WORD = re.compile(r'[^\s"\\,;}]*+')
_PART = re.compile(r"(?:[^\r\n]++|(?!\r?\n--)[\r\n])*+")
_CHARACTERS = re.compile(r"(?:[^<]++|<!\[CDATA\[(?:[^\]]++|\](?!\]>))*+)*+")


def may_hold_secrets(text: str) -> bool:
    return _HINT.search(text.lower()) is not None


def excerpt_may_hold_secrets(text: str) -> bool:
    """The same for a short text, and quicker: a game's messages differ mostly in their digits."""
    return _has_hint(text.encode("utf-8", "replace").translate(None, b"0123456789"))


@lru_cache(maxsize=256)
def _has_hint(digitless: bytes) -> bool:
    return b"\\u" in digitless or may_hold_secrets(digitless.decode())


def secret_spans(
    text: str, *, is_binary: bool = False, accepts: Accepts = lambda name, value: True
) -> list[Extent]:
    """Where the text's secrets are, in order and with no overlaps."""
    spans = list(_at_any_depth(text, _MAX_ESCAPING, accepts))
    if is_binary:  # as MQTT and MessagePack write a pair: a name, a length, a value
        pairs = (pair for pair in _BINARY_PAIR.finditer(text) if secrecy_of(pair[1]))
        spans += (pair.span(2) for pair in pairs if accepts(pair[1], pair[2]))
    return merged(spans)


def subprotocol_spans(offered: str) -> list[Extent]:
    """A browser cannot set a WebSocket's headers, so it offers its token as a subprotocol."""
    found = _AFTER_SUBPROTOCOL.search(offered)
    return [found.span(1)] if found else []


def replaced(text: str, spans: Iterable[Extent]) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return MASK.join([*kept, text[position:]])


def merged(spans: Iterable[Extent]) -> list[Extent]:
    joined: list[Extent] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined


def _at_any_depth(text: str, depth: int, accepts: Accepts) -> Iterator[Extent]:
    yield from _by_shape(text)
    yield from _by_name(text, accepts)
    if not (depth and _ESCAPE.search(text)):
        return
    places, savings = array("q"), array("q", [0])

    def unescape(escape: re.Match[str]) -> str:
        places.append(escape.start() - savings[-1])
        savings.append(savings[-1] + len(escape[0]) - 1)
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else _CONTROLS.get(escape[3], escape[3])

    for start, end in _at_any_depth(_ESCAPE.sub(unescape, text), depth - 1, accepts):
        yield start + savings[bisect_left(places, start)], end + savings[bisect_left(places, end)]


def _by_shape(text: str) -> Iterator[Extent]:
    yield from (each.span() for each in _JWT.finditer(text) if each[1])
    yield from (each.span(1) for shape in _SHAPES for each in shape.finditer(text))
    for bearer in _BEARER.finditer(text):
        if not is_plain_word(bearer[1].rstrip(".")):  # "the flag bearer wins"
            yield bearer.span(1)


def _by_name(text: str, accepts: Accepts) -> Iterator[Extent]:
    for query in _QUERY.finditer(text):
        for parameter in _PARAMETER.finditer(text, *query.span()):
            if secrecy_of(parameter[1], True) is Secrecy.CERTAIN and accepts(*parameter.groups()):
                yield parameter.span(2)
    for header in _SUBPROTOCOLS.finditer(text):
        offset = header.start(1)
        yield from ((offset + start, offset + end) for start, end in subprotocol_spans(header[1]))
    position = 0
    while label := _LABEL.search(text, position):
        kind = "element" if label["element"] else str(label.lastgroup)
        position = label.start() + 1  # what is no secret's name may hold one
        if secrecy := secrecy_of(label[kind]):
            spans, position = _value(label, kind, secrecy is Secrecy.CERTAIN)
            yield from (span for span in spans if accepts(label[kind], text[slice(*span)]))


def _value(label: re.Match[str], kind: str, is_certain: bool) -> tuple[list[Extent], int]:
    """The secrets in the value after a label, and where to read on."""
    text, start = label.string, label.end()
    may_be_a_word = kind == "pair" and not is_certain  # ["pass", "draw"]
    if kind == "part":
        span = _matched_span(_PART, text, start)
    elif kind == "element":
        span = _content(label, is_certain)
    elif text.startswith(("[", "{"), start):
        return _container(text, start) if is_certain else (_likely_container(text, start), start)
    elif kind in ("parameter", "header") and not _is_quoted(text, start):
        if kind == "parameter":
            span = _matched_span(_PARAMETER_VALUE, text, start)
        else:
            span, may_be_a_word = _after_colon(label, is_certain)
    elif scalar := _SCALAR.match(text, start):
        span = _inside(scalar)
    else:
        return [], start
    value = text[span[0] : span[1]]
    is_harmless = is_plain_word(value) if may_be_a_word else not is_certain and is_trivial(value)
    return [] if is_harmless else [span], span[1]


def _is_quoted(text: str, start: int) -> bool:
    """Whether a quoted value starts here. The quote may instead end a JSON string."""
    return text.startswith(('"', "'"), start) and text[start + 1 : start + 2] not in ",}]"


def _after_colon(label: re.Match[str], is_certain: bool) -> tuple[Extent, bool]:
    """The value, and whether this may be prose, or an event's name such as `auth:login`."""
    text, start = label.string, label.end()
    if text.endswith("\n", 0, label.start()) or (label.start() == 0 and label[0].endswith(" ")):
        return _matched_span(_LINE, text, start), False
    if is_certain and (label[0].endswith(" ") or "pass" in label[0].lower()):
        return _matched_span(_PHRASE, text, start), False
    return _matched_span(_WORD, text, start), True


def _content(element: re.Match[str], is_certain: bool) -> Extent:
    text, start = element.string, element.end("attributes") + 1
    if not is_certain:
        start, end = _matched_span(_CHARACTERS, text, start)
        return (start, start) if text[start:end].isspace() else (start, end)
    end = text.find(f"</{element['element']}", start)
    return start, len(text) if end < 0 else end


def _container(text: str, start: int) -> tuple[list[Extent], int]:
    """Every string and number in a JSON array or object."""
    spans: list[Extent] = []
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        if token.lastindex is None:
            depth += 1 if token[0] in "[{" else -1
            if depth == 0:
                return spans, token.end()
        elif not token["colon"]:
            spans.append(_inside(token))
    return spans, len(text)


def _likely_container(text: str, start: int) -> list[Extent]:
    """The secrets in a JSON array or object that may as well be a game's."""
    flat = _matched_span(_FLAT, text, start + 1)
    if text[start] == "{":
        members = map(_inside, _SECRET_MEMBER.finditer(text, *flat))
        return [(begin, end) for begin, end in members if not is_trivial(text[begin:end])]
    strings = (each for each in _SCALAR.finditer(text, *flat) if each[1])
    return [each.span(1) for each in strings if not is_plain_word(each[1])]


def _inside(scalar: re.Match[str]) -> Extent:
    return scalar.span(scalar.lastindex or 0)


def _matched_span(pattern: re.Pattern[str], text: str, start: int) -> Extent:
    found = pattern.match(text, start)
    return found.span() if found else (start, start)
