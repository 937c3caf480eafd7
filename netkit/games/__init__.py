"""The built-in games. Each has the same files, leaving out those that it does not need."""
