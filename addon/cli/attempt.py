"""One file from start to finish: check the input, run the task, rename the draft, write the receipt.

The renaming happens in the command's own process, also for a cluster. No output can therefore appear after the command
has ended, and the report always agrees with the folder.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ..scene.io.atomic import draft_of
from . import outputs
from .process import Polling
from .subcommands import SUBCOMMANDS
from .task import FileOutcome, FileTask

Runner: TypeAlias = Callable[[FileTask, Path], Polling[FileOutcome]]  # has a Blender write the task's draft


class FileFailedError(Exception):
    """One file failed. The batch goes on."""


def attempt(task: FileTask, run: Runner) -> Polling[FileOutcome]:
    """Does one task. A failure of the file is returned in the outcome, not raised."""
    outcome = FileOutcome(task.input)
    try:
        for clip in task.options.clips:
            try:
                _check_input(Path(clip), task.options.command)
            except FileFailedError as failure:
                raise FileFailedError(f"{Path(clip).name}: {failure}") from None
        if task.options.onto and Path(task.options.onto).is_file():
            _check_size(Path(task.options.onto), "The character")
        if not task.options.clips:
            _check_input(Path(task.input), task.options.command)
        if task.output is None:
            return (yield from run(task, Path(os.devnull)))
        output, made_from = Path(task.output), outputs.fingerprint(task)
        output.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(output) as draft:
            outcome = yield from run(task, draft)
            if outcome.error:
                raise FileFailedError(outcome.error)
        outputs.write_receipt(output, made_from, outcome)
    except FileFailedError as failure:
        return replace(outcome, output=None, error=str(failure))
    except OSError as failure:
        return replace(outcome, output=None, error=f"{task.output} could not be written: {failure.strerror}.")
    return outcome


def _check_input(source: Path, command: str) -> None:
    subcommand = SUBCOMMANDS[command]
    kinds = " or ".join(subcommand.suffixes)
    try:
        if source.is_dir():
            raise FileFailedError(f"This folder holds no {kinds} file.")
        if not source.is_file():
            raise FileFailedError(f"There is no such {kinds} file.")
        source.open("rb").close()
    except OSError as failure:
        raise FileFailedError(f"It can't be read: {failure.strerror}.") from None
    if source.suffix.lower() not in subcommand.suffixes:
        raise FileFailedError(f"`tether {command}` takes {kinds} files.")
    _check_size(source, "It")


def _check_size(file: Path, called: str) -> None:
    gibibytes = 32 if file.suffix.lower() == ".blend" else 1
    if file.stat().st_size > gibibytes << 30:
        raise FileFailedError(f"{called} is larger than the limit of {gibibytes} GiB. Split it.")
