"""Bytes to values and back, with no I/O. Bytes that break a format raise ValueError."""
