"""The probes that `doctor HOST` (the client) and `doctor --listen` (the listener) exchange."""
