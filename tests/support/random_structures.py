"""Random binary protocols that are not protobuf, in which `learn` must find nothing."""

import struct
from random import Random

from tests.support.random_protocols import pcap


def structures_capture(seed):
    """Each message has a type id and packed fields, and perhaps a length before them."""
    rng = Random(seed)
    is_stream, order = rng.random() < 0.5, rng.choice("<>")
    types = {rng.randint(0, 40): _random_fields(rng) for _ in range(rng.randint(1, 5))}
    length = rng.choice("HIB" if is_stream else ("", "H", "I", "B"))

    def field(kind, scale, counter):
        match kind:
            case "s":
                text = rng.choice((b"ann", b"bob", b"hello there", b"map1"))
                return bytes([len(text)]) + text
            case "f":
                return struct.pack(f"{order}f", rng.uniform(-scale, scale))
            case "c":
                return struct.pack(f"{order}H", counter)
        return struct.pack(order + kind, rng.randint(0, min(scale, 255) if kind == "B" else scale))

    def message(counter):
        type_id = rng.choice(list(types))
        body = bytes([type_id]) + b"".join(field(*each, counter) for each in types[type_id])
        return (struct.pack(order + length, len(body)) if length else b"") + body

    turns = [(rng.random() < 0.5, message(n)) for n in range(rng.choice((20, 60, 200)))]
    return pcap(turns, is_stream=is_stream)


def _random_fields(rng):
    kinds = [rng.choice("BBHHIIffsqc") for _ in range(rng.randint(1, 8))]
    return [(kind, rng.choice((3, 20, 100, 5000))) for kind in kinds]
