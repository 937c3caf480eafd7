"""The I/O of nodes: on plain sockets, or through each carrier's usual library."""
