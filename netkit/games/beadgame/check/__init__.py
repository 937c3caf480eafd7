"""Judging a BeadGame server, and its players."""
