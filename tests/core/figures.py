"""Skeletons and poses for the tests of the core."""

import numpy as np

from ikcore import Axis, Bone, Joint, Pose, Problem, Skeleton
from ikcore.arrays import affine, unit
from ikcore.figure import rotations
from ikcore.figure.bone import SCALE_MODES
from ikcore.figure.joints import ORDERS, SWING_TWIST, ranges

KNEE = Joint.hinge("X", 0, 2.6)


def chain(*joints, link=0.5):
    """Bones b0, b1... along Y with these joints, and a bone "tip" at the end."""
    names = [f"b{number}" for number in range(len(joints))] + ["tip"]
    return Skeleton(
        Bone(name, parent, (0, link * bool(parent), 0), link * (name != "tip"), joint)
        for name, parent, joint in zip(names, [None, *names], [*joints, Joint()], strict=False)
    )


def biped():
    """A figure 1.7 tall in a T-pose that faces +Y, with straight hinged knees and elbows."""
    trunk = Joint.ball(*[Axis(-0.6, 0.6, 0.5)] * 3)
    bones = [
        Bone("hips", None, (0, 0, 1)),
        Bone("spine", "hips", (0, 0, 0.15), joint=trunk),
        Bone("chest", "spine", (0, 0, 0.25), joint=trunk),
        Bone("head", "chest", (0, 0, 0.3), joint=trunk),
    ]
    for side, sign in (("L", -1), ("R", 1)):
        elbow = Joint.hinge((0, 0, sign), 0, 2.5)
        bones += [
            Bone(f"thigh.{side}", "hips", (0.1 * sign, 0, 0), joint=Joint.ball((-0.6, 2.2), (-0.8, 0.8), (-0.8, 0.8))),
            Bone(f"shin.{side}", f"thigh.{side}", (0, 0, -0.5), joint=Joint.hinge("X", -2.6, 0)),
            Bone(f"foot.{side}", f"shin.{side}", (0, 0, -0.45), 0.2),
            Bone(f"arm.{side}", "chest", (0.2 * sign, 0, 0.1)),
            Bone(f"forearm.{side}", f"arm.{side}", (0.3 * sign, 0, 0), joint=elbow),
            Bone(f"hand.{side}", f"forearm.{side}", (0.28 * sign, 0, 0)),
        ]
    return Skeleton(bones)


def random_turn(random, *shape):
    return unit(random.normal(size=(*shape, 4)))


def random_joint(random):
    def axis():
        return Axis(-random.uniform(0.2, 1.6), random.uniform(0.2, 1.6), random.choice([0, 0.6]))

    kinds = [
        Joint(),
        Joint.hinge("XYZ"[random.integers(3)], -0.3, 2),
        Joint.hinge(random.normal(size=3), -1.5, 1.5),
        Joint.swing(axis(), axis()),
        Joint.ball(axis(), axis(), axis()),
        Joint.ball(x=axis()),
        Joint.euler(ORDERS[random.integers(1, 7)], axis(), axis(), axis()),
        Joint((axis(), axis(), axis()), (None, Axis(-0.2, 0.2), None), neutral=tuple(random_turn(random))),
    ]
    return kinds[random.integers(len(kinds))]


def random_skeleton(random, count=8, inherit_flags=False):
    """A tree of bones b0, b1... with joints of every kind."""
    bones = []
    for number in range(count):
        flags = {
            "inherit_rotation": random.random() < 0.7,
            "inherit_scale": random.choice(SCALE_MODES),
            "local_location": random.random() < 0.5,
        }
        parent = f"b{random.integers(max(number - 2, 0), number)}" if number else None
        offset = affine(rotations.to_matrix(random_turn(random)), 0.2 * random.normal(size=3))
        bones.append(Bone(f"b{number}", parent, offset, 0.2, random_joint(random), **(flags if inherit_flags else {})))
    return Skeleton(bones)


def legal_pose(random, skeleton, frames=1):
    """Random poses well inside the limits."""
    pose = skeleton.rest_pose(frames)
    for number, bone in enumerate(skeleton.bones):
        low, high = (
            end.clip(-2, 2) * [axis is not None for axis in bone.joint.turn] for end in ranges(bone.joint.turn)
        )
        pose.rotation[:, number] = bone.joint.rotation(0.7 * random.uniform(low, high, (frames, 3)))
    return pose


def scaled(random, pose, evenly):
    """The pose with random locations, scales and a random placement, which may mirror."""
    frames, count = pose.location.shape[:2]
    scale = random.uniform(0.6, 1.6, (frames, count + 1, 1 if evenly else 3)) * np.ones(3)
    linear = rotations.to_matrix(random_turn(random, frames)) * scale[:, -1:] * [random.choice([-1, 1]), 1, 1]
    placement = affine(linear, random.normal(size=(frames, 3)))
    return Pose(random.uniform(-0.1, 0.1, pose.location.shape), pose.rotation, scale[:, :-1], placement)


def heads(skeleton, pose, bone):
    return skeleton.world(pose)[:, skeleton.index(bone), :3, 3]


def frames_of(skeleton, pose, bone):
    return skeleton.world(pose)[:, skeleton.index(bone)]


def past_limits(problem: Problem, pose):
    """How far the worst joint is outside its ranges or its swing ellipse, written without the solver's help."""
    worst = 0.0
    for number, bone in enumerate(problem.skeleton.bones):
        joint, angles = bone.joint, bone.joint.angles(pose.rotation[:, number])
        low, high = ranges(joint.turn)
        over = np.maximum(low - angles, angles - high)
        if joint.order == SWING_TWIST and None not in joint.turn[::2]:
            sines = rotations.from_vector(angles * [1, 0, 1])[:, 1::2]
            ends = np.where(sines < 0, low[::2], high[::2])
            reach = np.where(np.isfinite(ends), np.sin(np.abs(ends).clip(1e-9, np.pi) / 2), np.inf)
            over[:, 0], over[:, 2] = np.linalg.norm(sines / reach, axis=1) - 1, 0
        worst = max(worst, over.max())
    return worst


def largest_step(pose):
    """The most that a bone turns from one frame to the next, in degrees."""
    return np.degrees(2 * np.arccos(np.abs((pose.rotation[1:] * pose.rotation[:-1]).sum(-1)).min().clip(0, 1)))
