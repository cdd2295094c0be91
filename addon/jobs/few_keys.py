"""Few Keys: replaces a bake's key on every frame by Bezier keys that keep its effectors within a tolerance."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import ikcore
from ..progress import Job, stage
from ..scene.animation.keys import Keyframes
from ..scene.animation.transaction import Played, Shape, Transaction
from ..scene.control_rig import shown_world
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import COLUMNS, Channel, ChannelCurve, Table
from ..scene.rig.rotation_modes import Floats, same_side
from ..scene.rig.sampling import Frames
from .continuity import ends_on_its_start
from .report import GoalReport

LEVER = 0.08  # of the figure's size: how far out, about a foot's length, the turn of an effector is watched
SLACK = 4  # tolerances by which one curve may move a joint that no goal watches
SOLVED = 5e-5  # of the figure's size: what a goal that is met may be missed by
ATTEMPTS = 4

Point = tuple[int, tuple[float, float, float]]  # a bone, and an offset in its axes
HEAD = (0.0, 0.0, 0.0)


class KeyFitter:
    """Thins out the keys of one bake.

    Args:
        revision: Plays the bake, with a key on every frame.
        frames: (F,), two or more.
        source: The source's tables (F, B, 17).
        result: What is keyed, and its goals, which say what to watch.
        is_plain: Whether the rig's pose follows from its channels and its bones' parents alone. If not, the fit
            watches the controls too.

    Attributes:
        warnings: Says so if the tolerance could not be kept.
    """

    def __init__(
        self, transaction: Transaction, frames: Frames, source: Table, result: ikcore.Result, is_plain: bool
    ) -> None:
        self._revision, self._channels, self._frames, self._result = transaction, transaction.channels, frames, result
        rig, self._is_plain = transaction.channels.rig, is_plain
        self._skeleton = result.problem.skeleton if is_plain else read_skeleton(rig, joints=False)
        self._tolerance, self._error = rig.tether.key_tolerance, 0.0
        self._cyclic = rig.tether.loop and ends_on_its_start(result)
        self._source = source.astype(float)
        turns = self._source[..., COLUMNS["rotation_quaternion"]]
        turns[:] = same_side(turns)
        self._scale = float(np.abs(np.linalg.det(result.pose.placement[:, :3, :3])).max() ** (1 / 3))
        self._effectors = _effector_points(result.problem)
        self.warnings: list[str] = []

    def rekey(self, key: Callable[[Shape], Job[None]]) -> Job[Floats]:
        """The job that has `key` write few keys, and returns Blender's world matrices (F, B, 4, 4) with them."""
        if self._is_plain and not any(bone.constraints for bone in self._channels.bones):  # a limit may clamp a fit
            yield from stage(key(partial(self._shape, self._tolerance)), 0.0, 0.7)
            bones = self._skeleton.needed_for([bone for bone, _ in self._effectors])
            world = yield from stage(self._revision.measure(self._frames, bones), 0.7, 1.0)
        else:
            world = yield from self._rekey_checked(key)
        if self._error > self._tolerance:
            self.warnings.append(
                f"Few Keys moves a bone by {self._error:.3g}, more than its tolerance. Raise that, or turn it off."
            )
        return world

    def judged(self, goals: list[GoalReport]) -> list[GoalReport]:
        """The reports, in which a goal that the full bake met still counts as met within the tolerance."""
        size = self._skeleton.size * self._scale
        allowed = self._tolerance + SOLVED * size
        return [
            replace(goal, met=True)
            if miss.met.all() and goal.miss <= allowed and goal.miss_angle * LEVER * size <= 3 * allowed
            else goal
            for goal, miss in zip(goals, self._result.misses, strict=True)
        ]

    def _rekey_checked(self, key: Callable[[Shape], Job[None]]) -> Job[Floats]:
        """Fits ever more closely, until Blender's own pose is within the tolerance at every quarter frame."""
        times, share = np.arange(4 * self._frames[0], 4 * self._frames[-1] + 1) / 4, 1 / (ATTEMPTS + 1)
        tolerance, pinned = self._tolerance / (1 if self._is_plain else 2), np.stack(list(self._effectors.values()), 1)
        _, full = yield from stage(self._played(times), 0, share)
        wanted = ikcore.motion.held_still(full, pinned & self._is_plain, self._tolerance)
        for start in share * np.arange(1, ATTEMPTS + 1):
            yield from stage(key(partial(self._shape, tolerance)), start, start)
            world, points = yield from stage(self._played(times), start, start + share)
            self._error = float(np.linalg.norm(points - wanted, axis=-1).max())
            if self._error <= self._tolerance:
                break
            tolerance *= max((1 - start / 2) * self._tolerance / self._error, 0.1)  # ever more boldly
        return world[::4]

    def _played(self, times: Floats) -> Job[tuple[Floats, Floats]]:
        """Blender's world matrices (S, B, 4, 4) and the effectors' points (S, P, 3)."""
        world = shown_world(self._channels.rig, (yield from self._revision.measure_between(times)))
        return world, np.stack([world[:, bone, :3] @ (*offset, 1.0) for bone, offset in self._effectors], 1)

    def _shape(
        self, tolerance: float, motions: dict[Channel, ChannelCurve], played: Played
    ) -> Job[dict[Channel, list[Keyframes]]]:
        controls = [] if self._is_plain else [channel.bone for channel in motions]
        never = np.zeros(len(self._frames), bool)
        watched = {point: never for bone in controls for point in _around(self._skeleton, bone)} | self._effectors
        needed = self._skeleton.needed_for([bone for bone, _ in watched])

        def points(times: Floats, curves: list[Floats]) -> Floats:
            tables, placement = (ikcore.motion.between_frames(each, times) for each in (self._source, placements))
            for channel, values in zip(motions, curves, strict=True):
                tables[:, *channel.cells] = played(channel, values, times)
            posed = self._skeleton.posed(
                self._channels.pose(tables, placement, self._frames[times.astype(int)]), needed
            )
            local = np.stack([posed[bone] @ (*offset, 1.0) for bone, offset in watched], -1)
            return (placement @ local)[:, :3].swapaxes(1, 2)

        placements = self._result.pose.placement
        fitted, self._error = yield from ikcore.motion.fit_keys(
            [motion.values for motion in motions.values()],
            points,
            tolerance,
            slack=[SLACK * tolerance / self._lever(channel) for channel in motions],
            pinned=np.stack(list(watched.values()), 1) if self._is_plain else None,
            cyclic=self._cyclic,
        )
        start = (self._frames[0], 0)
        return {
            channel: [_without_idle(Keyframes.bezier(part + start).aligned(keys.smooth)) for part in keys.points]
            for channel, keys in zip(motions, fitted, strict=True)
        }

    def _lever(self, channel: Channel) -> float:
        """How far a unit of a channel's values moves the furthest joint that its bone carries."""
        if channel.name == "location":
            return self._scale
        skeleton = self._skeleton
        carried = [bone for bone in range(len(skeleton)) if channel.bone in skeleton.lineage(bone)]
        heads = skeleton.rest[carried, :3, 3] - skeleton.rest[channel.bone, :3, 3]
        reach = max(np.linalg.norm(heads, axis=1).max(), LEVER * skeleton.size)
        return float(reach * self._scale * (2 if channel.name == "rotation_quaternion" else 1))


def _effector_points(problem: ikcore.Problem) -> dict[Point, NDArray[np.bool_]]:
    """The effectors, and points around those that turn; and when (F,) each is pinned. With no goal, the first bone."""
    skeleton, watched = problem.skeleton, dict[Point, Any]()
    for goal in problem.goals:
        pinned = np.broadcast_to(goal.pin & (goal.presence == 1), problem.frames)
        for effector in (part for each in goal.reads for part in each.parts):
            bone = skeleton.index(effector.bone)
            for point in [(bone, effector.offset), *(_around(skeleton, bone) if effector.turns else ())]:
                watched[point] = watched.get(point, False) | pinned
    return watched or {(0, HEAD): np.zeros(problem.frames, bool)}


def _around(skeleton: ikcore.Skeleton, bone: int) -> list[Point]:
    """Points that show how a bone moves and turns, among them the joints that it carries, such as a foot's toe."""
    lever = LEVER * skeleton.size
    children = [(child, HEAD) for child in np.flatnonzero(skeleton.parents == bone).tolist()]
    return [(bone, HEAD), (bone, (lever, 0.0, 0.0)), (bone, (0.0, lever, 0.0)), *children]


def _without_idle(keys: Keyframes) -> Keyframes:
    """A component that stands still, such as a hinge's other axes, needs only its ends."""
    return Keyframes.linear(keys.frames[[0, -1]], keys.values[[0, -1]]) if np.ptp(keys.points[..., 1]) < 1e-7 else keys
