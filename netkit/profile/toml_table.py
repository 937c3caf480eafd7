"""Reading a TOML table strictly, so that a mistake is an error that names the key."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from netkit.errors import UsageError, unknown_name
from netkit.wire.hex import parse_hex

T = TypeVar("T")

_KINDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    dict: "a table",
    bool: "true or false",
}


class TomlTable:
    def __init__(self, values: Mapping[str, Any], place: str, keys: Collection[str]) -> None:
        self._values = values
        self._prefix = f"{place}." if place else ""
        for key in values:
            if key not in keys:
                raise unknown_name("key", self._prefix + key, (self._prefix + k for k in keys))

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def is_table(self, key: str) -> bool:
        return isinstance(self._values.get(key), dict)

    def table(self, key: str, keys: Collection[str] | None = None) -> "TomlTable":
        """The table under a key, which is empty if it is absent. It may have any key by default."""
        values = self.get(key, dict) or {}
        return TomlTable(values, self._prefix + key, values if keys is None else keys)

    def get(self, key: str, kind: type[T]) -> T | None:
        return self._checked(key, self._values[key], kind) if key in self else None

    def require(self, key: str, kind: type[T]) -> T:
        if key not in self:
            raise self.error(key, "is missing")
        return self._checked(key, self._values[key], kind)

    def several(self, key: str, kind: type[T]) -> list[T]:
        """A list, or one value in place of a list of one."""
        values = self._values.get(key, [])
        return [
            self._checked(key, v, kind) for v in (values if isinstance(values, list) else [values])
        ]

    def choice(self, key: str, choices: Mapping[str, T], default: str | None = None) -> T:
        name = self.require(key, str).lower() if key in self or default is None else default
        if name not in choices:
            raise unknown_name(self._prefix + key, name, choices)
        return choices[name]

    def hex(self, key: str) -> bytes:
        text = self.require(key, str)
        try:
            return parse_hex(text)
        except UsageError as error:
            raise self.error(key, f"must be hex: {error}") from None

    def error(self, key: str, complaint: str) -> UsageError:
        return UsageError(f"{self._prefix}{key} {complaint}")

    def _checked(self, key: str, value: Any, kind: type[T]) -> T:
        if type(value) is int and not -(2**63) <= value < 2**64:
            raise self.error(key, "is too large a number")
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind:
            raise self.error(key, f"must be {_KINDS[kind]}, not {value!r}")
        return value
