"""Splits goals into independent parts: no bone that may move affects goals of two parts."""

from collections.abc import Sequence

from ..goals.base import Goal
from .problem import Problem


def independent_parts(problem: Problem, goals: Sequence[Goal]) -> list[list[Goal]]:
    """The goals, grouped, each group followed by the preferences that it affects. All keep the problem's order."""
    moved = set().union(*map(problem.chain, goals))
    goals = [*goals, *affected_preferences(problem, moved)]
    if problem.collision:  # any two bones may meet
        return [list(goals)] if goals or problem.collision.fix_source else []
    chains = [problem.chain(goal) for goal in goals]
    free = set().union(*chains)
    parts: list[tuple[set[int], list[int]]] = []
    for number, (goal, chain) in enumerate(zip(goals, chains, strict=True)):
        bones, members = problem.with_coupled(chain | (problem.movers(goal) & free)), [number]
        for part in [part for part in parts if part[0] & bones]:
            parts.remove(part)
            bones, members = bones | part[0], members + part[1]
        parts.append((bones, members))
    return [[goals[number] for number in sorted(members)] for _, members in parts]


def affected_preferences(problem: Problem, moved: set[int]) -> list[Goal]:
    """The preferences whose residual changes when these bones move."""
    return [goal for goal in problem.preferences if goal.presence.any() and problem.movers(goal) & moved]
