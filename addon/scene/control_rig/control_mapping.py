"""Where goals see a control rig's bones. A control stands for the limb that deforms, in whichever mode that is."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core import ikcore
from ..rig.rotation_modes import Floats
from .limbs import IkChain
from .proxy_skeleton import ProxySkeleton


class _Point(NamedTuple):
    """A point (4,) in a bone's frame."""

    bone: int
    place: Floats

    def at(self, matrices: Floats) -> Floats:
        return ikcore.arrays.apply(matrices[:, self.bone, :3], self.place)


class Seat(NamedTuple):
    """How one bone stands for another, its `leader`. It holds no Blender data, so it may be kept.

    Attributes:
        rest: (4, 4), the bone in its leader's frame while it is idle.
        acts: (F,), where it is a control that poses the limb, and so sits as it is posed.
        asked, reached: Where the control asks the limb to end, and where that does end.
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
        return np.where(
            self.acts[:, None, None], np.linalg.pinv(source[:, self.leader].astype(float)) @ posed, self.rest
        )


def find_seats(proxy: ProxySkeleton) -> dict[int, Seat]:
    """The seat of each bone that stands for another."""
    seats = {}
    for limb in proxy.limbs:
        for bone, leader in (*limb.forward.items(), *limb.leaders.items()):
            seats[bone] = _control_seat(proxy, limb, bone) if bone in (limb.handle, limb.aimer) else Seat(leader)
    return seats


def _control_seat(proxy: ProxySkeleton, limb: IkChain, control: int) -> Seat:
    skeleton, solver, leader = proxy.wiring.skeleton, limb.solvers[0], limb.leaders[control]
    asked = _Point(limb.target, np.eye(4)[3])
    if limb.target != limb.handle and any(tie.kind == "LIMIT_DISTANCE" for tie in proxy.wiring.stacks[limb.target]):
        asked = _Point(int(skeleton.parents[limb.target]), skeleton.bones[limb.target].rest[:, 3])
    reached = _Point(solver.bone, np.array([0, skeleton.bones[solver.bone].length * solver.constraint.use_tail, 0, 1]))
    rest = np.linalg.inv(skeleton.rest[leader]) @ skeleton.rest[control]
    return Seat(leader, rest, proxy.shares[limb] == 1, asked, reached)


class ControlMapping:
    """Reads Blender's matrices (F, B, 4, 4) as goals see them, given those of the `source` pose."""

    def __init__(self, seats: dict[int, Seat], source: Floats) -> None:
        self._offsets = {bone: (seat.leader, seat.offset(bone, source)) for bone, seat in seats.items()}

    def seen(self, matrices: Floats, bones: Iterable[int]) -> dict[int, Floats]:
        """The matrices (F, 4, 4) of some bones."""
        leaders = {bone: self._offsets.get(bone, (bone, np.eye(4))) for bone in bones}
        return {bone: matrices[:, leader] @ offset for bone, (leader, offset) in leaders.items()}

    def world(self, world: Floats) -> Floats:
        """A copy of all bones' matrices."""
        seen = world.astype(float)
        for bone, matrices in self.seen(world, self._offsets).items():
            seen[:, bone] = matrices
        return seen
