"""Turns Ctrl-C and the other requests to stop into an exception, so that the command can clean up and report."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

# Windows lacks SIGHUP, and alone has SIGBREAK.
STOP_SIGNALS = [each for each in signal.Signals if each.name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}]

_received: list[int] = []
_deferring = False


class Interrupted(KeyboardInterrupt):
    """A signal asked the command to stop. `status` is the shell's exit status for it: 128 plus its number."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.status = 128 + number


def _handle(number: int, frame: FrameType | None) -> None:
    _received.append(number)
    if len(_received) == 1 and not _deferring:  # a repeated signal must not cut the clean-up short
        raise Interrupted(number)


@contextmanager
def caught() -> Iterator[None]:
    """Raises Interrupted in the block at the first stop signal.

    This also takes SIGINT over from Blender, which in background mode keeps it from Python. A signal that the caller
    ignores, as `nohup` does SIGHUP, stays ignored.
    """
    _received.clear()
    with ExitStack() as restore:
        with suppress(ValueError):  # only the main thread can handle signals
            for number in STOP_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:
                    restore.callback(signal.signal, number, signal.signal(number, _handle) or signal.SIG_DFL)
        yield


@contextmanager
def deferred() -> Iterator[None]:
    """Lets the block finish, and only then raises Interrupted for a signal that arrived during it."""
    global _deferring  # noqa: PLW0603  # signal handlers belong to the whole process
    earlier, _deferring = bool(_received), True
    try:
        yield
    finally:
        _deferring = False
        if _received and not earlier:  # also in place of an error, which the signal may have caused in a worker
            raise Interrupted(_received[0])
