"""Provoking a live game on carriers."""

from abc import abstractmethod
from contextlib import suppress
from typing import TypeVar

from netkit.carriers.client import CarrierSession
from netkit.conformance.judge import CheckOptions
from netkit.conformance.scenario import Scenario
from netkit.core.commands import HttpResponse
from netkit.core.session import Peer
from netkit.core.steps import Steps, no_steps
from netkit.errors import NegativeAnswerError

S = TypeVar("S", bound=CarrierSession)


class CarrierScenario(Scenario):
    """Greets the server before the probes and after them, which gives the ALIVE verdict."""

    def __init__(self, peer: Peer, options: CheckOptions, client: CarrierSession) -> None:
        """`client` is the session that greets."""
        super().__init__()
        self.subject, self.peer, self.options, self._greeter = peer.endpoint, peer, options, client

    @abstractmethod
    def probes(self) -> Steps[None]: ...

    def tidy(self) -> Steps[None]:
        """Remove what it made on the server."""
        return no_steps()

    def add(self, session: S) -> S:
        self.add_node(lambda _: session)
        return session

    def steps(self) -> Steps[None]:
        self.add(self._greeter)
        try:
            yield from self._greet()
        except NegativeAnswerError as error:
            self.failure = str(error)
        else:
            yield from self.probes()

    def clean_up(self) -> Steps[None]:
        if not self.probe:
            return
        try:
            yield from self._greet()
        except NegativeAnswerError:
            self.error = None  # the verdict explains it
            self.conclude(self.probe)
        else:
            self.conclude(None)
        with suppress(NegativeAnswerError):
            yield from self.tidy()

    def _greet(self) -> Steps[None]:
        answer = yield from self._greeter.call(self._greeter.ping(0))
        if isinstance(answer, HttpResponse):
            self._greeter.refuse_gateway_error(answer.status)
