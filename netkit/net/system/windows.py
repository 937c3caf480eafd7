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
# Full access for the system, administrators and the owner, and nothing inherited from the folder.
_OWNER_ONLY = "D:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;OW)"
_SECURITY_ATTRIBUTES = struct.Struct("IPi0P")
_CREATE_NEW, _INVALID_HANDLE = 1, -1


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


def create_private(path: str) -> bool:
    """Create an empty file that other users cannot open, and return whether that succeeded."""
    descriptor, kernel = ctypes.c_void_p(), _dlls.kernel32
    _dlls.advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        _OWNER_ONLY, 1, ctypes.byref(descriptor), None
    )
    attributes = _SECURITY_ATTRIBUTES.pack(_SECURITY_ATTRIBUTES.size, descriptor.value or 0, False)
    handle: int = kernel.CreateFileW(path, 0, 0, attributes, _CREATE_NEW, 0, None)
    kernel.LocalFree(descriptor)
    return handle != _INVALID_HANDLE and bool(kernel.CloseHandle(ctypes.c_void_p(handle)))


def limit_syn_retransmissions(sock: socket.socket, count: int) -> None:
    """Windows before 10 version 1709 refuses a count of 0, and keeps its own."""
    value = struct.pack("HBx", _UNSPECIFIED_RTT, count or _NO_RETRANSMISSIONS)
    handle, code = ctypes.c_size_t(sock.fileno()), ctypes.c_uint32(_SIO_TCP_INITIAL_RTO)
    returned = ctypes.byref(ctypes.c_uint32())
    _dlls.ws2_32.WSAIoctl(handle, code, value, len(value), None, 0, returned, None, None)


def use_fine_timers() -> None:
    """Have this process's waits end within 1 ms of their time, and not within 15.6 ms."""
    _dlls.winmm.timeBeginPeriod(1)
