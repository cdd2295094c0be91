"""Runs tasks on a Dask cluster. Each thread of a Dask worker drives one Blender process."""

import asyncio
import logging
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from . import host, process
from .task import CommandError, FileOutcome, FileTask

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 15
SILENCE_SECONDS = 120  # a scheduler that takes longer to answer counts as lost
CHECK_SECONDS = 1  # between two counts of the workers


class Cluster:
    """A connection to a Dask scheduler. Its methods raise CommandError if the scheduler is absent or lost."""

    default_jobs = 1000  # files handed to the scheduler at a time

    def __init__(self, address: str) -> None:
        self._address, self._client = address, _connect(address)
        self._next_check, self._had_workers, self._lost = 0.0, True, False

    def run(self, task: FileTask, draft: Path) -> process.Polling[FileOutcome]:
        """Has a Blender on the cluster do a task and write to `draft`."""
        self._require_connection()
        future = self._client.submit(_run_on_worker, task, draft, pure=False)
        try:
            while not future.done():
                yield
            return future.result()
        except CommandError:
            raise
        except Exception as error:  # noqa: BLE001  # above all, a cluster that lost its workers to this file
            self._require_connection(lost=future.cancelled())
            return FileOutcome(task.input, error=f"Its worker failed ({type(error).__name__}: {error}).")
        finally:
            future.release()

    def wait(self) -> None:
        """Pauses between two polls, and prints a notice whenever the cluster is left with no workers."""
        time.sleep(process.POLL_SECONDS)
        if time.monotonic() < self._next_check:
            return
        self._require_connection()
        try:
            has_workers = bool(self._client.nthreads(callback_timeout=SILENCE_SECONDS))
        except OSError:
            self._require_connection(lost=True)
        if self._had_workers and not has_workers:
            notice = f"the Dask scheduler has no workers. Waiting for one: start it with `dask worker {self._address}`."
            print(f"tether: {notice}", file=sys.stderr, flush=True)
        self._next_check, self._had_workers = time.monotonic() + CHECK_SECONDS, has_workers

    def close(self) -> None:
        """Ends the workers' idle Blenders, and disconnects."""
        logging.disable(logging.ERROR)  # Dask logs a traceback when it is closed while it tries to reconnect
        with suppress(OSError), closing(self._client):
            if not self._lost:
                self._client.run(process.close_idle, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        logging.disable(logging.NOTSET)

    def _require_connection(self, lost: bool = False) -> None:
        if lost or self._client.status != "running":
            self._lost = True
            raise CommandError(
                f"The connection to the Dask scheduler at {self._address} was lost. "
                "Once it is back, add --resume to carry on."
            )


def _connect(address: str) -> "Client":
    if host.executable():
        raise CommandError("Blender has no Dask. For --scheduler, use the `tether` command that pip installs.")
    try:
        import distributed
    except ImportError:
        raise CommandError("--scheduler needs Dask: run `pip install distributed`, here and on the workers.") from None
    try:
        asyncio.run(asyncio.wait_for(_handshake(address), CONNECT_SECONDS))
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CommandError(f"No Dask scheduler answers at {address} ({str(error) or 'it timed out'}).") from None


async def _handshake(address: str) -> None:
    """Dask's client would wait for ever at a port that is open but no scheduler's, such as the dashboard's."""
    from distributed.core import rpc

    async with rpc(address) as scheduler:
        await scheduler.identity()


def _run_on_worker(task: FileTask, draft: Path) -> FileOutcome:
    """Runs in a thread of a Dask worker. Dask can't stop a task that has begun, so this one stops by itself."""
    from distributed import Reschedule, Status, get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]

    def stop_if_cancelled() -> None:
        if state.state == "cancelled" or worker.status in {Status.closing, Status.closed}:
            raise Reschedule  # Dask drops a cancelled task, and gives that of a closing worker to another

    return process.wait_for(process.run_here(task, draft), stop_if_cancelled)
