"""Saying how a JSON value differs from the form that it should have."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from netkit.wire.secrets import masked
from netkit.wire.text import compact

_LONGEST_QUOTE = 80
_ABSENT = object()


class ValueForm(NamedTuple):
    name: str
    fits: Callable[[Any], object]
    is_optional: bool = False

    @property
    def optional(self) -> "ValueForm":
        return self._replace(is_optional=True)

    @property
    def or_null(self) -> "ValueForm":
        return ValueForm(f"{self.name} or null", lambda value: value is None or self.fits(value))


class Mismatch(NamedTuple):
    path: str
    wanted: str
    value: Any

    @property
    def expected(self) -> str:
        return f"{self.wanted} as {self.path}" if self.path else self.wanted

    @property
    def seen(self) -> str:
        return "nothing" if self.value is _ABSENT else quoted(self.value)


Form = ValueForm | Mapping[str, "Form"] | list["Form"]
"""An object may have keys besides those of its form. A list's form is that of each item."""

TEXT = ValueForm("a string", lambda value: isinstance(value, str))
FLAG = ValueForm("true or false", lambda value: isinstance(value, bool))
WHOLE = ValueForm("a whole number", lambda value: type(value) is int)
NUMBER = ValueForm("a number", lambda value: type(value) in (int, float))


def pattern(name: str, expression: str) -> ValueForm:
    return ValueForm(name, lambda value: isinstance(value, str) and re.fullmatch(expression, value))


def one_of(*values: object) -> ValueForm:
    return ValueForm(
        " or ".join(map(compact, values)), lambda v: compact(v) in map(compact, values)
    )


def fits(value: Any, form: Form) -> bool:
    return next(mismatches(value, form), None) is None


def mismatches(value: Any, form: Form, path: str = "") -> Iterator[Mismatch]:
    if isinstance(form, ValueForm):
        if not (form.is_optional if value is _ABSENT else form.fits(value)):
            yield Mismatch(path, form.name, value)
    elif isinstance(form, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from mismatches(item, form[0], f"{path}[{index}]")
    elif isinstance(form, Mapping) and isinstance(value, dict):
        for key, part in form.items():
            yield from mismatches(value.get(key, _ABSENT), part, f"{path}.{key}".removeprefix("."))
    else:
        yield Mismatch(path, "a list" if isinstance(form, list) else "an object", value)


def named(value: Any) -> str:
    """Return a value from the wire as a name: a string as it is, anything else quoted."""
    return value if isinstance(value, str) else quoted(value)


def quoted(value: Any) -> str:
    text = compact(masked(value))
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
