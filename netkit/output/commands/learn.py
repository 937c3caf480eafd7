"""What `learn` found, what it left, and what to run next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from textwrap import wrap

from netkit.message import Fields, counted
from netkit.output.screen import Screen
from netkit.tools.learn.groups import LearntService, TypeChoice
from netkit.tools.learn.profile_text import Table, parts_of
from netkit.tools.learn.result import Learning, Unexplained

_MOST_LISTED = 12


def show_learning(screen: Screen, result: Learning, next_command: str) -> None:
    if screen.json:
        screen.records(_records(result, next_command))
        return
    for service in result.services:
        ports = ", ".join(map(str, sorted(service.ports)))
        screen.line(f"{service.carrier} port {ports}: {counted(service.count, 'message')}", "bold")
        for line in _about(service):
            _indented(screen, line)
    if result.unexplained:
        screen.line("Not explained:", "bold")
        for each in result.unexplained[:_MOST_LISTED]:
            _indented(screen, f"{_place(each)}: {counted(each.count, each.unit)}, {each.reason}")
        if rest := result.unexplained[_MOST_LISTED:]:
            screen.line(f"  and {len(rest):,} more, which --json lists")
    if result.files:
        problems = (
            f"{result.with_problems:,} with problems"
            if result.with_problems
            else "none with a problem"
        )
        screen.line(f"Wrote {', '.join(map(str, result.files))}")
        screen.line(f"The profile reads {counted(result.decoded, 'message')}, {problems}. Next:")
        screen.line(f"  {next_command}", "bold")


def _indented(screen: Screen, text: str) -> None:
    width = screen.console.width if screen.is_rich else len(text) + 2
    for line in wrap(
        text, width, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    ):
        screen.line(line)


def _about(service: LearntService) -> Iterator[str]:
    for key, parts in parts_of(service).items():
        label = "framing" if key == "message" else "before the messages in a datagram"
        yield f"{label}: {', '.join(map(_in_words, parts))}"
    by_names: dict[str, list[TypeChoice]] = {}
    for choice in sorted(service.choices, key=lambda each: each.group.context.type_id or 0):
        by_names.setdefault(" or ".join(choice.names), []).append(choice)
    for names, choices in list(by_names.items())[:_MOST_LISTED]:
        senders: Counter[str | None] = Counter()
        for choice in choices:
            senders[choice.group.sender] += choice.group.count
        counts = " and ".join(f"{n:,} from the {s}" if s else f"{n:,}" for s, n in senders.items())
        yield f"{names}{'' if service.carrier == 'grpc' else _where(choices)}: {counts}"
    if len(by_names) > _MOST_LISTED:
        yield f"and {counted(len(by_names) - _MOST_LISTED, 'more type')}"
    doubts = [each.doubt_in_full for each in service.choices if each.doubt]
    for doubt in list(dict.fromkeys([*service.doubts, *doubts]))[:_MOST_LISTED]:
        yield f"unsure: {doubt}"


def _in_words(part: Table) -> str:
    """A part of a framing, such as `length u16be (counts all)`."""
    kind, *details = (
        f"{key} {value}".replace("_", " ", key.count("_")) for key, value in part.items()
    )
    return f"{kind} ({', '.join(details)})" if details else kind


def _where(choices: list[TypeChoice]) -> str:
    contexts = (each.group.context for each in choices)
    places = {each.route if each.type_id is None else f"id {each.type_id}" for each in contexts}
    listed = ", ".join(sorted(places)[:2]) + (", ..." if len(places) > 2 else "")
    return f" ({listed})" if listed else ""


def _place(each: Unexplained) -> str:
    return each.carrier if each.port is None else f"{each.carrier} port {each.port}"


def _records(result: Learning, next_command: str) -> Iterator[Fields]:
    for service in result.services:
        yield {
            "record": "service",
            "carrier": service.carrier,
            "ports": sorted(service.ports),
            "messages": service.count,
            "framing": parts_of(service),
            "types": [_type_record(each) for each in service.choices],
            "doubts": service.doubts,
        }
    for each in result.unexplained:
        yield {"record": "unexplained", **asdict(each)}
    yield {
        "record": "summary",
        "files": [str(each) for each in result.files],
        "messages": result.decoded,
        "with_problems": result.with_problems,
        "next": next_command if result.files else None,
    }


def _type_record(choice: TypeChoice) -> Fields:
    type_id, route, _, is_first = choice.group.context
    return {
        "names": list(choice.names),
        "messages": choice.group.count,
        "sender": choice.group.sender,
        "type_id": type_id,
        "route": route or None,
        "is_first": is_first,
        "doubt": choice.doubt or None,
    }
