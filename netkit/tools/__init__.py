"""One module or package for each command. They return results, and print nothing."""
