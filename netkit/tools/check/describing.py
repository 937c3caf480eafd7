"""What a verdict needs besides its judge: names, roles, topics, causes and figures."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from netkit.conformance.figures import Figures, StatePicture
from netkit.conformance.judge import CheckOptions, Judge
from netkit.conformance.rules import Verdict, matching
from netkit.conformance.scenario import ALIVE
from netkit.core.cache import LruCache
from netkit.core.discovery import Game
from netkit.core.facts import GONE, Identity, Request
from netkit.core.node import NEVER
from netkit.message import Message
from netkit.protocol import Checkable
from netkit.wire.secrets import masked_text

_MAX_NODES = 4096
_MAX_GAMES_ON_A_PORT = 16
_LONGEST_NAME = 40
_NOT_ROLES = (None, GONE, "joining")


@dataclass
class _DescribedNode:
    name: str | None = None
    roles: list[str] = field(default_factory=list)
    games: deque[tuple[int, Game]] = field(
        default_factory=lambda: deque(maxlen=_MAX_GAMES_ON_A_PORT)
    )
    """The games that it announced, each with its first frame."""


class DescribingJudge(Judge, Figures):
    """A protocol's judge, with its Observer listening beside it."""

    def __init__(self, protocol: Checkable, options: CheckOptions) -> None:
        self._protocol, self._judge = protocol, protocol.judge(options)
        self._observer = protocol.observer()
        self._own_protocols = {protocol.name, *protocol.vocabulary().dialects}
        self._nodes: LruCache[str, _DescribedNode] = LruCache(_MAX_NODES, NEVER)

    def observe(self, message: Message) -> None:
        self._judge.observe(message)
        if message.protocol not in self._own_protocols:
            return
        for game in self._protocol.games(message)[:1]:
            games = self._node(message.sender).games
            if not games or games[-1][1].details != game.details:
                games.append((message.packet.frame or 0, game))
        for fact in self._observer.facts(message) if self._observer else ():
            if isinstance(fact, Identity):
                node = self._node(fact.who)
                node.name = node.name or fact.name
                if fact.role and fact.role not in _NOT_ROLES and fact.role not in node.roles:
                    node.roles.append(fact.role)

    def resume(self) -> None:
        self._judge.resume()

    def miss(self) -> None:
        self._judge.miss()

    def note_delay(self) -> None:
        self._judge.note_delay()

    def verdicts(self) -> list[Verdict]:
        return self.described(self._judge.verdicts())

    def described(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        return [
            replace(
                each,
                name=self.name_of(each.subject),
                roles=tuple(self._node(each.subject).roles),
                figures=self,
            )
            for each in classified(self._protocol, verdicts)
        ]

    def name_of(self, endpoint: str) -> str | None:
        name = self._node(endpoint).name
        return masked_text(name)[:_LONGEST_NAME] if name else None

    def label_of(self, message: Message) -> str:
        observer, summary = self._protocol.observer(), message.summary()
        for fact in observer.facts(message) if observer else ():
            match fact:
                case Request(int(key), is_datagram=True) if summary != f"{message.type} {key}":
                    return f"no. {key}: {summary}"
        return summary

    def states(self, rule: str, evidence: Sequence[Message]) -> Sequence[StatePicture]:
        def drawn() -> Iterator[StatePicture]:
            for message in evidence:
                if picture := self._protocol.draw_state(rule, message, self._game_of(message)):
                    yield StatePicture(message, picture)

        return list(islice(drawn(), 2))

    def _game_of(self, message: Message) -> Game | None:
        games, frame = self._node(message.sender).games, message.packet.frame or 0
        earlier = (game for since, game in reversed(games) if since <= frame)
        return next(earlier, games[0][1] if games else None)

    def _node(self, endpoint: str) -> _DescribedNode:
        if (node := self._nodes.get(endpoint, 0)) is None:
            self._nodes.put(endpoint, node := _DescribedNode(), 0)
        return node


def classified(protocol: Checkable, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The verdicts with their topics, and the findings with their causes."""
    rules, common = protocol.rules(), protocol.common_causes()
    ids = [rule.id for rule in rules]
    topics = {
        id: topic for topic, each in protocol.topics().items() for id in matching([each], ids)
    }
    topics[ALIVE.id] = "staying alive"
    causes = {rule.id: (*rule.follows, *common.get(rule.id, ())) for rule in rules}
    findings = {(each.subject, each.rule): each for each in verdicts if each.is_finding}
    return [
        replace(each, topic=topics.get(each.rule, ""), cause=_first_cause(each, causes, findings))
        for each in verdicts
    ]


def _first_cause(
    verdict: Verdict,
    causes: Mapping[str, Sequence[str]],
    findings: Mapping[tuple[str, str], Verdict],
) -> str | None:
    """Follow a verdict's causes to one that has none. A warning explains no failure."""
    chain = [verdict]
    if cause := findings.get((verdict.subject, verdict.cause or "")):
        chain.append(cause)
    while (last := chain[-1]).is_finding:
        broken = filter(
            None, (findings.get((last.subject, id)) for id in causes.get(last.rule, ()))
        )
        grave = (each for each in broken if each.verdict in ("fail", last.verdict))
        if (cause := next((each for each in grave if each not in chain), None)) is None:
            break
        chain.append(cause)
    return chain[-1].rule if len(chain) > 1 else None
