"""Reads a rig's masses: estimated from its skin, its body's roles or its bones, with the user's own values on top."""

from contextlib import suppress
from typing import Any

import numpy as np

from ...core import ikcore
from ...properties.types import Rig
from ..control_rig.outline import read_outline
from ..rig.armature import read_skeleton
from ..rig.skin import parented_meshes, read_skin, skinned_meshes
from .character import present_pose, read_body


def read_masses(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Masses:
    """The masses of the bones of `skeleton`, which has the bones of `read_skeleton(rig)`.

    Measuring a skin takes some tenths of a second: keep the result rather than calling this at every redraw.
    """
    own = {bone.name: bone.tether.mass.own for bone in rig.pose.bones if bone.tether.mass.use_own}
    masses = _estimate(rig, skeleton).with_mass(skeleton, own)
    masses.check(skeleton)
    return masses


def skins(rig: Rig) -> list[Any]:
    """The mesh objects that `rig` deforms, or that are parented to one of its bones, as a robot's parts are."""
    return [*skinned_meshes(rig), *parented_meshes(rig)]


def _estimate(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Masses:
    settings, without_skin = rig.tether.masses, _without_skin(rig, skeleton)
    if settings.source == "AUTO" and len(skin := read_skin(rig, skins(rig))):
        weights = np.zeros((len(skin), len(skeleton)), np.float32)
        np.add.at(weights, (np.arange(len(skin))[:, None], skin.bones), skin.weights)
        with suppress(ikcore.SkeletonError):  # a flat skin has no volume
            by_skin = ikcore.Masses.from_mesh(skeleton, skin.vertices, skin.triangles, weights, settings.total)
            if without_skin.mass[by_skin.mass > 0].sum() > settings.total / 2:  # else the meshes are only accessories
                return by_skin
    return without_skin


def _without_skin(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Masses:
    """By roles for a creature. A control rig, whose deforming bones have true tails, and all else go by bone size."""
    character, total = rig.tether.character, rig.tether.masses.total
    deforming = [bone.name for bone in rig.data.bones if bone.use_deform]
    if read_outline(rig) is None:
        with suppress(ikcore.TetherError):
            shape = ikcore.anatomy.Shape(read_skeleton(rig), present_pose(rig))
            body = read_body(rig) if character.is_set_up else ikcore.anatomy.find_body(shape)
            if body.kind != "OTHER":
                return ikcore.anatomy.surface.masses_by_role(ikcore.anatomy.Stance(shape, body), total)
    return ikcore.Masses.from_bones(skeleton, total, deforming or None, rig.tether.floating_bone or None)
