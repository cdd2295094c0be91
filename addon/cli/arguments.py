"""The command's arguments."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

from .host import version
from .inputs import absolute
from .subcommands import SUBCOMMANDS

EXIT_STATUSES = (
    "exit status: 0 success, 1 error, 2 wrong usage, 3 a missed pin (or a goal beyond --max-miss), "
    "4 a visible fault (with --strict)"
)


def build_parser() -> ArgumentParser:
    """The parser of `tether` and its subcommands."""
    parser = ArgumentParser(prog="tether", description="Constrained whole-body IK for Blender.", epilog=EXIT_STATUSES)
    parser.add_argument("--version", action="version", version=f"tether {version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, writes: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_STATUSES, allow_abbrev=False)
        if writes:
            sub.add_argument("-o", "--output", required=True, type=absolute, metavar="DIR", help="the output folder")
        sub.add_argument("-v", "--verbose", action="store_true", help="show Blender's own output")
        sub.set_defaults(output=None, resume=False)
        return sub

    command("demo", "Retarget a walk, send it up some stairs to a bottle, and save it with an animated picture.")
    for name, subcommand in SUBCOMMANDS.items():
        sub = command(name, subcommand.summary, subcommand.writes)
        inputs = f"{', '.join(subcommand.suffixes)} files, folders or patterns"
        sub.add_argument("files", nargs="+", metavar=subcommand.metavar, help=inputs)
        for flag, keywords in subcommand.options.items():
            sub.add_argument(flag, **keywords)
        _add_batch_options(sub, subcommand.writes)
    return parser


def _add_batch_options(parser: ArgumentParser, writes: bool) -> None:
    add = parser.add_argument
    add("--frames", type=_frame_range, metavar="FIRST-LAST", help="the range to solve, in place of each rig's own")
    add("--setup", type=absolute, metavar="FILE", help="apply this saved set-up first")
    add("--report", type=absolute, metavar="FILE", help="write each file's misses, findings, warnings and time as JSON")
    add(
        "--max-miss",
        type=_at_least(0, float),
        metavar="DISTANCE",
        help="exit with 3 if a goal misses by more scene units",
    )
    add("--strict", action="store_true", help="exit with 4 if Check finds a fault, such as a skating foot or a pop")
    add("-j", "--jobs", type=_at_least(1, int), metavar="N", help="files at a time (default: 1, or all of a cluster)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add("--timeout", type=_at_least(0.001, float), metavar="SECONDS", help="fail a file that takes longer")
    if writes:
        add("--resume", action="store_true", help="skip the files that an earlier run finished")


def _frame_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(-?\d{1,7})(?:-|\.\.|:)(-?\d{1,7})", text.strip())
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a range of frames such as 1-100")
    first, last = int(match[1]), int(match[2])
    if last < first:
        raise ArgumentTypeError(f"the range ends on frame {last}, before it starts on frame {first}")
    return first, last


def _at_least(least: float, convert: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:  # argparse quotes this name when `convert` fails
        value = convert(text)
        if not value >= least:
            raise ArgumentTypeError(f"must be at least {least}, not {text}")
        return value

    return number
