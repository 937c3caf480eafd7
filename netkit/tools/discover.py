"""Finding servers: by listening for announcements, and by asking a host."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_address
from typing import TYPE_CHECKING

from netkit.core.discovery import Game
from netkit.core.session import SessionTask
from netkit.engine.discovery import Search
from netkit.engine.runner import Monitor, Runner
from netkit.engine.server_table import MAX_GAMES, Change, Found
from netkit.engine.target import Access, Server, Target, parse_target, without_password
from netkit.errors import CannotRunError, NegativeAnswerError, UsageError
from netkit.message import counted
from netkit.net.system.interfaces import interfaces_toward, is_own, lan_interfaces
from netkit.net.system.ports import holders
from netkit.protocol import Identifiable, Protocol, Servable

if TYPE_CHECKING:
    from netkit.profile import Profile

_ASKING_TIME = 4.0


class Discover(ExitStack):
    def __init__(
        self,
        asked: str | None,
        wanted: Sequence[Protocol],
        profile: "Profile | None",
        access: Access,
        interface_names: Sequence[str],
        *,
        query: bool,
        watch: bool,
    ) -> None:
        """`asked` is a host or a target. With none, it listens for the `wanted` protocols."""
        super().__init__()
        self._asked, self._query, self._watch = asked, query, watch
        targets = [] if asked is None else _targets(asked, wanted, profile, access)
        # With no port given, a game may be on any that it announces, or any of its usual ones.
        port = targets[0].port if len(targets) == 1 else None
        port = port if asked and asked.rstrip("/ ").endswith(f":{port}") else None
        self._wants_one = port is not None and not watch
        announcing = [each for each in targets if not isinstance(each.protocol, Identifiable)]
        self.search: Search | None = None
        self.wanted = [each.protocol for each in targets] or wanted
        if asked is None:
            self.search = Search(wanted, lan_interfaces(interface_names), query=query)
            if not self.search.sought:
                self.search.close()
                raise UsageError(f"{wanted[0].name} announces nothing; add --query, or give a HOST")
        elif announcing:
            host = announcing[0].address()
            interfaces = (
                lan_interfaces(interface_names) if interface_names else interfaces_toward(host)
            )
            protocols = [each.protocol for each in announcing]
            self.search = Search(protocols, interfaces, query=True, host=host, port=port)
        elif watch:
            raise UsageError("a web server announces nothing to --watch; try `netkit watch`")
        self.enter_context(self.search or ExitStack())
        self.runner = self.enter_context(Runner())
        # All at once, and while listening: a firewalled port takes the whole wait to say nothing.
        self._questions = [
            self._ask(each) for each in targets if each not in announcing and not watch
        ]
        self._deadline = time.perf_counter() + _ASKING_TIME
        self._silences: list[str] = []

    def listen(self, duration: float | None) -> Iterator[list[Change]]:
        """Yield what changed, which may be nothing, several times a second."""
        if search := self.search:
            seconds = search.time_to_hear_all if duration is None else duration
            for changes in search.run(seconds, self.runner, expire=self._watch):
                for kind, found in changes:
                    if kind == "appeared":
                        self._note_binding(found)
                yield changes
                if changes and self._wants_one:
                    return

    def found(self) -> list[Found]:
        """Every server, once those that were asked have had their time to answer."""
        runner, found = self.runner, self.search.table.servers if self.search else []
        while not all(question.finished for _, question in self._questions):
            if time.perf_counter() >= self._deadline or runner.poller.stop_requested:
                break
            runner.wait((), self._deadline)
        for server, question in self._questions:
            if question.failure or not question.task.is_done:
                self._silences.append(question.failure or f"{server.endpoint}: no answer")
            elif games := question.task.result():
                found += [self._note_binding(Found(game, server.url)) for game in games]
            else:
                name = server.target.protocol.name
                self._silences.append(f"{server.endpoint}: it answers, but not as {name}")
        return found

    def warnings(self, *, has_found: bool) -> list[str]:
        """What hindered the search. It raises if that may be why nothing was found."""
        if self.search is None:
            return []
        if self.search.listen_errors and not (has_found or self.search.table.has_heard_any):
            raise CannotRunError(self.search.listen_errors[0])
        warnings = [*self.search.listen_errors, *self.search.failures]
        if left_out := self.search.table.left_out:
            count = counted(left_out, "announcement")
            warnings.append(f"the list is full at {MAX_GAMES:,} games, and leaves out {count}")
        return warnings

    @property
    def coverage(self) -> str:
        """Which games it looked for, and what would find the others."""
        sought = self.search.sought if self.search and not self._asked else self.wanted
        others = [] if self._asked else [each for each in self.wanted if each not in sought]
        by_query = [each for each in others if each.discovery]
        by_host = [each for each in others if isinstance(each, Identifiable)]
        parts = [("looked for", sought), ("--query adds", by_query), ("a HOST adds", by_host)]
        return "; ".join(
            f"{words} {', '.join(dict.fromkeys(each.name for each in protocols))}"
            for words, protocols in parts
            if protocols
        )

    def require_any(self, *, has_found: bool) -> None:
        if has_found or (self.search and self.search.table.has_heard_any):
            return
        if self.search is None:
            raise NegativeAnswerError(f"no server found: {'; '.join(self._silences)}")
        whom = without_password(self._asked or "")
        asked = f"asked {whom} and " if whom else "asked and " if self._query else ""
        raise NegativeAnswerError(
            f"no server found: {asked}listened {self.search.where}; {self.coverage}."
            f" If a game is running, `netkit doctor {whom or 'HOST'}` says why it is not heard."
        )

    def _note_binding(self, found: Found) -> Found:
        """Note it if the server is on this machine, and listens only on loopback."""
        server, name = found.game.endpoint, found.game.protocol
        if server.is_loopback or is_own(server):
            transport = next((each.transport for each in self.wanted if each.name == name), "udp")
            bound = [ip_address(each.address) for each in holders(server.port, transport)]
            bound = [getattr(each, "ipv4_mapped", None) or each for each in bound]
            if bound and all(each.is_loopback for each in bound):
                found.only_on = str(bound[0])
        return found

    def _ask(self, target: Target) -> tuple[Server, SessionTask[list[Game]]]:
        server, protocol = Server.at(target), target.protocol.require(Identifiable)
        question = protocol.identify(server.peer())
        self.runner.connect(server, lambda _: question, Monitor(protocol, server.endpoint.port))
        return server, question


def _targets(
    text: str, wanted: Sequence[Protocol], profile: "Profile | None", access: Access
) -> list[Target]:
    target = parse_target(text, profile, access)
    if "://" in text or profile is not None or target.port is not None:
        return [target]
    findable = [e for e in wanted if e.discovery or isinstance(e, Identifiable)] or wanted[:1]
    usual = [parse_target(f"{each.name}://{text}") for each in findable]
    return usual + [
        replace(each, port=each.protocol.serving_port)
        for each in usual
        if isinstance(each.protocol, Servable) and each.protocol.serving_port
    ]
