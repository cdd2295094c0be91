"""The proxy skeleton, which the solver poses in place of a control rig.

It has the rig's bones, in their order. Constraints are modelled, or replaced by parenting where that is equivalent.
IK limbs become FK chains with their IK controls as children. Only controls have joints. Whatever else Blender does to a
bone is measured on the evaluated pose and written into that bone's channels.
"""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from ...core import Floats, ikcore
from ...errors import SceneError
from ..rig.limits import read_ik_joint
from .constraints import BoneConstraint
from .limbs import IkChain, ik_chain
from .wiring import Wiring

FIXED = ikcore.Joint.fixed()


class ProxySkeleton:
    """The proxy of a rig whose C constraints have the given influences (F, C) over F frames.

    If no bone is `scaled`, all modes of Inherit Scale are equivalent, and the proxy uses the fastest.

    Attributes:
        skeleton: What the solver works on.
        shares: For each limb, its IK weight (F,): 0 in FK mode and 1 in IK mode.
        models: The `ikcore` constraint for each Blender constraint that is modelled.
        measured: The bones whose channels are set from Blender's evaluated pose.
        copied: The bones whose channels are set so that they coincide with their new parent.
        loose_ends: The feet and hands that are children of their limbs here, but not in the rig.
        unmodelled: The active constraints that `skeleton` leaves out.
    """

    def __init__(self, wiring: Wiring, limbs: list[IkChain], influences: Floats, scaled: bool = True) -> None:
        self.wiring, self.limbs, self._scaled = wiring, limbs, scaled
        self.influences = dict(zip(wiring.constraints, influences.T, strict=True))
        acts, full = influences.max(0) > 0, influences.min(0) == 1
        self._full = {con for con, is_full in zip(wiring.constraints, full, strict=True) if is_full}
        released = {con for limb in limbs for con in (*limb.solvers, *limb.switches)}
        acting = {con for con, does in zip(wiring.constraints, acts, strict=True) if does} - released
        self.shares = {limb: self._share(limb) for limb in limbs}
        self._stacks = [[con for con in stack if con in acting] for stack in wiring.stacks]
        self._parents: dict[int, int] = {}
        self._joints = {bone: FIXED for bone in range(len(wiring.bones)) if not wiring.may_turn(bone)}
        self.measured, self.copied, self.unmodelled = set[int](), set[int](), list[BoneConstraint]()
        for limb in limbs:
            self._use_fk_chain(limb)
        for bone in range(len(wiring.bones)):
            self._fold(bone)
        self.loose_ends = [end for end, lower in wiring.loose_ends.items() if self._attach(end, lower)]
        self._break_cycles()
        self.models = {
            con: replace(con.model, influence=float(self.influences[con][0])) for stack in self._stacks for con in stack
        }
        self.skeleton = ikcore.Skeleton(map(self._bone, range(len(wiring.bones))))

    def pose(
        self, source: ikcore.Pose, shown: Mapping[int, Floats], targets: Mapping[BoneConstraint, Floats]
    ) -> ikcore.figure.constraints.RiggedPose:
        """The `RiggedPose` in which the proxy matches Blender's evaluated pose.

        Args:
            source: The rig's own channels.
            shown: Matrices (F, 4, 4) in armature space, for the bones that matter, each after its inputs.
            targets: World matrices (F, 4, 4) for the constraints whose target is outside the rig.
        """
        pose = ikcore.figure.constraints.RiggedPose(
            source.location.copy(),
            source.rotation.copy(),
            source.scale.copy(),
            source.placement,
            {model: self.influences[con] for con, model in self.models.items() if np.ptp(self.influences[con])},
            {model: targets[con] for con, model in self.models.items() if model.target is None},
        )
        posed: dict[int, Floats] = {}
        for bone, matrices in shown.items():
            if bone in self.measured or bone in self.copied:
                self._snap(pose, bone, posed, posed[self._parents[bone]] if bone in self.copied else matrices)
            if bone in self.loose_ends:  # a gap at the ankle in the source is closed
                pose.location[:, bone] = 0
            posed[bone] = self.skeleton.constrained(
                bone, self.skeleton.placed(bone, posed, pose.basis(bone)), posed, pose
            )
        return pose

    def _snap(self, pose: ikcore.Pose, bone: int, posed: Mapping[int, Floats], wanted: Floats) -> None:
        """Sets a bone's channels to give `wanted`. Non-uniform scale is dropped, as it slows the solver."""
        rotations, parent = ikcore.figure.rotations, int(self.skeleton.parents[bone])
        frame, slide = self.skeleton.placed(bone, posed, np.eye(4)), posed.get(parent, np.eye(4))
        scale = rotations.even_scale(wanted[:, :3, :3])
        if not (scale.all() and np.linalg.det(frame).all()):
            name = self.skeleton.names[bone]
            raise SceneError(f'Bone "{name}" has a scale of zero, so it cannot be posed. Give it some scale.')
        turn = ikcore.arrays.transposed(rotations.rotation_part(frame)) @ rotations.rotation_part(wanted)
        pose.location[:, bone] = (np.linalg.inv(slide @ self.skeleton.bones[bone].rest) @ wanted)[:, :3, 3]
        pose.rotation[:, bone] = rotations.from_matrix(turn)
        pose.scale[:, bone] = (scale / rotations.even_scale(frame[..., :3, :3]))[:, None]

    def _share(self, limb: IkChain) -> Floats:
        share: Floats = np.max([self.influences[con] for con in limb.solvers], 0)
        if limb.has_own_chain:
            switch = limb.switches[0]
            stack = self.wiring.stacks[switch.bone]
            later = [1 - self.influences[con] for con in stack[stack.index(switch) + 1 :] if con.kind == switch.kind]
            share = share * np.prod([self.influences[switch], *later], 0)
        return share

    def _use_fk_chain(self, limb: IkChain) -> None:
        """Makes the FK chain pose the limb, and parents the bones of the IK side to it."""
        for joint, shown in limb.forward.items():
            if self.shares[limb].any() or joint in limb.hung:
                self.measured.add(joint)
                self._stacks[joint] = []
            if joint in limb.chain:
                self._joints[joint] = read_ik_joint(self.wiring.bones[joint])
            for con in self.wiring.stacks[shown]:
                if con.target == joint and con.is_plain_copy:  # whatever the switch says
                    self._stacks[shown] = [con, *(each for each in self._stacks[shown] if each is not con)]
                    self.influences[con] = np.ones_like(self.influences[con])
                    self._full.add(con)
        self._parents.update(limb.hung)
        self._parents.update(limb.leaders)
        for bone in (*limb.leaders, *limb.between):
            self._joints[bone], self._stacks[bone] = FIXED, []
            self.measured.add(bone)

    def _attach(self, end: int, lower: int) -> bool:
        """Parents a loose foot or hand to its limb with its own joint, unless it stands for another bone already."""
        if self._parents.setdefault(end, lower) != lower:
            return False
        self._joints.pop(end, None)
        self.measured.add(end)
        return True

    def _fold(self, bone: int) -> None:
        """Replaces a bone's constraints by parenting where possible, and keeps those that must be modelled."""
        stack = self._stacks[bone]
        for place, con in reversed(list(enumerate(stack))):
            if self._is_a_parent(con, stack[place + 1 :]) and con.target is not None:
                self._parents[bone], stack = con.target, stack[place + 1 :]
                if con.kind != "ARMATURE":
                    self._fix_joints(con, [bone])
                    (self.copied if any(each.model for each in stack) else self.measured).add(bone)
                break
        self._stacks[bone] = [con for con in stack if con.model]
        self.unmodelled += [con for con in stack if not (con.model or con.is_neutral)]
        for con in stack:
            if con.kind == "IK" and con in self._full and (con.outside or con.target is not None):
                self._fix_joints(con, ik_chain(self.wiring, con))
                self._parents[bone] = -1 if con.target is None else con.target
        if (stack or bone in self.wiring.driven) and not self._stacks[bone] and self._joints.get(bone) is FIXED:
            self.measured.add(bone)

    def _is_a_parent(self, con: BoneConstraint, later: list[BoneConstraint]) -> bool:
        """Whether a constraint is equivalent to parenting, whatever comes before it in the stack."""
        if (
            con not in self._full
            or con.target is None
            or any(e.model and e.model.owner_space == "LOCAL" for e in later)
        ):
            return False
        own = self.wiring.skeleton.bones[con.bone]
        if con.kind == "ARMATURE":
            return bool(con.model) and own.parent is None and own.local_location and con is self._stacks[con.bone][0]
        stays = own.connected and not self.wiring.share_head(con.bone, con.target)
        return con.kind == "COPY_TRANSFORMS" and con.is_plain_copy and not (con.model.along or stays)

    def _fix_joints(self, con: BoneConstraint, bones: list[int]) -> None:
        """Locks the joints of bones whose channels a constraint overrides."""
        if con.bone == self.wiring.floating:
            raise SceneError(
                f'Bone "{con.owner.name}" can\'t float: its constraint "{con.data.name}" places it. '
                "Float the control that it follows."
            )
        self._joints.update(dict.fromkeys(bones, FIXED))
        if con.kind == "IK":
            self.measured.update(bone for bone in bones if not self._stacks[bone] or bone == con.bone)

    def _break_cycles(self) -> None:
        """Drops constraints and new parents until there is no dependency cycle."""
        parents = self.wiring.skeleton.parents.tolist()
        while True:
            inputs = {bone: {self._parents.get(bone, parent)} for bone, parent in enumerate(parents)}
            for con in (con for stack in self._stacks for con in stack if con.target is not None):
                inputs[con.bone].add(con.target)
            try:
                return TopologicalSorter(inputs).prepare()
            except CycleError as error:
                cycle = error.args[1]
            constraints = [con for bone in cycle for con in self._stacks[bone] if con.target in cycle]
            if constraints:
                self._stacks[constraints[0].bone].remove(constraints[0])
                self.unmodelled.append(constraints[0])
            else:
                bone = next(bone for bone in cycle if bone in self._parents)
                del self._parents[bone]
                self.copied.discard(bone)

    def _bone(self, index: int) -> ikcore.Bone:
        plain = self.wiring.skeleton
        changes: dict[str, Any] = {}
        if not self._scaled and plain.bones[index].inherit_scale != "FULL":
            changes.update(inherit_scale="FULL")
        if index in self._joints:
            changes.update(joint=self._joints[index], counted=self._joints[index] is not FIXED)
        if self._stacks[index]:
            changes.update(constraints=tuple(self.models[con] for con in self._stacks[index]))
        if index in self.measured or index in self.copied:
            changes.update(connected=False, local_location=True)
        if (parent := self._parents.get(index)) is not None:
            offset = np.linalg.inv(plain.rest[parent]) @ plain.rest[index] if parent >= 0 else plain.rest[index]
            name = plain.names[parent] if parent >= 0 else None
            changes.update(parent=name, offset=offset, inherit_rotation=True, inherit_scale="FULL")
        return replace(plain.bones[index], **changes) if changes else plain.bones[index]
