"""Turning the facts that protocols report into the figures of `stats` and `watch`."""
