"""Splits goals into independent parts: no bone that may move affects goals of two parts."""

from collections.abc import Sequence

from ..goals.base import Goal
from .problem import Problem


def independent_parts(problem: Problem, goals: Sequence[Goal]) -> list[list[Goal]]:
    """The goals, grouped. Each part keeps the problem's order."""
    chains = [problem.chain(goal) for goal in goals]
    free = set().union(*chains)
    parts: list[tuple[set[int], list[int]]] = []
    for number, (goal, chain) in enumerate(zip(goals, chains, strict=True)):
        bones, members = problem.with_tied(chain | (problem.movers(goal) & free)), [number]
        for part in [part for part in parts if part[0] & bones]:
            parts.remove(part)
            bones, members = bones | part[0], members + part[1]
        parts.append((bones, members))
    return [[goals[number] for number in sorted(members)] for _, members in parts]
