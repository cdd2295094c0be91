"""Control mapping: where goals measure the controls of a limb that has an IK/FK switch.

The controls of the inactive mode do not follow the limb. A goal on any control is therefore measured on the bone that
really poses the limb, at the control's offset from it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core import Floats, ikcore
from .limbs import IkChain
from .proxy_skeleton import ProxySkeleton


class _Point(NamedTuple):
    """A point (4,) in a bone's frame."""

    bone: int
    place: Floats

    def at(self, matrices: Floats) -> Floats:
        return ikcore.arrays.apply(matrices[:, self.bone, :3], self.place)


class Attachment(NamedTuple):
    """The bone (`leader`) on which a control is measured. It holds no Blender data, so it may be cached.

    Attributes:
        rest: (4, 4), the control in its leader's frame while it is inactive.
        acts: (F,), the frames on which the control poses the limb. Its offset is then taken from the pose.
        asked, reached: The IK target, and the end of the IK chain. They differ if the target is out of reach.
    """

    leader: int
    rest: Floats = np.eye(4)
    acts: Floats | None = None
    asked: _Point | None = None
    reached: _Point | None = None

    def offset(self, bone: int, source: Floats) -> Floats:
        """The bone's matrices in its leader's frame, given Blender's (F, B, 4, 4) in the source pose."""
        if self.acts is None or self.asked is None or self.reached is None:
            return self.rest
        posed = source[:, bone].astype(float)
        posed[:, :3, 3] += self.reached.at(source) - self.asked.at(source)
        offset = np.linalg.pinv(source[:, self.leader].astype(float)) @ posed
        return np.where(self.acts[:, None, None], offset, self.rest)


def find_attachments(proxy: ProxySkeleton) -> dict[int, Attachment]:
    """The attachment of each bone that is measured on another, by index."""
    attachments = dict[int, Attachment]()
    for limb in proxy.limbs:
        attachments |= _links(proxy, limb)
        for bone, leader in (*limb.forward.items(), *limb.leaders.items()):
            is_control = bone in (limb.handle, limb.aim_control)
            attachments[bone] = _control_attachment(proxy, limb, bone) if is_control else Attachment(leader)
    return {bone: attachment for bone, attachment in attachments.items() if bone not in proxy.loose_ends}


def _links(proxy: ProxySkeleton, limb: IkChain) -> dict[int, Attachment]:
    """The helper bones between the joints of an FK chain that is idle. They go with the limb, not with that chain."""
    skeleton, links = proxy.wiring.skeleton, dict[int, Attachment]()
    for joint in proxy.measured.intersection(limb.forward):
        between, above = list[int](), int(skeleton.parents[joint])
        while above >= 0 and above not in limb.forward:
            between, above = [*between, above], int(skeleton.parents[above])
        if above >= 0 and limb.forward[above] != above:
            to_joint = np.linalg.inv(skeleton.rest[above])
            helpers = proxy.measured.intersection(between)
            links |= {bone: Attachment(limb.forward[above], to_joint @ skeleton.rest[bone]) for bone in helpers}
    return links


def _control_attachment(proxy: ProxySkeleton, limb: IkChain, control: int) -> Attachment:
    skeleton, solver, leader = proxy.wiring.skeleton, limb.solvers[0], limb.leaders[control]
    asked = _Point(limb.target, np.eye(4)[3])
    if limb.target != limb.handle and any(con.kind == "LIMIT_DISTANCE" for con in proxy.wiring.stacks[limb.target]):
        asked = _Point(int(skeleton.parents[limb.target]), skeleton.bones[limb.target].rest[:, 3])
    reached = _Point(solver.bone, np.array([0, skeleton.bones[solver.bone].length * solver.data.use_tail, 0, 1]))
    rest = np.linalg.inv(skeleton.rest[leader]) @ skeleton.rest[control]
    return Attachment(leader, rest, proxy.shares[limb] == 1, asked, reached)


class ControlMapping:
    """Maps Blender's matrices (F, B, 4, 4) to those that goals measure, with offsets from the `source` pose."""

    def __init__(self, attachments: dict[int, Attachment], source: Floats) -> None:
        self._offsets = {
            bone: (attachment.leader, attachment.offset(bone, source)) for bone, attachment in attachments.items()
        }

    def seen(self, matrices: Floats, bones: Iterable[int]) -> dict[int, Floats]:
        """The mapped matrices (F, 4, 4) of some bones."""
        leaders = {bone: self._offsets.get(bone, (bone, np.eye(4))) for bone in bones}
        return {bone: matrices[:, leader] @ offset for bone, (leader, offset) in leaders.items()}

    def world(self, world: Floats) -> Floats:
        """The mapped matrices (F, B, 4, 4) of all bones, as a new array."""
        seen = world.astype(float)
        for bone, matrices in self.seen(world, self._offsets).items():
            seen[:, bone] = matrices
        return seen
