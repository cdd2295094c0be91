"""A person of given proportions: an armature with fingers, and a skin. It faces -Y. Lengths are in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import cos, sin
from typing import Any, cast

import bpy
import numpy as np
from mathutils import Vector

from ..properties.types import Context, Rig
from .meshes import Colour, Ring, Shapes, ball, cross

SIDES = {"L": 1, "R": -1}
FINGERS = {"index": (-0.3, 0.95), "middle": (0.0, 1.0), "ring": (0.3, 0.9)}  # place across the palm, and length
ANKLE, HEEL, BALL, TOE = 0.34, 0.22, 0.52, 0.78  # of the foot's length: the ankle's height, and distances from it


@dataclass(frozen=True)
class Build:
    """A figure's proportions and colours.

    Attributes:
        leg, trunk, arm, hand, foot: Lengths.
        head, chest, limb: Radii.
        droop: How far the arms are below a T-pose at rest, in radians.
        colours: Of the skin, the shirt, the trousers, and the shoes and hair.
    """

    leg: float
    trunk: float
    arm: float
    hand: float
    foot: float
    head: float
    chest: float
    limb: float
    droop: float
    colours: tuple[Colour, Colour, Colour, Colour]


Joints = dict[str, tuple[Vector, Vector, str]]  # each bone's head, tail and parent


def add_figure(context: Context, name: str, build: Build) -> Rig:
    """Adds the rig and its skin to the scene, and makes the rig active."""
    rig, joints = cast(Rig, bpy.data.objects.new(name, bpy.data.armatures.new(name))), _joints(build)
    context.collection.objects.link(rig)
    context.view_layer.objects.active, rig.data.display_type = rig, "STICK"
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, (head, tail, parent) in joints.items():
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail, bone.parent = head, tail, rig.data.edit_bones.get(parent)
    bpy.ops.object.mode_set(mode="OBJECT")

    shapes = Shapes()
    _add_trunk(shapes, joints, build)
    _add_head(shapes, joints, build)
    for side in SIDES:
        _add_arm(shapes, joints, build, side)
        _add_leg(shapes, joints, build, side)
    skin: Any = shapes.link(context, f"{name} Skin")
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = rig
    return rig


def _joints(build: Build) -> Joints:
    joints: Joints = {}

    def chain(names: list[str], points: list[Any], parent: str) -> None:
        for name, (head, tail) in zip(names, pairwise(points), strict=True):
            joints[name], parent = (Vector(head), Vector(tail), parent), name

    ankle = ANKLE * build.foot
    hip = ankle + build.leg
    levels = [hip + build.trunk * share for share in (0.05, 0.3, 0.6, 1.0, 1.14)]
    spine = [(0, 0, level) for level in (*levels, levels[-1] + 1.9 * build.head)]
    chain(["hips", "spine", "chest", "neck", "head"], spine, "")
    for side, sign in SIDES.items():
        x = sign * 0.56 * build.chest
        leg = [(x, 0, hip), (x, -0.02 * build.leg, ankle + build.leg / 2), (x, 0, ankle)]
        leg += [(x, -share * build.foot, ankle / 4) for share in (BALL, TOE)]
        chain([f"{part}.{side}" for part in ("thigh", "shin", "foot", "toe")], leg, "hips")
        out, back = Vector((sign * cos(build.droop), 0, -sin(build.droop))), Vector((0, 1, 0))
        shoulder = Vector((sign * (build.chest + 0.15 * build.limb), 0, hip + 0.82 * build.trunk))
        elbow, wrist = shoulder + build.arm * (0.53 * out + 0.03 * back), shoulder + build.arm * out
        arm = [(sign * 0.03, 0, shoulder.z), shoulder, elbow, wrist, wrist + 0.5 * build.hand * out]
        chain([f"{part}.{side}" for part in ("shoulder", "upper_arm", "forearm", "hand")], arm, "chest")
        down = sign * cross(back, out)
        rays = {name: (0.5 * out + 0.62 * across * back, 0.5 * long * out) for name, (across, long) in FINGERS.items()}
        rays["thumb"] = 0.12 * out - 0.14 * back + 0.04 * down, 0.36 * out - 0.34 * back + 0.16 * down
        for finger, (start, way) in rays.items():
            points = [wrist + build.hand * (start + share * way) for share in (0, 0.4, 0.72, 1)]
            chain([f"{finger}.0{number}.{side}" for number in (1, 2, 3)], points, f"hand.{side}")
    return joints


def _limb(joints: Joints, bones: list[str], radii: list[float], colour: Colour) -> list[Ring]:
    """Rings along a chain, with a radius for each joint. The weights blend across the joints."""
    rings = []
    for number, name in enumerate(bones):
        head, tail, _ = joints[name]
        for share in (0.0, 0.2, 0.8, 1.0)[: 3 + (name == bones[-1])]:
            radius = radii[number] + share * (radii[number + 1] - radii[number])
            owners = (bones[number - 1], name) if number and not share else (name,)
            rings.append(Ring(head.lerp(tail, share), radius, radius, colour, owners))
    return rings


def _add_trunk(shapes: Shapes, joints: Joints, build: Build) -> None:
    skin, shirt, trousers, _ = build.colours
    profile = [
        (-0.1, 0.75, trousers, "hips"),
        (0.02, 1.0, trousers, "hips"),
        (0.15, 1.02, shirt, "hips"),
        (0.17, 1.06, shirt, "hips"),
        (0.32, 1.0, shirt, "hips spine"),
        (0.6, 0.94, shirt, "spine chest"),
        (0.8, 1.0, shirt, "chest"),
        (0.92, 0.97, shirt, "chest"),
        (1.01, 0.45, shirt, "chest"),
    ]
    hip, chest = joints["thigh.L"][0].z, build.chest
    rings = [
        Ring(Vector((0, 0, hip + level * build.trunk)), size * chest, 0.72 * size * chest, colour, tuple(bones.split()))
        for level, size, colour, bones in profile
    ]
    shapes.tube(rings, caps=0.15)
    shapes.tube(_limb(joints, ["neck"], [0.95 * build.limb] * 2, skin))


def _add_head(shapes: Shapes, joints: Joints, build: Build) -> None:
    (skin, *_, dark), size = build.colours, build.head
    parts: list[tuple[Sequence[float], Sequence[float], Colour]]
    parts = [((0, -0.05, 0), (0.95, 0.97, 1), skin), ((0, 0.1, 0.2), (1, 1, 0.92), dark)]
    parts += [((0, -1.02, -0.2), (0.17, 0.17, 0.15), skin)]
    for sign in SIDES.values():
        parts += [
            ((sign * 0.36, -0.9, 0.06), (0.1, 0.07, 0.15), dark),
            ((sign * 0.95, 0, -0.15), (0.1, 0.16, 0.2), skin),
        ]
    for place, radii, colour in parts:
        centre = joints["head"][0] + size * (Vector(place) + Vector((0, 0, 0.85)))
        shapes.tube(ball(centre, size * np.array(radii), colour, ("head",)), caps=0, sides=20 if radii[0] > 0.5 else 8)


def _add_arm(shapes: Shapes, joints: Joints, build: Build, side: str) -> None:
    (skin, shirt, *_), hand = build.colours, f"hand.{side}"
    radii = [build.limb * share for share in (1.05, 0.9, 0.72)]
    shapes.tube(_limb(joints, [f"upper_arm.{side}", f"forearm.{side}"], radii, shirt), caps=(1, 0.2))
    wrist, knuckles, _ = joints[hand]
    palm = [(0.0, 0.14, 0.18), (0.4, 0.12, 0.26), (0.92, 0.095, 0.29)]
    shapes.tube(
        [
            Ring(wrist.lerp(knuckles, at), thick * build.hand, wide * build.hand, skin, (hand,))
            for at, thick, wide in palm
        ]
    )
    for finger in (*FINGERS, "thumb"):
        bones = [f"{finger}.0{number}.{side}" for number in (1, 2, 3)]
        shapes.tube(_limb(joints, bones, [build.hand * share for share in (0.09, 0.085, 0.08, 0.07)], skin), sides=8)


def _add_leg(shapes: Shapes, joints: Joints, build: Build, side: str) -> None:
    *_, trousers, dark = build.colours
    radii = [build.limb * share for share in (1.5, 1.2, 0.9)]
    shapes.tube(_limb(joints, [f"thigh.{side}", f"shin.{side}"], radii, trousers), caps=(1, 0.2))
    foot, toe, size = f"foot.{side}", f"toe.{side}", build.foot
    shoe: list[tuple[float, float, float, tuple[str, ...]]]
    shoe = [(HEEL - 0.06, 0.16, 0.17, (foot,)), (0, 0.19, 0.21, (foot,)), (-0.3, 0.2, 0.16, (foot,))]
    shoe += [(-BALL, 0.21, 0.125, (foot, toe)), (0.08 - TOE, 0.18, 0.1, (toe,))]
    x = joints[foot][0].x
    rings = [Ring(Vector((x, y * size, up * size)), wide * size, up * size, dark, by) for y, wide, up, by in shoe]
    shapes.tube(rings, caps=(0.4, 0.8), axis=Vector((0, -1, 0)))
