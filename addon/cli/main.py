"""The command's entry point."""

import io
import sys

from . import host, signals
from .arguments import build_parser
from .batch import run_batch, run_demo
from .task import CommandError, UsageError


def main(arguments: list[str] | None = None) -> int:
    """Runs `tether` with these arguments, by default the process's own, and returns its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["worker"]:
        host.start_blender()
        from .worker import serve

        serve()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for file names that the terminal's encoding lacks
    args = build_parser().parse_args(arguments)
    try:
        with signals.caught():
            return run_demo(args) if args.command == "demo" else run_batch(args)
    except CommandError as error:
        print(f"tether: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except signals.Interrupted as interruption:
        advice = " Add --resume to carry on from here." if args.command != "demo" and args.output else ""
        print(f"tether: interrupted.{advice}", file=sys.stderr)
        return interruption.status
