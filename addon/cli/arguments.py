"""The command's arguments."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

from .host import version
from .inputs import absolute

EXIT_STATUSES = "exit status: 0 success, 1 error, 2 wrong usage, 3 a missed pin (or a goal beyond --max-miss)"


def build_parser() -> ArgumentParser:
    """The parser of `tether` and its subcommands."""
    parser = ArgumentParser(prog="tether", description="Constrained whole-body IK for Blender.", epilog=EXIT_STATUSES)
    parser.add_argument("--version", action="version", version=f"tether {version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_STATUSES, allow_abbrev=False)
        sub.add_argument("-o", "--output", required=True, type=absolute, metavar="DIR", help="the folder to write to")
        sub.add_argument("-v", "--verbose", action="store_true", help="show Blender's own output")
        sub.set_defaults(run_scripts=False, find_contacts=True)
        return sub

    command("demo", "Bake a figure whose hand follows a curve, and save it with a picture.")

    bake = command("bake", "Bake every armature that has goals, into copies of the files.")
    bake.add_argument("files", nargs="+", metavar="FILE", help=".blend files, folders or patterns")
    bake.add_argument("--run-scripts", action="store_true", help="trust the files: run their scripts and drivers")
    _add_batch_options(bake)

    clean = command("clean", "Plant the feet of motion captures, into copies in the same format.")
    clean.add_argument("files", nargs="+", metavar="CLIP", help="BVH, FBX or glTF files, folders or patterns")
    clean.add_argument("--no-contacts", dest="find_contacts", action="store_false", help="don't look for contacts")
    _add_batch_options(clean)
    return parser


def _add_batch_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--frames", type=_frame_range, metavar="FIRST-LAST", help="the range to solve, in place of each rig's own")
    add("--setup", type=absolute, metavar="FILE", help="apply this saved set-up first")
    add("--report", type=absolute, metavar="FILE", help="write each file's misses, warnings and time as JSON")
    add("--max-miss", type=_at_least(0, float), metavar="DISTANCE", help="exit with 3 if any goal misses by more")
    add("-j", "--jobs", type=_at_least(1, int), metavar="N", help="files at a time (default: 1, or all of a cluster)")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add("--timeout", type=_at_least(0.001, float), metavar="SECONDS", help="fail a file that takes longer")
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
