"""Where the files are done: on this machine or on a Dask cluster, both behind the standard `Executor`."""

import asyncio
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice

from . import host, process
from .attempt import attempt
from .task import CommandError, FileOutcome, FileTask

CONNECT_SECONDS = 15
CLUSTER_BACKLOG = 1000  # files handed to a scheduler at a time


def outcomes(tasks: list[FileTask], jobs: int | None, scheduler: str | None) -> Generator[FileOutcome, None, None]:
    """Does the tasks, `jobs` at a time, and yields each outcome as it comes. Closing this abandons the rest."""
    at_a_time = jobs or (CLUSTER_BACKLOG if scheduler else 1)
    waiting = iter(tasks)
    running: dict[Future[FileOutcome], FileTask] = {}
    with _cluster(scheduler) if scheduler else _this_machine(at_a_time) as executor:
        while True:
            running |= {executor.submit(attempt, task): task for task in islice(waiting, at_a_time - len(running))}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield _outcome(future, running.pop(future))


def _outcome(future: Future[FileOutcome], task: FileTask) -> FileOutcome:
    try:
        return future.result()
    except CommandError:
        raise
    except Exception as error:  # noqa: BLE001  # above all, a cluster that lost its workers to this file
        return FileOutcome(task.input, error=f"Its worker failed ({type(error).__name__}: {error}).")


@contextmanager
def _this_machine(jobs: int) -> Iterator[Executor]:
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor
    finally:
        process.kill_busy()
        executor.shutdown(cancel_futures=True)
        process.close_idle()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    if host.executable():
        raise CommandError("Blender has no Dask. For --scheduler, use the `tether` command that pip installs.")
    try:
        import distributed
    except ImportError:
        raise CommandError("--scheduler needs Dask: run `pip install distributed`, here and on the workers.") from None
    try:
        asyncio.run(asyncio.wait_for(_greet(address), CONNECT_SECONDS))
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CommandError(f"No Dask scheduler answers at {address} ({str(error) or 'it timed out'}).") from None
    with client:
        yield client.get_executor(pure=False)
        with suppress(OSError):
            client.run(process.close_idle, on_error="ignore")


async def _greet(address: str) -> None:
    """Dask's client would wait for ever at a port that is open but no scheduler's, such as the dashboard's."""
    from distributed.core import rpc

    async with rpc(address) as scheduler:
        await scheduler.identity()
