"""Errors for bad input. An unreachable goal is not an error: the result reports its miss."""

import difflib
from collections.abc import Iterable


class TetherError(Exception):
    """Base of every error that Tether raises. The message names the cause and the remedy."""


class SkeletonError(TetherError):
    """A bone, a joint or a pose is not usable."""


class GoalError(TetherError):
    """A goal or its target is not usable."""


class SolverError(TetherError):
    """The chosen solver or its options do not support the problem."""


def suggestions(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to a wrong one."""
    nearest = difflib.get_close_matches(str(name), list(choices), n=6, cutoff=0)
    return "Choose one such as " + ", ".join(f'"{choice}"' for choice in nearest) + "."
