"""The whole-clip solve of a retarget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..anatomy.body import ARM, RIGHT
from ..arrays import Ints, cross, dot, unit
from ..collision import Collision
from ..figure import rotations
from ..figure.joints import Joint
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from ..goals import Goal
from ..solver.problem import Problem
from ..solver.result import Result
from ..steps import Steps
from .character import Character
from .joints import jointed
from .relaxation import Track, relaxed_steps
from .timing import Timing
from .transfer import posed

_AWAY = np.radians(
    [(45, 45, 0), (0, 0, 40), (45, 0, 0), (0, 45, 0)]
)  # the left arm and the right forwards; both sideways
_SAME_TURN = np.radians(10)


def solved_steps(
    target: Character, tracks: Sequence[Track], touches: Sequence[Goal], collision: Collision | None, timing: Timing
) -> Steps[Pose]:
    """The motion nearest to the target's rough one that meets the goals, within natural limits."""
    skeleton, start = jointed(target, target.pose), target.pose
    is_rigged = any(bone.constraints for bone in skeleton.bones)
    if is_rigged:
        skeleton, start = _without_constraints(target, skeleton)
    problem = Problem(skeleton, touches, start, target.floating, collision=collision)
    pose = yield from relaxed_steps(problem, tracks, timing, partial(_arms_away, target, skeleton, start))
    floating = skeleton.index(target.floating)
    if is_rigged:
        result = Result(problem, pose)
        turns = {
            bone: rotations.rotation_part(result.world[:, bone]) for bone in np.flatnonzero(result.turned).tolist()
        }
        pose = posed(target.skeleton, target.pose, turns, {floating: result.world[:, floating, :3, 3]})
    if timing.period == len(pose) - 1:
        _end_on_start(pose, target.pose)
    return pose


def _arms_away(target: Character, skeleton: Skeleton, start: Pose, frames: Ints) -> Iterator[Pose]:
    """Some frames of the rough motion with the arms swung forwards or sideways, clear of the body."""
    arms = [limb for limb in target.stance.body.limbs if limb.kind == ARM]
    if not arms:
        return
    world, chest = target.world[frames], skeleton.index(target.bones.chest)
    moved = world[:, chest, :3, :3] @ np.linalg.inv(target.standing[chest, :3, :3])
    left, ahead = unit(moved @ target.stance.left), unit(moved @ target.stance.forward)
    for first, second, sideways in _AWAY:
        turns = {}
        for arm in arms:
            shoulder, hand = skeleton.index(arm.upper), skeleton.index(arm.sole)
            away = second * ahead - sideways * left if arm.side == RIGHT else first * ahead + sideways * left
            swing = cross(unit(world[:, hand, :3, 3] - world[:, shoulder, :3, 3]), away)
            turns[shoulder] = rotations.vector_to_matrix(swing) @ rotations.rotation_part(world[:, shoulder])
        yield posed(skeleton, start[frames], turns)


def _without_constraints(target: Character, skeleton: Skeleton) -> tuple[Skeleton, Pose]:
    """A control rig as plain bones in the same motion, which solve many times faster.

    Only the limbs, the tail and the body as a whole may then move, since constraints tie the trunk's controls together.
    """
    free = {name for name, role in target.roles.items() if role.limb or role.part in ("pelvis", "tail")}
    plain = Skeleton(
        replace(
            bone,
            joint=bone.joint if bone.name in {*free, target.floating} else Joint.fixed(),
            constraints=(),
            inherit_rotation=True,
            inherit_scale="FULL",
            local_location=True,
            connected=False,
        )
        for bone in skeleton.bones
    )
    placement = target.pose.placement
    world = np.concatenate([target.world, placement[:, None]], 1)  # the last is the parent of the roots
    world[..., :3, :3] = rotations.rotation_part(world) * rotations.even_scale(world[..., :3, :3])[..., None, None]
    basis = np.linalg.inv(world[:, plain.parents] @ [bone.rest for bone in plain.bones]) @ world[:, :-1]
    scale = rotations.even_scale(basis[..., :3, :3])[..., None]
    turns = rotations.from_matrix(basis[..., :3, :3] / scale[..., None])
    return plain, Pose(basis[..., :3, 3], turns, scale.repeat(3, -1), placement)


def _end_on_start(solved: Pose, start: Pose) -> None:
    """Gives a cycle's last frame the correction of its first, in place. A bone that turns over a lap keeps its own."""
    same = np.abs(dot(start.rotation[0], start.rotation[-1])) > np.cos(_SAME_TURN / 2)
    solved.rotation[-1, same] = solved.rotation[0, same]
    solved.location[-1, same] = (start.location[-1] + solved.location[0] - start.location[0])[same]
