"""Running a trial against a live web game, with a judge listening."""

from collections.abc import Callable
from contextlib import suppress
from time import sleep

from netkit.capture.synthesis import Mark
from netkit.capture.writer import CaptureWriter
from netkit.carriers.scenario import CarrierScenario
from netkit.conformance.judge import survival
from netkit.conformance.rules import Verdict
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Message, Packet
from netkit.tools.check.stalls import AFTERMATH, HEARTBEAT, Stalls
from netkit.tools.web.stage import LiveStage


def hear(
    target: Target,
    writer: CaptureWriter | None,
    tell: Callable[[str], None],
    *,
    intrusive: bool,
    on_stall: Callable[[float], object] = lambda _: None,
) -> tuple[list[Verdict], BaseException | None]:
    """The server's verdicts, and whatever cut the trial short."""
    with LiveStage(target, writer=writer) as stage:
        stalls = _watch_for_stalls(stage)
        findings = _hear(stage, stalls, tell, intrusive)
        if stalls.total:
            on_stall(stalls.total)
        return findings


def _watch_for_stalls(stage: LiveStage) -> Stalls:
    stalls, loop = Stalls(stage.now), stage.background.loop

    def beat() -> None:
        stalls.beat(stage.now)
        loop.call_later(HEARTBEAT, beat)

    def mark(packet: Packet) -> Mark:
        if stalls.spoils(packet):
            return Mark.LATE
        return Mark.PROBE if packet.stream and packet.stream.from_client else Mark.NONE

    loop.call_soon_threadsafe(beat)
    if stage.recorder is not None:
        stage.recorder.mark = mark
    return stalls


def _hear(
    stage: LiveStage, stalls: Stalls, tell: Callable[[str], None], intrusive: bool
) -> tuple[list[Verdict], BaseException | None]:
    protocol, subject = stage.target.web, stage.server.endpoint
    trial, judge = (
        protocol.web_trial(stage, stage.target.path, intrusive=intrusive),
        protocol.judge(),
    )
    probes: list[str] = []

    def begin(name: str) -> None:
        probes.append(name)
        tell(name)

    def observe(_: object, message: Message) -> None:
        if stalls.spoils(message.packet):
            judge.miss()
            # Hold the trial back, or its next probes would go unjudged too.
            sleep(max((message.packet.time or 0) + AFTERMATH - stage.now, 0))
        else:
            judge.observe(message)

    trial.begin = begin
    trial.greet()
    stage.listener = observe
    ending: BaseException | None = None
    try:
        for wait in trial.steps():
            start = stage.now
            stage.wait(*wait)
            if stalls.has_come_since(start, stage.now):  # the answer may be waiting to be read
                stage.wait(AFTERMATH, wait.until)
    except (NegativeAnswerError, KeyboardInterrupt) as error:
        ending = error
    finally:
        is_alive = _answers(trial)
        with suppress(NegativeAnswerError):
            trial.tidy()
    stage.hang_up()
    verdicts = [each for each in judge.verdicts() if each.subject == subject]
    is_explained = not is_alive and isinstance(ending, NegativeAnswerError)
    return [
        *verdicts,
        survival(subject, None if is_alive else probes[-1]),
    ], None if is_explained else ending


def _answers(trial: CarrierScenario) -> bool:
    try:
        trial.greet()
    except NegativeAnswerError:
        return False
    return True
