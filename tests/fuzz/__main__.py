"""Fuzz for longer than the tests do: python -m tests.fuzz [--seconds N] [--seed N] [TARGET...]"""

import resource
import time
import traceback

import click

from tests.fuzz.running import TARGETS, Hang, run

_MEMORY = 2**31


@click.command()
@click.argument("names", metavar="[TARGET]...", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=120.0, help="For each target; 0 tries one input.")
@click.option("--seed", "first", default=0, help="That of the first input.")
def main(names, seconds, first):
    """Print each place that fails once, with the seed that repeats it."""
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    places = set()
    for name in names or TARGETS:
        end, seed, accepted, faults = time.perf_counter() + seconds, first, 0, 0
        while seed == first or time.perf_counter() < end:
            try:
                accepted += run(name, seed)
            except (Exception, Hang) as error:
                faults += 1
                last = traceback.extract_tb(error.__traceback__)[-1]
                if (place := (type(error), last.filename, last.lineno)) not in places:
                    places.add(place)
                    click.echo(f"{name} --seed {seed}: {ascii(error)[:200]}")
                    click.echo("".join(traceback.format_tb(error.__traceback__, limit=-5)))
            seed += 1
        click.echo(f"{name}: {seed - first:,} inputs, {accepted:,} accepted, {faults:,} faults")
    raise SystemExit(bool(places))


main()
