"""Reads one stored goal over some frames, and converts it to an `ikcore` goal."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np
from bpy.types import Depsgraph

from ...core import Flags, Floats, Ints, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from ..animation.goal_keys import is_animated
from ..control_rig.dependencies import Part, carrying_bone
from ..rig.armature import find_bone, without_stretch, world_matrix
from . import curves
from .adapters import Options, adapter_for


class GoalReader:
    """Samples a goal's target and keyed settings frame by frame. What depends on its kind is left to its adapter.

    Args:
        rig: The armature object.
        index: The goal's index in `rig.tether.goals`.
        frames: (F,), the frames to read.
        span: The first and last frame of the bake, for a goal with no range of its own.
        skeleton: The rig's, if it has been read already.

    Raises:
        SceneError: The goal's frame range, bone or target is unusable.
    """

    def __init__(
        self, rig: Rig, index: int, frames: Floats, span: tuple[float, float], skeleton: ikcore.Skeleton | None = None
    ) -> None:
        self.rig, self.index, self.frames = rig, index, np.asarray(frames, float)
        self.goal = goal = rig.tether.goals[index]
        self.adapter = adapter_for(goal, skeleton)
        self.title = self.adapter.title
        self.span = (goal.frame_start, goal.frame_end) if goal.use_frame_range else span
        if self.span[0] > self.span[1]:
            raise SceneError(f"{self.title}: its frame range ends before it starts. Put Start before End.")
        find_bone(rig, goal.bone, self.title)
        self.target = self._checked_target()
        self.carrier: str | None = None  # the bone that the target moves with, if the solve moves that bone
        count = len(self.frames)
        self._influence, self._progress = np.zeros(count), np.zeros(count)
        self._targets, self._carriers = np.zeros((count, 4, 4)), np.tile(np.eye(4), (count, 1, 1))
        self._splines: dict[int, curves.SplineShape] = {}

    def relate(self, movable: set[str]) -> None:
        """Makes the goal relative to the bone among `movable` to which its target is rigidly attached, if any.

        Raises:
            SceneError: The target depends on those bones in any other way, or on the goal's own bone.
        """
        if self.goal.target is not None:
            self.carrier = carrying_bone(self.rig, self.target, movable, self.title, self.adapter.uses_shape)
        if self.carrier == self.goal.bone and not self.adapter.whole_body:
            raise SceneError(
                f'{self.title}: its target "{self.target.obj.name}" moves with bone "{self.carrier}" itself, so no '
                "pose brings them closer. Clear the target's parent, or choose another target."
            )

    def placeholder(self) -> ikcore.Goal:
        """A goal with the same chain and a dummy target, for use before any frame has been read."""
        return self._without_target(np.eye(4), self._options(np.ones(1)))

    def warnings(self) -> Iterator[str]:
        """Messages about settings that may not work as the user expects."""
        if not (self.goal.weight or self.goal.pin or self.goal.any_of):
            yield f"{self.title} has a Weight of 0, so it is ignored. Raise its Weight, or turn it off."
        if self.adapter.follows_curve:
            yield from curves.curve_warnings(self.target.obj)
        yield from self.adapter.warnings(self.target.obj)
        evenly_scaled = ikcore.figure.rotations.is_conformal(world_matrix(self.rig)[:3, :3], 1e-4)
        if self.carrier and self.target.obj != self.rig and not evenly_scaled:
            yield (
                f'{self.title}: its target moves with bone "{self.carrier}" of an unevenly scaled rig, so it may end '
                "up further away than reported. Apply the rig's scale."
            )

    def read_frame(self, row: int, depsgraph: Depsgraph) -> None:
        """Samples the scene, whose current frame must be `frames[row]`."""
        rig = self.rig.evaluated_get(depsgraph)
        # Settings without keys come from the original, since a script's edit may not be evaluated yet.
        keyed = rig.tether.goals[self.index] if self._is_keyed else self.goal
        self._influence[row], self._progress[row] = keyed.influence, keyed.progress
        self._targets[row] = world_matrix(self.target.obj.evaluated_get(depsgraph), self.target.bone)
        if self.carrier:
            self._carriers[row] = world_matrix(rig, self.carrier)
        if self.adapter.follows_curve:
            self._splines[row] = curves.read_shape(self.target.obj, self.goal.spline, depsgraph)
        self.adapter.read_frame(row, self.target.obj, depsgraph)

    def core_goal(self, **extra: Any) -> ikcore.Goal:
        """The goal over all frames, once each has been read. `extra` are further options for the adapter."""
        adapter, influence = self.adapter, self._influence * self._fade()
        options, rows = self._options(influence) | extra, np.flatnonzero(influence)
        if not len(rows):
            return self._without_target(np.tile(np.eye(4), (len(self.frames), 1, 1)), options)
        # Where the goal is inactive its target may be invalid, so such a frame copies an active one.
        row_of = np.searchsorted(rows, np.arange(len(influence))).clip(0, len(rows) - 1)
        targets = self._rigid_targets(rows)[row_of]
        options |= adapter.shape_options(self.target.obj, rows, self._targets[rows], row_of)
        return adapter.build(targets, options)

    def _without_target(self, dummy: Floats, options: Options) -> ikcore.Goal:
        """The goal with dummy target matrices. One that needs a shape becomes a position goal on the same chain."""
        if self.adapter.uses_shape:
            return ikcore.PositionGoal(self.goal.bone, dummy, **options)
        return self.adapter.build(dummy, options)

    def _checked_target(self) -> Part:
        goal, target = self.goal, self.goal.target
        if target is None:
            if self.adapter.needs_target:
                raise SceneError(f"{self.title} has no target. Choose one, or turn the goal off.")
            return Part(self.rig, goal.bone)
        if not target.users_scene:
            raise SceneError(
                f'{self.title}: target "{target.name}" was deleted or is in no scene. '
                "Choose another, or turn the goal off."
            )
        self.adapter.check(target)
        if self.adapter.follows_curve:
            curves.check_spline(target, goal.spline, self.title)
        if target.pose and goal.subtarget:
            return Part(target, find_bone(cast(Rig, target), goal.subtarget, self.title).name)
        return Part(target)

    def _options(self, influence: Floats) -> Options:
        """The options that every kind of goal takes."""
        goal = self.goal
        along = goal.head_tail * self.rig.pose.bones[goal.bone].bone.length
        return {
            "offset": np.add(goal.offset, (0, along, 0)) * self.adapter.has_point,
            "pin": goal.pin,
            "weight": goal.weight,
            "influence": influence,
            "chain_length": goal.chain_length,
            "relative_to": self.carrier,
            "name": goal.label,
        }

    @cached_property
    def _is_keyed(self) -> bool:
        return is_animated(self.goal, "influence") or is_animated(self.goal, "progress")

    def _rigid_targets(self, rows: Ints) -> Floats:
        """The target's matrices (R, 4, 4) without scale, in the world or in the frame of the carrier."""
        targets, carriers = self._targets[rows], self._carriers[rows]
        finite = np.asarray(np.isfinite(targets + carriers).all((1, 2)))
        self._require(rows, finite, "has a transform that is not a number")
        if self.adapter.uses_axes or self.adapter.follows_curve:
            self._require(rows, np.linalg.matrix_rank(targets[:, :3, :3]) > 1, "is scaled to nothing")
            rigid = without_stretch(targets)
        else:
            rigid = ikcore.arrays.affine(translation=targets[:, :3, 3])
        if self.adapter.follows_curve:
            on_curve = self._curve_frames(rows)
            rigid[:, :3, 3] = on_curve[:, :3, 3]
            if self.goal.follow_tangent and self.adapter.turns:
                rigid[:, :3, :3] = on_curve[:, :3, :3] @ _bone_to_curve(self.goal.forward_axis)
        return np.linalg.inv(without_stretch(carriers)) @ rigid

    def _curve_frames(self, rows: Ints) -> Floats:
        """The moving frame (R, 4, 4) that travels along the target curve."""
        first, last = self.span
        if self.goal.timing == "PROGRESS" or is_animated(self.goal, "progress"):
            progress = self._progress[rows]
        else:
            progress = ((self.frames[rows] - first) / max(last - first, 1)).clip(0, 1)
        splines = [self._splines[row] for row in rows]
        with curves.naming_errors(self.target.obj, self.title):
            return curves.frames_along(splines, self._targets[rows], progress, by_point=self.goal.timing == "POINT")

    def _fade(self) -> Floats:
        """The factor (F,) on the influence from the goal's frame range and fades."""
        goal, (first, last) = self.goal, self.span
        factor = np.ones(len(self.frames))
        for inside, length in ((self.frames - first, goal.fade_in), (last - self.frames, goal.fade_out)):
            if length:
                factor *= ikcore.arrays.smoothstep(inside, 0, length)  # the bone's velocity is continuous too
            elif goal.use_frame_range:
                factor *= inside >= 0
        return factor

    def _require(self, rows: Ints, valid: Flags, fault: str) -> None:
        if not valid.all():
            raise SceneError(
                f'{self.title}: target "{self.target.obj.name}" {fault} on frame {self.frames[rows][~valid][0]:g}. '
                "Correct it, or leave that frame out of the goal's range."
            )


def _bone_to_curve(forward: str) -> Floats:
    """The rotation (3, 3) that takes the bone's `forward` axis to Y. Its Z axis is up, or Y if Z points forward."""
    ahead = np.eye(3)["XYZ".index(forward[-1])] * (-1 if forward.startswith("-") else 1)
    up = np.eye(3)[1 if forward.endswith("Z") else 2]
    return np.stack([np.cross(ahead, up), ahead, up])
