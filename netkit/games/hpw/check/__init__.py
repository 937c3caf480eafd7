"""Judging H.P.W traffic, and provoking a live lobby."""
