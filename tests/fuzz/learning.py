"""`learn`, on random protocols whose payloads are damaged, and on damaged captures."""

from pathlib import Path
from tempfile import TemporaryDirectory

from netkit.errors import NegativeAnswerError, NetkitError
from netkit.output.commands.learn import show_learning
from netkit.output.screen import Screen
from tests.fuzz.consumers import harmless_output, require_harmless
from tests.fuzz.mutation import mutated_bytes
from tests.support.grpc import ARENA
from tests.support.learning import learnt
from tests.support.needs import ROOT
from tests.support.random_protocols import RandomProtocol, pcap

_RECORDINGS = [
    *(f"carriers/data/{name}.pcap" for name in ("arena", "arena", "enet", "ws-protobuf")),
    "profile/data/mqtt-midstream.pcap",
]


def learn_protocol(rng):
    protocol, rate = RandomProtocol(rng.random(), rng.randint(1, 40)), rng.random() ** 3
    turns = [
        (
            each.from_client,
            mutated_bytes(rng, each.data)[:60_000] if rng.random() < rate else each.data,
        )
        for each in protocol.messages
    ]
    schemas = [ROOT / "docs/orbit/orbit.proto"] if rng.random() < 0.2 else []
    _learn(pcap(turns, is_stream=protocol.is_stream), schemas)


def _learn(capture, schemas):
    with TemporaryDirectory() as folder:
        try:
            result, _ = learnt(Path(folder), capture, *schemas)
        except NegativeAnswerError:
            raise
        except NetkitError as error:
            raise AssertionError("what it wrote does not load") from error
        for path in result.files:
            require_harmless(path.read_text())
    with harmless_output():
        for screen in (Screen(), Screen(json=True)):
            show_learning(screen, result, "")
    if not result.files:
        raise NegativeAnswerError("nothing was learnt")


def learn_carrier(rng):
    """gRPC with reflection, ENet, WebSocket and MQTT, with a few bytes changed in place."""
    capture = bytearray((ROOT / "tests" / rng.choice(_RECORDINGS)).read_bytes())
    for _ in range(rng.randint(0, 12)):
        capture[rng.randrange(100, len(capture))] ^= 1 << rng.randrange(8)
    _learn(bytes(capture), [ARENA] if rng.random() < 0.2 else [])


TARGETS = [learn_protocol, learn_carrier]
