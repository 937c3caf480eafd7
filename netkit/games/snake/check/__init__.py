"""Judging Snake traffic by the rules of the protocol, and provoking traffic worth judging."""
