"""Samples a rig's constraints over some frames, for its proxy skeleton."""

from typing import Any

import bpy
import numpy as np

from ...core import Floats, ikcore
from ...properties.types import Rig
from ..rig.armature import read_matrices, read_skeleton, world_matrix
from ..rig.channels import UNMOVED
from .constraints import BoneConstraint, read_constraints, read_influences
from .control_mapping import Attachment, ControlMapping, find_attachments
from .fit import Fit, ProxyFit
from .limbs import find_limbs
from .proxy_skeleton import ProxySkeleton
from .wiring import Wiring, driven_channels, loose_ends

CACHE_SIZE = 8
_cache: dict[tuple[object, ...], dict[int, Attachment]] = {}


class Rigging:
    """The map from a rig's channels to its pose. This base class is for rigs with no constraints or drivers.

    Attributes:
        skeleton: The rig as the solver sees it now. Its bones are in the order of `rig.pose.bones`.
        watched: The objects that Blender must evaluate on each frame.
    """

    def __init__(self, skeleton: ikcore.Skeleton) -> None:
        self.skeleton, self.watched = skeleton, list[bpy.types.Object]()

    def read_frame(self, row: int, depsgraph: bpy.types.Depsgraph | Any) -> None:
        """Samples one frame, on which Blender must have evaluated the source pose."""

    def fit(self, problem: ikcore.Problem) -> Fit:
        """The `Fit` of a problem whose source is the rig's channels. Call `read_frame` for each frame first."""
        return Fit(problem)

    def forward_pose(self, source: ikcore.Pose) -> ikcore.Pose:
        """`source`, with the FK controls of IK limbs snapped to the limbs' evaluated pose."""
        return source

    def world(self, source: ikcore.Pose) -> Floats:
        """The world matrices (F, B, 4, 4) that goals measure in the sampled pose `source`."""
        return self.skeleton.world(source)


class ControlRigging(Rigging):
    """The rigging of a rig that has constraints, drivers, or feet or hands that are not children of their limbs."""

    def __init__(self, rig: Rig, skeleton: ikcore.Skeleton, constraints: list[BoneConstraint]) -> None:
        self._rig, self._wiring = rig, Wiring(rig, skeleton, constraints, rig.tether.floating_bone or None)
        self._limbs = find_limbs(self._wiring)
        self._external = [con for con in constraints if con.outside and con.model]
        self._frames: dict[int, tuple[list[float], Floats, list[Floats]]] = {}
        self._influences = np.array([read_influences(rig)])
        self._current_proxy = ProxySkeleton(self._wiring, self._limbs, self._influences, scaled=False)
        super().__init__(self._current_proxy.skeleton)
        self.watched = list(dict.fromkeys([rig, *(con.outside for con in self._external)]))

    def read_frame(self, row: int, depsgraph: bpy.types.Depsgraph | Any) -> None:
        rig = self._rig.evaluated_get(depsgraph)
        targets = [world_matrix(con.outside.evaluated_get(depsgraph), con.subtarget) for con in self._external]
        self._frames[row] = read_influences(rig), read_matrices(rig.pose.bones, "matrix"), targets

    def fit(self, problem: ikcore.Problem) -> Fit:
        return ProxyFit(problem, *self._gathered(problem.source_pose))

    def forward_pose(self, source: ikcore.Pose) -> ikcore.Pose:
        proxy, shown, targets = self._gathered(source)
        joints = [joint for limb in self._limbs for joint in limb.forward]
        seen = ControlMapping(find_attachments(proxy), shown).seen(shown, proxy.skeleton.needed_for(joints))
        pose = source.spread(len(source))
        pose.rotation[:, joints] = proxy.pose(source, seen, targets).rotation[:, joints]
        return pose

    def world(self, source: ikcore.Pose) -> Floats:
        proxy, shown, _ = self._gathered(source)
        return ControlMapping(find_attachments(proxy), shown).world(source.placement[:, None] @ shown)

    def _gathered(self, source: ikcore.Pose) -> tuple[ProxySkeleton, Floats, dict[BoneConstraint, Floats]]:
        influences, shown, targets = map(
            np.array, zip(*(self._frames[row] for row in sorted(self._frames)), strict=True)
        )
        scaled = bool(np.abs(source.scale - 1).max() > UNMOVED) or any(con.outside for con in self._wiring.constraints)
        is_current = not scaled and np.array_equal(influences, self._influences)
        proxy = self._current_proxy if is_current else ProxySkeleton(self._wiring, self._limbs, influences, scaled)
        return proxy, shown, {con: targets[:, place] for place, con in enumerate(self._external)}


def read_rigging(rig: Rig, skeleton: ikcore.Skeleton) -> Rigging:
    """The rigging of an armature object, whose `read_skeleton` is given."""
    constraints = read_constraints(rig)
    return ControlRigging(rig, skeleton, constraints) if _is_rigged(rig, constraints) else Rigging(skeleton)


def read_controls(rig: Rig) -> set[int]:
    """The bones that may be keyed, and that no constraint but a limit moves."""
    constraints = read_constraints(rig)
    wiring = Wiring(rig, read_skeleton(rig, joints=False), constraints, rig.tether.floating_bone or None)
    return wiring.controls - {con.bone for con in constraints if not con.is_limit}


def ik_driven(rig: Rig) -> set[int]:
    """The bones that Blender's IK solver turns, and all that follow those."""
    skeleton, constraints, driven = read_skeleton(rig, joints=False), read_constraints(rig), set[int]()
    for con in (con for con in constraints if con.kind == "IK"):
        driven.update([*skeleton.lineage(con.bone)][not con.data.use_tail :][: con.data.chain_count or None])
    while (more := skeleton.carried_by(driven | {con.bone for con in constraints if con.target in driven})) != driven:
        driven = more
    return driven


def shown_world(rig: Rig, world: Floats) -> Floats:
    """Applies the `ControlMapping` to Blender's world matrices (F, B, 4, 4), so inactive controls follow the limb.

    Each limb is taken in the mode that it is in now. This is quick enough to call once for each redraw.
    """
    attachments = _current_attachments(rig)
    return ControlMapping(attachments, world).world(world) if attachments else world


def shown_matrix(rig: Rig, bone: str) -> Floats:
    """The last evaluated world matrix (4, 4) of one bone, after the `ControlMapping`."""
    row = rig.pose.bones.find(bone)
    if (attachment := _current_attachments(rig).get(row)) is None:
        return world_matrix(rig, bone)
    world = (np.array(rig.matrix_world) @ read_matrices(rig.pose.bones, "matrix"))[None]
    return ControlMapping({row: attachment}, world).seen(world, [row])[row][0]


def _current_attachments(rig: Rig) -> dict[int, Attachment]:
    constraints = [con for bone in rig.pose.bones for con in bone.constraints]
    if not any(con.type == "IK" for con in constraints):
        return {}
    rest = read_matrices(rig.data.bones, "matrix_local")
    loose = tuple(loose_ends(rig))
    state = (
        rest.tobytes(),
        loose,
        *((each.enabled, each.influence, getattr(each, "subtarget", "")) for each in constraints),
    )
    if state not in _cache:
        if len(_cache) >= CACHE_SIZE:
            _cache.clear()
        wiring = Wiring(rig, read_skeleton(rig, joints=False), read_constraints(rig), floating=None)
        _cache[state] = find_attachments(ProxySkeleton(wiring, find_limbs(wiring), np.array([read_influences(rig)])))
    return _cache[state]


def _is_rigged(rig: Rig, constraints: list[BoneConstraint]) -> bool:
    return not all(con.is_limit for con in constraints) or any(driven_channels(rig)) or bool(loose_ends(rig))
