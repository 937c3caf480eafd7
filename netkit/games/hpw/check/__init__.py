"""Judging H.P.W traffic, and probing a live lobby."""
