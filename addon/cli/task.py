"""What is asked of one file and what comes of it: plain data, which crosses between processes as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal


class CommandError(Exception):
    """The command can't go on. The message gives the cause and the remedy."""


class UsageError(CommandError):
    """The arguments contradict one another."""


@dataclass(frozen=True)
class Options:
    """All that decides what is written for a file. `--resume` redoes a file when any of it has changed."""

    command: Literal["bake", "clean"]
    frame_start: int | None = None
    frame_end: int | None = None
    setup: str | None = None
    run_scripts: bool = False
    find_contacts: bool = True


@dataclass(frozen=True)
class FileTask:
    """One file's work. Paths are absolute, since a cluster's workers each have a working folder of their own."""

    input: str
    output: str
    options: Options
    timeout: float | None = None
    verbose: bool = False


@dataclass(frozen=True)
class FileOutcome:
    """One file's entry in the report; docs/command-line.md describes the fields."""

    input: str
    output: str | None = None
    error: str | None = None
    resumed: bool = False
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    armatures: list[dict[str, Any]] = field(default_factory=list)

    def misses(self, max_miss: float | None) -> list[dict[str, Any]]:
        """The pins that do not hold, and any goal that is further than `max_miss` from its mark."""
        return [
            goal
            for armature in self.armatures
            for goal in armature["goals"]
            if (goal["pin"] and not goal["met"]) or (max_miss is not None and goal["miss"] > max_miss)
        ]

    def status(self, max_miss: float | None) -> str:
        """One of "failed", "missed" and "done"."""
        return "failed" if self.error else "missed" if self.misses(max_miss) else "done"
