"""Watching a web game through its own protocol."""

import time
from contextlib import ExitStack

from netkit.core.timer import Timer
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.message import Message
from netkit.net.poller import Poller
from netkit.tools.watch.sources import Source
from netkit.tools.web.stage import LiveStage

_ASKING_INTERVAL = 1.0


class WebFeed(Source):
    def __init__(self, target: Target) -> None:
        super().__init__(str(target))
        self._messages: list[Message] = []
        with ExitStack() as stack:
            self._stage = stage = stack.enter_context(LiveStage(target))
            stage.listener = lambda _, message: self._messages.append(message)
            self._caller, self._timer = stage.caller(), Timer(_ASKING_INTERVAL)
            self._question = target.web.spectate(self._caller, target.path)
            self.push(stack.pop_all())

    def poll(self, until: float, poller: Poller) -> list[Message]:
        try:
            is_due = self._timer.fires(time.monotonic())
            status = self._caller.ask(self._question).status if self._question and is_due else 200
            if status >= 400:
                raise NegativeAnswerError(f"{self.title} answers with status {status}")
            if not self._caller.agent.is_listening:
                raise NegativeAnswerError("the broker closed the connection")
        except NegativeAnswerError as error:
            self.is_over, self.failure = True, error
        poller.wait([self._stage.background], until)
        self._stage.pump(0)
        messages, self._messages = self._messages, []
        return messages

    def status(self) -> str:
        return "subscribed"
