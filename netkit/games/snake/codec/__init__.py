"""Snake's messages and numbers, in each revision."""
