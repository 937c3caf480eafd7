"""`netkit doctor`: why machines do not see each other's games.

`machine` reads one machine's settings, and `probing` measures the network between two. The rest is
a pure function of those facts: `results` states them, `causes` explains them, and `fixes` knows
each system's commands.
"""
