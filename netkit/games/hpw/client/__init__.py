"""H.P.W's clients."""
