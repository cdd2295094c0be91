"""Runs many tasks at a time from one loop, on this machine or on a Dask cluster."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import islice

from . import cluster, process
from .attempt import attempt
from .task import FileOutcome, FileTask

CLUSTER_BACKLOG = 1000  # files handed to a scheduler at a time


def run(tasks: list[FileTask], jobs: int | None, address: str | None, record: Callable[[FileOutcome], None]) -> None:
    """Does the tasks, `jobs` at a time, and calls `record` as each one ends. An exception cancels the rest."""
    at_a_time = jobs or (CLUSTER_BACKLOG if address else 1)
    with cluster.connect(address) if address else nullcontext(process.run_here) as runner:
        waiting = (attempt(task, runner) for task in tasks)
        running: list[process.Polling[FileOutcome]] = []
        try:
            while running := [*running, *islice(waiting, at_a_time - len(running))]:
                for work in running.copy():
                    try:
                        next(work)
                    except StopIteration as end:
                        running.remove(work)
                        record(end.value)
                time.sleep(process.POLL_SECONDS)
        finally:
            for work in running:
                work.close()
            process.close_idle()
