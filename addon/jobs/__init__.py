"""The work behind the operators and the command line, as plain functions. Long ones are jobs: see `progress`."""
