"""The command line on files, against NumPy scripts."""
