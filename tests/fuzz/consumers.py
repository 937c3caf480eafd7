"""All that the commands do with messages and verdicts, and what must hold of their output."""

import io
import json
import pickle
import re
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from xml.etree import ElementTree

from netkit.conformance.judge import CheckOptions
from netkit.engine.analysis.observing import Observers
from netkit.output.commands.stats import show_stats
from netkit.output.formats import html, junit
from netkit.output.formats.message_table import TableView
from netkit.output.formats.messages import JsonView, LineView
from netkit.output.inspector.dashboard import Dashboard, EndpointColours
from netkit.output.screen import Screen
from netkit.output.verdicts import show_report
from netkit.tools.check.judges import Judges
from netkit.tools.stats import Stats
from netkit.tools.watch.state import WatchState
from netkit.tools.watch.stored import Forms
from tests.fuzz.mutation import SECRET

_HARMFUL = re.compile(f"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|{SECRET['password']}")


@contextmanager
def harmless_output():
    written = io.BytesIO()
    stream = io.TextIOWrapper(written, "utf-8", newline="\n", write_through=True)
    with redirect_stdout(stream), redirect_stderr(stream):
        yield written
    require_harmless(stream.detach().getvalue().decode())


def require_harmless(text):
    found = _HARMFUL.search(text)
    assert not found, text[max(found.start() - 120, 0) : found.end()]


def _screens():
    """For a pipe, for JSON, and for a terminal, on which rich markup would raise."""
    terminal = Screen()
    terminal.is_rich = True
    return Screen(), Screen(json=True), terminal


def show(messages):
    with harmless_output():
        LineView(Screen(), verbose=True).show(messages)
        TableView(_screens()[-1], verbose=True).show(messages[-10:])
    with harmless_output() as written:
        JsonView(Screen(json=True)).show(messages)
    assert len([json.loads(line) for line in written.getvalue().splitlines()]) == len(messages)


def report(verdicts):
    with harmless_output():
        for screen in _screens():
            show_report(screen, verdicts, everything=False)
    ElementTree.fromstring(junit.render("", verdicts))
    page = html.render("", verdicts).decode()
    assert "<script" not in page
    require_harmless(page)


def analyse(messages, protocols, options=None):
    """As `stats`, `watch` and `check` do."""
    stats, state, now = Stats(protocols), WatchState(), 0.0
    observers, forms = Observers(protocols), Forms()
    with harmless_output():
        screen = Screen(json=True)
        for message in messages:
            now = message.packet.time or now
            stats.add(message, messages[0].packet.time)
            entry = forms.entry_for(message, now, list(observers.facts(message)))
            stored = forms.message_of(pickle.loads(pickle.dumps(entry)))
            stored.shown_bytes()
            for event in state.add(stored, entry.facts, now):
                screen.event(event)
        stats.finish()
        for screen in _screens() if messages else ():
            show_stats(screen, stats, everything=True)
        for line in Dashboard(state, now, EndpointColours()).lines(80, 40):
            print(line.plain)
    bench = Judges(protocols, options or CheckOptions())
    bench.observe(messages)
    report(bench.verdicts())
