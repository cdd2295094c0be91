"""Gathers the natural terms of a problem, and keeps their targets in step with its goals."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...arrays import UP, Floats, affine
from ...figure.pose import Pose
from ...goals import Goal, OrientationGoal, PoseGoal
from ...solver.problem import Problem
from .arms import Arm
from .balance import balance
from .edit import Anatomy, Preference, SourceBody, presence_on, turns_bone
from .feet import Heel

HEAD_WEIGHT = 35.0


class PostureOptions(NamedTuple):
    """Which natural terms are on.

    Attributes:
        balance: The weight stays over the planted feet.
        hanging_arms: Arms with no goal hang.
        level_head: The head stays level.
        reaching_arms: The collar bone follows an arm with a goal, its elbow falls, and its wrist stays near straight.
    """

    balance: bool = True
    hanging_arms: bool = True
    level_head: bool = True
    reaching_arms: bool = True


class NaturalPosture:
    """Adds the natural terms to a problem. The source pose meets them all, so they act only as far as it is edited.

    Args:
        problem: Its world Z is up.
        anatomy: The body that its skeleton moves. With None, nothing is added.
        options: The terms to add.
        edits: The indices of the goals that the user placed. Others, such as contacts, bring no term of their own.
        heels: The indices of the pose pins of feet whose heels may rise.

    Attributes:
        problem: With the preferences, and with a further pin after the given goals for each heel.
    """

    def __init__(
        self,
        problem: Problem,
        anatomy: Anatomy | None,
        options: PostureOptions,
        edits: Collection[int],
        heels: Collection[int] = (),
    ) -> None:
        self.problem, self._terms, self._hinges = problem, list[Preference](), dict[int, Goal]()
        self._causes: dict[int, bytes] = {}
        if anatomy is None:
            return
        body = self._body = SourceBody(problem.skeleton, problem.skeleton.world(_preferred(problem)), anatomy)
        goals, legs = list(problem.goals), {leg.end: leg for leg in body.legs}
        self._edits = [index for index in edits if goals[index].presence.any()]
        self._terms += _posture_terms(body, problem, options) if self._edits else ()
        for index in heels:
            if is_flat_pin(goals[index]) and goals[index].bone in legs:
                heel = Heel(body, legs[goals[index].bone], goals[index])
                goals[index] = self._hinges[index] = heel.hinge
                goals.append(heel.stop)
                self._terms += heel.preferences()
        targets = zip(self._terms, self.targets(problem.goals), strict=True)
        preferences = [term.goal if to is None else replace(term.goal, target=to) for term, to in targets]
        self.problem = replace(problem, goals=goals, preferences=[*problem.preferences, *preferences])

    def targets(self, goals: Sequence[Goal]) -> list[Floats | None]:
        """The added preferences' targets, for the given goals with other targets. None is one that has not changed."""
        targets: list[Floats | None] = [None] * len(self._terms)
        if any(term.cause for term in self._terms):
            edit = self._body.edit(self._hinges.get(index, goals[index]) for index in self._edits)
            causes = {cause: cause(edit) for cause in {term.cause for term in self._terms} if cause}
        for number, term in enumerate(self._terms):
            if term.cause and (cause := causes[term.cause]).tobytes() != self._causes.get(number):
                targets[number], self._causes[number] = term.target(cause), cause.tobytes()
        return targets


def is_flat_pin(goal: Goal) -> bool:
    """Whether a goal pins a bone's whole pose in the world, so that it can be given a rising heel."""
    return type(goal) is PoseGoal and goal.pin and goal.free_axis is None and goal.relative_to is None


def _preferred(problem: Problem) -> Pose:
    """The pose that meets the terms. With a comfort pose it is that one, or they would undo a Look At's turn."""
    if problem.comfort is None:
        return problem.source_pose
    frames = max(len(problem.source_pose), len(problem.comfort))
    return replace(problem.source_pose.spread(frames), rotation=problem.comfort.spread(frames).rotation)


def _posture_terms(body: SourceBody, problem: Problem, options: PostureOptions) -> Iterator[Preference]:
    goals = [goal for goal in problem.goals if goal.presence.any()]
    if options.balance and body.legs and body.bones.pelvis:
        yield from balance(body, goals, set().union(*map(problem.chain, goals)))
    if options.level_head and body.bones.head:
        yield from _level_head(body, goals)
    for arm in (Arm(body, bones) for bones in body.arms if body.bones.chest):
        if options.hanging_arms:
            yield from arm.hanging(goals)
        if options.reaching_arms:
            yield from arm.reaching(goals, problem.collision.capsules if problem.collision else None)


def _level_head(body: SourceBody, goals: Sequence[Goal]) -> Iterator[Preference]:
    """The neck takes up most of the trunk's tilt, and the head turns about the vertical with the chest."""
    head = body.bones.head
    turning = [goal for goal in goals if goal.bone != head or turns_bone(goal)]
    free = 1 - presence_on(body.below(head), turning)
    if free.any():
        options: dict[str, Any] = {"weight": HEAD_WEIGHT, "influence": free, "chain_length": 1 + len(body.bones.neck)}
        axis = body.seen_from(head, UP).mean(0) + 1e-6
        yield Preference(OrientationGoal(head, affine(body.turn(head)), free_axis=axis, **options))
