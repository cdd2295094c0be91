"""Runs many tasks at a time from one loop, on this machine or on a Dask cluster."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice

from . import process, signals
from .attempt import attempt
from .cluster import Cluster
from .task import FileOutcome, FileTask


class ThisMachine:
    """Runs tasks in local Blender processes. `cluster.Cluster` has the same members."""

    default_jobs = 1
    run = staticmethod(process.run_here)
    close = staticmethod(process.close_idle)

    def wait(self) -> None:
        """Pauses between two polls."""
        time.sleep(process.POLL_SECONDS)


def run(tasks: list[FileTask], jobs: int | None, address: str | None, record: Callable[[FileOutcome], None]) -> None:
    """Does the tasks, `jobs` at a time, and calls `record` as each one ends. An exception cancels the rest."""
    with closing(Cluster(address) if address else ThisMachine()) as executor:
        waiting = (attempt(task, executor.run) for task in tasks)
        running: list[process.Polling[FileOutcome]] = []
        try:
            while running := [*running, *islice(waiting, (jobs or executor.default_jobs) - len(running))]:
                with signals.deferred():  # an output that takes its name is always recorded
                    ended = [work for work in running if _advance(work, record)]
                running = [work for work in running if work not in ended]
                if not ended:
                    executor.wait()
        finally:
            for work in running:
                work.close()


def _advance(work: process.Polling[FileOutcome], record: Callable[[FileOutcome], None]) -> bool:
    """Polls one task. If it has ended, records its outcome and returns True."""
    try:
        next(work)
    except StopIteration as end:
        record(end.value)
        return True
    return False
