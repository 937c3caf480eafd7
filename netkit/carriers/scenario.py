"""Provoking a live game on carriers."""

from abc import abstractmethod
from contextlib import suppress
from typing import Generic, TypeVar

from netkit.carriers.client import CarrierSession
from netkit.conformance.judge import CheckOptions
from netkit.conformance.scenario import Scenario
from netkit.core.commands import HttpResponse
from netkit.core.steps import Steps, no_steps
from netkit.errors import NegativeAnswerError

Client = TypeVar("Client", bound=CarrierSession)
Added = TypeVar("Added", bound=CarrierSession)


class CarrierScenario(Scenario, Generic[Client]):
    """Greets the server before the probes and after them, which gives the ALIVE verdict."""

    def __init__(self, client: Client, options: CheckOptions) -> None:
        super().__init__()
        self.client, self.options = client, options
        self.peer, self.subject = client.peer, client.peer.endpoint

    @abstractmethod
    def probes(self) -> Steps[None]: ...

    def tidy(self) -> Steps[None]:
        """Remove what it made on the server."""
        return no_steps()

    def add(self, session: Added) -> Added:
        self.add_node(lambda _: session)
        return session

    def go_on_to(self, probe: str) -> Steps[None]:
        """Begin a later probe, once the server is seen to have survived the one before."""
        yield from self._greet()
        self.begin(probe)

    def steps(self) -> Steps[None]:
        self.add(self.client)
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
        answer = yield from self.client.call(self.client.ping(0))
        if isinstance(answer, HttpResponse):
            self.client.refuse_gateway_error(answer.status)
