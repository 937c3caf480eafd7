"""Judging the states in HTTP traffic, each against the one before, and the server's answers."""

from netkit.carriers.checking import DeferredScorecard, Subjects, http_of
from netkit.carriers.http.decoder import HttpMessage
from netkit.conformance.forms import quoted
from netkit.conformance.judge import Judge
from netkit.conformance.rules import Verdict
from netkit.core.cache import LruCache
from netkit.games.cinemania.check.judge import consistency
from netkit.games.cinemania.check.judge.document import Review, review
from netkit.games.cinemania.check.judge.http import CinemaniaHttpRules
from netkit.games.cinemania.check.rules import CLIENT_RULES, STATE_RULES
from netkit.games.cinemania.check.state import MAX_GAMES, Answer, CinemaniaCheckState
from netkit.games.cinemania.codec import bare_character
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.message import Endpoint, Message


class CinemaniaJudge(Judge):
    def __init__(self) -> None:
        self._clients = Subjects(lambda: DeferredScorecard((*STATE_RULES, *CLIENT_RULES)))
        self._servers = Subjects(CinemaniaCheckState)
        self._latest: LruCache[tuple[Endpoint, str], Review] = LruCache(MAX_GAMES)

    def observe(self, message: Message) -> None:
        servers = self._servers.known(message.packet.src, message.packet.dst)
        if isinstance(message, CinemaniaMessage) and not (
            message.from_client or message.is_partial
        ):
            servers = [self._servers[message.connection.server]]
        is_followed = [each.follow(message) for each in servers]
        if not all(is_followed) or message.is_partial or _lacks_its_request(message):
            self._forget(servers)
            return
        if not isinstance(message, CinemaniaMessage):
            return
        server = message.connection.server
        if message.from_client:
            for check in servers:
                check.await_answer("CM-REPLY", message)
            if message.state not in (None, ""):
                self._upload(message, http_of(message).text)
            return
        check, answer = self._servers[server], Answer.of(message)
        CinemaniaHttpRules(check, answer).judge()
        key, game = (server, answer.game_id), check.games.get(answer.game_id, 0)
        if message.state and game and game.is_spoiled:
            self._latest.put(key, review(message.state, may_be_wiki=False), 0)
        elif message.state:
            self._latest.put(key, self._judge_state(check, message, key), 0)
        elif answer.upload is not None and not message.refusal:
            self._latest.put(key, review(answer.upload, may_be_wiki=False), 0)

    def resume(self) -> None:
        self._forget(list(self._servers.values()))

    def _forget(self, servers: list[CinemaniaCheckState]) -> None:
        for check in servers:
            check.reset()
        if servers:
            self._latest = LruCache(MAX_GAMES)

    def verdicts(self) -> list[Verdict]:
        subjects = {**self._servers, **self._clients}
        return [verdict for who, each in subjects.items() for verdict in each.verdicts(who)]

    def _upload(self, message: CinemaniaMessage, body: str) -> None:
        scorecard, device = self._clients[message.client], message.content.get("device")
        bare = bare_character(body)
        seen = f"a bare '{bare}' in a raw state"
        scorecard.require("CM-FORM", not bare, [message], "it percent-encoded", seen)
        key = message.connection.server, str(message.content.get("game"))
        state = self._judge_state(scorecard, message, key).state
        if state is not None and message.type == "passturn":
            mover = state["game"]["player"]
            expected, seen = f"the sender, {quoted(device)}", f"{quoted(mover)} as game.player"
            scorecard.require("CM-SENDER", mover == device, [message], expected, seen)

    def _judge_state(
        self, scorecard: DeferredScorecard, message: CinemaniaMessage, key: tuple[Endpoint, str]
    ) -> Review:
        """Judge a state. A fault that the previous state had too is not held against the sender."""
        before, now = self._latest.get(key, 0), review(message.state, may_be_wiki=False)
        faults = [each for each in now.faults if not (before and each in before.faults)]
        rules = [*now.rules_applied]
        if before and before.state and now.state:
            faults += consistency.changes(before.state, now.state)
            rules.append("CM-HISTORY")
        scorecard.kept(*(rule for rule in rules if all(each.rule != rule for each in now.faults)))
        for fault in faults:
            scorecard.broken(fault.rule, [message], fault.expected, f"{fault.seen} at {fault.path}")
        return now


def _lacks_its_request(message: Message) -> bool:
    return isinstance(message, HttpMessage) and message.type == "response" and not message.request
