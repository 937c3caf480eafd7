"""Judging a Duxit server, and its clients."""
