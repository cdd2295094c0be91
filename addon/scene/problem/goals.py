"""One stored goal, followed through some frames, as a goal of `ikcore`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...properties.kinds import KINDS, Has
from ..animation.goal_keys import is_animated
from ..control_rig.dependencies import Part, carrying_bone
from ..rig.armature import find_bone, read_skeleton, without_stretch, world_matrix
from ..rig.limbs import find_limb, kneecap
from ..rig.masses import read_masses
from . import curves, solids


class GoalReader:
    """Gathers a goal's target and keyed settings frame by frame.

    Args:
        rig: The armature object.
        index: The goal's place in `rig.tether.goals`.
        frames: (F,), the frames to read.
        span: The first and last frame of the bake, which a goal with no range of its own takes.
        skeleton: The rig's, if it has been read already.
    """

    def __init__(
        self,
        rig: Any,
        index: int,
        frames: np.ndarray,
        span: tuple[float, float],
        skeleton: ikcore.Skeleton | None = None,
    ) -> None:
        self.rig, self.index, self.frames = rig, index, np.asarray(frames, float)
        self.goal = goal = rig.tether.goals[index]
        self.title, self._kind, self._skeleton = _title(goal), KINDS[goal.kind], skeleton
        self.span = (goal.frame_start, goal.frame_end) if goal.use_frame_range else span
        if self.span[0] > self.span[1]:
            raise SceneError(f"{self.title}: its frame range ends before it starts. Put Start before End.")
        find_bone(rig, goal.bone, self.title)
        self.target = Part(rig, goal.bone) if goal.target is None and not goal.lacks_target else _checked_target(goal)
        self.carrier: str | None = None
        count = len(self.frames)
        self._influence, self._progress = np.zeros(count), np.zeros(count)
        self._targets, self._carriers = np.zeros((count, 4, 4)), np.tile(np.eye(4), (count, 1, 1))
        self._shapes: dict[int, Any] = {}
        self._up = np.array([0.0, 0, 1])

    def relate(self, movable: set[str]) -> None:
        """Makes the goal a relation if its target rides on one of these bones, and refuses any other tie to them."""
        goal = self.goal
        if goal.target is not None:
            self.carrier = carrying_bone(self.rig, self.target, movable, self.title, Has.SHAPE in self._kind.has)
        if self.carrier == goal.bone and goal.kind != "BALANCE":
            raise SceneError(
                f'{self.title}: its target "{goal.target.name}" moves with bone "{goal.bone}" itself, so no pose '
                "brings them closer. Clear the target's parent, or choose another target."
            )

    def working_action(self) -> ikcore.Goal:
        """The goal without its target, which is enough to tell its chain."""
        if Has.SHAPE in self._kind.has:
            return ikcore.PositionGoal(self.goal.bone, np.eye(4), **self._settings(np.ones(1)))
        return self._core_goal(np.eye(4), np.ones(1))

    def warnings(self) -> Iterator[str]:
        """What about this goal may not turn out as its owner expects."""
        if self._reads_spline:
            yield from curves.curve_warnings(self.goal.target)
        if self.goal.kind == "ROOT" and not self.rig.tether.floating_bone:
            yield f"{self.title}: the body can't shift about its root. Set Floating Bone, usually to the hips."
        evenly_scaled = ikcore.figure.rotations.is_conformal(world_matrix(self.rig)[:3, :3], 1e-4)
        if self.carrier and self.target.obj != self.rig and not evenly_scaled:
            yield (
                f'{self.title}: its target rides on bone "{self.carrier}" of an unevenly scaled rig, so it may end up '
                "further away than reported. Apply the rig's scale."
            )

    def read_frame(self, row: int, depsgraph: Any) -> None:
        """Reads the scene, which stands at `frames[row]`."""
        rig = self.rig.evaluated_get(depsgraph)
        keyed = (
            rig.tether.goals[self.index] if self._is_keyed else self.goal
        )  # a script's edit may not be evaluated yet
        self._influence[row], self._progress[row] = keyed.influence, keyed.progress
        self._targets[row] = world_matrix(self.target.obj.evaluated_get(depsgraph), self.target.bone)
        if self.carrier:
            self._carriers[row] = world_matrix(rig, self.carrier)
        if self._reads_spline:
            self._shapes[row] = curves.read_shape(self.target.obj, self.goal.spline, depsgraph)
        elif self.goal.kind == "KEEP_OUT":
            last = next(reversed(self._shapes.values()), None)
            self._shapes[row] = solids.read_vertices(self.target.obj, depsgraph, self.title, last)
        elif self.goal.kind == "BALANCE" and any(depsgraph.scene.gravity):
            self._up = -np.array(depsgraph.scene.gravity)

    def marks(self) -> tuple[np.ndarray, np.ndarray]:
        """The rigid matrices (F, 4, 4) to reach and the influence (F,), once each frame has been read."""
        influence = self._influence * self._fade()
        if not influence.any():
            return np.tile(np.eye(4), (len(self.frames), 1, 1)), influence
        rows, stand_ins = _present_rows(influence)
        return self._marks(rows)[stand_ins], influence

    def core_goal(self) -> ikcore.Goal:
        """The goal over all frames, once each has been read."""
        marks, influence = self.marks()
        if Has.SHAPE not in self._kind.has:
            return self._core_goal(marks, influence)
        if not influence.any():
            return ikcore.PositionGoal(self.goal.bone, marks, **self._settings(influence))
        rows, stand_ins = _present_rows(influence)
        on_curve = self.goal.kind == "ON_CURVE"
        with self._naming_curve():
            shapes = (curves.paths if on_curve else solids.stretched)(
                [self._shapes[r] for r in rows], self._targets[rows]
            )
        each_frame = [shapes[row] for row in stand_ins]
        options = {"path": each_frame} if on_curve else {"points": each_frame, "margin": self.goal.margin}
        return self._core_goal(marks, influence, **options)

    def support_goal(self, footprints: Sequence[ikcore.goals.Footprint]) -> ikcore.SupportGoal:
        """What takes the place of `core_goal` for a goal that stands on the pins."""
        goal = self.goal
        return ikcore.goals.SupportGoal(
            goal.bone,
            centre=self._centre,
            up=self._up,
            footprints=footprints,
            margin=goal.margin,
            shift_frames=goal.shift_frames,
            **self._settings(self.marks()[1]),
        )

    def support_warnings(self, support: ikcore.SupportGoal) -> Iterator[str]:
        """Says if balance will throw the body from one foot to the other."""
        if support.hurried.any():
            yield (
                f"{self.title}: around frame {self.frames[support.hurried.argmax()]:g} the feet share the weight too "
                "briefly, so the body is thrown from one to the other. Keep both planted for longer, or use Balance "
                "only where the figure moves slowly."
            )

    def _core_goal(self, marks: np.ndarray, influence: np.ndarray, **options: Any) -> ikcore.Goal:
        goal, settings = self.goal, self._settings(influence) | options
        if self._kind.turns and goal.free_axis != "NONE":
            settings["free_axis"] = goal.free_axis
        if goal.kind == "AIM":
            settings["axis"] = goal.aim_axis
        elif goal.kind == "POLE":
            limb = find_limb(self.rig, goal.bone, self.title, goal.limb_start, goal.limb_end)
            settings |= {"offset": kneecap(self.rig, goal.bone, limb), **limb._asdict()}
        elif goal.kind == "BALANCE":
            settings |= {"centre": self._centre, "up": self._up, "carrier": self.carrier, "relative_to": None}
        elif goal.kind == "ROOT":
            del settings["pin"]
        return getattr(ikcore.goals, self._kind.core_class)(goal.bone, marks, **settings)

    def _settings(self, influence: np.ndarray) -> dict[str, Any]:
        """What every kind of goal takes."""
        goal = self.goal
        along = goal.head_tail * self.rig.pose.bones[goal.bone].bone.length
        return {
            "offset": np.add(goal.offset, (0, along, 0)) * self._kind.places,
            "pin": goal.pin,
            "weight": goal.weight,
            "influence": influence,
            "chain_length": goal.chain_length,
            "relative_to": self.carrier,
            "name": goal.label,
        }

    @cached_property
    def _centre(self) -> ikcore.figure.effectors.CentreOfMass:
        skeleton = self._skeleton or read_skeleton(self.rig)
        return ikcore.figure.effectors.CentreOfMass.of(skeleton, read_masses(self.rig, skeleton))

    @cached_property
    def _is_keyed(self) -> bool:
        return is_animated(self.goal, "influence") or is_animated(self.goal, "progress")

    @property
    def _reads_spline(self) -> bool:
        return bool(self.goal.follows_curve or self.goal.kind == "ON_CURVE")

    @contextmanager
    def _naming_curve(self) -> Iterator[None]:
        try:
            yield
        except ikcore.GoalError as error:
            raise SceneError(f'{self.title} can\'t follow curve "{self.target.obj.name}". {error}') from error

    def _marks(self, rows: np.ndarray) -> np.ndarray:
        """Rigid matrices (R, 4, 4) to reach on some rows: in the world, or in the frame of the carrying bone."""
        targets, carriers = self._targets[rows], self._carriers[rows]
        self._require(rows, np.isfinite(targets + carriers).all((1, 2)), "has a transform that is not a number")
        if Has.AXES in self._kind.has or self.goal.follows_curve:
            self._require(rows, np.linalg.matrix_rank(targets[:, :3, :3]) > 1, "is scaled to nothing")
            marks = without_stretch(targets)
        else:
            marks = ikcore.arrays.affine(translation=targets[:, :3, 3])
        if self.goal.follows_curve:
            riders = self._riders(rows)
            marks[:, :3, 3] = riders[:, :3, 3]
            if self.goal.follow_tangent and self._kind.turns:
                marks[:, :3, :3] = riders[:, :3, :3] @ _bone_to_rider(self.goal.forward_axis)
        return np.linalg.inv(without_stretch(carriers)) @ marks

    def _riders(self, rows: np.ndarray) -> np.ndarray:
        first, last = self.span
        if self.goal.timing == "PROGRESS" or is_animated(self.goal, "progress"):
            progress = self._progress[rows]
        else:
            progress = ((self.frames[rows] - first) / max(last - first, 1)).clip(0, 1)
        shapes = [self._shapes[row] for row in rows]
        with self._naming_curve():
            return curves.ride(shapes, self._targets[rows], progress, by_point=self.goal.timing == "POINT")

    def _fade(self) -> np.ndarray:
        """The share (F,) of its influence that the goal's range and fades leave it."""
        goal, (first, last) = self.goal, self.span
        share = np.ones(len(self.frames))
        for inside, length in ((self.frames - first, goal.fade_in), (last - self.frames, goal.fade_out)):
            if length:
                ramp = (inside / length).clip(0, 1)
                share *= ramp**2 * (3 - 2 * ramp)  # eased, so that the bone's speed does not jump either
            elif goal.use_frame_range:
                share *= inside >= 0
        return share

    def _require(self, rows: np.ndarray, holds: np.ndarray, fault: str) -> None:
        if not holds.all():
            raise SceneError(
                f'{self.title}: target "{self.target.obj.name}" {fault} on frame {self.frames[rows][~holds][0]:g}. '
                "Correct it, or leave that frame out of the goal's range."
            )


def _present_rows(influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows on which a goal is present, and which of them (F,) stands for each row.

    Where the goal is absent its target may be anything, so a real one stands in.
    """
    rows = np.flatnonzero(influence)
    return rows, np.searchsorted(rows, np.arange(len(influence))).clip(0, len(rows) - 1)


def _title(goal: Any) -> str:
    """How a message about a stored goal begins."""
    return f'Goal "{goal.label}"'


def _checked_target(goal: Any) -> Part:
    target = goal.target
    if target is None:
        raise SceneError(f"{_title(goal)} has no target. Choose one, or turn the goal off.")
    if not target.users_scene:
        raise SceneError(
            f'{_title(goal)}: target "{target.name}" was deleted or is in no scene. '
            "Choose another, or turn the goal off."
        )
    if goal.kind == "ON_CURVE" and target.type != "CURVE":
        raise SceneError(f'{_title(goal)}: target "{target.name}" is not a curve. Choose a curve, or another kind.')
    if goal.kind == "KEEP_OUT" and target.type not in solids.SOLID_TYPES:
        raise SceneError(f'{_title(goal)}: target "{target.name}" has no shape to keep out of. Choose a mesh.')
    if goal.follows_curve or goal.kind == "ON_CURVE":
        curves.check_spline(target, goal.spline, _title(goal))
    if target.pose and goal.subtarget:
        return Part(target, find_bone(target, goal.subtarget, _title(goal)).name)
    return Part(target)


def _bone_to_rider(forward: str) -> np.ndarray:
    """Turns the bone's `forward` axis onto Y. Its Z axis is up, or its Y axis if Z points forward."""
    ahead = np.eye(3)["XYZ".index(forward[-1])] * (-1 if forward.startswith("-") else 1)
    up = np.eye(3)[1 if forward.endswith("Z") else 2]
    return np.stack([np.cross(ahead, up), ahead, up])
