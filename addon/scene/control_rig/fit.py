"""Fits a solution to a rig: solves on the proxy skeleton, evaluates in Blender, and corrects until the two agree."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ...core import Floats, ikcore
from ...progress import Job
from .carriers import on_controls
from .constraints import BoneConstraint
from .control_mapping import ControlMapping, find_attachments
from .driving import ControlPoser, RigState, watched
from .limbs import IkChain
from .proxy_skeleton import ProxySkeleton

T = TypeVar("T")
Solve = Callable[[ikcore.Problem, ikcore.Pose | None], T]
Show = Callable[[ikcore.Result], T]

rotations, scales, arrays, steps = ikcore.figure.rotations, ikcore.figure.scales, ikcore.arrays, ikcore.steps
LEVER = scales.CONTROL_FIT_LEVER
MAX_ROUNDS = 8  # of solving and correcting
MAX_EVALUATIONS = 5  # by Blender in one round, while the controls of IK limbs converge
STALL_RATIO = 0.9  # a round that leaves more than this share of the miss is the last
ANGLE_TOLERANCE = np.radians(1.0)  # for the swivel of an elbow or knee, once the goals are met
MODEL_TOLERANCE = 3e-5  # between the proxy and Blender, as a share of the figure's size
ROUND_OFF = 2e-6  # of single precision


class Fit:
    """Relates a problem to the rig that shows its solution. This base class is for rigs with no constraints.

    Attributes:
        problem: What to give to the solver.
    """

    def __init__(self, problem: ikcore.Problem) -> None:
        self.problem = problem

    def drive(self, solved: ikcore.Result) -> ikcore.Result:
        """Converts the solution of `problem` to a pose of the rig's controls."""
        return solved

    def observe(self, driven: ikcore.Result, world: Floats) -> ikcore.Result:
        """Measures the last result of `drive` on Blender's evaluated world matrices (F, B, 4, 4)."""
        return driven.measured_on(world)

    def modelled(self, result: ikcore.Result) -> ikcore.Result:
        """The last measured result, with the solver's own problem and pose in place of the rig's."""
        return result

    def settle(
        self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]], most: int = MAX_ROUNDS
    ) -> Job[ikcore.Result]:
        """Solves, evaluates and corrects. Returns the result that is left on the rig, as measured in Blender.

        Args:
            solve: Solves a problem, from an initial guess if one is given.
            show: Puts a result on the rig, and returns Blender's evaluated world matrices (F, B, 4, 4).
            most: How many times it may solve.
        """
        driven = self.drive((yield from solve(self.problem, None)))
        return self.observe(driven, (yield from show(driven)))

    def settle_now(self, solve: Solve[ikcore.Result], show: Show[Floats]) -> ikcore.Result:
        """Runs `settle` to its end, with plain functions in place of generators."""
        return steps.run(self.settle(steps.single(solve), steps.single(show)))


class _Round(NamedTuple):
    misses: tuple[float, float]
    solved: ikcore.Result
    result: ikcore.Result


class ProxyFit(Fit):
    """The fit for a rig with constraints or drivers, which is solved on its proxy skeleton.

    Args:
        problem: With the rig's own channels as its source.
        proxy: The rig's proxy skeleton over the problem's frames.
        shown: Blender's evaluated matrices (F, B, 4, 4) in the source pose, in armature space.
        targets: World matrices (F, 4, 4) for the constraints whose target is outside the rig.
    """

    def __init__(
        self, problem: ikcore.Problem, proxy: ProxySkeleton, shown: Floats, targets: Mapping[BoneConstraint, Floats]
    ) -> None:
        skeleton, self._proxy, self._source = proxy.skeleton, proxy, problem.source_pose
        self._mapping = ControlMapping(find_attachments(proxy), shown)
        effectors = [part for goal in problem.goals for effector in goal.reads for part in effector.parts]
        self._points = {skeleton.index(effector.bone): np.array(effector.offset) for effector in effectors[::-1]}
        moved = skeleton.carried_by(replace(problem, skeleton=skeleton).free(problem.goals))
        limbs, ends = self._limbs_moved(moved), [end for end in proxy.loose_ends if end in moved]
        placed = [*ends, *(parent for end in ends if (parent := int(proxy.wiring.skeleton.parents[end])) >= 0)]
        placed += [bone for limb in limbs for bone in watched(proxy, limb)]
        self._exact = skeleton.carried_by(ends)  # these are put where the proxy has them, and need no correction
        self._bones = skeleton.needed_for([*self._points, *placed])
        shaped = problem.collision.capsules.indices(skeleton).tolist() if problem.collision else []
        modelled = skeleton.needed_for([*self._bones, *shaped])
        start = proxy.pose(self._source, self._mapping.seen(shown, modelled), targets)
        self._model = skeleton.posed(start, modelled)
        self._poser = ControlPoser(proxy, limbs, ends, start, RigState(self._source, shown, self._model))
        self.problem = replace(problem, skeleton=skeleton, source=start, comfort=comfort_on(problem, start))
        if problem.collision:
            self.problem = replace(self.problem, collision=on_controls(problem.collision, skeleton, self._model))
        self._correct()

    def drive(self, solved: ikcore.Result) -> ikcore.Result:
        self._solved = solved
        self._model = self._proxy.skeleton.posed(solved.pose, self._bones)
        # Relations hold between the proxy's joints, which the controls' channels do not show.
        notes = (*solved.notes, *ikcore.solver.relations.relation_warnings(solved.problem, solved.pose))
        problem = replace(solved.problem, source=self._source, relations=())
        return replace(solved, problem=problem, pose=self._poser.channels(solved.pose, self._model), notes=notes)

    def observe(self, driven: ikcore.Result, world: Floats) -> ikcore.Result:
        shown = np.linalg.inv(self._source.placement)[:, None] @ world
        self._poser.last = RigState(driven.pose, shown, self._model)
        return driven.measured_on(self._mapping.world(world))

    def modelled(self, result: ikcore.Result) -> ikcore.Result:
        return replace(result, problem=self._solved.problem, pose=self._solved.pose)

    def settle(
        self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]], most: int = MAX_ROUNDS
    ) -> Job[ikcore.Result]:
        return steps.monotonic(self._settle(solve, show, most))

    def _settle(self, solve: Solve[Job[ikcore.Result]], show: Show[Job[Floats]], most: int) -> Job[ikcore.Result]:
        rounds: list[_Round] = []
        while len(rounds) < most:
            solved = yield from solve(self.problem, rounds[-1].solved.pose if rounds else None)
            result = yield from self._show_until_settled(solved, show)
            result = replace(result, notes=(*result.notes, *self._miss_warnings(result)))
            rounds.append(_Round(self._worst_misses(result), solved, result))
            stalled = (
                len(rounds) > 1 and not np.less(rounds[-1].misses, STALL_RATIO * np.array(rounds[-2].misses)).any()
            )
            if result.met or stalled or self._model_error() < MODEL_TOLERANCE:
                break
            self._correct()
        best = min(reversed(rounds), key=lambda each: each.misses)
        if best is not rounds[-1]:
            self._solved = best.solved
            yield from show(best.result)
        return best.result

    def _show_until_settled(self, solved: ikcore.Result, show: Show[Job[Floats]]) -> Job[ikcore.Result]:
        driven = self.drive(solved)
        for _ in range(MAX_EVALUATIONS):
            result = self.observe(driven, (yield from show(driven)))
            driven = replace(driven, pose=self._poser.channels(solved.pose, self._model))
            turns = rotations.multiply(rotations.inverse(result.pose.rotation), driven.pose.rotation)
            slide = np.abs(driven.pose.location - result.pose.location).max() / self._proxy.skeleton.size
            change = max(arrays.norm(rotations.to_vector(turns)).max(), slide / LEVER)
            if change < (ANGLE_TOLERANCE if result.met else ANGLE_TOLERANCE / 20):
                break
        return result

    def _limbs_moved(self, moved: set[int]) -> list[IkChain]:
        proxy = self._proxy
        acting = [limb for limb in proxy.limbs if proxy.shares[limb].any() or limb.hung]
        return [limb for limb in acting if not moved.isdisjoint(watched(proxy, limb))]

    def _corrections(self) -> Iterator[tuple[int, Floats]]:
        """For each bone that goals read, the rigid transforms (F, 4, 4) from the proxy to Blender's last pose."""
        for bone, seen in self._mapping.seen(self._poser.last.shown, self._points.keys() - self._exact).items():
            model, point = self._model[bone], self._points[bone]
            turn = arrays.transposed(rotations.rotation_part(model)) @ rotations.rotation_part(seen)
            place = arrays.apply((np.linalg.pinv(model) @ seen)[:, :3], np.append(point, 1))
            yield bone, arrays.affine(turn, place - turn @ point)

    def _correct(self) -> None:
        corrections = {bone: move for bone, move in self._corrections() if self._gap(move, np.eye(4)) > ROUND_OFF}
        source = ikcore.figure.constraints.RiggedPose.of(self.problem.source_pose)
        self.problem = replace(self.problem, source=replace(source, corrections=corrections))

    def _model_error(self) -> float:
        source = ikcore.figure.constraints.RiggedPose.of(self.problem.source_pose)
        gaps = (self._gap(move, source.corrections.get(bone, np.eye(4))) for bone, move in self._corrections())
        return max(gaps, default=0.0)

    def _gap(self, first: Floats, second: Floats) -> float:
        """The largest difference between transforms, as a share of the figure's size."""
        return float((np.abs(first - second) * ([LEVER] * 3 + [1 / self._proxy.skeleton.size])).max())

    def _worst_misses(self, result: ikcore.Result) -> tuple[float, float]:
        """The summed worst misses of the pins, and of the other goals. A met goal adds nothing."""
        size = self._proxy.skeleton.size * scales.world_scale(self._source.placement)
        worst = [0.0, 0.0]
        for miss in result.misses:
            worst[not miss.pin] += float(((miss.distance / size + LEVER * miss.angle) * ~miss.met).max())
        return worst[0], worst[1]

    def _miss_warnings(self, result: ikcore.Result) -> Iterator[str]:
        """For each missed goal, names a constraint or driver that moves it and that the solver cannot control."""
        skeleton = self._proxy.skeleton
        for goal, miss in zip(result.problem.goals, result.misses, strict=True):
            if not miss.met.all():
                bones = skeleton.needed_for([skeleton.index(part.bone) for each in goal.reads for part in each.parts])
                if cause := next(self._unmodelled_causes(bones), None):
                    yield (
                        f'Goal "{goal.label}" is missed, and Tether cannot control {cause}, which moves it. '
                        "Turn that off, or put the goal on the control that it follows."
                    )

    def _unmodelled_causes(self, bones: list[int]) -> Iterator[str]:
        """Names the constraints and drivers on these bones that the proxy lacks, the likeliest cause first."""
        proxy, skeleton = self._proxy, self._proxy.skeleton
        suspects = {bone: f'the driver of bone "{skeleton.names[bone]}"' for bone in proxy.wiring.driven}
        suspects |= {con.bone: str(con) for con in proxy.unmodelled}
        seen = self._mapping.seen(self._poser.last.shown, bones)
        for bone in filter(suspects.__contains__, bones):
            parent = int(skeleton.parents[bone])
            real, meant = (np.linalg.pinv(each.get(parent, np.eye(4))) @ each[bone] for each in (seen, self._model))
            if self._gap(real, meant) > MODEL_TOLERANCE:
                yield suspects[bone]
        for limb in proxy.limbs:
            end = limb.leaders[limb.handle]
            if proxy.shares[limb].any() and end in seen and self._gap(seen[end], self._model[end]) > MODEL_TOLERANCE:
                yield str(limb.solvers[0])
        holding = [*(con for con in proxy.models if con.outside), *(t for t in proxy.unmodelled if t.kind == "IK")]
        yield from (str(con) for con in holding if con.bone in seen)


def comfort_on(problem: ikcore.Problem, start: ikcore.Pose) -> ikcore.Pose | None:
    """The comfort pose for the proxy. Bones that prefer the rig's source pose prefer the proxy's instead."""
    if problem.comfort is None:
        return None
    same = (problem.comfort.rotation == problem.source_pose.rotation).all(2, keepdims=True)
    return replace(start, rotation=np.where(same, start.rotation, problem.comfort.rotation))
