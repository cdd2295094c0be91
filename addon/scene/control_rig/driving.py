"""Transfers a pose of the proxy skeleton to the rig's controls.

FK controls copy the proxy's channels. IK controls move from their last evaluated place by the proxy's motion since
then. That places a hand or foot in one step, and each further evaluation in Blender refines the elbow or knee.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core import Flags, Floats, ikcore
from ..rig.limits import euler_order
from .limbs import IkChain
from .proxy_skeleton import ProxySkeleton

rotations, analytic, arrays = ikcore.figure.rotations, ikcore.figure.analytic, ikcore.arrays
Matrices = Mapping[int, Floats]
STILL = 1e-5  # in radians, or of the figure's size: a control that would move less is left alone


@dataclass(frozen=True)
class RigState:
    """The rig's channels, Blender's evaluated matrices (F, B, 4, 4) for them, and the proxy's intended matrices."""

    channels: ikcore.Pose
    shown: Floats
    model: Matrices


class _Move(NamedTuple):
    """A change of one control on the frames `acts` (F,), which takes the matrices `expected` (F, 4, 4) to `wanted`.

    Moves are made together, since on one frame each numpy call costs far more than its arithmetic.
    """

    control: int
    acts: Flags
    expected: Floats
    wanted: Floats


class ControlPoser:
    """Converts poses of a proxy skeleton to poses of its rig. All matrices are in armature space.

    Args:
        proxy: The rig's proxy skeleton over some frames.
        limbs: The limbs whose IK controls may have to move.
        ends: The loose feet and hands that may have to move.
        start: The proxy's source pose.
        source: The rig's state in its source pose.
    """

    def __init__(
        self, proxy: ProxySkeleton, limbs: list[IkChain], ends: list[int], start: ikcore.Pose, source: RigState
    ) -> None:
        self._proxy, self._wiring, self._limbs, self._ends = proxy, proxy.wiring, limbs, ends
        self._start, self._source, self.last = start, source, source
        self._size = proxy.skeleton.size
        self._watched = {limb: watched(proxy, limb) for limb in limbs}
        self._swivels = {limb: _swivel(proxy, limb) for limb in limbs}
        self._poles = {limb: _pole_shares(proxy, limb) for limb in proxy.limbs}

    def channels(self, solved: ikcore.Pose, model: Matrices) -> ikcore.Pose:
        """The rig's pose for the proxy's pose `solved`, whose matrices are `model`."""
        source, start = self._source.channels, self._start
        pose = source.spread(len(solved))
        turned = (solved.rotation != start.rotation).any(2)
        slid = solved.location != start.location
        pose.rotation[turned], pose.location[slid] = solved.rotation[turned], solved.location[slid]
        for limb in self._proxy.limbs:
            self._turn_fk_chain(pose, limb, solved, turned)
        self._place_controls(pose, model)
        for end in self._ends:
            self._place_loose_end(pose, end, model)
        return pose

    def _place_loose_end(self, pose: ikcore.Pose, end: int, model: Matrices) -> None:
        """Gives a foot or hand the channels that put it, under its real parent, at the end of the proxy's limb."""
        skeleton, source = self._wiring.skeleton, self._source
        frame = rotations.rotation_part(skeleton.placed(end, model, np.eye(4)))
        turn = rotations.from_matrix(arrays.transposed(frame) @ rotations.rotation_part(model[end]))
        slide_frame = model.get(int(skeleton.parents[end]), np.eye(4)) @ skeleton.bones[end].slide_frame()
        place = (np.linalg.pinv(slide_frame) @ model[end])[:, :3, 3]
        own_turn, own_place = source.channels.rotation[:, end], source.channels.location[:, end]
        moves = arrays.norm(place - own_place) > STILL * self._size
        pose.rotation[:, end] = np.where(_differ(arrays.unit(own_turn), turn)[:, None], turn, own_turn)
        pose.location[:, end] = np.where(moves[:, None], place, own_place)

    def _turn_fk_chain(self, pose: ikcore.Pose, limb: IkChain, solved: ikcore.Pose, turned: Flags) -> None:
        """Turns each FK control as far as the proxy's joint has turned, on the frames where it has influence."""
        source, share = self._source.channels, self._proxy.shares[limb]
        # With no pole, Blender's IK starts from the chain's own channels and stays near them.
        seeds = () if limb.has_own_chain or self._poles[limb] else limb.chain
        for joint in self._proxy.measured.intersection(limb.forward):
            own, is_control = source.rotation[:, joint], joint in self._wiring.controls
            turn = rotations.multiply(rotations.inverse(self._start.rotation[:, joint]), solved.rotation[:, joint])
            if joint in seeds and is_control:
                acts, rotation = np.logical_or.reduce(turned[:, limb.chain], 1), solved.rotation[:, joint]
            else:
                acts = turned[:, joint] & (share < 1) & (is_control and joint not in limb.hung)
                rotation = rotations.multiply(own, turn)
            pose.rotation[:, joint] = np.where(acts[:, None], rotation, own)
            pose.location[:, joint] = source.location[:, joint]

    def _place_controls(self, pose: ikcore.Pose, model: Matrices) -> None:
        turns, shifts, swivels, lines = list[_Move](), list[_Move](), list[_Move](), list[Floats]()
        for limb in self._limbs:
            if not (acts := self._frames_moved(limb, model)).any():
                continue
            for control in self._wiring.controls.intersection(limb.leaders).difference(limb.chain):
                mover = control if control == limb.aim_control else carrier(self._proxy, control)
                turns.append(_Move(control, acts, self._expected(control, mover, model), model[control]))
                if control == limb.handle:
                    shifts.append(turns[-1])
            bare, top = acts, limb.chain[0]
            for pole, share in self._poles[limb].items():
                bare = bare & (share == 0)
                if pole in self._wiring.controls:
                    shifts.append(self._pole_move(acts & (share > 0), limb, pole, model))
            if (swivel := self._swivels[limb]) is not None and bare.any():
                swivels.append(_Move(swivel, bare, self._expected(top, carrier(self._proxy, top), model), model[top]))
                lines.append(model[limb.target][:, :3, 3] - model[top][:, :3, 3])
        if moves := turns + swivels:
            expected, wanted = rotations.rotation_part(np.array([move[2:] for move in moves])).swapaxes(0, 1)
            changes = rotations.from_matrix(arrays.transposed(expected) @ wanted)
            if swivels:  # a control above the chain twists by the error in the limb's swivel angle
                off, axes = changes[len(turns) :], arrays.transposed(expected[len(turns) :])
                along = arrays.dot(off[..., 1:], arrays.apply(axes, arrays.unit(np.array(lines))))
                angles = rotations.wrapped(2 * np.arctan2(along, off[..., 0]))
                off[:] = rotations.from_vector(angles[..., None] * [0, 1, 0])
            self._turn(pose, moves, changes)
        if shifts:
            self._shift(pose, shifts)

    def _frames_moved(self, limb: IkChain, model: Matrices) -> Flags:
        """The frames (F,) on which a limb is in IK mode and has left its source pose."""
        bones, source = self._watched[limb], self._source.model
        changes = np.array([model[bone] for bone in bones]) - np.array([source[bone] for bone in bones])
        moved: Flags = (np.abs(changes) / [1, 1, 1, self._size]).max((0, 2, 3)) > STILL
        return moved & ((self._proxy.shares[limb] > 0) | bool(limb.hung))

    def _pole_move(self, acts: Flags, limb: IkChain, pole: int, model: Matrices) -> _Move:
        """Moves the pole target with the limb, keeping its place about the line from the limb's root to its end."""
        shown, top = self.last.shown, limb.chain[0]
        now, before = rotations.rotation_part(np.array([model[top], shown[:, top]]))
        turn = now @ arrays.transposed(before)
        line = arrays.unit(shown[:, limb.target, :3, 3] - shown[:, top, :3, 3])
        turn = analytic.shortest_turn(arrays.apply(turn, line), _line(limb, model)) @ turn
        wanted = model[top][:, :3, 3] + arrays.apply(turn, shown[:, pole, :3, 3] - shown[:, top, :3, 3])
        return _Move(pole, acts, self._expected(pole, carrier(self._proxy, pole), model), arrays.affine(None, wanted))

    def _expected(self, bone: int, mover: int, model: Matrices) -> Floats:
        """A bone's matrices (F, 4, 4) if its channels stayed as last evaluated while `mover` followed `model`."""
        shown = self.last.shown[:, bone].astype(float)
        return shown if mover < 0 else model[mover] @ np.linalg.inv(self.last.model[mover]) @ shown

    def _turn(self, pose: ikcore.Pose, moves: list[_Move], changes: Floats) -> None:
        """Rotates n controls by quaternions (n, F, 4) in their own axes, on the axes that are not locked."""
        controls = [move.control for move in moves]
        bones = [self._wiring.bones[control] for control in controls]
        channels = self._source.channels, self.last.channels
        own, last = (arrays.unit(each.rotation[:, controls]).swapaxes(0, 1) for each in channels)
        turned, locks = rotations.multiply(last, changes), np.array([bone.lock_rotation[:] for bone in bones])
        by_order: dict[str, list[int]] = {}
        for number in np.flatnonzero(locks.any(1) & _differ(own, turned).any(1)).tolist():
            by_order.setdefault(euler_order(bones[number], ikcore.figure.joints.SWING_TWIST), []).append(number)
        for order, some in by_order.items():
            joint, locked = ikcore.Joint(order=order), locks[some, None]
            kept, angles = joint.angles(np.array([own[some], turned[some]]))
            if order in rotations.EULER_ORDERS:
                angles = analytic.nearer_euler(angles, order, kept, locked)
            turned[some] = joint.rotation(np.where(locked, kept, angles))
        for move, differs, rotation in zip(moves, _differ(own, turned), turned, strict=True):
            np.copyto(pose.rotation[:, move.control], rotation, where=(move.acts & differs)[:, None])

    def _shift(self, pose: ikcore.Pose, moves: list[_Move]) -> None:
        """Translates controls to the origins of their wanted matrices, on their unlocked axes."""
        controls, last = [move.control for move in moves], self.last.channels
        bones, own = [self._wiring.skeleton.bones[control] for control in controls], pose.location[:, controls]
        expected, wanted = np.array([move[2:] for move in moves]).transpose(1, 2, 0, 3, 4)
        slide_frames = np.linalg.solve([bone.rest for bone in bones], [bone.slide_frame() for bone in bones])
        axes = (expected @ np.linalg.pinv(last.basis(np.array(controls))) @ slide_frames)[..., :3, :3]
        slid = last.location[:, controls] + arrays.apply(np.linalg.pinv(axes), (wanted - expected)[..., :3, 3])
        slid = np.where([self._wiring.bones[control].lock_location[:] for control in controls], own, slid)
        far = arrays.norm(arrays.apply(axes, slid - own)) > STILL * self._size
        for number, move in enumerate(moves):
            np.copyto(pose.location[:, move.control], slid[:, number], where=(move.acts & far[:, number])[:, None])


def watched(proxy: ProxySkeleton, limb: IkChain) -> set[int]:
    """The proxy's bones from which a limb's IK controls are placed."""
    placed = [*proxy.wiring.controls.intersection(limb.leaders), *_pole_shares(proxy, limb), limb.chain[0]]
    carriers = {carrier(proxy, bone) for bone in placed if bone != limb.aim_control}
    return {limb.target, limb.chain[0], *limb.leaders, *carriers} - {-1}


def carrier(proxy: ProxySkeleton, bone: int) -> int:
    """A bone's effective parent in the rig: the target of a Child Of or Armature constraint, or its parent, or -1."""
    for con in proxy.wiring.stacks[bone]:
        if con.kind in ("CHILD_OF", "ARMATURE") and proxy.influences[con].all():
            return -1 if con.target is None else con.target
    return int(proxy.wiring.skeleton.parents[bone])


def _differ(first: Floats, second: Floats) -> Flags:
    """Whether unit quaternions (..., 4) are different rotations."""
    return np.minimum(arrays.norm(first - second), arrays.norm(first + second)) > STILL / 2


def _line(limb: IkChain, model: Matrices) -> Floats:
    return arrays.unit(model[limb.target][:, :3, 3] - model[limb.chain[0]][:, :3, 3])


def _pole_shares(proxy: ProxySkeleton, limb: IkChain) -> dict[int, Floats]:
    """The influence (F,) of each pole target of the limb that is a bone of the rig and acts on some frame."""
    skeleton = proxy.wiring.skeleton
    return {
        skeleton.index(con.data.pole_subtarget): proxy.influences[con]
        for con in limb.solvers
        if con.data.pole_target == con.owner.id_data
        and con.data.pole_subtarget in skeleton.names
        and proxy.influences[con].any()
    }


def _swivel(proxy: ProxySkeleton, limb: IkChain) -> int | None:
    """The control at the top of a separate IK chain, whose twist swings the elbow or knee where there is no pole."""
    wiring, top = proxy.wiring, limb.chain[0]
    if not limb.has_own_chain:
        return None
    forward = proxy.skeleton.needed_for([limb.leaders.get(top, top)])
    own = (bone for bone in wiring.skeleton.lineage(top) if bone not in forward and wiring.share_head(bone, top))
    return next((bone for bone in own if bone in wiring.controls), None)
