"""From parameters to a pose's channels. It mirrors `Coordinates.channels`."""

from ..arrays import Floats, Ints
from ..figure.coordinates import UNCHANGED
from .jit import entry_point, kernel
from .kinematics import at, joint_value
from .layout import Joints, Tree
from .vectors import Quaternion, exp, multiply


@entry_point
def write_pose(tree: Tree, joints: Joints, q: Floats, frames: Ints, location: Floats, rotation: Floats) -> None:
    """Sets the moving bones' channels in a clip, from parameters q (n, N) at frames (n,) of the model."""
    for n in range(len(q)):
        frame, row, own = frames[n], joints.frames[frames[n]], at(frames[n], len(joints.source))
        for slot in range(len(joints.bones)):
            bone, source, turned = joints.bones[slot], joints.source[own, slot], False
            for i in range(3):
                turned |= abs(joint_value(tree, q[n], frame, 6 * slot + i) - source[i]) > UNCHANGED
                slide = joint_value(tree, q[n], frame, 6 * slot + 3 + i)
                location[row, bone, i] = (
                    slide if abs(slide - source[3 + i]) > UNCHANGED * joints.size else source[3 + i]
                )
            turn = _quaternion(source[6:] if not turned else source[10:])
            if turned:
                for stage in joints.stages[slot]:
                    x, y, z = (
                        _masked(tree, q[n], frame, slot, stage, 0),
                        _masked(tree, q[n], frame, slot, stage, 1),
                        _masked(tree, q[n], frame, slot, stage, 2),
                    )
                    turn = multiply(turn, exp((x, y, z))) if stage else turn
                turn = multiply(turn, _quaternion(source[14:]))
            rotation[row, bone, 0] = turn[0]
            rotation[row, bone, 1], rotation[row, bone, 2], rotation[row, bone, 3] = turn[1]


@kernel
def _masked(tree: Tree, q: Floats, frame: int, slot: int, mask: int, axis: int) -> float:
    return joint_value(tree, q, frame, 6 * slot + axis) if mask >> axis & 1 else 0.0


@kernel
def _quaternion(array: Floats) -> Quaternion:
    return array[0], (array[1], array[2], array[3])
