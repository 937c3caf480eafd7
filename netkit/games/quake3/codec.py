"""Quake 3's status messages, which are text after four bytes of ones."""

import re

from netkit.carriers.status import StatusBody
from netkit.message import Fields
from netkit.wire.text import text_of

TYPES = ("getinfo", "getstatus", "infoResponse", "statusResponse")

_CONNECTIONLESS = b"\xff\xff\xff\xff"
_REQUEST = r"(getinfo|getstatus)(?:[ \t]+(\S{1,128}))?\s*"
_PLAYER = r'(-?\d{1,10}) (-?\d{1,10})[^"]*"(.*)"[^"]*'  # other games add numbers, such as a team


def getinfo(challenge: str) -> bytes:
    return _CONNECTIONLESS + f"getinfo {challenge}".encode()


def read(payload: bytes) -> StatusBody | None:
    if not payload.startswith(_CONNECTIONLESS):
        return None
    data = payload[4:].rstrip(b"\0")
    text = text_of(data) or data.decode("latin-1")
    if request := re.fullmatch(_REQUEST, text):
        return StatusBody(
            request[1], {"challenge": request[2]} if request[2] else {}, is_request=True
        )
    kind, *lines = text.split("\n")
    if kind not in TYPES[2:]:
        return None
    fields: Fields = {"info": _info(lines[0] if lines else "")}
    if kind == "statusResponse":
        fields["player_list"] = [_player(line) for line in lines[1:] if line]
    return StatusBody(kind, fields)


def without_colours(text: str) -> str:
    return re.sub(r"\^[0-9A-Za-z]", "", text)


def _info(line: str) -> dict[str, str]:
    start, *words = line.split("\\")
    if start or not words:
        raise ValueError("the info string does not begin with a backslash")
    return dict(zip(words[::2], words[1::2], strict=False))


def _player(line: str) -> Fields:
    if player := re.fullmatch(_PLAYER, line):
        return {"score": int(player[1]), "ping": int(player[2]), "name": player[3]}
    return {"name": line}
