"""Few Keys: replaces a bake's key on every frame by Bezier keys that keep its effectors within a tolerance."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import bpy
import numpy as np

from ..core import Flags, Floats, ikcore
from ..progress import Job, stage
from ..properties.types import Context
from ..scene.animation.keys import Keyframes
from ..scene.animation.transaction import Played, Shape, Transaction
from ..scene.control_rig import shown_world
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import COLUMNS, Channel, ChannelCurve, Table
from ..scene.rig.rotation_modes import same_side
from ..scene.rig.sampling import Frames, sample_world
from ..scene.rig.units import format_length
from .continuity import ends_on_its_start
from .report import GoalReport

LEVER = 0.08  # of the figure's size, about a foot's length: the radius at which an effector's rotation is measured
SLACK = 4  # in tolerances: how far one curve's error may move a joint that has no goal
SOLVED = 5e-5  # of the figure's size: the miss that the solver may leave on a met goal
ATTEMPTS = 4  # fits, each with a tighter tolerance, before the result is kept with a warning

Point = tuple[int, tuple[float, float, float]]  # a bone, and an offset in its axes
HEAD = (0.0, 0.0, 0.0)


class KeyFitter:
    """Keyframe reduction for one bake.

    Args:
        transaction: Its working action holds the bake, with a key on every frame.
        frames: (F,), two or more.
        source: The source's channel tables (F, B, 17).
        result: The baked motion. Its goals' effectors are the points that must stay within the tolerance.
        is_fk: Whether the rig's pose follows from its channels by forward kinematics alone. If not, points on the
            controls are tracked too.
        loose: A tolerance that takes the place of the rig's if it is larger. If it is given, the motion between two
            frames is taken to be smooth, and need not be that of the bake's straight keys.

    Attributes:
        warnings: Has a message if the tolerance could not be kept.
    """

    def __init__(
        self,
        transaction: Transaction,
        frames: Frames,
        source: Table,
        result: ikcore.Result,
        is_fk: bool,
        loose: float = 0.0,
    ) -> None:
        self._transaction, self._channels = transaction, transaction.channels
        self._frames, self._result = frames, result
        rig, self._is_fk = transaction.channels.rig, is_fk
        self._skeleton = result.problem.skeleton if is_fk else read_skeleton(rig, joints=False)
        self._tolerance, self._error, self._is_curved = max(rig.tether.key_tolerance, loose), 0.0, loose > 0
        self._cyclic = rig.tether.loop and ends_on_its_start(result)
        self._source = source.astype(float)
        turns = self._source[..., COLUMNS["rotation_quaternion"]]
        turns[:] = same_side(turns)
        self._scale = float(ikcore.figure.scales.world_scale(result.pose.placement).max())
        self._effectors = _effector_points(result.problem)
        self.warnings: list[str] = []

    def rekey(self, key: Callable[[Shape], Job[None]]) -> Job[Floats]:
        """Writes the reduced keys through `key`, and returns Blender's world matrices (F, B, 4, 4) with them."""
        # A constraint may alter the pose, and then only Blender can measure the error.
        if self._is_fk and not any(bone.constraints for bone in self._channels.bones):
            yield from stage(key(partial(self._fit_curves, self._tolerance)), 0.0, 0.7)
            bones = self._skeleton.needed_for([bone for bone, _ in self._effectors])
            world = yield from stage(self._transaction.measure(self._frames, bones), 0.7, 1.0)
        else:
            world = yield from self._rekey_checked(key)
        if self._error > self._tolerance:
            error = format_length(cast(Context, bpy.context).scene, self._error)
            self.warnings.append(f"Few Keys moves a bone by {error}, beyond its tolerance. Raise that, or turn it off.")
        return world

    def with_tolerance(self, goals: list[GoalReport]) -> list[GoalReport]:
        """The reports, with a goal counted as met if the full bake met it and it is still within the tolerance."""
        size = self._skeleton.size * self._scale
        allowed = self._tolerance + SOLVED * size
        return [
            replace(goal, met=True)
            if miss.met.all() and goal.miss <= allowed and goal.miss_angle * LEVER * size <= 3 * allowed
            else goal
            for goal, miss in zip(goals, self._result.misses, strict=True)
        ]

    def _rekey_checked(self, key: Callable[[Shape], Job[None]]) -> Job[Floats]:
        """Refits with ever tighter tolerances, until Blender's evaluated pose passes at every quarter frame."""
        times, share = np.arange(4 * self._frames[0], 4 * self._frames[-1] + 1) / 4, 1 / (ATTEMPTS + 1)
        tolerance, pinned = self._tolerance / (1 if self._is_fk else 2), np.stack(list(self._effectors.values()), 1)
        times, each_frame = (times[::4], 1) if self._is_curved else (times, 4)
        _, full = yield from stage(self._evaluate(times), 0, share)
        wanted = full if self._is_curved else ikcore.motion.held_still(full, pinned & self._is_fk, self._tolerance)
        for start in share * np.arange(1, ATTEMPTS + 1):
            yield from stage(key(partial(self._fit_curves, tolerance)), start, start)
            world, points = yield from stage(self._evaluate(times), start, start + share)
            self._error = float(np.linalg.norm(points - wanted, axis=-1).max())
            if self._error <= self._tolerance:
                break
            tolerance *= max((1 - start / 2) * self._tolerance / self._error, 0.1)  # later attempts tighten more
        return world[::each_frame]

    def _evaluate(self, times: Floats) -> Job[tuple[Floats, Floats]]:
        """Blender's world matrices (S, B, 4, 4) and the effectors' points (S, P, 3)."""
        evaluated = yield from sample_world(self._transaction.scene, self._channels, times)
        world = shown_world(self._channels.rig, evaluated)
        return world, np.stack([world[:, bone, :3] @ (*offset, 1.0) for bone, offset in self._effectors], 1)

    def _fit_curves(
        self, tolerance: float, motions: dict[Channel, ChannelCurve], played: Played
    ) -> Job[dict[Channel, list[Keyframes]]]:
        controls = [] if self._is_fk else [channel.bone for channel in motions]
        never = np.zeros(len(self._frames), bool)
        tracked = {point: never for bone in controls for point in _around(self._skeleton, bone)} | self._effectors
        needed = self._skeleton.needed_for([bone for bone, _ in tracked])

        def points(times: Floats, curves: list[Floats]) -> Floats:
            tables, placement = (ikcore.motion.between_frames(each, times) for each in (self._source, placements))
            for channel, values in zip(motions, curves, strict=True):
                tables[:, *channel.cells] = played(channel, values, times)
            pose = self._channels.pose(tables, placement, self._frames[times.astype(int)])
            posed = self._skeleton.posed(pose, needed)
            local = np.stack([posed[bone] @ (*offset, 1.0) for bone, offset in tracked], -1)
            return (placement @ local)[:, :3].swapaxes(1, 2)

        placements = self._result.pose.placement
        fitted, self._error = yield from ikcore.motion.fit_keys(
            [motion.values for motion in motions.values()],
            points,
            tolerance,
            slack=[SLACK * tolerance / self._lever(channel) for channel in motions],
            pinned=np.stack(list(tracked.values()), 1) if self._is_fk else None,
            cyclic=self._cyclic,
            curved=self._is_curved,
        )
        start = (self._frames[0], 0)
        return {
            channel: [_without_constant(Keyframes.bezier(part + start).aligned(keys.smooth)) for part in keys.points]
            for channel, keys in zip(motions, fitted, strict=True)
        }

    def _lever(self, channel: Channel) -> float:
        """The lever arm of a channel: how far a unit change in it moves the bone's furthest descendant."""
        if channel.name == "location":
            return self._scale
        skeleton = self._skeleton
        descendants = [bone for bone in range(len(skeleton)) if channel.bone in skeleton.lineage(bone)]
        heads = skeleton.rest[descendants, :3, 3] - skeleton.rest[channel.bone, :3, 3]
        reach = max(np.linalg.norm(heads, axis=1).max(), LEVER * skeleton.size)
        return float(reach * self._scale * (2 if channel.name == "rotation_quaternion" else 1))


def _effector_points(problem: ikcore.Problem) -> dict[Point, Flags]:
    """The points to track, each with the frames (F,) on which it is pinned.

    They are the effectors, and points around those whose orientation matters. Without goals, the first bone's head.
    """
    skeleton, tracked = problem.skeleton, dict[Point, Flags]()
    for goal in problem.goals:
        pinned = np.broadcast_to(goal.pin & (goal.presence == 1), problem.frames)
        for effector in (part for each in goal.reads for part in each.parts):
            bone = skeleton.index(effector.bone)
            for point in [(bone, effector.offset), *(_around(skeleton, bone) if effector.turns else ())]:
                tracked[point] = tracked.get(point, False) | pinned
    return tracked or {(0, HEAD): np.zeros(problem.frames, bool)}


def _around(skeleton: ikcore.Skeleton, bone: int) -> list[Point]:
    """Points that determine a bone's position and orientation, and the heads of its children."""
    lever = LEVER * skeleton.size
    children = [(child, HEAD) for child in np.flatnonzero(skeleton.parents == bone).tolist()]
    return [(bone, HEAD), (bone, (lever, 0.0, 0.0)), (bone, (0.0, lever, 0.0)), *children]


def _without_constant(keys: Keyframes) -> Keyframes:
    """Reduces a constant component, such as a hinge's locked axis, to its first and last key."""
    return Keyframes.linear(keys.frames[[0, -1]], keys.values[[0, -1]]) if np.ptp(keys.points[..., 1]) < 1e-7 else keys
