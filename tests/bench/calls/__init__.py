"""Times calls from Python to tensorops, and to the servers that one might deploy instead."""
