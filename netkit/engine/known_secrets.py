"""Values that were used as secrets, masked wherever they turn up again."""

import json
import re
from ast import literal_eval
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus
from warnings import catch_warnings

from netkit.engine.target import Target
from netkit.message import AnnotatedValue, Fields, Message
from netkit.protocol import Playable
from netkit.wire.secrets import MASK, masked, masked_under
from netkit.wire.secrets.text import merged, replaced, secret_spans

_SHORTEST_PART = 4
"""Anything shorter is masked only where it stands alone, or every word would have holes."""

_LITERAL = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TERM = re.compile(
    rf"(?P<joint>\b(?:and|or)\b)|\[(?P<key>{_LITERAL})\]"
    rf"|(?P<text>{_LITERAL})|(?P<number>\d[\w.]*+)|(?P<name>\w++\.?)"
)
_CREDENTIAL = re.compile(r"(?:[\w-]++=|(?:Basic|Bearer|Token) )([^\s;]{4,})", re.IGNORECASE)


class KnownSecrets:
    def __init__(self, target: Target) -> None:
        self._marked = target.protocol.require(Playable).secret_names()
        self._forms: set[str] = set()
        self.learn([{"password": each.password} for each in (target, target.broker)])
        self.learn(target.path)

    def learn(self, value: Any) -> None:
        """Remember what is secret in a JSON value."""
        self.learn_masked(value, masked(value))
        for secret in self._under_marked_names(value) if self._marked else ():
            self.learn_masked(secret, MASK)

    def learn_masked(self, value: Any, shown: Any) -> None:
        """Remember what was masked to make `shown` of `value`."""
        if value == shown or value is None or isinstance(value, bool):
            return
        if isinstance(value, dict):
            for name, item in value.items():
                self.learn_masked(item, shown.get(name) if isinstance(shown, dict) else shown)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self.learn_masked(item, shown[index] if isinstance(shown, list) else shown)
        else:
            text = str(value)
            parts = [text[start:end] for start, end in secret_spans(text)]
            for secret in [text, *parts] if shown == MASK or not parts else parts:
                self._add(secret)

    def learn_message(self, message: Message) -> None:
        """Remember what is secret in a message, which is left with its secrets revealed."""
        message.conceal_secrets()
        visible = message.fields()
        message.reveal_secrets()
        self.learn_masked(message.fields(), visible)

    def learn_condition(self, where: str) -> None:
        """Remember what a filter compares with a secret. It need not be a valid one."""
        names: list[str] = []
        values: list[str] = []
        for term in _TERM.finditer(f"{where} and"):
            follows_field = where[term.start() - 1 : term.start()] not in ("", " ", "(")
            if term["joint"]:
                self._learn_compared(names, values)
                names, values = [], []
            elif term["name"] or (term["key"] and follows_field):
                names.append(term["name"] or term["key"][1:-1])
            else:
                values += _readings(term["key"] or term[0])

    def hide(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.hide(name): self.hide(item) for name, item in value.items()}
        if isinstance(value, AnnotatedValue):
            hidden = self.hide(value.value)  # a remark may be another reading of the value
            return AnnotatedValue(hidden, self.hide(value.remark) if hidden == value.value else "")
        if isinstance(value, list):
            return list(map(self.hide, value))
        if isinstance(value, str):
            return replaced(value, merged(self._spans(value)))
        return MASK if str(value) in self._forms else value

    def hide_in(self, messages: Iterable[Message]) -> list[Message]:
        return [_Evidence(message, self) for message in messages]

    def _learn_compared(self, names: Sequence[str], values: Sequence[str]) -> None:
        for value in values:
            self.learn(value)
            for name in names:
                # A `token` that is an object is a game's piece, and no secret.
                held = {"": value} if name.endswith(".") else value
                if name.rstrip(".") in self._marked or masked_under(name, held) != masked(held):
                    self._add(value)

    def _under_marked_names(self, value: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            yield from (item for name, item in value.items() if name in self._marked)
            value = list(value.values())
        for item in value if isinstance(value, list) else ():
            yield from self._under_marked_names(item)

    def _add(self, secret: str) -> None:
        if not secret or secret in self._forms:
            return
        data = secret.encode(errors="backslashreplace")
        self._forms |= {secret, quote(data, safe=""), quote_plus(data)}
        for quoted in (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)):
            once = quoted[1:-1]  # an error quotes a summary, which quotes the value
            self._forms |= {once, repr(once)[1:-1], repr(f'"{once}')[2:-1]}
        if len(data) >= _SHORTEST_PART:
            self._forms |= {data.hex(), b64encode(data).decode().rstrip("=")}
        if credential := _CREDENTIAL.match(secret):
            self._add(credential[1])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        cuts = [cut.start() for cut in re.finditer(r"\.\.\.(?!\.)", text)]
        for form in self._forms:
            if form in text:
                exact = re.escape(form)
                pattern = exact if len(form) >= _SHORTEST_PART else rf"(?<!\w){exact}(?!\w)"
                yield from (found.span() for found in re.finditer(pattern, text))
            for cut in cuts:  # a summary may end in the middle of one
                start = text.find(form[:_SHORTEST_PART], max(cut - len(form), 0), cut)
                while start >= 0 and not form.startswith(text[start:cut]):
                    start = text.find(form[:_SHORTEST_PART], start + 1, cut)
                if start >= 0:
                    yield start, cut


def _readings(literal: str) -> list[str]:
    """Return a literal's text as written, and with its escapes evaluated."""
    readings = [literal[1:-1] if literal[0] in "\"'" else literal]
    with suppress(SyntaxError, ValueError), catch_warnings(action="ignore"):
        readings.append(str(literal_eval(literal)))
    return readings


class _Evidence(Message):
    """A message as a report may show it."""

    def __init__(self, message: Message, secrets: KnownSecrets) -> None:
        message.conceal_secrets()
        self._message, self._hide = message, secrets.hide
        self.packet, self.protocol, self.type = message.packet, message.protocol, message.type
        self.problems = self._hide(list(message.problems))

    def fields(self) -> Fields:
        return dict(self._hide(self._message.fields()))

    def tree(self) -> Fields:
        return dict(self._hide(self._message.tree()))

    def summary(self) -> str:
        return str(self._hide(self._message.summary()))
