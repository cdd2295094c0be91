"""Follows a drag on a control rig's FK tree without its constraints, which the compiled solver can't take.

Each constrained bone rides on its parent as it does in the source. A control that only steers others, such as a chest
control over an FK spine, then stays as it is. One that need not turn with its parent, such as a head, is turned back.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...core import Floats, ikcore

rotations, arrays = ikcore.figure.rotations, ikcore.arrays
PROBE_TURN = 0.15  # radians, about which each control is turned to compare the two skeletons
TOLERANCE, SHAPE_TOLERANCE = 1e-5, 0.01  # of the figure's size, for the bones of goals and for those of capsules


class Unconstrained:
    """A problem of one frame with its constraints frozen.

    Attributes:
        problem: With the same goals, and bones in the same order.
    """

    def __init__(self, rigged: ikcore.Problem) -> None:
        self._rigged, skeleton, goals = rigged, rigged.skeleton, [*rigged.goals, *rigged.preferences]
        self._read = {skeleton.index(bone) for goal in goals for effector in goal.reads for bone in effector.bones}
        self._shapes = set(rigged.collision.capsules.indices(skeleton).tolist() if rigged.collision else ())
        self._needed = skeleton.needed_for(self._read | self._shapes)
        self._frozen = [bone for bone in self._needed if skeleton.bones[bone].constraints]
        self.problem = self._freeze() if self._frozen else rigged
        self._free = self.problem.free(goals)
        self._isolated = [bone for bone in self._needed if bone in self._free and self._is_isolated(bone)]
        self._essential = set().union(*map(self.problem.movers, rigged.goals))
        self._above = skeleton.needed_for(self._isolated)

    @property
    def is_faithful(self) -> bool:
        """Whether it has frozen anything, and yet reaches the same poses."""
        return bool(self._frozen) and self._keeps_freedom() and self._agrees()

    def rigged(self, pose: ikcore.Pose, last: ikcore.Pose) -> ikcore.Pose | None:
        """The pose of the real skeleton that shows a pose of this one.

        A control that would pass its limits keeps its rotation from `last`. If a goal needs it, the answer is None.
        """
        new, stopped = self._converted(pose, self.problem, self._rigged, last)
        return new if self._essential.isdisjoint(stopped) else None

    def frozen(self, pose: ikcore.Pose) -> ikcore.Pose:
        """The inverse of `rigged`."""
        return self._converted(pose, self._rigged, self.problem)[0]

    def _freeze(self) -> ikcore.Problem:
        skeleton, source = self._rigged.skeleton, self._rigged.source_pose.spread(1)
        bones, posed = list(skeleton.bones), skeleton.posed(source, self._needed)
        for index in self._frozen:
            plain = {"connected": False, "local_location": True, "inherit_rotation": True, "inherit_scale": "FULL"}
            bones[index] = replace(bones[index], constraints=(), joint=ikcore.Joint.fixed(), **plain)  # type: ignore[arg-type]
        frames = np.array(
            [posed.get(int(skeleton.parents[b]), np.eye(4)[None])[0] @ bones[b].rest for b in self._frozen]
        )
        bases = np.linalg.pinv(frames) @ np.array([posed[bone][0] for bone in self._frozen])
        source.location[0, self._frozen] = bases[:, :3, 3]
        source.rotation[0, self._frozen] = rotations.from_matrix(rotations.rotation_part(bases))
        source.scale[0, self._frozen] = rotations.even_scale(bases[:, :3, :3])[:, None]
        return replace(self._rigged, skeleton=ikcore.Skeleton(bones), source=source)

    def _is_isolated(self, control: int) -> bool:
        """Whether a constraint between a control and the one before it holds it to a bone further up, or outside."""
        skeleton = self._rigged.skeleton
        _, *above = skeleton.lineage(control)
        for bone in above:
            if bone in self._free:
                break
            if any(con.target_space != "LOCAL" for con in skeleton.bones[bone].constraints):
                return True
        return False

    def _converted(
        self, pose: ikcore.Pose, given: ikcore.Problem, wanted: ikcore.Problem, last: ikcore.Pose | None = None
    ) -> tuple[ikcore.Pose, list[int]]:
        free, skeleton, new = list(self._free), wanted.skeleton, wanted.source_pose.spread(1)
        new.location[:, free], new.rotation[:, free] = pose.location[:, free], pose.rotation[:, free]
        if not self._isolated:
            return new, []
        shown, posed, stopped = given.skeleton.posed(pose, self._above), dict[int, Floats](), []
        settings = ikcore.figure.constraints.RiggedPose.of(new)
        for bone, basis in zip(self._above, new.basis(np.array(self._above)).swapaxes(0, 1), strict=True):
            if bone in self._isolated:
                frame, turn = rotations.rotation_part(np.array([skeleton.placed(bone, posed, np.eye(4)), shown[bone]]))
                new.rotation[:, bone] = rotations.from_matrix(arrays.transposed(frame) @ turn)
                if last and not ikcore.anatomy.turning.allows(wanted.joint(bone), new.rotation[0, bone]):
                    new.rotation[:, bone] = last.rotation[:, bone]
                    stopped.append(bone)
                basis = new.basis(bone)  # noqa: PLW2901
            posed[bone] = skeleton.constrained(bone, skeleton.placed(bone, posed, basis), posed, settings)
        return new, stopped

    def _keeps_freedom(self) -> bool:
        """Whether each control that no longer counts only steers bones that carry a free control."""
        rigged, skeleton = self._rigged, self._rigged.skeleton
        lost = set().union(*map(rigged.chain, rigged.goals)) - self._free
        read = skeleton.needed_for(self._read)
        steered = {bone for bone in read if lost.intersection(skeleton.inputs(bone))}
        carriers = {int(skeleton.parents[bone]) for bone in self._free}
        return steered <= carriers.intersection(self._frozen) and lost.isdisjoint(self._frozen)

    def _agrees(self) -> bool:
        """Whether the two skeletons put their bones in the same places, in a random pose."""
        free, pose, size = sorted(self._free), self.problem.source_pose.spread(1), self.problem.skeleton.size
        turns = rotations.from_vector(PROBE_TURN * arrays.unit(np.random.default_rng(0).normal(size=(len(free), 3))))
        pose.rotation[:, free] = rotations.multiply(pose.rotation[:, free], turns)
        for bone in (bone for bone in free if any(self.problem.joint(bone).slide)):
            pose.location[:, bone] += PROBE_TURN * size
        ours = self.problem.skeleton.posed(pose, self._needed)
        real = self._rigged.skeleton.posed(self._converted(pose, self.problem, self._rigged)[0], self._needed)
        scales = [ikcore.figure.scales.CONTROL_FIT_LEVER] * 3 + [1 / size]
        exact = self._read | self._free
        return all(
            (np.abs(ours[bone] - real[bone]) * scales).max() < (TOLERANCE if bone in exact else SHAPE_TOLERANCE)
            for bone in (exact | self._shapes).intersection(self._needed)
        )


class RigFollower:
    """A `SoftFollower` that leaves out the constraints for as long as that is faithful, and keeps the limits."""

    def __init__(self, problem: ikcore.Problem, softness: float, start: ikcore.Pose | None) -> None:
        self._problem, self._softness, self._last = problem, softness, start or problem.source_pose
        plain = Unconstrained(problem)
        self._plain = plain if plain.is_faithful else None
        if self._plain:
            problem, start = plain.problem, start and plain.frozen(start)
        self._follower = ikcore.SoftFollower(problem, softness, start)
        self._preferred = [goal.target for goal in problem.preferences]

    def prefer(self, targets: Sequence[ArrayLike | None]) -> None:
        """See `Follower.prefer`."""
        self._preferred = [old if new is None else new for old, new in zip(self._preferred, targets, strict=True)]
        self._follower.prefer(targets)

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float) -> ikcore.Result:
        """See `Follower.follow`."""
        result = self._follower.follow(targets, seconds)
        if self._plain is None:
            return result
        pose, self._problem = self._plain.rigged(result.pose, self._last), self._problem.with_targets(targets)
        if pose is not None:
            self._last = pose
            return replace(ikcore.solver.soft_reach.measured_from(self._problem, result), pose=pose)
        self._plain, self._follower = None, ikcore.SoftFollower(self._problem, self._softness, self._last)
        self._follower.prefer(self._preferred)
        return self._follower.follow(targets, seconds)
