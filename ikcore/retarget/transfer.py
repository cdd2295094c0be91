"""Carries rotations from one skeleton to another, and shares a limb's twist among its twist bones."""

from collections.abc import Mapping

import numpy as np

from ..anatomy.bone_map import LimbMap
from ..arrays import Floats, apply, dot, norm, transposed, unit
from ..figure import rotations
from ..figure.constraints import RiggedPose
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from .character import Character
from .pairing import Pairing, is_posable

_NO_TWIST = 0.3  # cos(swing / 2) below which a twist fades out: at a swing of half a turn it has no meaning


def orientations(source: Character, axes: Floats, pairing: Pairing) -> dict[str, Floats]:
    """For each paired bone of the target, where its anatomical axes should point in the world, (F, 3, 3).

    `axes` (B, 3, 3) are the source's anatomical axes. A bone between two leaders takes their spherical interpolation.
    """
    names = list({name: None for leader in pairing.leaders.values() for name in leader[:2] if name})
    bones = [source.skeleton.index(name) for name in names]
    turns = dict(
        zip(names, (rotations.rotation_part(source.world[:, bones]) @ axes[bones]).swapaxes(0, 1), strict=True)
    )
    wanted = {}
    for name, (bone, other, share) in pairing.leaders.items():
        wanted[name] = turns[bone]
        if share:
            wanted[name] = turns[bone] @ rotations.vector_to_matrix(
                share * rotations.matrix_to_vector(transposed(turns[bone]) @ turns[other])
            )
    return wanted


def bone_rotations(target: Character, wanted: Mapping[str, Floats], pairing: Pairing) -> dict[int, Floats]:
    """The world rotations (F, 3, 3) of the target's bones, by index, given those of their anatomical axes."""
    index = target.skeleton.index
    turns = {index(name): turn @ target.axes[index(name)].T for name, turn in wanted.items()}
    if not pairing.is_copy:
        for _, limb in pairing.limbs:
            turns |= {
                bone: turn
                for bone, turn in _twists(target, limb, turns).items()
                if target.skeleton.names[bone] not in pairing.left_alone and is_posable(target.skeleton.bones[bone])
            }
    return turns


def posed(
    skeleton: Skeleton, start: Pose, turns: Mapping[int, Floats], heads: Mapping[int, Floats] | None = None
) -> Pose:
    """A copy of `start` in which some bones have world rotations `turns` (F, 3, 3) and positions `heads` (F, 3)."""
    pose, heads, matrices = start.spread(len(start)), heads or {}, dict[int, Floats]()
    to_skeleton, rigged = np.linalg.inv(pose.placement), RiggedPose.of(pose)
    unturn = rotations.rotation_part(to_skeleton)
    for bone in skeleton.needed_for([*turns, *heads]):
        if bone in turns:
            carried = rotations.rotation_part(skeleton.placed(bone, matrices, np.eye(4)))
            pose.rotation[:, bone] = rotations.from_matrix(transposed(carried) @ unturn @ turns[bone])
        if bone in heads:
            slide = matrices.get(int(skeleton.parents[bone]), np.eye(4)) @ skeleton.bones[bone].slide_frame()
            inside = np.linalg.pinv(slide) @ to_skeleton
            pose.location[:, bone] = apply(inside[:, :3, :3], heads[bone]) + inside[:, :3, 3]
        matrices[bone] = skeleton.constrained(bone, skeleton.placed(bone, matrices, pose.basis(bone)), matrices, rigged)
    return pose


def _twists(target: Character, bones: LimbMap, turns: Mapping[int, Floats]) -> dict[int, Floats]:
    """Spreads the twist of the shoulder or hip, and of the wrist or ankle, evenly along the limb's twist bones."""
    stance, shape, limb = target.stance, target.stance.shape, bones.limb
    upper, lower, end = map(shape.index, (limb.upper, limb.lower, limb.end))
    above = next((bone for bone in list(shape.lineage(upper))[1:] if bone in turns), None)
    if not (bones.upper_twist or bones.lower_twist) or not {above, upper, lower} <= turns.keys() or above is None:
        return {}
    standing, joints = rotations.rotation_part(target.standing), stance.joints(limb)[:, stance.pose]
    moved = {bone: turns[bone] @ standing[bone].T for bone in (above, upper, lower, end) if bone in turns}
    segments = np.diff(joints, axis=0)

    def twist(parent: int, child: int, segment: int) -> Floats:
        return _twist_vector(transposed(moved[parent]) @ moved[child], unit(segments[segment]))

    def shares(names: tuple[str, ...], segment: int) -> dict[int, float]:
        along = (stance.heads[list(map(shape.index, names))] - joints[segment]) @ segments[segment]
        return dict(zip(map(shape.index, names), (along / norm(segments[segment]) ** 2).clip(0, 1), strict=True))

    spread, rolled, places = {}, twist(above, upper, 0), shares(bones.upper_twist, 0)
    if pieces := shape.between(upper, lower):  # the elbow hangs from the last, which must have the whole twist
        places |= {upper: 0.0, pieces[-1]: 1.0}
    for bone, share in places.items():
        spread[bone] = moved[upper] @ rotations.vector_to_matrix((share - 1) * rolled) @ standing[bone]
    if bones.lower_twist and end in moved:
        moved[lower] = moved[lower] @ rotations.vector_to_matrix(-twist(upper, lower, 1))
        rolled = twist(lower, end, 1)
        for bone, share in (shares(bones.lower_twist, 1) | {lower: 0.0}).items():
            spread[bone] = moved[lower] @ rotations.vector_to_matrix(share * rolled) @ standing[bone]
    return spread


def _twist_vector(turns: Floats, axis: Floats) -> Floats:
    """The twist about `axis` in the swing-twist decomposition of rotations (F, 3, 3), as continuous vectors (F, 3)."""
    quaternions = rotations.from_matrix(turns)
    cosine, sine = quaternions[:, 0], dot(quaternions[:, 1:], axis)
    angles = np.unwrap(2 * np.arctan2(sine, cosine))
    angles = (angles - 2 * np.pi * np.round(np.median(angles) / (2 * np.pi))).clip(-1.25 * np.pi, 1.25 * np.pi)
    vectors: Floats = (angles * (np.hypot(cosine, sine) / _NO_TWIST).clip(max=1))[:, None] * axis
    return vectors
