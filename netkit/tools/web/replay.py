"""Re-creating recorded clients' conversations on new connections."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from netkit.carriers.caller import PATIENCE
from netkit.carriers.messages import CarrierMessage
from netkit.carriers.player import status_of
from netkit.carriers.replay import ClientKey, commands_for, opening_for
from netkit.core.commands import Close, Command, HttpRequest, SocketIoPacket
from netkit.errors import NegativeAnswerError, UsageError
from netkit.message import Message, counted
from netkit.tools.replay import ReplayCounts
from netkit.tools.replay.plan import Pace
from netkit.tools.replay.senders import MAX_SENDERS
from netkit.tools.web.script import Line, WebScript
from netkit.tools.web.stage import LiveCaller, LiveStage


class WebReplay:
    """A gap is never shorter than recorded. With `adapt`, the live server's own waits replace
    the recorded server's."""

    def __init__(
        self,
        stage: LiveStage,
        script: WebScript,
        pace: Pace,
        tell: Callable[[Message], None] | None,
        *,
        adapt: bool,
    ) -> None:
        self._stage, self._script, self._pace, self._tell, self._adapt = (
            stage,
            script,
            pace,
            tell,
            adapt,
        )
        self.tally = ReplayCounts(script.sender_count, skipped=script.skipped)
        self._understudy = stage.target.web.web_understudy(stage.target.path, adapts=adapt)
        self._callers: dict[ClientKey, LiveCaller] = {}
        self._actors: dict[LiveCaller, ClientKey] = {}
        self._recorded_statuses: Counter[int] = Counter()
        self._live_statuses: Counter[int] = Counter()
        """By the first digit of an HTTP status, and 0 for a message that has none."""
        self._cut_off: set[ClientKey] = set()
        self._anchor: tuple[float, float] | None = None
        """A moment of the recording, and the live moment that stands for it."""
        stage.listener = self._hear

    def run(self, wait: float) -> None:
        stage, start = self._stage, self._stage.now
        for _ in range(self._pace.loops):
            self._understudy = stage.target.web.web_understudy(
                stage.target.path, adapts=self._adapt
            )
            self._anchor = None
            for line in self._script.lines(self.tally.skipped):
                if line.message is None or line.message.from_client:
                    self._await_turn(line)
                    self._play(line)
                    self.tally.seconds = stage.now - start
                    continue
                self._recorded_statuses[status_of(line.message) // 100] += 1
                if line.actor in self._callers and line.actor not in self._cut_off:
                    self._await_server(line, line.message)
            stage.wait(wait, lambda: not any(each.has_invited_news for each in self._actors))
            for actor in list(self._callers):
                self._dismiss(actor, abruptly=False)
        self._compare_answers()

    def _compare_answers(self) -> None:
        """Fail on errors that the recorded server did not give. A stale id may get a 404."""
        recorded, live = self._recorded_statuses, self._live_statuses
        server = self._stage.server.endpoint
        if (errors := live[5]) > recorded[5]:
            self.tally.failures.append(f"{server} gave {counted(errors, 'server error')} (5xx)")
        elif live[4] == live.total() > 0 and recorded[4] < recorded.total():
            self.tally.failures.append(f"{server} refused every request (4xx)")

    def _await_turn(self, line: Line) -> None:
        stage = self._stage
        if line.time is not None and self._anchor is not None:
            recorded, live = self._anchor
            stage.wait(
                live + min(line.time - recorded, self._pace.max_gap) / self._pace.speed - stage.now
            )
        self._mark(line)

    def _await_server(self, line: Line, message: CarrierMessage) -> None:
        understudy = self._understudy
        if understudy.hear(line.actor, message, is_live=False):
            self._stage.wait(understudy.patience, lambda: understudy.has_caught_up)
            if not understudy.has_caught_up:
                raise NegativeAnswerError(
                    f"the live server sent nothing like frame {message.packet.frame}"
                    f" ({message.summary()}) in {understudy.patience:g} s"
                )
            self._mark(line)

    def _mark(self, line: Line) -> None:
        if line.time is not None:
            self._anchor = line.time, self._stage.now

    def _play(self, line: Line) -> None:
        if line.message is None:
            self._dismiss(line.actor, abruptly=True)
            return
        actor = self._understudy.map_client(line.actor, line.message)
        if actor is None or actor in self._cut_off:
            self.tally.skipped["after the live game or connection had ended"] += 1
            return
        try:
            self._send(actor, line.actor, line.message)
        except NegativeAnswerError as error:
            if not self.tally.sent:
                raise
            self._cut_off.add(actor)
            self.tally.failures.append(f"frame {line.message.packet.frame}: {error}")
        else:
            self.tally.sent += 1

    def _send(self, actor: ClientKey, part: ClientKey, message: CarrierMessage) -> None:
        planned = commands_for(message)
        if isinstance(planned[0], Close):
            self._dismiss(actor, abruptly=False)
            return
        caller = self._callers.get(actor) or self._cast(actor)
        is_opening = message.protocol == "http" or isinstance(planned[0], HttpRequest)
        for call in (*(() if caller.has_begun or is_opening else opening_for(message)), *planned):
            credentials = self._script.credentials
            call = credentials.apply(call, message) if credentials else call
            self._call(caller, self._understudy.adapt(part, call))

    def _call(self, caller: LiveCaller, call: Command) -> None:
        caller.inbox.clear()
        caller.do(call)
        if isinstance(call, SocketIoPacket) and call.type == "connect":
            caller.wait(PATIENCE, lambda: caller.find("connect") or caller.find("connect_error"))

    def _cast(self, actor: ClientKey) -> LiveCaller:
        if len(self._callers) >= MAX_SENDERS:
            raise UsageError(f"over {MAX_SENDERS} clients are there at once; pick some with --from")
        caller = self._callers[actor] = self._stage.caller()
        self._actors[caller] = actor
        return caller

    def _dismiss(self, actor: ClientKey, *, abruptly: bool) -> None:
        if caller := self._callers.pop(actor, None):
            if caller.loss is not None and actor not in self._cut_off:
                self.tally.failures.append(caller.loss)
            with suppress(NegativeAnswerError):
                caller.hang_up(abruptly=abruptly)
            del self._actors[caller]

    def _hear(self, caller: LiveCaller, message: Message) -> None:
        if self._tell is not None:
            self._tell(message)
        self.tally.reply_bytes = self._stage.bytes_received
        if isinstance(message, CarrierMessage) and not message.from_client:
            if message.protocol != "engineio":  # whose refusal only leads to another transport
                self._live_statuses[status_of(message) // 100] += 1
            if message.protocol == self._stage.target.protocol.name and status_of(message) < 500:
                self.tally.replies = (self.tally.replies or 0) + 1
            if caller in self._actors:
                self._understudy.hear(self._actors[caller], message, is_live=True)
