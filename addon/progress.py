"""Long work that can be watched and cancelled.

A job is a generator. It yields its progress, from 0 to 1, and returns its result. Closing it cancels it, and a job
that fails or is cancelled leaves the scene as it found it.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Job: TypeAlias = Generator[float, None, T]
Progress: TypeAlias = Callable[[float], None]

POLL_SECONDS = 0.02

_unwatched = ContextVar("unwatched", default=False)


class _CancelledError(Exception):
    """Unwinds a worker whose job was closed."""


def run(job: Job[T]) -> T:
    """Runs a job to its end, all in the calling thread, and returns its result."""
    token = _unwatched.set(True)
    try:
        with closing(job):
            while True:
                next(job)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        _unwatched.reset(token)


def stage(job: Job[T], start: float, end: float) -> Job[T]:
    """Runs `job` as the part of a larger one that lies between the shares `start` and `end`."""
    with closing(job):
        while True:
            try:
                share = next(job)
            except StopIteration as done:
                result: T = done.value
                return result
            yield start + (end - start) * share


def compute(work: Callable[[Progress], T]) -> Job[T]:
    """Turns a computation into a job, by running it in a thread while the interface stays alive.

    Args:
        work: Must not touch Blender. It is given a function to call with its progress, which raises once the job
            has been cancelled.
    """
    if _unwatched.get():
        return work(lambda share: None)
    latest, cancelled = 0.0, False

    def progress(share: float) -> None:
        nonlocal latest
        if cancelled:
            raise _CancelledError
        latest = share

    from concurrent.futures import ThreadPoolExecutor, wait  # late: the operators import this module at the start

    pool = ThreadPoolExecutor(max_workers=1, thread_name_prefix="tether")
    try:
        future = pool.submit(work, progress)
        while not wait([future], POLL_SECONDS).done:
            yield latest
        return future.result()
    finally:
        cancelled = True
        pool.shutdown(wait=False)
