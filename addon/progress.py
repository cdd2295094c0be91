"""Jobs: long work that reports its progress and can be cancelled.

A job is an `ikcore.steps.Steps`: a generator that yields its progress, from 0 to 1, and returns its result. Closing
it cancels it, and a job that fails or is cancelled leaves the scene unchanged. The interface waits for each step, so
steps should be short.

Operators import this module when the add-on is enabled, so it loads `ikcore` only once a job runs.
"""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Job: TypeAlias = Generator[float, None, T]


def run(job: Job[T]) -> T:
    """Runs a job to its end and returns its result."""
    from .core import ikcore

    return ikcore.steps.run(job)


def stage(job: Job[T], start: float, end: float) -> Job[T]:
    """Runs `job` as part of a larger one, with its progress mapped to the range from `start` to `end`."""
    from .core import ikcore

    return ikcore.steps.stage(job, start, end)
