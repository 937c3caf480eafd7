"""The status with which a gRPC call ends, and its metadata."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

NAMES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND"),
    *("ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"),
    *("ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"),
    "UNAUTHENTICATED",
)
# As gRPC's own clients read an answer that has no status.
_BY_HTTP_STATUS = {400: "INTERNAL", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}
_BY_HTTP_STATUS |= {404: "UNIMPLEMENTED"} | dict.fromkeys((429, 502, 503, 504), "UNAVAILABLE")
_BY_RESET = {
    "CANCEL": "CANCELLED",
    "REFUSED_STREAM": "UNAVAILABLE",
    "ENHANCE_YOUR_CALM": "RESOURCE_EXHAUSTED",
    "INADEQUATE_SECURITY": "PERMISSION_DENIED",
}
_NOT_METADATA = frozenset(
    (
        *("host", "te", "user-agent", "date", "trailer", "content-type", "content-length"),
        *("accept-encoding", "transfer-encoding", "content-encoding", "connection"),
        *("grpc-status", "grpc-message", "grpc-encoding", "grpc-accept-encoding", "grpc-timeout"),
    )
)


class GrpcStatus(NamedTuple):
    code: int
    message: str = ""
    is_sent: bool = True
    """False if it only follows from what HTTP did."""

    @property
    def name(self) -> str:
        return NAMES[self.code] if self.code < len(NAMES) else f"code {self.code}"

    def __str__(self) -> str:
        return f"{self.name}: {self.message}" if self.message else self.name


def implied(name: str, reason: str) -> GrpcStatus:
    return GrpcStatus(NAMES.index(name), reason, is_sent=False)


def status_in(headers: Mapping[str, str], http_status: int | None) -> GrpcStatus:
    """The status of a response that has ended with these headers or trailers."""
    code = headers.get("grpc-status", "")
    if code.isascii() and code.isdecimal() and len(code) < 10:
        return GrpcStatus(int(code), unquote(headers.get("grpc-message", "")))
    if http_status in (200, None):
        return implied("UNKNOWN", "the answer has no gRPC status")
    name = _BY_HTTP_STATUS.get(http_status or 0, "UNKNOWN")
    return implied(name, f"the answer has HTTP status {http_status}, and no gRPC status")


def status_of_reset(error: str, sender: str) -> GrpcStatus:
    return implied(_BY_RESET.get(error, "INTERNAL"), f"the {sender} reset the stream ({error})")


def metadata_in(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that the application added."""
    return {k: v for k, v in headers.items() if k not in _NOT_METADATA and not k.startswith(":")}


def web_trailers(data: bytes) -> dict[str, str]:
    """The trailers that gRPC-Web sends in the body."""
    lines = (line.partition(":") for line in data.decode(errors="backslashreplace").split("\n"))
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
