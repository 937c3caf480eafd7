"""How each command shows its own results."""
