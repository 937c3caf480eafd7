"""Provoking live Snake programs."""
