"""The start line and the fields of an HTTP/1.x message, as lax peers write them too."""

import re
from dataclasses import dataclass, field

from netkit.wire.parsing import note

_TOKEN = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_REQUEST_LINE = re.compile(rb"(%b)[ \t](.+)[ \t]HTTP/(1\.\d)[ \t]*" % _TOKEN, re.DOTALL)
_PROPER_REQUEST_LINE = re.compile(rb"\S+ [!-~]+ \S+")
_STATUS_LINE = re.compile(rb"HTTP/(1\.\d)[ \t]+(\d{3})(?:[ \t].*)?", re.DOTALL)
_PROPER_STATUS_LINE = re.compile(rb"\S+ [1-9]\d\d [\t -~\x80-\xff]*")
_FIELD_NAME = re.compile(_TOKEN)
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_LENGTH = re.compile(r"[0-9]{1,19}")


@dataclass
class HttpUnit:
    version: str
    headers: dict[str, str]
    """Headers and trailers by lower-case name. Repeats are joined with commas."""
    method: str | None = None
    path: str | None = None
    status: int | None = None
    body: bytes = b""
    problems: list[str] = field(default_factory=list)
    is_whole: bool = True
    """Whether `body` is all of the content, with every coding undone."""

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_final_response(self) -> bool:
        return (self.status or 0) >= 200 or self.status == 101

    def codings(self, header: str) -> list[str]:
        items = self.headers.get(header, "").lower().split(",")
        names = (item.partition(";")[0].strip() for item in items)
        return [name for name in names if name not in ("", "identity")]

    def content_length(self) -> int | None:
        if "content-length" not in self.headers:
            return None
        value, *repeats = (each.strip() for each in self.headers["content-length"].split(","))
        if not _LENGTH.fullmatch(value) or any(each != value for each in repeats):
            raise ValueError("the Content-Length is not one whole number")
        return int(value)


def parse_request_line(line: bytes) -> HttpUnit:
    found = _REQUEST_LINE.fullmatch(line)
    if found is None:
        raise ValueError("not an HTTP request line")
    unit = HttpUnit(found[3].decode(), {}, found[1].decode(), _text(found[2].strip()))
    if not _PROPER_REQUEST_LINE.fullmatch(line):
        unit.problems.append("the request line has a stray space, or a byte that needs escaping")
    return unit


def parse_status_line(line: bytes) -> HttpUnit:
    found = _STATUS_LINE.fullmatch(line)
    if found is None:
        raise ValueError("not an HTTP status line")
    unit = HttpUnit(found[1].decode(), {}, status=int(found[2]))
    if not _PROPER_STATUS_LINE.fullmatch(line):
        unit.problems.append("the status line is not 'VERSION CODE REASON', with single spaces")
    return unit


def add_field(unit: HttpUnit, line: bytes, previous: str | None) -> str | None:
    """Add a header or trailer line, and return its name. No problem quotes it: it may be secret."""
    headers, problems = unit.headers, unit.problems
    if _CONTROL.search(line):
        note(problems, "a header holds a control character")
    if line[0] in b" \t" and previous is not None:
        note(problems, "a header is folded onto a second line")
        headers[previous] = f"{headers[previous]} {_text(line.strip())}".strip()
        return previous
    raw_name, colon, value = line.partition(b":")
    if not colon:
        note(problems, "a header line has no colon, and is left out")
        return None
    if not _FIELD_NAME.fullmatch(raw_name):
        note(problems, "a header's name holds a space or another byte that it may not")
    name = _text(raw_name.strip().lower())
    headers[name] = ", ".join(filter(None, (headers.get(name), _text(value.strip(b" \t")))))
    return name


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")
