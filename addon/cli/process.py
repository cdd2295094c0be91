"""Worker processes. Each is a Blender that is reused for many files, because starting one takes seconds.

Blender forbids Python threads, so nothing here waits for a reply. A function that would wait is a `Polling`
generator, and one loop advances any number of them in turn.
"""

import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import IO, TypeAlias, TypeVar, cast

from . import guard
from .host import worker_command
from .task import CommandError, FileOutcome, FileTask, Json

T = TypeVar("T")
Polling: TypeAlias = Generator[None, None, T]  # yields until its result is ready; closing it cancels the work

POLL_SECONDS = 0.01
START_SECONDS = 300
EXIT_SECONDS = 5
REPLY_PREFIX = b"\x1etether "  # tells a worker's replies from Blender's own output
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the matrices are small; cores go to --jobs


class Blender:
    """A worker process, which answers one request at a time."""

    def __init__(self) -> None:
        environment = ONE_THREAD | dict(os.environ)
        self._process = subprocess.Popen(worker_command(), stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment)
        watchdog = [sys.executable, "-I", "-S", guard.__file__, str(self._process.pid)]
        self._guard = subprocess.Popen(watchdog, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self._partial_line = b""
        self._last_lines: deque[str] = deque(maxlen=3)
        self._busy = True

    @property
    def idle(self) -> bool:
        """Whether the process is running and waits for a request."""
        return not self._busy and self._process.poll() is None

    def start(self, verbose: bool) -> Polling[None]:
        """Waits until Blender has loaded, and raises CommandError if it fails to."""
        if self._busy and (reply := (yield from self._reply(START_SECONDS, verbose))):
            raise CommandError("Blender did not start.\n" + ("\n".join(self._last_lines) or reply["error"]))

    def ask(self, request: Json, timeout: float | None, verbose: bool) -> Polling[Json]:
        """Sends a request and returns the reply, which is `{"error": message}` after a failure, crash or timeout."""
        self._busy = True
        with suppress(OSError):  # `_reply` reports a dead worker
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        return (yield from self._reply(timeout or math.inf, verbose))

    def _reply(self, timeout: float, verbose: bool) -> Polling[Json]:
        deadline = time.monotonic() + timeout
        while True:
            status = self._process.poll()  # before reading, so that a dead worker's last output is not lost
            received = _read_available(self._output.fileno())
            *lines, self._partial_line = (self._partial_line + received).split(b"\n")
            if replies := [reply for line in lines if (reply := self._take(line, verbose))]:
                self._busy = False
                return json.loads(replies[0])
            if status is not None and not received:
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                return {"error": f"Blender crashed on it ({cause}). Run it with --verbose to see Blender's output."}
            if time.monotonic() > deadline:
                return {"error": f"It was stopped after {timeout:g} s. Raise --timeout if it needs longer."}
            yield

    def _take(self, line: bytes, verbose: bool) -> bytes:
        """Logs Blender's own part of a line, and returns the reply in it, if any."""
        printed, _, reply = line.partition(REPLY_PREFIX)
        if text := printed.decode(errors="replace").rstrip():
            self._last_lines.append(text)
            if verbose:
                print(text, file=sys.stderr)
        return reply

    def close(self) -> None:
        """Ends the process: a busy one is killed, and an idle one exits at the end of its input."""
        self._guard.kill()
        self._guard.communicate()
        with suppress(OSError, subprocess.TimeoutExpired):
            self._requests.close()
            self._process.wait(0 if self._busy else EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._output.close()


def _read_available(pipe: int) -> bytes:
    """Reads what a pipe holds, without blocking."""
    if sys.platform == "win32":  # `select` takes only sockets there, and `os.set_blocking` needs Python 3.12
        import _winapi
        import msvcrt

        with suppress(BrokenPipeError):
            return os.read(pipe, _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0])
        return b""
    return os.read(pipe, 1 << 16) if select.select([pipe], [], [], 0)[0] else b""


_idle: deque[Blender] = deque()  # `pop` and `append` are atomic, which the threads of a Dask worker need


def run_here(task: FileTask, destination: Path) -> Polling[FileOutcome]:
    """Has a Blender on this machine do a task and write to `destination`. Its start-up is not timed."""
    blender = _idle_or_new()
    try:
        yield from blender.start(task.verbose)
        started = time.perf_counter()
        request = {"input": task.input, "output": str(destination), "options": vars(task.options)}
        reply = yield from blender.ask(request, task.timeout, task.verbose)
        return FileOutcome(task.input, task.output, seconds=time.perf_counter() - started, **reply)
    finally:
        # A file's scripts can leave handlers and driver functions behind, which must not reach the next file.
        if blender.idle and not task.options.run_scripts:
            _idle.append(blender)
        else:
            blender.close()


def _idle_or_new() -> Blender:
    with suppress(IndexError):
        while not (blender := _idle.pop()).idle:
            blender.close()
        return blender
    try:
        return Blender()
    except OSError as error:
        raise CommandError(f"Blender did not start: {error}.") from None


def close_idle() -> None:
    """Ends the Blenders that wait for work."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


def wait_for(work: Polling[T], check: Callable[[], None] = lambda: None) -> T:
    """Polls one piece of work and returns its result. `check` runs before each poll, and cancels it by raising."""
    with closing(work):
        while True:
            check()
            try:
                next(work)
            except StopIteration as end:
                return end.value
            time.sleep(POLL_SECONDS)
