"""A file's task and its outcome, as plain data that passes between processes."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


class CommandError(Exception):
    """The command can't go on. The message gives the cause and the remedy."""


class UsageError(CommandError):
    """The arguments contradict one another."""


@dataclass(frozen=True)
class Options:
    """The options that affect a file's output. `--resume` redoes a file when any of it has changed."""

    command: str
    frame_start: int | None = None
    frame_end: int | None = None
    setup: str | None = None
    run_scripts: bool = False
    find_contacts: bool = True
    remove_jitter: bool = False
    loop: bool | None = None
    up: str | None = None
    rate: float | None = None
    floor: float | None = None
    onto: str | None = None
    clips: list[str] = field(default_factory=list)  # those that go into one character, which is then the task's input
    scale_travel: bool = True
    touch: bool = True
    collision: bool = True
    root_motion: str | None = None

    @property
    def files(self) -> list[str]:
        """The files that the options name. They must exist, are never overwritten, and are watched by `--resume`."""
        return [path for path in (self.setup, self.onto, *self.clips) if path]


@dataclass(frozen=True)
class FileTask:
    """One file's work. Paths are absolute, since a cluster's workers each have a working folder of their own."""

    input: str
    output: str | None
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
    armatures: list[Json] = field(default_factory=list)

    def misses(self, max_miss: float | None) -> list[Json]:
        """The pins that are not met, and the goals further than `max_miss` scene units from their targets."""
        return [
            goal
            for armature in self.armatures
            for goal in armature["goals"]
            if (goal["pin"] and not goal["met"]) or (max_miss is not None and goal["miss"] > max_miss)
        ]

    def status(self, max_miss: float | None, strict: bool = False) -> str:
        """One of "failed", "missed", "faulty" and "done". Only if `strict` does a finding make a file faulty."""
        faulty = strict and any(armature.get("findings") for armature in self.armatures)
        return "failed" if self.error else "missed" if self.misses(max_miss) else "faulty" if faulty else "done"
