"""`learn` on protocols that were drawn at random, and on data that is no protocol."""

import struct
from collections import Counter
from random import Random

import pytest

from tests.support.learning import cut_bodies, learnt, score_fields, sent_bodies
from tests.support.needs import CAPTURES, outside_files
from tests.support.random_protocols import WIRE_TYPES, RandomProtocol, pcap
from tests.support.random_structures import structures_capture


def test_random_protocols_are_cut_exactly_and_most_fields_get_their_types(tmp_path):
    counts = Counter()
    for seed in range(16):
        protocol = RandomProtocol(seed)
        _, messages = learnt(tmp_path, protocol.capture())
        assert cut_bodies(messages) == sent_bodies(protocol), seed
        counts += score_fields(protocol, messages)
    right, total = (sum(counts[kind, each] for kind in WIRE_TYPES) for each in ("right", "all"))
    assert right > 0.93 * total


def structure(rng, number):
    """A game's packet that is not protobuf: a kind, a counter, a name and a place."""
    name = rng.choice((b"ann", b"bob", b"charlie"))
    place = struct.pack("<ff", rng.random(), rng.random())
    return struct.pack("<BHB", rng.choice((8, 10, 16, 18)), number, len(name)) + name + place


def sized(data):
    return len(data).to_bytes(2) + data


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda rng, _: rng.randbytes(rng.randint(1, 200)), "encrypted, compressed or random"),
        (
            lambda rng, _: sized(rng.randbytes(rng.randint(16, 200))),
            "encrypted, compressed or random",
        ),
        (structure, "not protobuf, or in no framing that was tried"),
        (lambda rng, number: b"move %d,%d\n" % (number, rng.randint(0, 9)), "text"),
        (lambda *_: b"\x08\x01", "too little to tell from chance"),
    ],
)
def test_nothing_is_invented(tmp_path, make, reason, is_stream):
    rng = Random(1)
    turns = [(number % 3 == 0, make(rng, number)) for number in range(60)]
    result, _ = learnt(tmp_path, pcap(turns, is_stream=is_stream))
    assert [(each.count, each.reason) for each in result.unexplained] == [(60, reason)]
    assert not (tmp_path / "out").exists()


def test_a_service_is_not_judged_by_its_beginning_alone(tmp_path):
    rng = Random(1)
    plain = [b"\x08%c\x12\x03ann\x1d" % (1 + n % 99) + bytes(4) for n in range(1000)]
    result, _ = learnt(tmp_path, pcap((True, each) for each in plain))
    assert result.services
    noise = [rng.randbytes(40) for _ in range(1000)]
    result, _ = learnt(tmp_path, pcap((True, each) for each in plain + noise))
    assert result.services == []


@pytest.mark.parametrize("seed", [0, 1, 2, 18, 138, 184])
def test_structures_that_sometimes_parse_are_no_evidence(tmp_path, seed):
    """In the last three, a wide trailer leaves one type empty and the others pass for raw bytes."""
    assert learnt(tmp_path, structures_capture(seed))[0].services == []


WITH_PROTOBUF = ("steam", "brpc", "grpc")


@pytest.mark.parametrize(
    "path",
    [
        *(CAPTURES / f"{name}.pcap" for name in ("hpw-game", "lan-games", "duxit-game")),
        *(p for p in outside_files("public/*.pcap*") if not (p.id or "").startswith(WITH_PROTOBUF)),
    ],
)
def test_other_protocols_are_left_alone(tmp_path, path):
    result, _ = learnt(tmp_path, path.read_bytes())
    assert result.services == []
