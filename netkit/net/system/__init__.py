"""What differs between systems: interfaces, routes, firewalls, the terminal and programs."""
