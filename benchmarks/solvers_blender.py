"""Blender's own IK on a capture, within exactly the ranges that the other solvers have.

Blender has no Euler limits, so each joint is built as three hinges, whose rest pose is the middle of their ranges.
Its IK cannot move a root, so the root is put where the capture has it.
"""

import time

import bpy
import numpy as np
from mathutils import Matrix

from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.figure.joints import ranges

from .captures import Capture

_STUB = 0.01  # the length of every bone, in metres: only their heads and axes matter
_TIMED_ITERATIONS = 11  # Blender never stops sooner by itself


class BlenderRig:
    """The given bones of a capture as an armature in an empty scene, with an IK constraint for each effector."""

    def __init__(self, capture: Capture, bones: list[int]) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self._capture, self._bones, self._names = capture, bones, capture.skeleton.names
        self._places = capture.heads(capture.truth)
        self._rig = _linked("Rig", bpy.data.armatures.new("Rig"))
        self._build()
        self._limit()
        self._goals = {bone: self._constrain(bone) for bone in capture.effectors if bone != self._names[0]}

    def follow(self, frames: np.ndarray, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """Goes from the captured pose at `frames[0]` to the goals of each later frame, each time from the last answer.

        Returns:
            The bones' heads (F - 1, B, 3), and the processor time (F - 1,) of each solve.
        """
        self._pose(frames[0])
        heads, times = [], []
        for frame in frames[1:]:
            self._aim(frame)
            # As in the paper, the time becomes a number of iterations. Evaluating the scene is not charged to them.
            one, many = (min(self._solve(count) for _ in range(2)) for count in (1, _TIMED_ITERATIONS))
            each = max(many - one, 1e-6) / (_TIMED_ITERATIONS - 1)
            times.append(self._solve(int(np.clip(seconds / each, 1, 10_000))) - one + each)
            heads.append(self._heads())
            self._keep_answer()
        return np.array(heads), np.array(times)

    def _hinges(self, bone: int) -> list[tuple[str, int, float, float]]:
        """The name, axis, middle and half range of a joint's hinges, from the parent's side outwards."""
        joint = self._capture.skeleton.bones[bone].joint
        low, high = ranges(joint.turn)
        return [
            (f"{self._names[bone]}.{axis}", axis, (high[axis] + low[axis]) / 2, (high[axis] - low[axis]) / 2)
            for (axis,) in joint.stages
        ]

    def _build(self) -> None:
        skeleton = self._capture.skeleton
        bpy.context.view_layer.objects.active = self._rig
        bpy.ops.object.mode_set(mode="EDIT")
        ends = {0: (self._add(self._names[0], None, np.eye(4)), np.eye(4))}
        for bone in self._bones[1:]:
            parent, matrix = ends[skeleton.parents[bone]]
            matrix = matrix @ skeleton.bones[bone].rest
            self._add(
                self._names[bone], parent, matrix @ affine(None, np.array([0, -_STUB, 0]))
            )  # its tail marks the joint
            for name, axis, middle, _ in self._hinges(bone):
                matrix = matrix @ affine(rotations.to_matrix(rotations.from_vector(middle * np.eye(3)[axis])))
                parent = self._add(name, parent, matrix)
            ends[bone] = parent, matrix
        bpy.ops.object.mode_set(mode="OBJECT")

    def _add(self, name, parent, matrix):
        bone = self._rig.data.edit_bones.new(name)
        bone.tail = (0, _STUB, 0)
        bone.parent, bone.matrix = parent, Matrix(matrix)
        return bone

    def _limit(self) -> None:
        for bone in self._rig.pose.bones:
            bone.lock_ik_x = bone.lock_ik_y = bone.lock_ik_z = bone.parent is not None
        for name, axis, _, half in (hinge for bone in self._bones[1:] for hinge in self._hinges(bone)):
            settings = {"lock_ik": half == 0, "use_ik_limit": half < np.pi, "ik_min": -half, "ik_max": half}
            for setting, value in settings.items():
                setattr(self._rig.pose.bones[name], f"{setting}_{'xyz'[axis]}", value.item())

    def _constrain(self, bone: str):
        constraint = self._rig.pose.bones[bone].constraints.new("IK")
        constraint.target, constraint.use_stretch = _linked(bone, None), False
        return constraint

    def _pose(self, frame: int) -> None:
        turns, bones = self._capture.truth.rotation[frame], self._rig.pose.bones
        bones[self._names[0]].rotation_quaternion = turns[0]
        for bone in self._bones[1:]:
            angles = self._capture.skeleton.bones[bone].joint.angles(turns[bone])
            for name, axis, middle, _ in self._hinges(bone):
                bones[name].rotation_quaternion = rotations.from_vector((angles[axis] - middle) * np.eye(3)[axis])
        self._aim(frame)
        self._solve(1)
        if not np.allclose(self._heads(), self._places[frame, self._bones], atol=1e-3):
            raise RuntimeError(f"The armature does not reproduce frame {frame} of {self._capture.name}.")

    def _aim(self, frame: int) -> None:
        self._rig.pose.bones[self._names[0]].location = self._places[frame, 0]
        for bone, constraint in self._goals.items():
            constraint.target.location = self._places[frame, self._names.index(bone)]

    def _solve(self, iterations: int) -> float:
        for constraint in self._goals.values():
            constraint.iterations = iterations
        start = time.process_time()
        bpy.context.view_layer.update()
        return time.process_time() - start

    def _heads(self) -> np.ndarray:
        root, *others = (self._rig.pose.bones[self._names[bone]] for bone in self._bones)
        return np.array([root.head, *(marker.tail for marker in others)])

    def _keep_answer(self) -> None:
        for bone in self._rig.pose.bones:
            local = self._rig.convert_space(pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL")
            bone.rotation_quaternion = local.to_quaternion()


def _linked(name, data):
    added = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(added)
    return added
