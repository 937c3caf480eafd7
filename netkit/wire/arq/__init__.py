"""Automatic repeat request: what KCP and ENet share in making UDP reliable."""
