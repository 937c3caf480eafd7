"""`learn`: from a capture of an unknown protobuf protocol to a profile that decodes it.

The payloads are collected by service (`traffic`). For each service, `framing` chooses among the
`candidates`, and the bodies are put in `groups`. Their types are found by `matching` a schema, or
by `guessing`. Last, the capture is decoded with the files that were written, as a check.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from netkit import registry
from netkit.capture.source import CaptureSource
from netkit.carriers.messages import CarrierMessage
from netkit.engine.decoding import Decoding
from netkit.engine.dispatch import Choice, choose
from netkit.errors import CannotRunError, DamagedCaptureError, UsageError
from netkit.message import Message, counted
from netkit.profile.config import MAX_SERVICES, Sources
from netkit.profile.loader import load_profile
from netkit.profile.proto_files import files_read
from netkit.tools.learn.fields import fields_in
from netkit.tools.learn.framing import MAX_MESSAGES, find_framing
from netkit.tools.learn.given_schemas import GivenSchemas
from netkit.tools.learn.groups import service_of
from netkit.tools.learn.profile_text import profile_text
from netkit.tools.learn.result import Learning
from netkit.tools.learn.schema_files import SCHEMA, SchemaFiles
from netkit.tools.learn.selection import Selection
from netkit.tools.learn.traffic import Collector, ServiceTraffic, looks_random, spread
from netkit.wire.text import is_text

PROFILE = "profile.toml"

Progress = Callable[[str, float | None], None]


def refuse_existing(folder: Path, sources: Sources, *, force: bool) -> None:
    """Fail early if a file is in the way."""
    has_schema = sources.protos or sources.descriptor_sets
    _refuse_replacing([folder / PROFILE, *([] if has_schema else [folder / SCHEMA])], (), force)


def learn(
    source: CaptureSource,
    sources: Sources,
    folder: Path,
    *,
    force: bool,
    progress: Progress,
    selection: Selection | None = None,
) -> Learning:
    """`source` is read twice. Nothing is written if no service is found."""
    given = GivenSchemas(sources) if sources.protos or sources.descriptor_sets else None
    result = Learning()
    waiting = _collect(source, selection, result, progress)
    while waiting:  # each is let go once it is examined
        progress(f"examining {waiting[0].carrier} port {waiting[0].port}", None)
        _examine(waiting.pop(0), given, result)
    if given:
        result.services = [given.typed(each, folder) for each in result.services]
    texts = {} if given else SchemaFiles(result.services).texts()
    _leave_untyped(result, has_schema=given is not None)
    if result.services:
        texts = {PROFILE: profile_text(result.services)} | texts
        result.files = [folder / name for name in texts]
        _refuse_replacing(result.files, [*source.paths, *files_read(sources)], force)
        _write(folder, texts)
        _check(source, result, progress)
    return result


def _messages(
    source: CaptureSource, decoding: Decoding, result: Learning, progress: Progress, doing: str
) -> Iterator[Message]:
    try:
        for messages in decoding.messages(source.batches()):
            yield from messages
            progress(doing, source.fraction_done())
    except DamagedCaptureError as damage:
        result.damage = damage


def _collect(
    source: CaptureSource, selection: Selection | None, result: Learning, progress: Progress
) -> list[ServiceTraffic]:
    collector = Collector()
    decoding = Decoding(Choice([collector, registry.find("tls")]), source.keys)
    if selection:
        collector.selects = lambda message: selection(*decoding.timed([message]))
    messages = _messages(source, decoding, result, progress, "reading")
    encrypted = (m for m in messages if isinstance(m, CarrierMessage) and m.type == "encrypted")
    for port, count in Counter(each.connection.server.port for each in encrypted).items():
        result.leave("tls", port, count, "connection", "encrypted; --tls-keylog takes the keys")
    for carrier, count in collector.texts.items():
        result.leave(carrier, None, count, "payload", "text or JSON")
    result.remarks += decoding.omissions()
    if collector.unselected:
        unselected = counted(collector.unselected, "payload")
        result.remarks.append(f"left out by --protocol or --where: {unselected}")
    if collector.unkept:
        unkept = counted(collector.unkept, "payload")
        result.remarks.append(f"past the limit of what is learnt from, so only checked: {unkept}")
    services = collector.take_services()
    for each in services[MAX_SERVICES:]:
        reason = f"not examined, as {MAX_SERVICES} services are busier"
        result.leave(each.carrier, each.port, each.count, "payload", reason)
    return services[:MAX_SERVICES]


def _examine(traffic: ServiceTraffic, given: GivenSchemas | None, result: Learning) -> None:
    place = traffic.carrier, traffic.port
    if (fit := find_framing(traffic, given.fit if given else None)) is None:
        result.leave(*place, traffic.count, "payload", _nature(traffic))
        return
    result.leave(*place, len(fit.uncut), "payload", "outside the framing that fits the rest")
    if len(fit.messages) + len(fit.uncut) == MAX_MESSAGES:
        limit = f"its first {MAX_MESSAGES:,} messages"
        result.remarks.append(f"port {traffic.port} is learnt from {limit}, and checked in full")
    service = service_of(traffic, fit)
    if like := next((each for each in result.services if each.is_like(service)), None):
        like.absorb(service)
    else:
        result.services.append(service)


def _nature(traffic: ServiceTraffic) -> str:
    """What traffic that no framing explains looks like."""
    sample = [each[:4096] for each in dict.fromkeys(spread(traffic.payloads(), 200))]
    if 2 * sum(map(is_text, sample)) > len(sample):
        return "text"
    if all(fields_in(each) is not None for each in sample):
        return "too little to tell from chance"
    if looks_random(traffic.payloads()):
        return "encrypted, compressed or random"
    return "not protobuf, or in no framing that was tried"


def _leave_untyped(result: Learning, *, has_schema: bool) -> None:
    lack = "no type in the schema fits" if has_schema else "a profile cannot give it a type"
    for service in result.services:
        typed = {each.group.context for each in service.choices}
        reasons: Counter[str] = Counter()
        for group in (each for each in service.groups.values() if each.context not in typed):
            reasons[f"protobuf, but {lack}" if group.is_protobuf else "not protobuf"] += group.count
        for reason, count in reasons.items():
            result.leave(service.carrier, service.ports[0], count, "message", reason)
    result.services = [each for each in result.services if each.choices]


def _refuse_replacing(paths: Sequence[Path], inputs: Sequence[str | Path], force: bool) -> None:
    for path in filter(os.path.lexists, paths):
        if not force:
            raise UsageError(f"{path} exists; choose another folder, or add --force")
        if path.resolve() in (Path(each).resolve() for each in inputs):
            raise UsageError(f"{path} is being read; choose another folder")


def _write(folder: Path, texts: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise CannotRunError(f"cannot write {error.filename}: {error.strerror}") from None


def _check(source: CaptureSource, result: Learning, progress: Progress) -> None:
    profile = load_profile([str(result.files[0])], Sources(), (), None)
    decoding = Decoding(choose((), profile), source.keys)
    names = {each.name for each in profile.services}
    for message in _messages(source, decoding, result, progress, "checking the profile"):
        if message.protocol in names:
            result.decoded += 1
            result.with_problems += bool(message.problems)
