"""Runs a subcommand: plans its tasks, executes them, and writes the report."""

import os
import time
from argparse import Namespace
from dataclasses import asdict, fields, replace
from pathlib import Path

from . import executors, inputs, outputs, process, signals
from .console import Console, describe
from .host import version
from .subcommands import SUBCOMMANDS
from .task import CommandError, FileOutcome, FileTask, Json, Options, UsageError

REPORT_FORMAT = {"format": "tether-report", "version": 1}
EXIT_STATUS = {"failed": 1, "missed": 3, "faulty": 4, "done": 0}  # the most severe first


def run_batch(args: Namespace) -> int:
    """Runs a parsed command line and returns its exit status."""
    started = time.perf_counter()
    tasks = _plan(args)
    results = {task.input: outputs.finished(task) if args.resume else None for task in tasks}
    console = Console(len(tasks), args.max_miss, _marks_faults(args))

    def record(outcome: FileOutcome) -> None:
        results[outcome.input] = outcome
        console.show(outcome)

    try:
        for outcome in filter(None, results.values()):
            console.show(outcome)
        executors.run([task for task in tasks if results[task.input] is None], args.jobs, args.scheduler, record)
    finally:  # an interrupted run reports too
        entries = [
            result or FileOutcome(name, error="The run ended before this file was done.")
            for name, result in results.items()
        ]
        with signals.deferred():
            if args.report:  # first, since printing fails once the terminal has closed
                _write_report(args, entries, time.perf_counter() - started)
            console.close()
    statuses = {entry.status(args.max_miss, args.strict) for entry in entries}
    return next(code for status, code in EXIT_STATUS.items() if status in statuses)


def run_demo(args: Namespace) -> int:
    """Runs `tether demo` and returns its exit status."""
    outputs.require_writable(args.output)
    blend = args.output / "demo.blend"
    print("Baking and rendering the demo...", flush=True)
    task = FileTask("demo", str(blend), Options("demo"), verbose=args.verbose)
    outcome = process.wait_for(process.run_here(task, blend))
    process.close_idle()
    if outcome.error:
        raise CommandError(f"The demo failed. {outcome.error}")
    print(*describe(outcome, None), sep="\n")
    print(f"Open it in Blender and press Space, or look at {blend.with_suffix('.gif')}")
    return EXIT_STATUS[outcome.status(None)]


def _marks_faults(args: Namespace) -> bool:
    """Whether a file with a finding is listed as faulty. Only --strict lets that decide the exit status."""
    return bool(args.strict or args.command == "check")


def _plan(args: Namespace) -> list[FileTask]:
    """Makes a task of each input, once all that would stop the whole run has been checked."""
    options = _options(args)
    paths = inputs.plan(args.files, args.output, SUBCOMMANDS[args.command].suffixes, Path(options.onto or "").suffix)
    if options.onto and args.one_file:
        options = replace(options, clips=list(map(str, paths)))
        paths = {args.onto: args.output / args.onto.name}
    for file in map(Path, options.files):
        if not file.is_file():
            raise CommandError(f"There is no file {file}.")
    _protect([*paths, *map(Path, options.files)], [*paths.values(), args.report])
    if args.output:
        outputs.require_writable(args.output)
    if args.report:
        if args.report.is_dir() or args.report in paths.values():
            raise UsageError(f"--report needs a file name of its own, and {args.report} is taken.")
        outputs.require_writable(args.report.parent)
    outputs.sweep_drafts(filter(None, paths.values()))
    return [
        FileTask(str(source), str(output) if output else None, options, args.timeout, args.verbose)
        for source, output in paths.items()
    ]


def _options(args: Namespace) -> Options:
    """Fills each field of `Options` from the argument of the same name, if this subcommand has one."""
    given: Json = {name: str(value) if isinstance(value, Path) else value for name, value in vars(args).items()}
    given["frame_start"], given["frame_end"] = args.frames or (None, None)
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def _protect(read: list[Path], written: list[Path | None]) -> None:
    """Refuses a run that would write over something that it reads, under whatever name."""
    originals = {_identity(path) for path in read} - {None}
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
    files = [{"status": entry.status(args.max_miss, _marks_faults(args)), **asdict(entry)} for entry in entries]
    report = {**REPORT_FORMAT, "tether": version(), "command": args.command, "seconds": seconds, "files": files}
    try:
        outputs.write_json(args.report, report)
    except OSError as error:
        raise CommandError(f"The report {args.report} could not be written: {error.strerror}.") from None
