"""Probing live Snake programs."""
