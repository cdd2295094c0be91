"""What the command prints: a line for each file, and on a terminal a progress bar below them."""

import sys
import time
from collections import Counter
from datetime import timedelta
from math import degrees

from .task import FileOutcome, Json

BAR_WIDTH = 30
MOST_FINDINGS = 5  # printed for each armature


def describe(outcome: FileOutcome, max_miss: float | None, strict: bool = False) -> list[str]:
    """A file's status, then its error, misses, findings and warnings."""
    if outcome.error:
        return [f"failed  {outcome.input}: {outcome.error}"]
    timing = "kept from an earlier run" if outcome.resumed else f"{outcome.seconds:.1f} s"
    details = [_miss(goal) for goal in outcome.misses(max_miss)]
    details += [_slide(armature) for armature in outcome.armatures if "take" in armature and outcome.output]
    details += [line for armature in outcome.armatures for line in _findings(armature)]
    details += [f"warning: {text}" for text in outcome.warnings]
    for armature in outcome.armatures:
        details += [f"warning: {armature.get('take', armature['name'])}: {text}" for text in armature["warnings"]]
    return [
        f"{outcome.status(max_miss, strict):7} {outcome.output or outcome.input} ({timing})",
        *(f"        {line}" for line in details),
    ]


def _miss(goal: Json) -> str:
    kind = "pin" if goal["pin"] else "goal"
    size = f"{goal['miss']:.3g} scene units and {degrees(goal['miss_angle']):.3g} degrees"
    return f'{kind} "{goal["name"]}" misses by {size} on frame {goal["frame"]}'


def _slide(armature: Json) -> str:
    if armature.get("action"):  # a retarget has no motion from before
        return "{take}: {count} bones paired, contacts slide {slide_after:.3g} scene units".format(
            **armature, count=len(armature["pairs"])
        )
    return "{take}: contacts slide {slide_before:.3g} scene units before, {slide_after:.3g} after".format_map(armature)


def _findings(armature: Json) -> list[str]:
    findings, name = armature.get("findings", []), armature.get("take", armature["name"])
    lines = [f"fault: {name}: {finding['message']}" for finding in findings[:MOST_FINDINGS]]
    others = len(findings) - MOST_FINDINGS
    return lines + [f"fault: {name}: and {others} more, which --report lists"] * (others > 0)


class Console:
    """Shows a batch of `total` files as it goes. Failures and the bar go to standard error."""

    def __init__(self, total: int, max_miss: float | None, strict: bool = False) -> None:
        self._total, self._max_miss, self._strict = total, max_miss, strict
        self._statuses: Counter[str] = Counter()
        self._worked, self._started = 0, time.monotonic()
        self._bar = ""
        self._draw_bar()

    def show(self, outcome: FileOutcome) -> None:
        """Prints one file's outcome and advances the bar."""
        self._statuses[outcome.status(self._max_miss, self._strict)] += 1
        self._worked += not outcome.resumed
        self._erase_bar()
        stream = sys.stderr if outcome.error else sys.stdout
        print(*describe(outcome, self._max_miss, self._strict), sep="\n", file=stream, flush=True)
        self._draw_bar()

    def close(self) -> None:
        """Replaces the bar with the totals."""
        self._erase_bar()
        if self._total > 1:
            counts = self._statuses + Counter({"not reached": self._total - self._statuses.total()})
            print(f"{self._total} files: " + ", ".join(f"{n} {status}" for status, n in sorted(counts.items())))

    def _draw_bar(self) -> None:
        if not sys.stderr.isatty():
            return
        count = self._statuses.total()
        self._bar = f"[{'#' * (BAR_WIDTH * count // self._total):{BAR_WIDTH}}] {count}/{self._total}"
        if self._worked:
            left = (time.monotonic() - self._started) / self._worked * (self._total - count)
            self._bar += f", {timedelta(seconds=round(left))} left"
        print(self._bar, end="\r", file=sys.stderr, flush=True)

    def _erase_bar(self) -> None:
        if self._bar:
            print(" " * len(self._bar), end="\r", file=sys.stderr, flush=True)
