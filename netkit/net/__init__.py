"""Sockets, interfaces, waiting and the keyboard. Their differences between systems stay here."""
