"""`rig.tether.format_version`: which layout a rig's stored settings have, so that newer ones are never misread."""

from .types import Rig

FORMAT_VERSION = 2
"""Of stored settings and of set-up files. Raise it when a release could misread what a later one stores."""


def is_newer(rig: Rig) -> bool:
    """Whether a later Tether wrote the rig's settings."""
    return rig.tether.format_version > FORMAT_VERSION


def newer_message(rig: Rig) -> str:
    """The error message for a rig whose settings a later Tether wrote."""
    return (
        f'"{rig.name}" was set up by a newer Tether: its settings have format version {rig.tether.format_version}, '
        f"and this one reads up to {FORMAT_VERSION}. Update Tether."
    )


def stamp_format(rig: Rig) -> None:
    """Stores the version with settings that have just been written. An older format needs no other change."""
    if rig.tether.format_version < FORMAT_VERSION:
        rig.tether.format_version = FORMAT_VERSION
