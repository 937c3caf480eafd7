"""`$name` and `${name}` in a script. `$$` is a dollar sign."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from netkit.errors import UsageError, unknown_name
from netkit.tools.run.scalars import Scalar, as_typed, resolved

MAX_FILLING = 16 * 2**20

_VARIABLE = re.compile(r"\$(?:(\$)|\{(\w+)\}|([A-Za-z_]\w*))")
_QUOTED_OR_NOT = re.compile(r"""("[^"]*"|'[^']*')|([^"']+)""")


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    """A text that is one variable and nothing else takes that variable's type."""
    if isinstance(value, dict):
        return {key: fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    if whole := _VARIABLE.fullmatch(value):
        return _look_up(whole, variables)
    return _VARIABLE.sub(lambda match: _as_text(_look_up(match, variables)), value)


def fill_expression(text: str, variables: Mapping[str, Any], as_text: Iterable[bool] = ()) -> str:
    """Each value goes in as a literal, so text from the wire cannot change the expression.

    `as_text` says, for each unquoted variable in turn, whether it goes in as it was typed.
    """
    choices = iter(as_text)

    def literal(match: re.Match[str]) -> str:
        return repr((as_typed if next(choices, False) else resolved)(_look_up(match, variables)))

    def fill_part(part: re.Match[str]) -> str:
        if part[1] is None:
            return _VARIABLE.sub(literal, part[2])
        return repr(_as_text(fill(part[1][1:-1], variables))) if "$" in part[1] else part[1]

    return _QUOTED_OR_NOT.sub(fill_part, text)


def require_room(value: Any, variables: Mapping[str, Any]) -> None:
    uses = Counter(names_in(value))
    if sum(count * len(str(variables.get(name))) for name, count in uses.items()) > MAX_FILLING:
        raise UsageError(f"the step's variables are over the limit of {MAX_FILLING:,} characters")


def names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from names_in(item)
    elif isinstance(value, str):
        yield from (match[2] or match[3] for match in _VARIABLE.finditer(value) if not match[1])


def _as_text(value: Any) -> str:
    return value.text if isinstance(value, Scalar) else str(resolved(value))


def _look_up(match: re.Match[str], variables: Mapping[str, Any]) -> Any:
    name = match[2] or match[3]
    if match[1]:
        return "$"
    if name not in variables:
        raise unknown_name("variable", name, variables)
    return variables[name]
