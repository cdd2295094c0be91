"""The solver's inner loop, compiled by numba. The numpy code in `ikcore.solver` is the reference.

This module decides which of the two a solve uses. A process starts with numpy, and turns to the kernels between jobs,
once the time that they would have saved, the coming job included, exceeds the time that loading them takes. If the
cache lacks them then, another process compiles them, and numpy goes on serving.

The environment variable `TETHER_KERNELS` overrides that: `off` is always numpy, and `wait` is always the kernels.
Importing this package does not import numba.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from . import cache, compiler

_LOAD_SECONDS = 0.5
_SAVED_A_JOB, _SAVED_A_FRAME = 1e-3, 5e-4  # in seconds. Estimates, since a clock would make results depend on timing


@dataclass
class _State:
    solvers: ModuleType | None = None
    unavailable: bool = False  # numba is missing, or waiting has failed
    forgone: float = 0.0  # the seconds that the kernels would have saved so far
    jobs: int = 0  # how many are open
    undecided: tuple[int, bool] | None = None  # the outermost job's arguments, until it first asks for the kernels


_state = _State()


@contextmanager
def job(frames: int, *, hurried: bool = False) -> Iterator[None]:
    """Keeps all the solves in the block on one path. A job inside another is a part of it.

    Args:
        frames: About how many frames it solves.
        hurried: Whether it has no time to load the kernels. See `catch_up`.
    """
    if not _state.jobs:
        _state.undecided = frames, hurried
    _state.jobs += 1
    try:
        yield
    finally:
        _state.jobs -= 1
        if not _state.jobs:
            _state.undecided = None


def load() -> ModuleType | None:
    """The compiled solvers, or None if numpy is to be used. Only a model that the kernels cover should ask."""
    mode = os.environ.get("TETHER_KERNELS")
    if mode == "off":
        return None
    if mode == "wait":
        wait_for_kernels()
    elif _state.undecided:
        (frames, hurried), _state.undecided = _state.undecided, None
        _state.forgone += _SAVED_A_JOB + _SAVED_A_FRAME * frames
        if not hurried:
            _load_if_it_pays()
    return _state.solvers


def catch_up() -> None:
    """Loads the kernels if hurried jobs have put that off. Call it where a short pause disturbs nobody."""
    if not _state.jobs:
        _load_if_it_pays()


def wait_for_kernels() -> bool:
    """Loads the solver's compiled inner loop now, so that every later solve uses it.

    Without this call a process starts with numpy, and changes over once that saves time. The two agree to the solver's
    tolerance. Call it before timing anything, or where results must be the same to the last digit. The first call on a
    machine waits for the compilation, which takes about half a minute.

    Returns:
        Whether the kernels are in use. They are not if numba is missing, the cache cannot be written, or the
        environment variable `TETHER_KERNELS` is `off`.
    """
    if os.environ.get("TETHER_KERNELS") == "off":
        return False
    if not _restore() and not _state.unavailable:
        compiler.wait(cache.file())
        _state.unavailable = not _restore()
    return _state.solvers is not None


def use_uncompiled() -> ModuleType:
    """Makes this process compile each entry point at its first call. Only `ikcore.precompile` does."""
    _state.solvers = import_module(".solvers", __name__)
    return _state.solvers


def _load_if_it_pays() -> None:
    if _state.forgone >= _LOAD_SECONDS and not _restore() and not _state.unavailable:
        compiler.start(cache.file())


def _restore() -> bool:
    """Loads the kernels if the cache has them. Returns whether they are loaded."""
    if _state.solvers or _state.unavailable:
        return not _state.unavailable
    try:
        if code := cache.read():
            solvers = import_module(".solvers", __name__)
            import_module(".jit", __name__).restore(code)
            _state.solvers = solvers
    except Exception:  # noqa: BLE001  # a missing or broken numba fails in many ways, and numpy can always serve
        _state.unavailable = True
    return _state.solvers is not None
