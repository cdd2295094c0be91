"""Editing a rig's couplings and its preferred pose."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..core import Floats, ikcore
from ..errors import SceneError
from ..properties.joints import COUPLINGS, TetherCoupling
from ..properties.types import Rig, RigBone
from ..scene.problem.character import add_named
from ..scene.rig.armature import find_bone

DEFAULT_CORNERS = 6
DEFAULT_SWING = np.radians(60)


def add_coupling(rig: Rig, kind: str, bones: Sequence[str]) -> TetherCoupling:
    """Adds a coupling of `bones` to the rig, makes it the active one and returns it.

    A new relation sets the first bone's X angle to the sum of the others'. A new polygon is a hexagon. Polygon and
    shoulder couplings apply to the bone that is deepest in the hierarchy.
    """
    chosen = sorted((find_bone(rig, bone, "Can't add the coupling") for bone in bones), key=_depth)
    if kind == "SHOULDER" and chosen[-1].parent is None:
        raise SceneError(f'"{chosen[-1].name}" has no parent to be its clavicle. Select the upper arm.')
    joints, label = rig.tether.joints, next(row[1] for row in COUPLINGS if row[0] == kind)
    several = kind in ("GROUP", "RELATION")
    coupling = add_named(joints.couplings, f"{chosen[0 if several else -1].name} {label}")
    coupling.kind, coupling.bone = kind, chosen[-1].name
    if several:
        for number, bone in enumerate(chosen):
            member = add_named(coupling.members, bone.name)
            member.bone, member.factor = bone.name, -1 if number and kind == "RELATION" else 1
    elif kind == "SHOULDER":
        coupling.clavicle = (chosen[0] if len(chosen) > 1 else chosen[0].parent_recursive[0]).name
    else:
        for turn in np.linspace(0, 2 * np.pi, DEFAULT_CORNERS, endpoint=False):
            corner = add_named(coupling.corners, "Corner")
            corner.x, corner.z = DEFAULT_SWING * np.cos(turn), DEFAULT_SWING * np.sin(turn)
    joints.active_coupling_index = len(joints.couplings) - 1
    return coupling


def active_coupling(rig: Rig) -> TetherCoupling:
    """The coupling that is chosen in the list. Raises SceneError if there is none."""
    if (coupling := rig.tether.joints.active) is None:
        raise SceneError(f'"{rig.name}" has no active coupling. Add one, or choose one in the list.')
    return coupling


def add_members(coupling: TetherCoupling, bones: Sequence[str]) -> None:
    """Adds bones to a group or a relation. A group takes each bone only once."""
    present = {member.bone for member in coupling.members if coupling.kind == "GROUP"}
    for bone in bones:
        if bone not in present:
            add_named(coupling.members, bone).bone = bone


def add_corner(rig: Rig, coupling: TetherCoupling) -> None:
    """Adds the bone's current direction as a corner, on the edge where it lengthens the polygon least."""
    bone = find_bone(rig, coupling.bone, f'Coupling "{coupling.name}"')
    swing = ikcore.figure.rotations.to_swing_twist(_rotation(bone))[::2]
    corners = np.array([(corner.x, corner.z) for corner in coupling.corners]).reshape(-1, 2)
    before, norm = np.roll(corners, 1, 0), ikcore.arrays.norm
    detours = norm(swing - before) + norm(corners - swing) - norm(corners - before)
    corner = add_named(coupling.corners, "Corner")
    corner.x, corner.z = swing
    if len(corners) and not rig.override_library:  # a library override can't reorder linked items
        coupling.corners.move(len(corners), int(detours.argmin()))


def remove_item(items: Any, index: int) -> None:
    """Removes an item of a stored list. Raises SceneError if there is none, or if it belongs to a linked file."""
    if not 0 <= index < len(items):
        raise SceneError(f"There is no item number {index}. The list has {len(items)}, counted from 0.")
    try:
        items.remove(index)
    except TypeError:
        raise SceneError("This belongs to the linked file, so it can't be removed here. Turn it off instead.") from None


def store_preferred_pose(rig: Rig, bones: Sequence[str]) -> None:
    """Stores the current rotations of `bones` as their preferred ones, and turns Comfort on."""
    joints = rig.tether.joints
    places = {stored.bone: place for place, stored in enumerate(joints.preferred_pose)}
    for bone in bones:
        stored = joints.preferred_pose[places[bone]] if bone in places else add_named(joints.preferred_pose, bone)
        stored.bone, stored.rotation = bone, _rotation(rig.pose.bones[bone])
    joints.use_preferred_pose = True


def forget_preferred_pose(rig: Rig) -> None:
    """Clears the preferred pose, except for entries from a linked file, and turns Comfort off."""
    joints, override = rig.tether.joints, rig.override_library
    linked = len(cast(Rig, override.reference).tether.joints.preferred_pose) if override else 0
    for index in reversed(range(linked, len(joints.preferred_pose))):
        joints.preferred_pose.remove(index)
    joints.use_preferred_pose = False


def _rotation(bone: RigBone) -> Floats:
    return np.array(bone.matrix_basis.decompose()[1])


def _depth(bone: RigBone) -> int:
    return len(bone.parent_recursive)
