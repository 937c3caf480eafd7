"""Asking a host which web servers it runs."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from netkit.engine.server_table import Found
from netkit.engine.target import Target
from netkit.errors import NegativeAnswerError
from netkit.tools.web.stage import LiveStage

_PATIENCE = 4.0


class Enquiry(ExitStack):
    """All at once, and in the background: a firewalled port takes the whole wait to say nothing."""

    def __init__(self, targets: Sequence[Target]) -> None:
        super().__init__()
        pool = self.enter_context(ThreadPoolExecutor())
        self._answers: list[Future[list[Found]]] = [pool.submit(self._ask, t) for t in targets]
        self.silences: list[str] = []

    def sightings(self) -> list[Found]:
        return [sighting for answer in self._answers for sighting in answer.result()]

    def _ask(self, target: Target) -> list[Found]:
        with LiveStage(target, patience=_PATIENCE) as stage:
            endpoint = stage.server.endpoint
            try:
                games = target.web.identify(stage.caller(), endpoint, target.path)
            except NegativeAnswerError as error:
                self.silences.append(str(error))
                return []
        if not games:
            self.silences.append(f"{endpoint}: it answers, but not as {target.protocol.name}")
        return [Found(game, target.url(endpoint)) for game in games]
