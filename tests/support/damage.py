"""What capturing does to a capture, from a seed; and what `check` and `stats` then say."""

from dataclasses import replace
from itertools import accumulate, pairwise

from netkit.capture.source import CaptureSource
from netkit.capture.writer import CaptureWriter
from netkit.conformance.judge import CheckOptions
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import choose
from netkit.tools.check.judges import Judges
from netkit.tools.stats import Stats

SECOND = 10**9


def shuffle(frames, random):
    """Each frame is written up to so long after it was stamped."""
    window = random.choice([0.001, 0.05, 0.3, 1]) * SECOND
    gaps = (max(b.time_ns - a.time_ns, 0) for a, b in pairwise(frames))  # the clock may step
    moments = list(accumulate(gaps, initial=0))
    # Frames with one time have no order to restore, so they keep theirs.
    written_at = {moment: moment + random.uniform(0, window) for moment in moments}
    return [frames[n] for n in sorted(range(len(frames)), key=lambda n: written_at[moments[n]])]


def duplicate(frames, random):
    share = random.choice([0.05, 0.5, 1])
    return [each for frame in frames for each in [frame] * (1 + (random.random() < share))]


def snap(frames, random):
    length = random.choice([68, 96, 128, 200, 400, 1500])
    return [replace(frame, data=frame.data[:length]) for frame in frames]


def lose_start(frames, random):
    return frames[random.randrange(len(frames) * 2 // 3 + 1) :]


def lose_end(frames, random):
    return frames[: random.randint(len(frames) // 3 + 1, len(frames))]


def remove(frames, random):
    start = random.randrange(len(frames))
    burst = range(start, start + random.choice([1, 1, 5, 20]))
    share = random.choice([0, 0, 0.005, 0.05])
    return [f for n, f in enumerate(frames) if n not in burst and random.random() >= share]


def step_clock(frames, random):
    start = random.randrange(len(frames))
    step = round(random.choice([-86400, -3600, -30, -5, 5, 30, 3600, 86400]) * SECOND)
    return [*frames[:start], *(replace(f, time_ns=f.time_ns + step) for f in frames[start:])]


DAMAGES = (step_clock, lose_start, lose_end, remove, snap, duplicate, shuffle)
"""In the order in which they would happen."""


def save_in_parts(frames, folder, cuts=()):
    paths = []
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        paths.append(str(folder / f"part-{len(paths)}.pcapng"))
        with CaptureWriter(paths[-1], overwrite=True) as writer:
            writer.write(frames[start:end])
    return paths


def examine(paths, where=None):
    """The verdicts and the figures."""
    choice = choose((), rest_as_raw=True)
    decoding = Decoding(choice)
    bench, stats = Judges(choice.protocols, CheckOptions(), where), Stats(choice.protocols, where)
    with CaptureSource(list(map(str, paths))) as source:
        for messages in decoding.messages(source.batches()):
            bench.observe(messages)
            for message in messages:
                stats.add(message, decoding.start_time)
    stats.finish()
    return bench.verdicts(), stats


def failures(verdicts):
    return {(each.rule, each.subject) for each in verdicts if each.verdict == "fail"}


def unanswered(stats):
    """How many transmissions are counted as lost, by conversation."""
    counts = {
        (each.src, each.dst): each.round_trips.counts
        for each in stats.conversations
        if each.round_trips and each.round_trips.loss_percent
    }
    return {ends: each["settled sends"] - each["settled replies"] for ends, each in counts.items()}
