"""Reads and writes a rig's stored capsules, soles and face."""

import hashlib

import numpy as np

from ...core import ikcore
from ...properties.types import Rig
from .character import resized


def read_surface(rig: Rig) -> ikcore.anatomy.surface.BodySurface:
    """The rig's capsules, soles and face, with the user's changes, in the armature's units.

    Those whose bone is gone are left out. All are empty until Set Up Character has fitted them.
    """
    stored, bones, shapes = rig.tether.character.surface, rig.pose.bones, ikcore.anatomy.surface
    scale = growth(rig)
    kept = [each for each in stored.capsules if each.bone in bones]
    ends = np.array([(each.start[:], each.end[:]) for each in kept]).reshape(-1, 2, 3)
    radii = np.array([(each.start_radius, each.end_radius) for each in kept]).reshape(-1, 2)
    capsules = ikcore.figure.capsules.Capsules(tuple(each.bone for each in kept), scale * ends, scale * radii)
    soles = tuple(
        shapes.Sole(
            sole.bone,
            tuple(edge.bone for edge in sole.edges),
            scale * np.array([(edge.left[:], edge.right[:]) for edge in sole.edges]),
        )
        for sole in stored.soles
        if all(edge.bone in bones for edge in sole.edges)
    )
    return shapes.BodySurface(capsules, soles, read_face(rig))


def read_face(rig: Rig) -> ikcore.anatomy.surface.Face | None:
    """The face of `read_surface`, or None if the rig has none."""
    face = rig.tether.character.surface.face
    if face.bone not in rig.pose.bones or not any(face.forward):
        return None
    forward = ikcore.arrays.unit(np.array(face.forward))
    up = ikcore.anatomy.stance.across(np.array(face.up), forward)
    left, right = (name if name in rig.pose.bones else "" for name in (face.left_eye, face.right_eye))
    return ikcore.anatomy.surface.Face(face.bone, growth(rig) * np.array(face.eye), forward, up, (left, right))


def write_face(rig: Rig, face: ikcore.anatomy.surface.Face | None) -> None:
    """Stores the face alone."""
    stored = rig.tether.character.surface.face
    stored.bone = face.bone if face else ""
    if face:
        stored.eye, stored.forward, stored.up = face.eye / growth(rig), face.forward, face.up
        stored.left_eye, stored.right_eye = face.eyes


def write_surface(rig: Rig, surface: ikcore.anatomy.surface.BodySurface) -> None:
    """Stores shapes that a later fit may replace."""
    stored, capsules = rig.tether.character.surface, surface.capsules
    for index, item in enumerate(resized(stored.capsules, len(capsules))):
        item.bone, (item.start, item.end) = capsules.bones[index], capsules.ends[index]
        item.start_radius, item.end_radius = capsules.radii[index]
    for sole, outline in zip(surface.soles, resized(stored.soles, len(surface.soles)), strict=True):
        outline.bone = sole.leg
        for edge, bone, points in zip(outline.edges, sole.bones, sole.points, strict=True):
            edge.bone, (edge.left, edge.right) = bone, points
    stored.active_capsule_index = stored.active_sole_index = 0
    stored.fitted_size = _size(rig)
    write_face(rig, surface.face)
    stored.digest = _digest(rig)


def has_user_surface(rig: Rig) -> bool:
    """Whether the user has made or changed the shapes."""
    stored = rig.tether.character.surface
    return bool(stored.capsules) and stored.digest != _digest(rig)


def _size(rig: Rig) -> float:
    limb, bones = next(iter(rig.tether.character.limbs), None), rig.data.bones
    if limb is None or limb.upper not in bones or limb.lower not in bones:
        return 0.0
    return (bones[limb.lower].head_local - bones[limb.upper].head_local).length


def growth(rig: Rig) -> float:
    """By what factor the armature has grown since the fit."""
    before, now = rig.tether.character.surface.fitted_size, _size(rig)
    return now / before if before and now else 1.0


def _digest(rig: Rig) -> str:
    stored = rig.tether.character.surface
    numbers = [*stored.face.eye, *stored.face.forward, *stored.face.up]
    numbers += [x for each in stored.capsules for x in (*each.start, *each.end, each.start_radius, each.end_radius)]
    numbers += [x for sole in stored.soles for edge in sole.edges for x in (*edge.left, *edge.right)]
    return hashlib.sha256(np.array(numbers, "<f4").tobytes()).hexdigest()[:16]
