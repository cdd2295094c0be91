"""`python -m tether_ik.cli` is the `tether` command."""

from .main import run

run()
