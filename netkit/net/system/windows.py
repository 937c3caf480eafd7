"""The calls to Windows that Python's library lacks."""

import ctypes
import socket
import struct
from typing import Any, NamedTuple

_dlls: Any = getattr(ctypes, "windll", None)

# From mstcpip.h.
_SIO_TCP_INITIAL_RTO = 0x98000011
_UNSPECIFIED_RTT, _NO_RETRANSMISSIONS = 0xFFFF, 0xFE
# The Description and Type of netioapi.h's MIB_IF_ROW2, which begins with the interface's LUID.
_INTERFACE_ROW = struct.Struct("542x514s72xI220x")


class AdapterDriver(NamedTuple):
    description: str
    """The maker's name for it. The adapter's own name is translated, and users change it."""
    iana_type: int


def driver_of(interface_name: str) -> AdapterDriver | None:
    row, helper = ctypes.create_string_buffer(_INTERFACE_ROW.size), _dlls.iphlpapi
    if helper.ConvertInterfaceAliasToLuid(interface_name, row) or helper.GetIfEntry2(row):
        return None
    description, iana_type = _INTERFACE_ROW.unpack(row.raw)
    return AdapterDriver(description.decode("utf-16-le", "replace").partition("\0")[0], iana_type)


def limit_syn_retransmissions(sock: socket.socket, count: int) -> None:
    """Windows before 10 version 1709 refuses a count of 0, and keeps its own."""
    value = struct.pack("HBx", _UNSPECIFIED_RTT, count or _NO_RETRANSMISSIONS)
    handle, code = ctypes.c_size_t(sock.fileno()), ctypes.c_uint32(_SIO_TCP_INITIAL_RTO)
    returned = ctypes.byref(ctypes.c_uint32())
    _dlls.ws2_32.WSAIoctl(handle, code, value, len(value), None, 0, returned, None, None)


def use_fine_timers() -> None:
    """Have this process's waits end within 1 ms of their time, and not within 15.6 ms."""
    _dlls.winmm.timeBeginPeriod(1)
