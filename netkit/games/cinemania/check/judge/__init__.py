"""Judging the states in HTTP traffic, each against the one before, and the server's answers."""

import re

from netkit.carriers.checking import DeferredScorecard, Subjects, http_of
from netkit.carriers.http.decoder import HttpMessage
from netkit.conformance.forms import quoted
from netkit.conformance.judge import Judge
from netkit.conformance.rules import Verdict
from netkit.core.cache import LruCache
from netkit.games.cinemania.check.judge import consistency
from netkit.games.cinemania.check.judge.document import Review, review
from netkit.games.cinemania.check.judge.http import (
    MAX_GAMES,
    CinemaniaCheckState,
    CinemaniaHttpRules,
)
from netkit.games.cinemania.check.rules import CLIENT_RULES, STATE_RULES
from netkit.games.cinemania.codec import raw_state, read_form
from netkit.games.cinemania.decoder import CinemaniaMessage
from netkit.message import Endpoint, Message
from netkit.wire.text import json_or_none

_CHANGED_BY_DECODING = re.compile(r"[&+]|%[0-9a-fA-F]{2}")


class CinemaniaJudge(Judge):
    def __init__(self) -> None:
        self._clients = Subjects(lambda: DeferredScorecard((*STATE_RULES, *CLIENT_RULES)))
        self._servers = Subjects(CinemaniaCheckState)
        self._latest: LruCache[tuple[Endpoint, str], Review] = LruCache(MAX_GAMES)

    def observe(self, message: Message) -> None:
        servers = self._servers.known(message.packet.src, message.packet.dst)
        is_followed = [each.follow(message) for each in servers]
        if not all(is_followed) or message.is_partial or _lacks_its_request(message):
            self._forget(servers)
            return
        if not isinstance(message, CinemaniaMessage):
            return
        http, server = http_of(message), message.connection.server
        if message.from_client:
            if message.state:
                self._upload(message, http.text)
            return
        check, form = self._servers[server], read_form(http.request.text if http.request else "")
        upload = json_or_none(form.get("data"))
        CinemaniaHttpRules(check, form, upload, message).judge()
        key = server, str((message.content if message.type == "new" else form).get("game"))
        if message.state:
            self._latest.put(key, self._judge_state(check, message, key), 0)
        elif upload is not None and not message.refusal:
            self._latest.put(key, review(upload, may_be_wiki=False), 0)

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
        bare = _CHANGED_BY_DECODING.search(raw_state(body) or "")
        seen = f"a bare '{bare and bare[0]}'"
        scorecard.require("CM-FORM", not bare, [message], "it percent-encoded", seen)
        key = message.connection.server, str(message.content.get("game"))
        state = self._judge_state(scorecard, message, key).state
        if state is not None and message.type == "passturn":
            mover = state["game"]["player"]
            scorecard.require(
                "CM-SENDER", mover == device, [message], quoted(device), quoted(mover)
            )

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
            scorecard.broken(
                fault.rule, [message], f"{fault.expected} at {fault.path}", str(fault.seen)
            )
        return now


def _lacks_its_request(message: Message) -> bool:
    return isinstance(message, HttpMessage) and message.type == "response" and not message.request
