"""Reads a hand's fingers with their skin, and the surface of the mesh that they close round."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils.bvhtree import BVHTree

from ...core import Floats, Ints, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from ..rig.armature import without_stretch, world_matrix
from ..rig.channels import Channels
from ..rig.sampling import read_world
from ..rig.skin import read_skin
from .solids import SOLID_TYPES

HAND_POINTS = 2200  # on the skin, about 4 mm apart
SQUARELY = 0.3  # a point is inside only if it is this squarely behind its nearest face, not beside a sharp edge
OWN = 0.3  # the least weight with which skin belongs to a finger
FLAT = 1.2  # the least ratio of width to thickness that shows where a mitten's palm is
FINGER_RADIUS, PALM_RADIUS = 0.005, 0.008  # of the height, on a rig with no skin
_Skin = tuple[Floats, Floats, Floats]


class Solid:
    """An object's evaluated surface in the world.

    Attributes:
        vertices: (V, 3).
    """

    def __init__(self, obj: Object, depsgraph: Depsgraph) -> None:
        evaluated = obj.evaluated_get(depsgraph)
        try:
            mesh = evaluated.to_mesh() if obj.type in SOLID_TYPES else None
            if mesh is None or not mesh.loop_triangles:
                raise SceneError(f'"{obj.name}" has no faces to grasp. Choose a mesh.')
            local, triangles = np.empty((len(mesh.vertices), 3)), np.empty((len(mesh.loop_triangles), 3), "i")
            mesh.vertices.foreach_get("co", local.ravel())
            mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
        finally:
            evaluated.to_mesh_clear()
        matrix = world_matrix(evaluated)
        self.vertices = local @ matrix[:3, :3].T + matrix[:3, 3]
        if not (np.isfinite(self.vertices).all() and np.ptp(self.vertices, axis=0).any()):
            raise SceneError(f'"{obj.name}" has no size, or a transform that is not a number. Correct its scale.')
        is_inside_out = np.linalg.det((self.vertices - self.vertices.mean(0))[triangles]).sum() < 0
        self._tree: Any = BVHTree.FromPolygons(self.vertices.tolist(), triangles[:, :: 1 - 2 * is_inside_out].tolist())

    def nearest(self, points: Floats) -> tuple[Floats, Floats]:
        """For points (N, 3), the nearest points of the surface and the outward normals there."""
        found = np.array([(*hit[0], *hit[1]) for hit in map(self._tree.find_nearest, points.tolist())]).reshape(-1, 6)
        return found[:, :3], found[:, 3:]

    def distance(self, points: Floats) -> Floats:
        """The signed distances (N,) of points (N, 3), negative inside."""
        nearest, normals = self.nearest(points)
        lengths = ikcore.arrays.norm(points - nearest)
        return np.where(ikcore.arrays.dot(points - nearest, normals) < -SQUARELY * lengths, -lengths, lengths)


@dataclass(frozen=True, eq=False)
class Hand:
    """A hand in the world, as Blender last evaluated it.

    Attributes:
        fingers: By name, as in `LimbMap.fingers`.
        palm: (N, 3), the skin that no finger moves.
        axes: (3, 3), whose columns point along the fingers, out of the palm, and to the thumb's side.
        hollow: (3,), the place on the palm where a handle lies.
        reach: The length of the longest finger.
    """

    fingers: dict[str, ikcore.anatomy.grasp.Finger]
    palm: Floats
    axes: Floats
    hollow: Floats
    reach: float


def read_hand(rig: Rig, stance: ikcore.anatomy.Stance, limb: ikcore.anatomy.LimbMap) -> Hand:
    """A hand whose fingers are open. `stance` has the skeleton that `read_skeleton` gives."""
    arrays, skeleton, channels = ikcore.arrays, stance.shape.skeleton, Channels(rig)
    world, wrist = read_world(channels).astype(float), skeleton.index(limb.limb.end)
    chains = {name: [skeleton.index(bone) for bone in chain] for name, chain in limb.fingers.items()}
    bones = [wrist, *(bone for chain in chains.values() for bone in chain)]
    skin = _skin(rig, skeleton, world, bones) or _bare_bones(stance, world, wrist, list(chains.values()))
    points, weights, anchors = skin
    turns = channels.pose(channels.read()[None], np.eye(4)[None], np.zeros(1, np.int64)).rotation[0]
    fingers = {}
    for name, chain in chains.items():
        columns = [bones.index(bone) for bone in chain]
        shares, holds = weights[:, columns], anchors[:, columns]
        if (own := shares.sum(1) > OWN).any():
            frames = world[chain].copy()
            frames[:, :3, :3] = without_stretch(frames)[:, :3, :3] * np.sign(np.linalg.det(frames))[:, None, None]
            joints = [skeleton.bones[bone].joint for bone in chain]
            fingers[name] = ikcore.anatomy.grasp.Finger(
                joints, turns[chain], frames, points[own], shares[own], holds[own]
            )
    others = [finger for name, finger in fingers.items() if name != "thumb"]
    if not others:
        raise SceneError(f'"{limb.limb.end}" has no fingers that move the skin. Choose a hand that has finger bones.')
    knuckles = np.array([finger.frames[0, :3, 3] for finger in others])
    along = arrays.unit(knuckles.mean(0) - world[wrist, :3, 3])
    if len(others) > 1:
        aside = knuckles[0] - knuckles[-1]
    else:  # a mitten is widest across its palm, and its thumb is in front
        aside = world[wrist, :3, :3] @ (stance.forward @ stance.shape.turns(wrist)[stance.pose])
        aside = fingers["thumb"].frames[-1, :3, 3] - knuckles[0] if "thumb" in fingers else aside
        spread, axes = np.linalg.eigh(np.cov(arrays.cross(others[0].points, along).T))
        if spread[2] > FLAT**2 * spread[1]:
            aside = axes[:, 1] * (axes[:, 1] @ aside)
    aside = ikcore.anatomy.stance.across(aside, along)
    handedness = (1 if limb.limb.side == "LEFT" else -1) * np.sign(np.linalg.det(world[wrist]))
    normal = handedness * arrays.cross(along, aside)
    reach = max(float(arrays.norm(finger.tip - finger.frames[0, :3, 3])) for finger in others)
    near = points[arrays.norm(arrays.cross(points - knuckles.mean(0), normal)) < reach / 5] - knuckles.mean(0)
    near = near[arrays.norm(near) < reach / 3]
    hollow = knuckles.mean(0) + (near @ normal).max(initial=0) * normal
    palm = points[(weights[:, 1:].sum(1) <= OWN) & (weights[:, 0] > OWN)]
    return Hand(fingers, palm, np.stack([along, normal, aside], 1), hollow, reach)


def _skin(rig: Rig, skeleton: ikcore.Skeleton, world: Floats, bones: list[int]) -> _Skin | None:
    """Points (N, 3) on a hand's skin, with a `Finger`'s weights and anchors for `bones`, the wrist first; or None."""
    skin, columns = read_skin(rig), _columns(skeleton, bones)
    skin = skin.only((skin.weights * (columns[skin.bones] >= 0)).sum(1) > 0)
    if not len(skin.triangles):
        return None
    vertices = skin.posed(skeleton, world)
    weights = (np.eye(len(bones) + 1)[columns[skin.bones], :-1] * skin.weights[..., None]).sum(1)
    triangles, shares = ikcore.anatomy.surface.samples.sample_triangles(vertices[skin.triangles], HAND_POINTS)
    values = np.column_stack([vertices, weights, (weights[..., None] * vertices[:, None]).reshape(len(vertices), -1)])
    corners = values[np.unique(vertices.round(6), axis=0, return_index=True)[1]]
    between = (shares[..., None] * values[skin.triangles[triangles]]).sum(1)
    values = np.concatenate([corners[:: 1 + len(corners) // HAND_POINTS], between])
    points, weights, moments = np.split(values, [3, 3 + len(bones)], 1)
    return points, weights, moments.reshape(len(points), -1, 3) / (weights[..., None] + ikcore.arrays.TINY)


def _columns(skeleton: ikcore.Skeleton, bones: list[int]) -> Ints:
    """For each bone (B,), which of `bones` moves it, or -1. On a control rig, that is the control at its head."""
    heads = skeleton.rest[:, :3, 3]
    gaps = ikcore.arrays.norm(heads[:, None] - heads[bones])
    direct = np.where(gaps.min(1) < 1e-4 * skeleton.size, gaps.argmin(1), -1)
    direct[bones] = np.arange(len(bones))
    lines = (direct[list(skeleton.lineage(bone))] for bone in range(len(skeleton)))
    return np.array([next(iter(line[line >= 0]), -1) for line in lines])


def _bare_bones(stance: ikcore.anatomy.Stance, world: Floats, wrist: int, chains: list[list[int]]) -> _Skin:
    """Like `_skin`, from spheres along the bones."""
    ball = ikcore.arrays.unit(np.array(list(np.ndindex(3, 3, 3))) - 1.0) * stance.height
    ball *= np.cbrt(abs(np.linalg.det(world[wrist])))
    lines, column = [], 1
    for chain in chains:
        joints = world[[wrist, *chain], :3, 3]
        joints = np.vstack([joints, joints[-1] + 0.8 * (joints[-1] - joints[-2])])
        lines += [(joints[link : link + 2], link and column + link - 1) for link in range(len(chain) + 1)]
        column += len(chain)
    spheres = [np.linspace(a, b, 4)[:, None] + ball * (FINGER_RADIUS if k else PALM_RADIUS) for (a, b), k in lines]
    weights = np.repeat(np.eye(column)[[k for _, k in lines]], 4 * len(ball), 0)
    points = np.reshape(spheres, (-1, 3))
    return points, weights, points[:, None].repeat(column, 1)
