"""State machines that are told the time, and the data that they exchange. No I/O."""
