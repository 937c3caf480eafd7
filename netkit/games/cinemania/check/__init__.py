"""Judging Cinemania's states, and the server that keeps them."""
