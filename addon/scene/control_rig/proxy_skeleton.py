"""The skeleton that the solver moves in a control rig's place.

It has the rig's bones, in their order. Constraints are modelled, or folded into parenting where that is the same;
IK limbs are forward chains that carry their own controls; only controls have joints. Whatever else Blender does to a
bone is measured, and written into that bone's channels.
"""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ..rig.limits import read_ik_joint
from ..rig.rotation_modes import Floats
from .constraints import BoneConstraint
from .limbs import IkChain, ik_chain
from .wiring import Wiring

FIXED = ikcore.Joint.fixed()


class ProxySkeleton:
    """A rig at the influences (F, T) that its ties have over some frames.

    Where no bone is `scaled`, all ways of inheriting scale are the same, and the puppet takes the cheapest.

    Attributes:
        skeleton: What the solver works on.
        shares: For each limb (F,), how far it is in IK mode.
        models: The constraint of `skeleton` for each tie that is modelled as one.
        measured: The bones whose channels are set from Blender's pose.
        copied: The bones whose channels are set to put them on their new parent.
        unmodelled: The ties that act, and that `skeleton` knows nothing of.
    """

    def __init__(self, wiring: Wiring, limbs: list[IkChain], influences: Floats, scaled: bool = True) -> None:
        self.wiring, self.limbs, self._scaled = wiring, limbs, scaled
        self.influences = dict(zip(wiring.ties, influences.T, strict=True))
        acts, full = influences.max(0) > 0, influences.min(0) == 1
        self._full = {tie for tie, is_full in zip(wiring.ties, full, strict=True) if is_full}
        released = {tie for limb in limbs for tie in (*limb.solvers, *limb.switches)}
        acting = {tie for tie, does in zip(wiring.ties, acts, strict=True) if does} - released
        self.shares = {limb: self._share(limb) for limb in limbs}
        self._stacks = [[tie for tie in stack if tie in acting] for stack in wiring.stacks]
        self._parents: dict[int, int] = {}
        self._joints = {bone: FIXED for bone in range(len(wiring.bones)) if not wiring.may_turn(bone)}
        self.measured, self.copied, self.unmodelled = set[int](), set[int](), list[BoneConstraint]()
        for limb in limbs:
            self._release(limb)
        for bone in range(len(wiring.bones)):
            self._fold(bone)
        self._break_circles()
        self.models = {
            tie: replace(tie.model, influence=float(self.influences[tie][0])) for stack in self._stacks for tie in stack
        }
        self.skeleton = ikcore.Skeleton(map(self._bone, range(len(wiring.bones))))

    def pose(self, source: ikcore.Pose, shown: Mapping[int, Floats], targets: Mapping[BoneConstraint, Floats]) -> Any:
        """The pose that puts this skeleton where Blender shows the rig.

        Args:
            source: The rig's own channels.
            shown: Matrices (F, 4, 4) in the rig's space, for the bones that matter, each after its inputs.
            targets: World matrices (F, 4, 4) for the ties that read something outside the rig.
        """
        pose = ikcore.figure.constraints.RiggedPose(
            source.location.copy(),
            source.rotation.copy(),
            source.scale.copy(),
            source.placement,
            {model: self.influences[tie] for tie, model in self.models.items() if np.ptp(self.influences[tie])},
            {model: targets[tie] for tie, model in self.models.items() if model.target is None},
        )
        posed: dict[int, Floats] = {}
        for bone, matrices in shown.items():
            if bone in self.measured or bone in self.copied:
                self._snap(pose, bone, posed, posed[self._parents[bone]] if bone in self.copied else matrices)
            posed[bone] = self.skeleton.constrained(
                bone, self.skeleton.placed(bone, posed, pose.basis(bone)), posed, pose
            )
        return pose

    def _snap(self, pose: ikcore.Pose, bone: int, posed: Mapping[int, Floats], wanted: Floats) -> None:
        """Sets a bone's channels. Uneven stretch is left out, which keeps the solver on its fast path."""
        rotations, parent = ikcore.figure.rotations, int(self.skeleton.parents[bone])
        frame, slide = self.skeleton.placed(bone, posed, np.eye(4)), posed.get(parent, np.eye(4))
        scale = rotations.even_scale(wanted[:, :3, :3])
        if not (scale.all() and np.linalg.det(frame).all()):
            name = self.skeleton.names[bone]
            raise SceneError(f'Bone "{name}" is scaled to nothing, so it cannot be posed. Give it some scale.')
        turn = ikcore.arrays.transposed(rotations.rotation_part(frame)) @ rotations.rotation_part(wanted)
        pose.location[:, bone] = (np.linalg.inv(slide @ self.skeleton.bones[bone].rest) @ wanted)[:, :3, 3]
        pose.rotation[:, bone] = rotations.from_matrix(turn)
        pose.scale[:, bone] = (scale / rotations.even_scale(frame[..., :3, :3]))[:, None]

    def _share(self, limb: IkChain) -> Floats:
        share: Floats = np.max([self.influences[tie] for tie in limb.solvers], 0)
        if limb.has_own_chain:
            switch = limb.switches[0]
            stack = self.wiring.stacks[switch.bone]
            later = [1 - self.influences[tie] for tie in stack[stack.index(switch) + 1 :] if tie.kind == switch.kind]
            share = share * np.prod([self.influences[switch], *later], 0)
        return share

    def _release(self, limb: IkChain) -> None:
        """Has the forward chain pose the limb, and the IK side ride on it."""
        for joint, shown in limb.forward.items():
            if self.shares[limb].any() or joint in limb.hung:
                self.measured.add(joint)
                self._stacks[joint] = []
            if joint in limb.chain:
                self._joints[joint] = read_ik_joint(self.wiring.bones[joint])
            for tie in self.wiring.stacks[shown]:
                if tie.target == joint and tie.is_plain_copy:  # whatever the switch says
                    self._stacks[shown] = [tie, *(each for each in self._stacks[shown] if each is not tie)]
                    self.influences[tie] = np.ones_like(self.influences[tie])
                    self._full.add(tie)
        self._parents.update(limb.hung)
        self._parents.update(limb.leaders)
        for bone in (*limb.leaders, *limb.between):
            self._joints[bone], self._stacks[bone] = FIXED, []
            self.measured.add(bone)

    def _fold(self, bone: int) -> None:
        """Leaves in a bone's stack only what must be modelled as a constraint."""
        stack = self._stacks[bone]
        for place, tie in reversed(list(enumerate(stack))):
            if self._is_a_parent(tie, stack[place + 1 :]) and tie.target is not None:
                self._parents[bone], stack = tie.target, stack[place + 1 :]
                if tie.kind != "ARMATURE":
                    self._hold(tie, [bone])
                    (self.copied if any(each.model for each in stack) else self.measured).add(bone)
                break
        self._stacks[bone] = [tie for tie in stack if tie.model]
        self.unmodelled += [tie for tie in stack if not (tie.model or tie.is_harmless)]
        for tie in stack:
            if tie.kind == "IK" and tie in self._full and (tie.outside or tie.target is not None):
                self._hold(tie, ik_chain(self.wiring, tie))
                self._parents[bone] = -1 if tie.target is None else tie.target
        if (stack or bone in self.wiring.driven) and not self._stacks[bone] and self._joints.get(bone) is FIXED:
            self.measured.add(bone)

    def _is_a_parent(self, tie: BoneConstraint, later: list[BoneConstraint]) -> bool:
        """Whether a tie carries its bone as a parent would, whatever comes before it in the stack."""
        if (
            tie not in self._full
            or tie.target is None
            or any(e.model and e.model.owner_space == "LOCAL" for e in later)
        ):
            return False
        own = self.wiring.skeleton.bones[tie.bone]
        if tie.kind == "ARMATURE":
            return bool(tie.model) and own.parent is None and own.local_location and tie is self._stacks[tie.bone][0]
        stays = own.connected and not self.wiring.share_head(tie.bone, tie.target)
        return tie.kind == "COPY_TRANSFORMS" and tie.is_plain_copy and not (tie.model.along or stays)

    def _hold(self, tie: BoneConstraint, bones: list[int]) -> None:
        """Takes the joints from bones whose channels a tie overrides."""
        if tie.bone == self.wiring.floating:
            raise SceneError(
                f'Bone "{tie.owner.name}" can\'t float: its constraint "{tie.constraint.name}" places it. '
                "Float the control that it follows."
            )
        self._joints.update(dict.fromkeys(bones, FIXED))
        if tie.kind == "IK":
            self.measured.update(bone for bone in bones if not self._stacks[bone] or bone == tie.bone)

    def _break_circles(self) -> None:
        """Bones that read each other can only be measured."""
        parents = self.wiring.skeleton.parents.tolist()
        while True:
            inputs = {bone: {self._parents.get(bone, parent)} for bone, parent in enumerate(parents)}
            for tie in (tie for stack in self._stacks for tie in stack if tie.target is not None):
                inputs[tie.bone].add(tie.target)
            try:
                return TopologicalSorter(inputs).prepare()
            except CycleError as error:
                circle = error.args[1]
            ties = [tie for bone in circle for tie in self._stacks[bone] if tie.target in circle]
            if ties:
                self._stacks[ties[0].bone].remove(ties[0])
                self.unmodelled.append(ties[0])
            else:
                bone = next(bone for bone in circle if bone in self._parents)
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
            changes.update(constraints=tuple(self.models[tie] for tie in self._stacks[index]))
        if index in self.measured or index in self.copied:
            changes.update(connected=False, local_location=True)
        if (parent := self._parents.get(index)) is not None:
            offset = np.linalg.inv(plain.rest[parent]) @ plain.rest[index] if parent >= 0 else plain.rest[index]
            name = plain.names[parent] if parent >= 0 else None
            changes.update(parent=name, offset=offset, inherit_rotation=True, inherit_scale="FULL")
        return replace(plain.bones[index], **changes) if changes else plain.bones[index]
