"""Filters, in a small subset of Python's expressions.

The text is parsed but never evaluated: each allowed kind of node becomes a closure, and any other
is refused. So a filter can run no code.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from netkit.errors import UsageError, unknown_name
from netkit.message import Message
from netkit.query.paths import Path, Scope, Step, Subject, as_number
from netkit.query.relations import (
    Relation,
    by_magnitude,
    holds,
    is_same_address,
    is_within,
    parse_address,
    parse_seconds,
)
from netkit.query.syntax import ALLOWED, parse_filter

Filter = Callable[[Message], bool]
_Test = Callable[[Subject], bool]

_ORDERINGS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_TRUTHS = {"true": True, "false": False}
_EARLIEST_DATE, _LATEST_DATE = 10**8, 10**11
"""1973 and 5138. A clock that shows less was never set, and counts from its machine's start."""


class _Operand(NamedTuple):
    values: Callable[[Subject], list[Any]]
    path: Path | None = None
    is_list: bool = False


def compile_filter(text: str, scope: Scope, *, name: str = "--where") -> Filter:
    """A filter raises UsageError if the traffic's clock shows that a comparison is a mistake."""
    compiler = _Compiler(scope)
    try:
        test = compiler.test(parse_filter(text))
    except UsageError as error:
        raise UsageError(f"bad {name}: {error}") from None
    except RecursionError:
        raise UsageError(f"bad {name}: it is nested too deeply") from None

    def matches(message: Message) -> bool:
        subject = scope.subject(message)
        for clock, seconds in compiler.clock_readings:
            if mistake := _clock_mistake(clock, seconds, subject.origin or 0.0):
                raise UsageError(f"bad {name}: {mistake}")
        return test(subject)

    return matches


def _clock_mistake(name: str, seconds: float, origin: float) -> str | None:
    """Why that clock could never be near `seconds`, in traffic that began at `origin`."""
    if origin < _EARLIEST_DATE:
        return None
    if name == "time" and seconds < _EARLIEST_DATE:
        return (
            f"time counts from 1970, so it is never near {seconds};"
            " for the seconds that the table shows, use elapsed"
        )
    if name == "time" and seconds > _LATEST_DATE:
        return "time counts seconds, so it is never so large"
    if name == "elapsed" and seconds >= _EARLIEST_DATE:
        return "elapsed counts seconds from the first frame; for a date, use time"
    return None


class _Compiler:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.clock_readings: list[tuple[str, float]] = []
        """Each number that `time` or `elapsed` is compared with."""

    def test(self, node: ast.expr) -> _Test:
        match node:
            case ast.BoolOp(op, values):
                tests = [self.test(value) for value in values]
                combine = all if isinstance(op, ast.And) else any
                return lambda subject: combine(test(subject) for test in tests)
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.test(operand)
                return lambda subject: not inner(subject)
            case ast.Compare(left, operators, rights):
                tests = list(map(self._comparison, [left, *rights], operators, rights))
                return (
                    tests[0] if len(tests) == 1 else lambda subject: all(t(subject) for t in tests)
                )
            case _:  # a field on its own: is it there?
                path = Path(_steps(node), self._scope)
                return lambda subject: any(
                    v is not False for v in path.values(subject, with_defaults=False)
                )

    def _comparison(self, left_node: ast.expr, op: ast.cmpop, right_node: ast.expr) -> _Test:
        left, right = self._operands(left_node, right_node)
        if isinstance(op, ast.Is | ast.IsNot):
            raise UsageError("compare with ==, or name a field on its own to test that it is there")
        if isinstance(op, ast.In | ast.NotIn) and not right.is_list:
            relation: Relation = is_within
        else:
            paths = [path for path in (left.path, right.path) if path is not None]
            relation = _relation(op, paths, _texts_in(left_node) + _texts_in(right_node))
        is_negated = isinstance(op, ast.NotEq | ast.NotIn)

        def test(subject: Subject) -> bool:
            others = right.values(subject)
            return is_negated != any(
                holds(relation, a, b) for a in left.values(subject) for b in others
            )

        return test

    def _operands(self, left: ast.expr, right: ast.expr) -> tuple[_Operand, _Operand]:
        """A side that is a field comes first, since it says how to read the other."""
        try:
            first = self._operand(left, None) if not _is_literal(left) else None
        except UsageError:
            if not isinstance(left, ast.Name) or _is_literal(right) or isinstance(right, ast.Name):
                raise
            first = None  # perhaps an enum's name
        if first is not None:
            return first, self._operand(right, first.path)
        second = self._operand(right, None)
        return self._operand(left, second.path), second

    def _operand(self, node: ast.expr, against: Path | None) -> _Operand:
        match node:
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                parts = [self._operand(item, against) for item in items]
                return _Operand(
                    lambda s: [v for part in parts for v in part.values(s)], is_list=True
                )
            case ast.Call(ast.Name("len"), [argument], []):
                path = Path(_steps(argument), self._scope)
                return _Operand(lambda subject: _length(path, subject))
            case ast.Name(name) if name in _TRUTHS:
                return self._constant(_TRUTHS[name], against)
            case ast.Name(name) if against and any(
                shape.kind == "enum" for shape in against.shapes
            ):
                return self._constant(name, against)
            case ast.Constant(str() | int() | float() as value):
                return self._constant(value, against)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                return self._constant(-value, against)
            case _:
                path = Path(_steps(node), self._scope)
                is_list = path.is_repeated and path.text != "problems"
                return _Operand(path.values, path, is_list)

    def _constant(self, value: Any, against: Path | None) -> _Operand:
        if against is None:
            return _Operand(lambda _: [value])
        if against.is_clock and (seconds := parse_seconds(value)) is not None:
            value = float(seconds)
        values = _as_field_values(value, against)
        if against.is_clock:
            self.clock_readings.append((against.text, values[0]))
        return _Operand(lambda _: values)


def _relation(op: ast.cmpop, paths: list[Path], texts: list[str]) -> Relation:
    """The operator's relation for these fields. A text for which it can never hold is an error."""
    ordering = _ORDERINGS.get(type(op))
    for path in paths:
        if ordering and (path.is_address or all(shape.kind == "enum" for shape in path.shapes)):
            raise UsageError(f"the values of {path.text} have no order; use == or in")
    for path in paths:
        if path.is_address:
            for text in texts:
                _check_address(text, path)
            return is_same_address
        if all(shape.kind in ("any", "time") for shape in path.shapes):
            for text in texts if ordering else ():
                if parse_seconds(text) is None and isinstance(as_number(text), str):
                    raise UsageError(
                        f"{text!r} has no order; compare {path.text} with a number,"
                        ' a time such as "2026-05-01T12:00:00Z" or a duration such as "1.5s"'
                    )
            return by_magnitude(ordering or operator.eq)
    return ordering or operator.eq


def _check_address(text: str, path: Path) -> None:
    address = parse_address(text)
    if address is None:
        raise UsageError(f"{path.text} holds an IP address, so it is never {text!r}")
    if address.port is not None and path.text.endswith("_host"):
        raise UsageError(f"{path.text} has no port; compare {text!r} with {path.text[:3]}")


def _texts_in(node: ast.expr) -> list[str]:
    match node:
        case ast.Constant(str() as text):
            return [text]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [text for item in items for text in _texts_in(item)]
    return []


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple | ast.Set)


def _steps(node: ast.expr) -> list[Step]:
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(parent, name):
            return [*_steps(parent), name]
        case ast.Subscript(parent, ast.Constant(str() | int() as key)):
            return [*_steps(parent), key]
        case ast.Subscript(parent, ast.UnaryOp(ast.USub(), ast.Constant(int() as index))):
            return [*_steps(parent), -index]
        case _:
            raise UsageError(f"'{ast.unparse(node)}' is not allowed; {ALLOWED}")


def _as_field_values(value: Any, path: Path) -> list[Any]:
    """A literal in the forms that the field can take. One that could never match is an error."""
    kinds = {shape.kind for shape in path.shapes}
    names = {name: number for shape in path.shapes for name, number in shape.names.items()}
    if kinds & {"any", "map", "time"}:
        return [value]
    forms: list[Any]
    if isinstance(value, bool):
        forms = [value] if "bool" in kinds else []
    elif isinstance(value, str):
        forms = [value] if "text" in kinds or value in names else []
        forms = forms or [name for name in names if name.lower() == value.lower()]
        if "number" in kinds and not isinstance(number := as_number(value), str):
            forms.append(number)
        if names and not forms:
            raise unknown_name(f"value of {path.text}", value, names)
    else:
        is_numeric = "number" in kinds or any(number is not None for number in names.values())
        named = [name for name, number in names.items() if number == value]
        forms = [value, *named] if is_numeric else []
    if not forms:
        held = {"bool": "true or false", "enum": "a name", "object": "other fields", "text": "text"}
        raise UsageError(
            f"{path.text} holds {held.get(min(kinds), 'a number')}, so it is never {value!r}"
        )
    return forms


def _length(path: Path, subject: Subject) -> list[int]:
    values = path.values(subject)
    if path.is_repeated or len(values) != 1:
        return [len(values)]
    return [len(values[0]) if isinstance(values[0], str | dict) else 1]
