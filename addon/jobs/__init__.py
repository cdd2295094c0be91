"""The work behind the operators and the command line: plain functions that report their progress."""
