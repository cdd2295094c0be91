"""`python -m tether_ik.cli` is the `tether` command."""

import sys

from .main import main

sys.exit(main())
