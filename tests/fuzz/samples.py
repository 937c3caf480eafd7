"""The recordings that the targets start from."""

from functools import cache

from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from tests.support.captures import frames_in
from tests.support.needs import ROOT

CAPTURES = sorted((ROOT / "captures").glob("*.pcap*"))
WEB_CAPTURES = [
    *(path for path in CAPTURES if path.name.startswith(("beadgame", "duxit", "cinemania"))),
    *sorted((ROOT / "tests/games").glob("*/scenario.pcapng.gz")),
]


@cache
def packets_in(path):
    return [
        each for packets, _ in Decoding(choose(())).packets([frames_in(path)]) for each in packets
    ]
