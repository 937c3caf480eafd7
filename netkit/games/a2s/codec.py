"""Valve's server queries. Numbers are little-endian, and a text ends with a zero byte."""

from contextlib import suppress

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
        return _split(payload)
    if header != WHOLE:
        return None
    if payload.startswith(INFO_REQUEST):
        challenge = payload[len(INFO_REQUEST) :][:4].hex()
        return StatusBody("info_request", {"challenge": challenge} if challenge else {}, True)
    if kind in _CHALLENGED and len(body) == 4:  # a longer `A` is part of joining
        return StatusBody(_CHALLENGED[kind], {"challenge": body.hex()}, is_request=kind != b"A")
    if kind in _LISTS:
        listing = StatusBody(_LISTS[kind][0], {}, is_convincing=False)
        _unpack(_LISTS[kind][1], body, listing.fields)
        return listing
    reply = info_in(payload)
    return StatusBody("info", {"info": _read_info(reply, {})}) if reply else None


def follow_up(reply: bytes) -> bytes | None:
    is_challenge = reply.startswith(WHOLE + b"A") and len(reply) == 9
    return INFO_REQUEST + reply[5:] if is_challenge else None


def info_in(reply: bytes) -> bytes:
    """The A2S_INFO reply that a datagram holds or begins, from its type on. Empty if none."""
    offsets = (9, 10, 12) if reply.startswith(SPLIT) else (0,)  # a part's header varies by engine
    starts = (each for each in offsets if reply.startswith((WHOLE + b"I", WHOLE + b"m"), each))
    return next((reply[start + len(WHOLE) :] for start in starts), b"")


def _split(part: bytes) -> StatusBody:
    """A part takes hundreds of bytes, so the first has the name, the map and the players."""
    fields: Fields = {"split_id": int.from_bytes(part[4:8], "little")}
    if start := info_in(part):
        with suppress(ValueError):
            _read_info(start, fields.setdefault("info", {}))
    return StatusBody("split", fields, is_convincing=bool(start))


def _read_info(reply: bytes, info: Fields) -> Fields:
    """Fill in `info`, which keeps what was read if the reply ends early."""
    is_source = reply.startswith(b"I")
    rest = _unpack(f"{_SOURCE if is_source else _GOLDSOURCE} {_HOSTING}", reply[1:], info)
    if not chr(info["server_type"]).isalpha() and info["server_type"]:
        raise ValueError("the server type is not a letter")
    info |= {key: chr(info[key]) for key in ("server_type", "environment")}
    if is_source:
        own = _THE_SHIPS_OWN if info["app_id"] == _THE_SHIP else ""
        rest = _unpack(f"vac:1 {own} version", rest, info)
        flags = rest[0] if rest else 0
        _unpack(" ".join(each for flag, each in _EXTRAS.items() if flags & flag), rest[1:], info)
    return info


def _unpack(layout: str, data: bytes, fields: Fields) -> bytes:
    """Add to `fields`, and give the rest. A 64-bit id is text, lest JSON's readers round it."""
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
    return data
