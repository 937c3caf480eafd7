"""A carrier."""
