"""Starts the one process that compiles the kernels, `ikcore/precompile.py`.

Each attempt has a numbered log beside the cache's file. Creating the next log is the lock, since only one process can
succeed. The compiling process keeps touching its log, so a log that has gone quiet is an attempt that has ended.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_QUIET_SECONDS = 30
_POLL_SECONDS = 0.1
_ATTEMPTS_A_WEEK, _WEEK = 3, 7 * 86400

_started: dict[Path, "subprocess.Popen[bytes]"] = {}


def start(file: Path) -> None:
    """Has `file` compiled at low priority, unless that is under way or has failed too often. It does not wait."""
    with suppress(OSError):
        ages = _ages(file)
        if file not in _started and not _under_way(ages) and sum(age < _WEEK for age in ages) < _ATTEMPTS_A_WEEK:
            _attempt(file, len(ages), urgent=False)


def wait(file: Path) -> None:
    """Returns once `file` exists, or this process has tried in vain to have it compiled."""
    with suppress(OSError):
        while not file.exists() and file not in _started:
            if _under_way(ages := _ages(file)):
                time.sleep(_POLL_SECONDS)
            else:
                _attempt(file, len(ages), urgent=True)
        if file in _started:
            _started[file].wait()


def _log(file: Path, number: int) -> Path:
    return file.with_name(f"attempt-{number + 1}.log")


def _ages(file: Path) -> list[float]:
    """The seconds since each attempt's last sign of life."""
    ages: list[float] = []
    while (log := _log(file, len(ages))).exists():
        ages.append(abs(time.time() - log.stat().st_mtime))
    return ages


def _under_way(ages: list[float]) -> bool:
    return bool(ages) and ages[-1] < _QUIET_SECONDS


def _attempt(file: Path, number: int, urgent: bool) -> None:
    if "python" not in Path(sys.executable or "").name.lower():
        raise OSError("This program embeds Python, and has no interpreter to start.")
    file.parent.mkdir(parents=True, exist_ok=True)
    script, package = Path(__file__).parents[1] / "precompile.py", __name__.rsplit(".", 2)[0]
    # Blender adds an extension's wheels to the path, so the interpreter alone would not find numba.
    path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    settings = {"PYTHONPATH": path, "TETHER_CACHE": str(file.parents[1]), "TETHER_KERNELS": ""}
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | (0 if urgent else subprocess.BELOW_NORMAL_PRIORITY_CLASS)
    with suppress(FileExistsError), _log(file, number).open("xb") as log:
        _started[file] = process = subprocess.Popen(
            [sys.executable, "-P", script, package, log.name],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | settings,
            start_new_session=True,  # it outlives a short command, and a Ctrl-C
            creationflags=flags,
        )
        if sys.platform != "win32" and not urgent:
            os.setpriority(os.PRIO_PROCESS, process.pid, min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19))
