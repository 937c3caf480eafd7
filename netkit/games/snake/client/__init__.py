"""Snake's clients."""
