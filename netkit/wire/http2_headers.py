"""HTTP/2's header blocks (HPACK, RFC 7541), when the capture may lack the earlier ones."""

from collections.abc import Mapping
from typing import NamedTuple

from hpack import Decoder, HPACKError, InvalidTableSizeError, OversizedHeaderListError
from hpack.table import HeaderTable

from netkit.wire.compression import InflationBudget
from netkit.wire.http import MAX_HEAD
from netkit.wire.parsing import LimitError, problem_of

MAX_TABLE = 2**20

_UNKNOWN = (b"", b"")
_BROWSERS_TABLE = 2**16
_MAX_REMEMBERED, _LARGEST_REMEMBERED = 32, 1024


class HeaderBlock(NamedTuple):
    fields: dict[str, str]
    """By lower-case name, with repeats joined. Equal blocks share it, so it must not be changed."""
    unknown: int = 0
    """How many more refer to entries of the table that the capture lacks."""
    size: int = 0
    problems: tuple[str, ...] = ()


class _Table(HeaderTable):
    """Indexes count from the newest entry, so those added since a loss are right all the same."""

    def __init__(self, *, is_whole: bool) -> None:
        super().__init__()
        self._is_whole = is_whole
        self.additions = 0
        if not is_whole:  # entries that its sender has dropped do no harm
            self.maxsize = _BROWSERS_TABLE

    @property
    def size(self) -> int:
        return self._current_size

    def get_by_index(self, index: int) -> tuple[bytes, bytes]:
        if not self._is_whole and index > self.STATIC_TABLE_LENGTH + len(self.dynamic_entries):
            return _UNKNOWN
        return super().get_by_index(index)

    def add(self, name: bytes, value: bytes) -> None:
        self.additions += 1
        super().add(name, value)


class HeaderReader:
    """Reads the header blocks of one direction, in order."""

    def __init__(self, budget: InflationBudget, *, from_start: bool) -> None:
        self._budget = budget
        self._decoder = Decoder(max_header_list_size=MAX_HEAD)
        self._decoder.max_allowed_table_size = MAX_TABLE
        self._begin_table(is_whole=from_start)

    @property
    def held(self) -> int:
        return self._table.size + 2 * _LARGEST_REMEMBERED * len(self._remembered)

    def forget(self) -> None:
        """Go on without the table, since a block that may have changed it was not read."""
        self._begin_table(is_whole=False)

    def read(self, data: bytes) -> HeaderBlock:
        if (block := self._remembered.get(data)) is not None:
            return block
        table = self._table
        before = table.additions, table.maxsize
        try:
            block = self._decode(data)
        except ValueError as error:
            self.forget()
            return HeaderBlock({}, unknown=1, problems=(problem_of(error),))
        # Most calls repeat a block, which means the same until the table changes.
        if (table.additions, table.maxsize) != before or len(self._remembered) == _MAX_REMEMBERED:
            self._remembered.clear()
        elif max(block.size, len(data)) <= _LARGEST_REMEMBERED:
            self._remembered[data] = block
        return block

    def _begin_table(self, *, is_whole: bool) -> None:
        self._table = self._decoder.header_table = _Table(is_whole=is_whole)
        self._remembered: dict[bytes, HeaderBlock] = {}

    def _decode(self, data: bytes) -> HeaderBlock:
        self._budget.credit(len(data))
        self._budget.check()
        try:
            pairs = self._decoder.decode(data, raw=True)
        except OversizedHeaderListError:
            raise LimitError(f"the headers are over the limit of {MAX_HEAD:,} bytes") from None
        except InvalidTableSizeError:
            raise LimitError(f"the header table is over the limit of {MAX_TABLE:,} bytes") from None
        except HPACKError:  # whose text may quote a secret
            raise ValueError("the headers are not valid HPACK") from None
        fields: dict[str, str] = {}
        unknown = size = 0
        for raw_name, raw_value in pairs:
            if not raw_name:  # a value with no name is not shown: it may be a secret
                unknown += 1
                continue
            name, value = _text(raw_name).lower(), _text(raw_value)
            size += len(name) + len(value)
            joint = "; " if name == "cookie" else ", "
            fields[name] = fields[name] + joint + value if name in fields else value
        self._budget.charge(size)
        return HeaderBlock(fields, unknown, size)


def status_code(fields: Mapping[str, str]) -> int | None:
    status = fields.get(":status", "")
    return int(status) if len(status) == 3 and status.isdecimal() else None


def _text(value: bytes) -> str:
    return value.decode(errors="backslashreplace")
