"""The subcommands that work on a batch of files.

To add one, give it an entry in `SUBCOMMANDS` and a function in `work.FUNCTIONS`. An option of its own also needs a
field of the same name in `task.Options`. Input patterns, jobs, timeouts, `--resume` and the report come with it.
"""

from argparse import ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .inputs import absolute
from .task import Json


@dataclass(frozen=True)
class Subcommand:
    """What a subcommand reads and accepts.

    Attributes:
        summary: One sentence for `--help`.
        metavar: What `--help` calls an input.
        suffixes: The file types that it reads, in lower case.
        options: Its own flags, each with the keywords for `ArgumentParser.add_argument`.
        writes: Whether each input gives an output file. If not, there is no `--output` and no `--resume`.
    """

    summary: str
    metavar: str
    suffixes: tuple[str, ...]
    options: dict[str, Json] = field(default_factory=dict)
    writes: bool = True


def _between(least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:  # argparse quotes this name when `float` fails
        if not least <= float(text) <= most:
            raise ArgumentTypeError(f"must be from {least:g} to {most:g}, not {text}")
        return float(text)

    return number


def _character(text: str) -> Path:
    if Path(text).suffix.lower() not in _CHARACTERS:
        raise ArgumentTypeError(f"must be a {' or '.join(_CHARACTERS)} file, not {text}")
    return absolute(text)


_CHARACTERS = (".fbx", ".glb", ".gltf", ".blend")
_CAPTURES = (".bvh", ".fbx", ".glb", ".gltf")
_RUN_SCRIPTS: dict[str, Json] = {
    "--run-scripts": {"action": "store_true", "help": "trust the files: run their scripts and drivers"}
}
_ROOT_MOTION: dict[str, Json] = {
    "--root-motion": {
        "choices": ["in-place", "to-root", "from-root"],
        "help": "take the travel out, or move it to the root bone or back to the body",
    }
}
_ABOUT_CAPTURES: dict[str, Json] = {
    "--loop": {"action": BooleanOptionalAction, "help": "the clip is a cycle, or is none (default: if evident)"},
    "--up": {
        "type": str.lower,
        "choices": ["x", "y", "z", "-x", "-y", "-z"],
        "help": "the file's up axis (default: y, unless another is evident)",
    },
    "--rate": {"type": _between(1, 10_000), "metavar": "FPS", "help": "the true frame rate, if the file's is wrong"},
    "--floor": {"type": _between(-1e9, 1e9), "metavar": "HEIGHT", "help": "a level floor's height, in scene units"},
}

SUBCOMMANDS = {
    "bake": Subcommand(
        "Bake every armature that has goals, into copies of the files.",
        metavar="FILE",
        suffixes=(".blend",),
        options=_RUN_SCRIPTS,
    ),
    "clean": Subcommand(
        "Plant the feet of motion captures, into copies in the same format.",
        metavar="CLIP",
        suffixes=_CAPTURES,
        options={
            "--no-contacts": {"dest": "find_contacts", "action": "store_false", "help": "don't look for contacts"},
            "--remove-jitter": {"action": "store_true", "help": "filter out frame-to-frame noise, as from video"},
            **_ROOT_MOTION,
            **_ABOUT_CAPTURES,
        },
    ),
    "retarget": Subcommand(
        "Put clips on a character, into copies of the character's file.",
        metavar="CLIP",
        suffixes=_CAPTURES,
        options={
            "--onto": {"required": True, "type": _character, "metavar": "CHARACTER", "help": "an FBX, glTF or .blend"},
            "--one-file": {"action": "store_true", "help": "write one character that holds every clip as a take"},
            "--no-scale-travel": {
                "dest": "scale_travel",
                "action": "store_false",
                "help": "keep the clip's marks, whatever the length of the legs",
            },
            "--no-contacts": {"dest": "find_contacts", "action": "store_false", "help": "don't plant the feet"},
            "--no-touch": {"dest": "touch", "action": "store_false", "help": "don't keep hands on what they touch"},
            "--no-collision": {"dest": "collision", "action": "store_false", "help": "let limbs enter the body"},
            **_ROOT_MOTION,
            **_ABOUT_CAPTURES,
            **_RUN_SCRIPTS,
        },
    ),
    "check": Subcommand(
        "List the visible faults of motions, such as skating feet and pops. Nothing is changed.",
        metavar="FILE",
        suffixes=(*_CAPTURES, ".blend"),
        options=_ABOUT_CAPTURES | _RUN_SCRIPTS,
        writes=False,
    ),
}
