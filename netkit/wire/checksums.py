"""The checksums that a framing can have."""

from binascii import crc_hqx
from collections.abc import Callable
from functools import reduce
from operator import xor
from typing import NamedTuple
from zlib import adler32, crc32


class Algorithm(NamedTuple):
    size: int
    compute: Callable[[bytes], int]


CHECKSUMS = {
    "crc32": Algorithm(4, crc32),
    "adler32": Algorithm(4, adler32),
    "crc16-ccitt-false": Algorithm(2, lambda data: crc_hqx(data, 0xFFFF)),
    "crc16-xmodem": Algorithm(2, lambda data: crc_hqx(data, 0)),
    "sum8": Algorithm(1, lambda data: sum(data) % 256),
    "xor8": Algorithm(1, lambda data: reduce(xor, data, 0)),
}
