"""Running `learn` in the test's own process, and decoding with what it wrote."""

from collections import Counter

from netkit.capture.key_log import KeyLog
from netkit.capture.source import CaptureSource
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.profile.config import Sources
from netkit.profile.loader import load_profile
from netkit.tools.learn import learn

INTEGERS = ("int32", "uint32", "int64", "uint64", "bool")


def learnt(folder, capture, *protos, keys=None):
    """What was learnt from a capture's bytes, and its messages as the profile reads them."""
    path = folder / "a.pcap"
    path.write_bytes(capture)
    sources = Sources([str(each) for each in protos])
    with CaptureSource([str(path)], KeyLog(keys and str(keys))) as source:
        result = learn(source, sources, folder / "out", force=True, progress=quiet)
    if not result.files:
        return result, []
    profile = load_profile([str(result.files[0])], Sources(), (), None)
    with CaptureSource([str(path)], source.keys) as again:
        batches = Decoding(choose((), profile), again.keys).messages(again.batches())
        return result, [message for batch in batches for message in batch]


def quiet(description, fraction):
    pass


def bodies_by_side(pairs):
    pairs = list(pairs)
    return {side: [body for own, body in pairs if own == side] for side in (True, False)}


def sent_bodies(protocol):
    return bodies_by_side((each.from_client, each.body) for each in protocol.messages)


def cut_bodies(messages):
    """The bodies again, from what was decoded."""
    return bodies_by_side(
        (each.packet.dst.port == 7000, each.root.body_of(each.proto) if not each.problems else None)
        for each in messages
    )


def score_fields(protocol, messages):
    """For each kind of field: how many there are, and how many were guessed right."""
    decoded = bodies_by_side((each.packet.dst.port == 7000, each) for each in messages)
    sent = bodies_by_side((each.from_client, each) for each in protocol.messages)
    pairs = {
        id(own.fields): (own.fields, read.root.descriptor)
        for side in sent
        for own, read in zip(sent[side], decoded[side], strict=True)
    }
    counts = Counter()
    for fields, descriptor in pairs.values():
        _score(fields, descriptor, counts)
    return counts


def _score(fields, descriptor, counts):
    for each in fields:
        guess = descriptor.fields_by_number.get(each.number) if descriptor else None
        kind = guess and _kind_of(guess)
        # The wire does not tell these apart, and each shows the same numbers.
        is_same = kind == each.kind or (kind in INTEGERS and each.kind in INTEGERS)
        counts[each.kind, "all"] += 1
        counts[each.kind, "right"] += bool(is_same and guess.is_repeated == each.is_repeated)
        counts[each.kind, "exact"] += kind == each.kind and guess.is_repeated == each.is_repeated
        _score(each.fields, guess and guess.message_type, counts)


def _kind_of(field):
    names = (name for name in dir(field) if name.startswith("TYPE_"))
    return next(name[5:].lower() for name in names if getattr(field, name) == field.type)
