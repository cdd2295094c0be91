"""A rig's couplings, plane and preferred pose, as the settings of a `Problem`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...properties.joints import TetherCoupling, TetherMember
from ...properties.types import Rig
from .armature import find_bone

rotations = ikcore.figure.rotations


def read_couplings(rig: Rig, skeleton: ikcore.Skeleton) -> tuple[list[ikcore.Group], list[ikcore.Relation]]:
    """The groups and relations of the couplings that are turned on."""
    groups, relations = [], []
    for coupling in rig.tether.joints.couplings:
        if coupling.enabled and coupling.kind == "GROUP":
            axes = "".join(axis for axis, shared in zip("XYZ", coupling.axes, strict=True) if shared)
            groups.append(ikcore.Group({member.bone: member.factor for member in _members(rig, coupling)}, axes))
        elif coupling.enabled:
            relations += _relations(rig, skeleton, coupling)
    return groups, relations


def read_plane(rig: Rig) -> str | None:
    """The armature's axis that is normal to a planar rig, or None."""
    return None if rig.tether.joints.planar == "NONE" else rig.tether.joints.planar


def read_comfort(rig: Rig, skeleton: ikcore.Skeleton, source: ikcore.Pose) -> ikcore.Pose | None:
    """The posture cost's target: `source` with the stored preferred rotations. Missing bones are skipped."""
    joints = rig.tether.joints
    if not (joints.use_preferred_pose and joints.preferred_pose):
        return None
    rotation = source.rotation.copy()
    for stored in joints.preferred_pose:
        if stored.bone in rig.pose.bones:
            rotation[:, skeleton.index(stored.bone)] = stored.rotation
    return replace(source, rotation=rotation)


def _relations(rig: Rig, skeleton: ikcore.Skeleton, coupling: TetherCoupling) -> list[ikcore.Relation]:
    if coupling.kind == "RELATION":
        factors: dict[tuple[str, str], float] = defaultdict(float)
        for member in _members(rig, coupling):
            factors[member.bone, member.axis] += member.factor
        low = -np.inf if coupling.comparison == "AT_MOST" else coupling.value
        high = np.inf if coupling.comparison == "AT_LEAST" else coupling.value
        return [ikcore.Relation.linear(factors, low, high, coupling.from_source)]
    bone = find_bone(rig, coupling.bone, _title(coupling)).name
    if coupling.kind == "SHOULDER":
        clavicle = find_bone(rig, coupling.clavicle, f"{_title(coupling)}, its clavicle").name
        return ikcore.figure.shoulders.shoulder_complex(skeleton, clavicle, bone, coupling.share)
    swings = np.array([(corner.x, 0, corner.z) for corner in coupling.corners], float).reshape(-1, 3)
    directions = rotations.vector_to_matrix(swings)[..., 1]
    return ikcore.figure.shoulders.direction_polygon(skeleton, bone, directions)


def _members(rig: Rig, coupling: TetherCoupling) -> Iterable[TetherMember]:
    if not coupling.members:
        raise SceneError(f"{_title(coupling)} has no bones. Add some, or turn it off.")
    for member in coupling.members:
        find_bone(rig, member.bone, _title(coupling))
    return coupling.members


def _title(coupling: TetherCoupling) -> str:
    return f'Coupling "{coupling.name}"'
