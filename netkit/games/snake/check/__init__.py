"""Judging Snake traffic by the rules of the protocol, and probing live programs."""
