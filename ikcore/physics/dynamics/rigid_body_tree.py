"""Reduces a rig to the tree of rigid bodies that the dynamics need.

Light bones such as fingers are merged into the bone that carries them. A bone with constraints, or one that does not
inherit in full, is given channels that reproduce its source pose; changes to its parent then move it rigidly.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...arrays import Flags, Floats, Ints, apply, dot, norm, transposed, unit
from ...figure import rotations
from ...figure.bone import Bone
from ...figure.joints import LOCKED, Joint
from ...figure.masses import Masses
from ...figure.pose import Pose
from ...figure.skeleton import Skeleton
from ...solver.problem import Problem
from .body import descendants
from .setting import Setting

_SAME = 1e-5  # of the figure's size: matrices that differ by less are equal


class RigidBodyTree:
    """A problem reduced to a tree of rigid bodies.

    Args:
        setting: The problem on the whole rig.
        names: Bones to keep even if they are light.
        pose: The motion that the rigid-body tree must show.
        convertible: Whether `pose` is the source, to which a result will be converted back. If not, a bone whose
            channels differ from the rig's cannot move.

    Attributes:
        bones: (N,), the rig's bones that are kept.
        pose: Their channels.
        altered: (N,), whose channels are not the rig's.
        setting: The problem on the rigid-body tree.
    """

    def __init__(self, setting: Setting, names: Iterable[str], pose: Pose, convertible: bool = True) -> None:
        self._whole, problem, skeleton = setting, setting.problem, setting.skeleton
        goals = [goal for goal in problem.goals if goal.presence.any()]
        self.bones = _kept(setting, {*names, *(bone for goal in goals for each in goal.reads for bone in each.bones)})
        world = np.linalg.inv(pose.placement)[:, None] @ skeleton.world(pose)
        location, rotation, scale = (part[:, self.bones] for part in (pose.location, pose.rotation, pose.scale))
        self.pose = Pose(location, rotation, scale, pose.placement)
        self.altered: Flags = np.zeros(len(self.bones), bool)
        self._posed: dict[int, Floats] = {-1: np.eye(4)}
        places = {bone: place for place, bone in enumerate(self.bones.tolist())}
        tops_first = sorted(places, key=lambda bone: len(list(skeleton.lineage(bone))))
        made = {bone: self._follow(bone, places[bone], world[:, bone], convertible) for bone in tops_first}
        rigid = Skeleton(made[bone] for bone in places)
        source = self.pose
        if not convertible:
            source = replace(rigid.rest_pose(problem.frames), placement=setting.source.placement)
        reduced = Problem(rigid, goals, source, problem.floating, groups=problem.groups, relations=problem.relations)
        physics = replace(setting.physics, masses=self._merged_masses(world, places))
        self.setting = Setting(reduced, physics)

    def _follow(self, bone: int, place: int, shown: Floats, convertible: bool) -> Bone:
        """The unconstrained bone. Sets its channels so that it reproduces the rig's matrices `shown` (F, 4, 4)."""
        skeleton, pose = self._whole.skeleton, self.pose
        own, parent = skeleton.bones[bone], self._posed[int(skeleton.parents[bone])]
        joint = Joint.fixed() if own.constraints else self._whole.problem.joint(bone)
        rigid = Bone(own.name, own.parent, own.rest, own.length, joint, local_location=own.local_location)
        pose.location[:, place] *= not own.connected
        if np.abs(rigid.posed(parent, np.eye(4), pose.basis(place)) - shown).max() > _SAME * skeleton.size:
            frame = parent @ own.rest
            turn = rotations.from_matrix(transposed(rotations.rotation_part(frame)) @ rotations.rotation_part(shown))
            turn[1:] *= np.where(dot(turn[1:], turn[:-1]) < 0, -1, 1).cumprod()[:, None]
            location = apply(np.linalg.inv(parent @ rigid.slide_frame()), shown[..., 3])[:, :3]
            difference = rotations.multiply(rotations.inverse(turn), unit(pose.rotation[:, place]))
            turned = norm(rotations.to_vector(difference))
            moved = np.abs(location - pose.location[:, place]).max() > 100 * _SAME * skeleton.size
            scale = rotations.even_scale(shown[:, :3, :3]) / rotations.even_scale(frame[..., :3, :3])
            pose.scale[:, place] = scale[:, None]
            if turned.max() > 100 * _SAME or moved:
                pose.location[:, place], pose.rotation[:, place], self.altered[place] = location, turn, True
                # Its ranges are about other angles, so only the last solve can apply them.
                rigid = replace(rigid, joint=Joint() if convertible and joint.turn != LOCKED else Joint.fixed())
        self._posed[bone] = rigid.posed(parent, np.eye(4), pose.basis(place))
        return rigid

    def _merged_masses(self, world: Floats, places: dict[int, int]) -> Masses:
        skeleton, masses = self._whole.skeleton, self._whole.physics.masses
        moments = np.zeros((len(places), 4, 4))
        for bone in np.flatnonzero(masses.mass).tolist():
            carrier = next((above for above in skeleton.lineage(bone) if above in places), None)
            if carrier is not None:
                carried = np.linalg.inv(self._posed[carrier]) @ world[:, bone]
                moments[places[carrier]] += (carried @ masses.moments[bone] @ transposed(carried)).mean(0)
        return Masses.of_moments(moments)

    def restored(self, pose: Pose, moving: Iterable[int]) -> Pose:
        """The rig's source, with the bones `moving` of the rigid-body tree posed as in `pose`."""
        skeleton, whole = self._whole.skeleton, self._whole.source[np.arange(len(pose))]
        moving = np.array(list(moving), int)
        same, altered = moving[~self.altered[moving]], moving[self.altered[moving]]
        whole.location[:, self.bones[same]] = pose.location[:, same]
        whole.rotation[:, self.bones[same]] = pose.rotation[:, same]
        if len(altered):
            wanted = self.setting.skeleton.posed(pose, self.setting.skeleton.needed_for(altered.tolist()))
            for place in (place for place in wanted if place in altered):
                bone = int(self.bones[place])
                above = skeleton.needed_for([bone])[:-1]
                frame = skeleton.placed(bone, skeleton.posed(whole, above) if above else {}, np.eye(4))
                turn = transposed(rotations.rotation_part(frame)) @ rotations.rotation_part(wanted[place])
                whole.rotation[:, bone] = rotations.from_matrix(turn)
        return whole


def _kept(setting: Setting, names: set[str]) -> Ints:
    problem, physics = setting.problem, setting.physics
    names |= {*physics.supports, *physics.torque_limits, *([problem.floating] if problem.floating else [])}
    names |= {bone for couplings in (problem.groups, problem.relations) for each in couplings for bone in each.bones}
    kept = setting.heavy()
    kept[list(setting.lineages(names))] = True
    below = descendants(setting.skeleton)
    for pinned in {setting.skeleton.index(goal.bone) for goal in problem.goals if goal.pin} - {setting.floating}:
        kept |= below[pinned] & (below @ physics.masses.mass > 0)  # toes make up the sole
    return np.flatnonzero(kept)
