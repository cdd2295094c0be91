"""Where the compiled kernels are kept."""

import hashlib
from functools import cache
from pathlib import Path

_COMPILED = ("goals", "kinematics", "layout", "limits", "pose", "solvers", "step", "vectors")


@cache
def cache_folder() -> Path:
    """A folder for this version of the kernels. numba itself notices a change only in the file of an entry point."""
    here = Path(__file__).parent
    digest = hashlib.sha256(b"".join((here / f"{name}.py").read_bytes() for name in _COMPILED))
    return Path.home() / ".cache" / "tether-ik" / digest.hexdigest()[:16]
