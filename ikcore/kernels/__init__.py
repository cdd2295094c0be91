"""The solver's inner loop, compiled by numba. The numpy code in `ikcore.solver` is the reference.

Importing this package does not import numba.
"""

import os
from functools import cache
from importlib import import_module
from types import ModuleType


@cache
def _imported() -> ModuleType | None:
    try:
        return import_module(".solvers", __name__)
    except ImportError:
        return None


def load() -> ModuleType | None:
    """The compiled solvers, or None if numpy is to be used."""
    return None if os.environ.get("TETHER_KERNELS") == "off" else _imported()
