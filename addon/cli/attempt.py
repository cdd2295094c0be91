"""One file from start to finish. A thread of the command runs this, or a thread of a Dask worker."""

import time
from dataclasses import asdict
from pathlib import Path

from . import outputs, process
from .inputs import SUFFIXES
from .process import FileFailedError
from .task import FileOutcome, FileTask

MAX_GIBIBYTES = {"bake": 32, "clean": 1}


def attempt(task: FileTask) -> FileOutcome:
    """Does the task in a Blender of its own. Whatever goes wrong with the file is in the outcome, never raised."""
    source, started = Path(task.input), time.perf_counter()
    try:
        _check_input(source, task.options.command)
        made_from = outputs.ingredients(task)
        # A file's scripts can leave handlers and driver functions behind, which must not reach the next file.
        with process.borrow(reuse=not task.options.run_scripts) as blender:
            blender.wait_until_ready(task.verbose)
            started = time.perf_counter()
            with outputs.draft_of(Path(task.output)) as draft:
                request = {"input": task.input, "output": str(draft), "options": asdict(task.options)}
                reply = blender.ask(request, task.timeout, task.verbose)
        outcome = FileOutcome(task.input, task.output, seconds=time.perf_counter() - started, **reply)
        outputs.write_receipt(task, made_from, outcome)
    except FileFailedError as failure:
        error = str(failure)
    except OSError as failure:
        error = f"{task.output} could not be written: {failure.strerror}."
    else:
        return outcome
    return FileOutcome(task.input, error=error, seconds=time.perf_counter() - started)


def _check_input(source: Path, command: str) -> None:
    kinds = " or ".join(SUFFIXES[command])
    try:
        if source.is_dir():
            raise FileFailedError(f"This folder holds no {kinds} file.")
        if not source.is_file():
            raise FileFailedError(f"There is no such {kinds} file.")
        source.open("rb").close()
    except OSError as failure:
        raise FileFailedError(f"It can't be read: {failure.strerror}.") from None
    if source.suffix.lower() not in SUFFIXES[command]:
        raise FileFailedError(f"`tether {command}` takes {kinds} files.")
    if source.stat().st_size > MAX_GIBIBYTES[command] << 30:
        raise FileFailedError(f"It is larger than the limit of {MAX_GIBIBYTES[command]} GiB. Split it.")
