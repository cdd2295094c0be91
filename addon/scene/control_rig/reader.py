"""Follows a rig's constraints through some frames."""

from typing import Any

import numpy as np

from ...core import ikcore
from ..rig.armature import read_skeleton, world_matrix
from ..rig.channels import UNMOVED
from ..rig.rotation_modes import Floats
from .constraints import BoneConstraint, read_influences, read_ties
from .control_mapping import ControlMapping, Seat, find_seats
from .fit import Fit, PuppetFit
from .limbs import find_limbs
from .proxy_skeleton import ProxySkeleton
from .wiring import Wiring, driven_channels

KEPT_RIGS = 8
_kept_seats: dict[tuple[Any, ...], dict[int, Seat]] = {}


class Rigging:
    """What lies between a rig's channels and its pose. For a plain rig that is nothing, and costs nothing.

    Attributes:
        skeleton: The rig as the solver sees it now. Its bones are in the order of `rig.pose.bones`.
        watched: The objects that Blender must evaluate on each frame.
    """

    def __init__(self, skeleton: ikcore.Skeleton) -> None:
        self.skeleton, self.watched = skeleton, list[Any]()

    def read_frame(self, row: int, depsgraph: Any) -> None:
        """Reads the rig, which Blender shows in its source pose for that row."""

    def fit(self, problem: ikcore.Problem) -> Fit:
        """Readies a problem whose source is the rig's channels, once each of its frames has been read."""
        return Fit(problem)

    def forward_pose(self, source: ikcore.Pose) -> ikcore.Pose:
        """`source`, with the forward controls of IK limbs turned to the pose that those limbs are in."""
        return source

    def world(self, source: ikcore.Pose) -> Floats:
        """Each bone's world matrix (F, B, 4, 4) in the pose `source` that has been read, as goals see it."""
        return self.skeleton.world(source)


class ControlRigging(Rigging):
    """The rigging of a rig that has constraints or drivers."""

    def __init__(self, rig: Any, skeleton: ikcore.Skeleton, ties: list[BoneConstraint]) -> None:
        self._rig, self._wiring = rig, Wiring(rig, skeleton, ties, rig.tether.floating_bone or None)
        self._limbs = find_limbs(self._wiring)
        self._outward = [tie for tie in ties if tie.outside and tie.model]
        self._frames: dict[int, tuple[list[float], Floats, list[Floats]]] = {}
        self._present = np.array([read_influences(rig)])
        self._present_puppet = ProxySkeleton(self._wiring, self._limbs, self._present, scaled=False)
        super().__init__(self._present_puppet.skeleton)
        self.watched = list(dict.fromkeys([rig, *(tie.outside for tie in self._outward)]))

    def read_frame(self, row: int, depsgraph: Any) -> None:
        rig = self._rig.evaluated_get(depsgraph)
        targets = [world_matrix(tie.outside.evaluated_get(depsgraph), tie.subtarget) for tie in self._outward]
        self._frames[row] = read_influences(rig), _bone_matrices(rig), targets

    def fit(self, problem: ikcore.Problem) -> Fit:
        return PuppetFit(problem, *self._gathered(problem.source_pose))

    def forward_pose(self, source: ikcore.Pose) -> ikcore.Pose:
        proxy, shown, targets = self._gathered(source)
        joints = [joint for limb in self._limbs for joint in limb.forward]
        seen = ControlMapping(find_seats(proxy), shown).seen(shown, proxy.skeleton.needed_for(joints))
        pose = source.spread(len(source))
        pose.rotation[:, joints] = proxy.pose(source, seen, targets).rotation[:, joints]
        return pose

    def world(self, source: ikcore.Pose) -> Floats:
        proxy, shown, _ = self._gathered(source)
        return ControlMapping(find_seats(proxy), shown).world(source.placement[:, None] @ shown)

    def _gathered(self, source: ikcore.Pose) -> tuple[ProxySkeleton, Floats, dict[BoneConstraint, Floats]]:
        influences, shown, targets = map(
            np.array, zip(*(self._frames[row] for row in sorted(self._frames)), strict=True)
        )
        scaled = bool(np.abs(source.scale - 1).max() > UNMOVED) or any(tie.outside for tie in self._wiring.ties)
        is_present = not scaled and np.array_equal(influences, self._present)
        proxy = self._present_puppet if is_present else ProxySkeleton(self._wiring, self._limbs, influences, scaled)
        return proxy, shown, {tie: targets[:, place] for place, tie in enumerate(self._outward)}


def read_rigging(rig: Any, skeleton: ikcore.Skeleton) -> Rigging:
    """The rigging of an armature object, whose `read_skeleton` is given."""
    ties = read_ties(rig)
    return ControlRigging(rig, skeleton, ties) if _is_rigged(rig, ties) else Rigging(skeleton)


def shown_world(rig: Any, world: Floats) -> Floats:
    """Blender's matrices (F, B, 4, 4) as goals see them: an idle IK or FK control is where the limb really is.

    Each limb is taken in the mode that it is in now. This is quick enough to call once for each redraw.
    """
    seats = _present_seats(rig)
    return ControlMapping(seats, world).world(world) if seats else world


def shown_matrix(rig: Any, bone: str) -> Floats:
    """The world matrix (4, 4) of one bone, as last evaluated and as goals see it."""
    row = rig.pose.bones.find(bone)
    if (seat := _present_seats(rig).get(row)) is None:
        return world_matrix(rig, bone)
    world = (np.array(rig.matrix_world) @ _bone_matrices(rig))[None]
    return ControlMapping({row: seat}, world).seen(world, [row])[row][0]


def _present_seats(rig: Any) -> dict[int, Seat]:
    constraints = [constraint for bone in rig.pose.bones for constraint in bone.constraints]
    if not any(constraint.type == "IK" for constraint in constraints):
        return {}
    rest = np.empty(16 * len(rig.data.bones), np.float32)
    rig.data.bones.foreach_get("matrix_local", rest)
    state = rest.tobytes(), *((each.enabled, each.influence, getattr(each, "subtarget", "")) for each in constraints)
    if state not in _kept_seats:
        if len(_kept_seats) >= KEPT_RIGS:
            _kept_seats.clear()
        wiring = Wiring(rig, read_skeleton(rig, joints=False), read_ties(rig), floating=None)
        _kept_seats[state] = find_seats(ProxySkeleton(wiring, find_limbs(wiring), np.array([read_influences(rig)])))
    return _kept_seats[state]


def _is_rigged(rig: Any, ties: list[BoneConstraint]) -> bool:
    return not all(tie.is_limit for tie in ties) or any(driven_channels(rig))


def _bone_matrices(rig: Any) -> Floats:
    columns = np.empty((len(rig.pose.bones), 4, 4), np.float32)
    rig.pose.bones.foreach_get("matrix", columns.ravel())
    return columns.swapaxes(1, 2)
