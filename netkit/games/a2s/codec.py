"""Valve's server queries. Numbers are little-endian, and a text ends with a zero byte."""

from netkit.carriers.status import StatusBody
from netkit.message import Fields

WHOLE, SPLIT = b"\xff\xff\xff\xff", b"\xfe\xff\xff\xff"
INFO_REQUEST = WHOLE + b"TSource Engine Query\0"

_CHALLENGED = {b"A": "challenge", b"U": "players_request", b"V": "rules_request"}
_LISTS = {b"D": ("players", "count:1"), b"E": ("rules", "count:2")}
TYPES = ("info_request", "info", "split", "players", "rules", *_CHALLENGED.values())

# A field is NAME:BYTES for a number, and NAME for a text.
_SOURCE = "protocol:1 name map folder game app_id:2 players:1 max_players:1 bots:1"
_GOLDSOURCE = "address name map folder game players:1 max_players:1 protocol:1"
_HOSTING = "server_type:1 environment:1 visibility:1"
_THE_SHIP, _THE_SHIPS_OWN = 2400, "mode:1 witnesses:1 duration:1"
_EXTRAS = {128: "port:2", 16: "steam_id:8", 64: "tv_port:2 tv_name", 32: "keywords", 1: "game_id:8"}


def read(payload: bytes) -> StatusBody | None:
    header, kind, body = payload[:4], payload[4:5], payload[5:]
    if header == SPLIT and len(payload) > 9:
        is_info = begins_info(payload)
        fields = {"split_id": int.from_bytes(payload[4:8], "little"), "begins_info": is_info}
        return StatusBody("split", fields, is_convincing=is_info)
    if header != WHOLE:
        return None
    if payload.startswith(INFO_REQUEST):
        challenge = payload[len(INFO_REQUEST) :][:4].hex()
        return StatusBody("info_request", {"challenge": challenge} if challenge else {}, True)
    if kind in _CHALLENGED and len(body) == 4:  # a longer `A` is part of joining
        return StatusBody(_CHALLENGED[kind], {"challenge": body.hex()}, is_request=kind != b"A")
    if kind in _LISTS:
        return StatusBody(_LISTS[kind][0], _unpack(_LISTS[kind][1], body)[0], is_convincing=False)
    return StatusBody("info", {"info": _info(kind, body)}) if kind in (b"I", b"m") else None


def follow_up(reply: bytes) -> bytes | None:
    is_challenge = reply.startswith(WHOLE + b"A") and len(reply) == 9
    return INFO_REQUEST + reply[5:] if is_challenge else None


def begins_info(reply: bytes) -> bool:
    """A split reply's header has one of three sizes, by engine, and then the reply's own."""
    offsets = (9, 10, 12) if reply.startswith(SPLIT) else (0,)
    return any(reply.startswith((WHOLE + b"I", WHOLE + b"m"), each) for each in offsets)


def _info(kind: bytes, body: bytes) -> Fields:
    info, rest = _unpack(f"{_SOURCE if kind == b'I' else _GOLDSOURCE} {_HOSTING}", body)
    if not chr(info["server_type"]).isalpha() and info["server_type"]:
        raise ValueError("the server type is not a letter")
    info |= {key: chr(info[key]) for key in ("server_type", "environment")}
    if kind != b"I":
        return info
    own = _THE_SHIPS_OWN if info["app_id"] == _THE_SHIP else ""
    more, rest = _unpack(f"vac:1 {own} version", rest)
    flags = rest[0] if rest else 0
    extras = " ".join(layout for flag, layout in _EXTRAS.items() if flags & flag)
    return info | more | _unpack(extras, rest[1:])[0]


def _unpack(layout: str, data: bytes) -> tuple[Fields, bytes]:
    """The fields, and the bytes after them. A 64-bit id is text, lest JSON's readers round it."""
    fields: Fields = {}
    for name, _, size in (each.partition(":") for each in layout.split()):
        end = int(size) if size else data.find(0) + 1
        if not 0 < end <= len(data):
            raise ValueError(f"the reply ends inside its {name}")
        value, data = data[:end], data[end:]
        if size:
            number = int.from_bytes(value, "little")
            fields[name] = str(number) if end == 8 else number
        else:
            fields[name] = value[:-1].decode(errors="replace")
    return fields, data
