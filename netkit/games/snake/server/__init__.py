"""Snake's servers: the master, a player that can become one, and a fake."""
