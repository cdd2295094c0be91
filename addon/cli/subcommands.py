"""The subcommands that work on a batch of files.

To add one, give it an entry in `SUBCOMMANDS` and a function in `work.FUNCTIONS`. An option of its own also needs a
field of the same name in `task.Options`. Input patterns, jobs, timeouts, `--resume` and the report come with it.
"""

from dataclasses import dataclass, field

from .task import Json


@dataclass(frozen=True)
class Subcommand:
    """What a subcommand reads and accepts.

    Attributes:
        summary: One sentence for `--help`.
        metavar: What `--help` calls an input.
        suffixes: The file types that it reads, in lower case.
        max_gibibytes: The size of the largest input.
        options: Its own flags, each with the keywords for `ArgumentParser.add_argument`.
        writes: Whether each input gives an output file. If not, there is no `--output` and no `--resume`.
    """

    summary: str
    metavar: str
    suffixes: tuple[str, ...]
    max_gibibytes: int
    options: dict[str, Json] = field(default_factory=dict)
    writes: bool = True


SUBCOMMANDS = {
    "bake": Subcommand(
        "Bake every armature that has goals, into copies of the files.",
        metavar="FILE",
        suffixes=(".blend",),
        max_gibibytes=32,
        options={"--run-scripts": {"action": "store_true", "help": "trust the files: run their scripts and drivers"}},
    ),
    "clean": Subcommand(
        "Plant the feet of motion captures, into copies in the same format.",
        metavar="CLIP",
        suffixes=(".bvh", ".fbx", ".glb", ".gltf"),
        max_gibibytes=1,
        options={
            "--no-contacts": {"dest": "find_contacts", "action": "store_false", "help": "don't look for contacts"}
        },
    ),
}
