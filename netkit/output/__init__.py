"""Results to the terminal, to a pipe, or to a file. Text from the wire is escaped here only.

`formats` has each output format, and `commands` has each command's own view.
"""
