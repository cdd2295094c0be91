"""The joint limits under which a retarget is solved."""

from dataclasses import replace

import numpy as np

from ..anatomy.fitting import widened
from ..anatomy.joints import natural_joints, pelvis_stiffness
from ..figure.coordinates import legal_rotations
from ..figure.joints import Axis, Joint
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from .character import Character

_BALL_MARGIN = np.radians(3)  # room beyond the motion; a hinge gets none, or a straight knee could bend backwards
# The limbs give way, so that the spine's curve, the gaze and the turn of the hands stay as in the source.
_STIFFNESS = {"pelvis": 0.95, "spine": 0.96, "neck": 0.92, "head": 0.92, "end": 0.5}
_PATH = 0.4  # the share of its usual freedom with which the pelvis may leave its path


def jointed(target: Character, pose: Pose) -> Skeleton:
    """The target's skeleton, in which each bone that has no joint of its own has a natural one that holds `pose`."""
    natural, bones = natural_joints(target.stance), []
    fingers = {name for name, role in target.roles.items() if role.part == "finger"}  # the solve leaves them alone
    for bone, turns in zip(target.skeleton.bones, pose.rotation.swapaxes(0, 1), strict=True):
        joint = Joint.fixed() if bone.name in fingers else bone.joint
        if joint == Joint() and bone.name in natural:
            joint = widened(natural[bone.name], turns, _BALL_MARGIN if natural[bone.name].turn[2] else 0)
            role = target.roles.get(bone.name)
            least = _STIFFNESS.get(role.part, 0.0) if role else 0.0
            x, y, z = (axis and replace(axis, stiffness=max(axis.stiffness, least)) for axis in joint.turn)
            joint = replace(joint, turn=(x, y, z))
        if bone.joint == Joint() and bone.name == target.floating:
            x, y, z = (Axis(stiffness=each) for each in (1 - (1 - pelvis_stiffness(target.stance)) * _PATH).tolist())
            joint = replace(joint, slide=(x, y, z))
        bones.append(replace(bone, joint=joint))
    return Skeleton(bones)


def within_limits(skeleton: Skeleton, pose: Pose) -> Pose:
    """Brings each rotation of `pose` into its bone's own limits, in place."""
    joints = {index: bone.joint for index, bone in enumerate(skeleton.bones)}
    bones, legal = legal_rotations(skeleton, pose, joints)
    pose.rotation[:, bones] = legal
    return pose
