"""The node hierarchy of an FBX file, and its forward kinematics.

A node's local matrix is `T Roff Rp Rpre R Rpost⁻¹ Rp⁻¹ Soff Sp S Sp⁻¹`: its translation, rotation and scaling, with
offsets, pivots, and pre- and post-rotation. Its inherit mode says how its parent's scale applies.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mathutils import Matrix

from ....core import Floats, ikcore
from .curves import corrected_eulers, euler_matrices, rotations
from .fbx_document import SCENE_ROOT, Document, child, name_of

affine, apply, transposed = ikcore.arrays.affine, ikcore.arrays.apply, ikcore.arrays.transposed

SCALE_AFTER_ROTATION, SCALE_BEFORE_ROTATION, IGNORE_PARENT_SCALE = 0, 1, 2  # the inherit modes RrSs, RSrs and Rrs
MIN_SCALE = 1e-6  # a scale of zero hides a node, but would lose its axes


class Channels(NamedTuple):
    """A node's animatable values, (T, 3) each. The rotation is Euler angles in degrees."""

    translation: Floats
    rotation: Floats
    scaling: Floats


@dataclass(frozen=True)
class Placement:
    """Where a node is at T times, in the file's axes and units.

    Attributes:
        world: (T, 4, 4), its world matrix.
        joint: (T, 4, 4), the rigid frame of its bone: at the rotation pivot, with no scale, shear or mirroring.
        axes: (T, 3, 3), orthogonal: its orientation before its own scale, with the mirroring that it inherits.
        scale: (T, 3), its own scale, times its parent's where that applies along its own axes.
        local_scale: (T, 3), its own scale alone.
    """

    world: Floats
    joint: Floats
    axes: Floats
    scale: Floats
    local_scale: Floats


ORIGIN = Placement(np.eye(4)[None], np.eye(4)[None], np.eye(3)[None], np.ones((1, 3)), np.ones((1, 3)))


class Node:
    """A `Model` object.

    Attributes:
        number: Its id.
        parent: Its parent's id, or `SCENE_ROOT`.
        kind: Such as b"LimbNode", b"Null" or b"Mesh".
        order: Its rotation order.
        defaults: Its channels where no curve moves them, for one time.
    """

    def __init__(self, document: Document, number: int, parent: int) -> None:
        from io_scene_fbx.import_fbx import blen_read_object_transform_preprocess

        item = document.objects[number]
        self.number, self.parent, self.name, self.kind = number, parent, name_of(item), item.props[2]
        self._data = data = blen_read_object_transform_preprocess(
            document.property_tables(number), item, Matrix(), True
        )
        self.order: str = data.rot_ord or "XYZ"
        self.defaults = Channels(*(np.array([values], float) for values in (data.loc, data.rot, data.sca)))
        self._inherit = document.properties(number).get(b"InheritType", [SCALE_AFTER_ROTATION])[0]
        self._pre, self._post = euler_matrices(np.array([data.pre_rot, data.pst_rot], float))

    def pivot(self, scaling: Floats) -> Floats:
        """The point (T, 3) about which it rotates, in its own space."""
        data = self._data
        return data.sca_piv + (np.subtract(data.rot_piv, data.sca_ofs) - data.sca_piv) / _nonzero(scaling)

    def local(self, channels: Channels) -> Floats:
        """Its local matrices (T, 4, 4)."""
        linear = self._pre @ euler_matrices(channels.rotation, self.order) @ self._post.T
        linear = linear * _nonzero(channels.scaling)[:, None]
        centre = channels.translation + self._data.rot_ofs + self._data.rot_piv
        return affine(linear, centre - apply(linear, self.pivot(channels.scaling)))

    def local_by_importer(self, channels: Channels) -> Floats:
        """The same matrices from Blender's importer: slower, but it shares no mistake with `local` and `posed`."""
        from io_scene_fbx.import_fbx import blen_read_object_transform_do as compose

        table = np.hstack([channels.translation, channels.rotation, _nonzero(channels.scaling)])
        rows, row_of = np.unique(table, axis=0, return_inverse=True)
        matrices = [compose(self._data._replace(loc=r[:3], rot=r[3:6], sca=r[6:]))[1] for r in rows.tolist()]
        return np.array([[row[:] for row in matrix] for matrix in matrices])[row_of.ravel()]

    def place(self, parent: Placement, local: Floats, scaling: Floats) -> Placement:
        """Its placement, from its parent's and its own local matrices and scaling."""
        scale = own = _nonzero(scaling)
        rotation = local[:, :3, :3] / own[:, None]
        world = parent.world @ local
        centre = apply(world[:, :3, :3], self.pivot(own)) + world[:, :3, 3]
        if self._inherit == SCALE_BEFORE_ROTATION:
            axes = parent.axes * np.sign(parent.scale)[:, None] @ rotation
        else:
            scale = own * parent.scale / (parent.local_scale if self._inherit == IGNORE_PARENT_SCALE else 1)
            axes = parent.axes @ rotation
            world[:, :3, :3] = parent.world[:, :3, :3] / parent.scale[:, None] @ rotation * scale[:, None]
        mirrored = axes * np.sign(scale)[:, None]
        return Placement(
            world, affine(mirrored * np.sign(np.linalg.det(mirrored))[:, None, None], centre), axes, scale, own
        )

    def posed(self, parent: Placement, channels: Channels, joint: Floats) -> Channels:
        """Inverse of `place`: the channels nearest to `channels` that put its bone's frame at `joint` (T, 4, 4)."""
        now = self.place(parent, self.local(channels), channels.scaling)
        turn = transposed(now.axes) @ joint[:, :3, :3] @ transposed(now.joint[:, :3, :3]) @ now.axes
        rotation = euler_matrices(channels.rotation, self.order) @ self._post.T @ turn @ self._post
        shift = apply(np.linalg.inv(parent.world[:, :3, :3]), (joint - now.joint)[:, :3, 3])
        angles = corrected_eulers(channels.rotation, rotations.rotation_part(rotation), self.order)
        return Channels(channels.translation + shift, angles, channels.scaling)


def read_nodes(document: Document) -> dict[int, Node]:
    """The scene's nodes by id, depth first."""
    nodes: dict[int, Node] = {}
    waiting = [(number, SCENE_ROOT) for number in reversed(document.sources(SCENE_ROOT, b"Model"))]
    while waiting:
        number, parent = waiting.pop()
        if number not in nodes:
            nodes[number] = Node(document, number, parent)
            waiting += [(each, number) for each in reversed(document.sources(number, b"Model"))]
    return nodes


def rest_matrices(document: Document, nodes: dict[int, Node]) -> dict[int, Floats]:
    """Each node's world matrix (4, 4) at rest, moved to its pivot: as bound to a skin, or else from its defaults."""
    bound = {}
    for pose in (document.objects[number] for number in document.of_kind(b"Pose")):
        for entry in (each for each in pose.elems if each.id == b"PoseNode" and pose.props[2] == b"BindPose"):
            bound[child(entry, b"Node").props[0]] = child(entry, b"Matrix").props
    for cluster in document.of_kind(b"Deformer"):
        if matrix := child(document.objects[cluster], b"TransformLink").props:
            bound |= dict.fromkeys(document.sources(cluster, b"Model"), matrix)
    placed, rest = {SCENE_ROOT: ORIGIN}, {SCENE_ROOT: np.eye(4)}
    for number, node in nodes.items():
        placed[number] = node.place(placed[node.parent], node.local(node.defaults), node.defaults.scaling)
        local = np.linalg.solve(placed[node.parent].world[0], placed[number].world[0])
        rest[number] = np.reshape(bound[number], (4, 4)).T if bound.get(number) else rest[node.parent] @ local
    pivots = {number: affine(None, node.pivot(node.defaults.scaling)[0]) for number, node in nodes.items()}
    return {number: matrix @ pivots.get(number, np.eye(4)) for number, matrix in rest.items()}


def _nonzero(scaling: Floats) -> Floats:
    return np.where(np.abs(scaling) < MIN_SCALE, MIN_SCALE, scaling)
