"""One problem on one rig: solved on a model, shown in Blender, and corrected until the two agree."""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...core import ikcore
from ..rig.rotation_modes import Floats
from .constraints import BoneConstraint
from .control_mapping import ControlMapping, find_seats
from .driving import Driver, State, watched
from .limbs import IkChain
from .proxy_skeleton import ProxySkeleton

T = TypeVar("T")
Job = Generator[float, None, T]
Solve = Callable[[ikcore.Problem, ikcore.Pose | None], T]
Show = Callable[[ikcore.Result], T]

rotations, arrays = ikcore.figure.rotations, ikcore.arrays
ROUNDS = 8  # of solving
LOOKS = 5  # at Blender in one round, while the controls of IK limbs settle
PROGRESS = 0.9  # a round that leaves more than this share of the miss is the last
SETTLED = np.radians(1.0)  # of an elbow or knee, once the goals are met
AGREED = 3e-5  # of the figure's size
ANGLE_LEVER = 0.05  # of the figure's size for a radian, as in what counts as met
ROUND_OFF = 2e-6  # of single precision


class Fit:
    """A problem on a rig with no constraints, which needs no translating and no correcting.

    Attributes:
        problem: What to give to the solver.
    """

    def __init__(self, problem: ikcore.Problem) -> None:
        self.problem = problem

    def drive(self, solved: ikcore.Result) -> ikcore.Result:
        """The solver's answer to `problem`, as a pose of the rig's own controls."""
        return solved

    def observe(self, driven: ikcore.Result, world: Floats) -> ikcore.Result:
        """The last answer of `drive`, measured on Blender's world matrices (F, B, 4, 4) for it."""
        return driven.measured_on(world)

    def modelled(self, result: ikcore.Result) -> ikcore.Result:
        """The last measured result, with the problem and the pose that the solver knows it by."""
        return result

    def settle(self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]]) -> Job[ikcore.Result]:
        """The job that solves, shows and corrects. The result is the last that was shown, as Blender measures it.

        Args:
            solve: Makes the job that solves a problem, given a pose from which it may go on.
            show: Makes the job that puts a result on the rig and returns Blender's world matrices (F, B, 4, 4).
        """
        driven = self.drive((yield from solve(self.problem, None)))
        return self.observe(driven, (yield from show(driven)))

    def settle_now(self, solve: Solve[ikcore.Result], show: Show[Floats]) -> ikcore.Result:
        """`settle`, with plain functions."""
        job = self.settle(_as_job(solve), _as_job(show))
        try:
            while True:
                next(job)
        except StopIteration as done:
            result: ikcore.Result = done.value
            return result


class _Round(NamedTuple):
    misses: tuple[float, float]
    solved: ikcore.Result
    result: ikcore.Result


class PuppetFit(Fit):
    """A problem on a rig with constraints or drivers.

    Args:
        problem: With the rig's own channels as its source.
        puppet: The rig over the problem's frames.
        shown: Blender's matrices (F, B, 4, 4) in the source pose, in the rig's space.
        targets: World matrices (F, 4, 4) for the ties that read something outside the rig.
    """

    def __init__(
        self, problem: ikcore.Problem, proxy: ProxySkeleton, shown: Floats, targets: Mapping[BoneConstraint, Floats]
    ) -> None:
        skeleton, self._proxy, self._source = proxy.skeleton, proxy, problem.source_pose
        self._stand_ins = ControlMapping(find_seats(proxy), shown)
        effectors = [part for goal in problem.goals for effector in goal.reads for part in effector.parts]
        self._points = {skeleton.index(effector.bone): np.array(effector.offset) for effector in effectors[::-1]}
        limbs = self._limbs_moved(replace(problem, skeleton=skeleton))
        self._bones = skeleton.needed_for([*self._points, *(bone for limb in limbs for bone in watched(proxy, limb))])
        start = proxy.pose(self._source, self._stand_ins.seen(shown, self._bones), targets)
        self._model = skeleton.posed(start, self._bones)
        self._driver = Driver(proxy, limbs, start, State(self._source, shown, self._model))
        self.problem = replace(problem, skeleton=skeleton, source=start, comfort=_comfort(problem, start))
        self._correct()

    def drive(self, solved: ikcore.Result) -> ikcore.Result:
        self._solved = solved
        self._model = self._proxy.skeleton.posed(solved.pose, self._bones)
        problem = replace(solved.problem, source=self._source)
        return replace(solved, problem=problem, pose=self._driver.channels(solved.pose, self._model))

    def observe(self, driven: ikcore.Result, world: Floats) -> ikcore.Result:
        shown = np.linalg.inv(self._source.placement)[:, None] @ world
        self._driver.last = State(driven.pose, shown, self._model)
        return driven.measured_on(self._stand_ins.world(world))

    def modelled(self, result: ikcore.Result) -> ikcore.Result:
        return replace(result, problem=self._solved.problem, pose=self._solved.pose)

    def settle(self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]]) -> Job[ikcore.Result]:
        return _never_back(self._settle(solve, show))

    def _settle(self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]]) -> Job[ikcore.Result]:
        rounds: list[_Round] = []
        while len(rounds) < ROUNDS:
            solved = yield from solve(self.problem, rounds[-1].solved.pose if rounds else None)
            result = yield from self._show_until_settled(solved, show)
            result = replace(result, notes=(*result.notes, *self._culprits(result)))
            rounds.append(_Round(self._worst_misses(result), solved, result))
            stalled = len(rounds) > 1 and not np.less(rounds[-1].misses, PROGRESS * np.array(rounds[-2].misses)).any()
            if result.met or stalled or self._disagreement() < AGREED:
                break
            self._correct()
        best = min(reversed(rounds), key=lambda each: each.misses)
        if best is not rounds[-1]:
            self._solved = best.solved
            yield from show(best.result)
        return best.result

    def _show_until_settled(self, solved: ikcore.Result, show: Show[Job[Floats]]) -> Job[ikcore.Result]:
        driven = self.drive(solved)
        for _ in range(LOOKS):
            result = self.observe(driven, (yield from show(driven)))
            driven = replace(driven, pose=self._driver.channels(solved.pose, self._model))
            turns = rotations.multiply(rotations.inverse(result.pose.rotation), driven.pose.rotation)
            slide = np.abs(driven.pose.location - result.pose.location).max() / self._proxy.skeleton.size
            change = max(arrays.norm(rotations.to_vector(turns)).max(), slide / ANGLE_LEVER)
            if change < (SETTLED if result.met else SETTLED / 20):
                break
        return result

    def _limbs_moved(self, problem: ikcore.Problem) -> list[IkChain]:
        proxy = self._proxy
        moved = proxy.skeleton.carried_by(set().union(*map(problem.chain, problem.goals)))
        acting = [limb for limb in proxy.limbs if proxy.shares[limb].any() or limb.hung]
        return [limb for limb in acting if not moved.isdisjoint(watched(proxy, limb))]

    def _corrections(self) -> Iterator[tuple[int, Floats]]:
        """For each bone that goals read, the rigid moves (F, 4, 4) from the model to where Blender last showed it."""
        for bone, seen in self._stand_ins.seen(self._driver.last.shown, self._points).items():
            model, point = self._model[bone], self._points[bone]
            turn = arrays.transposed(rotations.rotation_part(model)) @ rotations.rotation_part(seen)
            place = arrays.apply((np.linalg.pinv(model) @ seen)[:, :3], np.append(point, 1))
            yield bone, arrays.affine(turn, place - turn @ point)

    def _correct(self) -> None:
        corrections = {bone: move for bone, move in self._corrections() if self._gap(move, np.eye(4)) > ROUND_OFF}
        source: Any = self.problem.source
        self.problem = replace(self.problem, source=replace(source, corrections=corrections))

    def _disagreement(self) -> float:
        source: Any = self.problem.source
        return max(self._gap(move, source.corrections.get(bone, np.eye(4))) for bone, move in self._corrections())

    def _gap(self, first: Floats, second: Floats) -> float:
        """How far apart matrices are at worst, as a share of the figure's size."""
        return float((np.abs(first - second) * ([ANGLE_LEVER] * 3 + [1 / self._proxy.skeleton.size])).max())

    def _worst_misses(self, result: ikcore.Result) -> tuple[float, float]:
        """Of the pins, and of the other goals. What is met counts as nothing."""
        size = self._proxy.skeleton.size * np.abs(rotations.even_scale(self._source.placement[:, :3, :3]))
        worst = [0.0, 0.0]
        for miss in result.misses:
            worst[not miss.pin] += float(((miss.distance / size + ANGLE_LEVER * miss.angle) * ~miss.met).max())
        return worst[0], worst[1]

    def _culprits(self, result: ikcore.Result) -> Iterator[str]:
        """For each missed goal, names what moves its bones in a way that the solve has no say in."""
        skeleton = self._proxy.skeleton
        for goal, miss in zip(result.problem.goals, result.misses, strict=True):
            if not miss.met.all():
                bones = skeleton.needed_for([skeleton.index(part.bone) for each in goal.reads for part in each.parts])
                if culprit := next(self._strays(bones), None):
                    yield (
                        f'Goal "{goal.label}" is missed, and Tether cannot steer {culprit}, which moves it. '
                        "Turn that off, or put the goal on the control that it follows."
                    )

    def _strays(self, bones: list[int]) -> Iterator[str]:
        """What Blender does to these bones that the puppet does not: first whatever made them differ."""
        proxy, skeleton = self._proxy, self._proxy.skeleton
        suspects = {bone: f'the driver of bone "{skeleton.names[bone]}"' for bone in proxy.wiring.driven}
        suspects |= {tie.bone: str(tie) for tie in proxy.unmodelled}
        seen = self._stand_ins.seen(self._driver.last.shown, bones)
        for bone in filter(suspects.__contains__, bones):
            parent = int(skeleton.parents[bone])
            real, meant = (np.linalg.pinv(each.get(parent, np.eye(4))) @ each[bone] for each in (seen, self._model))
            if self._gap(real, meant) > AGREED:
                yield suspects[bone]
        for limb in proxy.limbs:
            end = limb.leaders[limb.handle]
            if proxy.shares[limb].any() and end in seen and self._gap(seen[end], self._model[end]) > AGREED:
                yield str(limb.solvers[0])
        holding = [*(tie for tie in proxy.models if tie.outside), *(t for t in proxy.unmodelled if t.kind == "IK")]
        yield from (str(tie) for tie in holding if tie.bone in seen)


def _comfort(problem: ikcore.Problem, start: ikcore.Pose) -> ikcore.Pose | None:
    """The comfort pose for the puppet: where it prefers the rig's source, it prefers the puppet's."""
    if problem.comfort is None:
        return None
    same = (problem.comfort.rotation == problem.source_pose.rotation).all(2, keepdims=True)
    return replace(start, rotation=np.where(same, start.rotation, problem.comfort.rotation))


def _as_job(work: Callable[..., T]) -> Callable[..., Job[T]]:
    def job(*arguments: Any) -> Job[T]:
        yield 0.0
        return work(*arguments)

    return job


def _never_back(job: Job[T]) -> Job[T]:
    """The same job, with a progress that waits while it goes over its steps again."""
    reached = 0.0
    try:
        while True:
            try:
                reached = max(reached, next(job))
            except StopIteration as done:
                value: T = done.value
                return value
            yield reached
    finally:
        job.close()
