"""Runs tasks on a Dask cluster. Each thread of a Dask worker drives one Blender process."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import host, process
from .attempt import Runner
from .task import CommandError, FileOutcome, FileTask

CONNECT_SECONDS = 15


@contextmanager
def connect(address: str) -> Iterator[Runner]:
    """Connects to a scheduler, and yields the function that runs a task there."""
    if host.executable():
        raise CommandError("Blender has no Dask. For --scheduler, use the `tether` command that pip installs.")
    try:
        import distributed
    except ImportError:
        raise CommandError("--scheduler needs Dask: run `pip install distributed`, here and on the workers.") from None
    try:
        asyncio.run(asyncio.wait_for(_handshake(address), CONNECT_SECONDS))
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CommandError(f"No Dask scheduler answers at {address} ({str(error) or 'it timed out'}).") from None

    def run(task: FileTask, draft: Path) -> process.Polling[FileOutcome]:
        future = client.submit(_run_on_worker, task, draft, pure=False)
        while not future.done():
            yield
        try:
            return future.result()
        except CommandError:
            raise
        except Exception as error:  # noqa: BLE001  # above all, a cluster that lost its workers to this file
            return FileOutcome(task.input, error=f"Its worker failed ({type(error).__name__}: {error}).")

    with client:
        yield run
        with suppress(OSError):
            client.run(process.close_idle, on_error="ignore")


def _run_on_worker(task: FileTask, draft: Path) -> FileOutcome:
    return process.wait_for(process.run_here(task, draft))


async def _handshake(address: str) -> None:
    """Dask's client would wait for ever at a port that is open but no scheduler's, such as the dashboard's."""
    from distributed.core import rpc

    async with rpc(address) as scheduler:
        await scheduler.identity()
