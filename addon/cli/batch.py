"""Runs a subcommand: plans its tasks, executes them, and writes the report."""

import os
import tempfile
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from . import executors, inputs, outputs, process
from .console import Console, describe
from .host import version
from .task import CommandError, FileOutcome, FileTask, Options, UsageError

REPORT_FORMAT = {"format": "tether-report", "version": 1}
EXIT_STATUS = {"failed": 1, "missed": 3, "done": 0}  # the most severe first


def run_batch(args: Namespace) -> int:
    """Runs a parsed command line and returns its exit status."""
    started = time.perf_counter()
    tasks = _plan(args)
    results = {task.input: outputs.finished(task) if args.resume else None for task in tasks}
    console = Console(len(tasks), args.max_miss)

    def record(outcome: FileOutcome) -> None:
        results[outcome.input] = outcome
        console.show(outcome)

    try:
        for outcome in filter(None, results.values()):
            console.show(outcome)
        executors.run([task for task in tasks if results[task.input] is None], args.jobs, args.scheduler, record)
    finally:  # an interrupted run reports too
        console.close()
        entries = [
            result or FileOutcome(name, error="The run ended before this file.") for name, result in results.items()
        ]
        if args.report:
            _write_report(args, entries, time.perf_counter() - started)
    statuses = {entry.status(args.max_miss) for entry in entries}
    return next(code for status, code in EXIT_STATUS.items() if status in statuses)


def run_demo(args: Namespace) -> int:
    """Runs `tether demo` and returns its exit status."""
    _require_writable(args.output)
    blend = args.output / "demo.blend"
    print("Baking and rendering the demo...", flush=True)
    task = FileTask("demo", str(blend), Options("demo"), verbose=args.verbose)
    outcome = process.wait_for(process.run_here(task, blend))
    process.close_idle()
    if outcome.error:
        raise CommandError(f"The demo failed. {outcome.error}")
    print(*describe(outcome, None), sep="\n")
    print(f"Open it in Blender and press Space, or look at {blend.with_suffix('.png')}")
    return EXIT_STATUS[outcome.status(None)]


def _require_writable(folder: Path) -> None:
    """Creates a folder and writes a test file, so that an unwritable folder is refused before any work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CommandError(f"Can't write to the folder {folder}: {error.strerror}. Choose another.") from None


def _plan(args: Namespace) -> list[FileTask]:
    paths = inputs.plan(args.files, args.output, inputs.SUFFIXES[args.command])
    if args.setup and not args.setup.is_file():
        raise CommandError(f"There is no set-up file {args.setup}.")
    _protect([*paths, args.setup], [*paths.values(), args.report])
    _require_writable(args.output)
    if args.report:
        if args.report.is_dir() or args.report in paths.values():
            raise UsageError(f"--report needs a file name of its own, and {args.report} is taken.")
        _require_writable(args.report.parent)
    outputs.sweep_drafts(paths.values())
    first, last = args.frames or (None, None)
    setup = str(args.setup) if args.setup else None
    options = Options(args.command, first, last, setup, args.run_scripts, args.find_contacts)
    return [FileTask(str(source), str(output), options, args.timeout, args.verbose) for source, output in paths.items()]


def _protect(read: list[Path | None], written: list[Path | None]) -> None:
    """Refuses a run that would write over something that it reads, under whatever name."""
    originals = {_identity(path) for path in filter(None, read)} - {None}
    for path in filter(None, written):
        if _identity(path) in originals:
            raise UsageError(f"{path} is an input, and inputs are never overwritten. Write somewhere else.")


def _identity(path: Path) -> tuple[int, int | str] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino or os.path.realpath(path)  # some network disks number no files


def _write_report(args: Namespace, entries: list[FileOutcome], seconds: float) -> None:
    files = [{"status": entry.status(args.max_miss), **asdict(entry)} for entry in entries]
    report = {**REPORT_FORMAT, "tether": version(), "command": args.command, "seconds": seconds, "files": files}
    try:
        outputs.write_json(args.report, report)
    except OSError as error:
        raise CommandError(f"The report {args.report} could not be written: {error.strerror}.") from None
