"""The command's entry points."""

import sys
from pathlib import Path
from typing import NoReturn

from . import host
from .task import CommandError, UsageError

INTERRUPTED = 130


def main(arguments: list[str]) -> int:
    """Runs `tether` with these arguments and returns its exit status."""
    from .arguments import build_parser  # late, since enabling the add-on imports this module
    from .batch import run_batch

    if arguments == ["worker"]:
        host.start_blender()
        from .worker import serve

        serve()
    args = build_parser().parse_args(arguments)
    try:
        return _demo(args.output) if args.command == "demo" else run_batch(args)
    except CommandError as error:
        print(f"tether: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("tether: interrupted. Add --resume to carry on from here.", file=sys.stderr)
        return INTERRUPTED


def run() -> NoReturn:
    """The installed `tether` script."""
    status = main(sys.argv[1:])
    if "bpy" in sys.modules:
        host.leave(status)
    sys.exit(status)


def _demo(folder: Path) -> int:
    from .batch import EXIT_STATUS, require_writable
    from .console import describe

    require_writable(folder)
    host.start_blender()
    from .work import make_demo

    outcome = make_demo(folder)
    print(*describe(outcome, None), sep="\n")
    print(f"Open it in Blender and press Space, or look at {folder / 'demo.png'}")
    return EXIT_STATUS[outcome.status(None)]
