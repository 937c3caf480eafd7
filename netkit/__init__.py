"""Discover, ping, drive, replay and decode networked games in their own protocols."""

__version__ = "0.2.0"
