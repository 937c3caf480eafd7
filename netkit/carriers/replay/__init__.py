"""Making recorded clients' conversations again, on new connections."""
