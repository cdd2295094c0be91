"""Blenders in processes of their own, each kept for file after file because starting one takes seconds."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from .host import worker_command
from .task import CommandError

REPLY_MARK = b"\x1etether "  # sets a worker's replies apart from all that Blender prints
START_SECONDS = 300
EXIT_SECONDS = 5
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the matrices are small; cores go to --jobs


class FileFailedError(Exception):
    """One file could not be done. The others go on."""


class Blender:
    """A worker process, which answers one request at a time."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            worker_command(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ONE_THREAD | dict(os.environ),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self._last_words: deque[str] = deque(maxlen=3)
        self._ready = False

    @property
    def alive(self) -> bool:
        """Whether the process still runs."""
        return self._process.poll() is None

    def wait_until_ready(self, verbose: bool) -> None:
        """Returns once Blender has started, so that starting never counts against a file's time."""
        if not self._ready:
            try:
                self._reply(START_SECONDS, verbose)
            except FileFailedError as failure:
                raise CommandError("Blender did not start.\n" + ("\n".join(self._last_words) or str(failure))) from None
            self._ready = True

    def ask(self, request: dict[str, Any], timeout: float | None, verbose: bool) -> dict[str, Any]:
        """Sends a request and returns the reply. An error, a crash or a timeout raises FileFailedError."""
        self._last_words.clear()
        with suppress(OSError):  # a dead worker shows as the end of its output
            self._requests.write(json.dumps(request).encode() + b"\n")
            self._requests.flush()
        reply = self._reply(timeout, verbose)
        if "error" in reply:
            raise FileFailedError(reply["error"])
        return reply

    def _reply(self, timeout: float | None, verbose: bool) -> dict[str, Any]:
        late = threading.Event()

        def give_up() -> None:
            late.set()
            self.kill()

        timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), give_up)
        timer.daemon = True
        timer.start()
        try:
            for line in self._output:
                printed, mark, reply = line.partition(REPLY_MARK)
                if text := printed.decode(errors="replace").rstrip():
                    self._last_words.append(text)
                    if verbose:
                        print(text, file=sys.stderr)
                if mark and reply.endswith(b"\n") and not late.is_set():
                    return json.loads(reply)
            status = self._process.wait()
        finally:
            timer.cancel()
        if late.is_set():
            raise FileFailedError(f"It was stopped after {timeout:g} s. Raise --timeout if it needs longer.")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise FileFailedError(f"Blender crashed on it ({cause}). Run it with --verbose to see Blender's output.")

    def kill(self) -> None:
        """Ends the process at once. Any thread may call this."""
        self._process.kill()

    def close(self) -> None:
        """Ends the process, which leaves by itself when its requests run out."""
        with suppress(OSError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self.kill()
        self._process.wait()
        self._output.close()


_idle: deque[Blender] = deque()
_busy: set[Blender] = set()


@contextmanager
def borrow(*, reuse: bool) -> Iterator[Blender]:
    """An idle Blender or a new one. With `reuse` off it serves no one afterwards."""
    try:
        blender = _idle.pop()
    except IndexError:
        blender = Blender()
    if not blender.alive:
        blender.close()
        blender = Blender()
    _busy.add(blender)
    try:
        yield blender
    finally:
        _busy.discard(blender)
        if reuse and blender.alive:
            _idle.append(blender)
        else:
            blender.close()


def close_idle() -> None:
    """Ends the Blenders that wait for work."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


def kill_busy() -> None:
    """Ends the Blenders that are at work, whose files then fail."""
    for blender in _busy.copy():
        blender.kill()
