"""Finds the limbs that a rig's own IK constraints pose, and the forward chains that can stand in for them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from .constraints import BoneConstraint
from .wiring import Wiring


@dataclass(eq=False)
class IkChain:
    """One IK chain with the control that it reaches for. All bones are indices.

    Attributes:
        solvers: The IK constraints of its last bone.
        chain: The bones that they turn, from the top down.
        target: The bone that they reach for, which is `handle` or hangs from it.
        handle: The control that places the hand or foot.
        between: The bones from the target up to the handle, without that.
        aimer: A control between those two that the rig also turns by itself, as at an animal's hock.
        switches: The ties through which the IK side poses the bones that are seen.
        forward: For each joint of the forward chain, the bone that shows where it really is.
        leaders: For each bone of the IK side that the forward chain determines, the bone that it goes with.
        hung: The forward joints that are children of the handle, each with the bone at whose end it sits.
    """

    solvers: list[BoneConstraint]
    chain: list[int]
    target: int
    handle: int
    between: list[int]
    aimer: int | None = None
    switches: list[BoneConstraint] = field(default_factory=list)
    forward: dict[int, int] = field(default_factory=dict)
    leaders: dict[int, int] = field(default_factory=dict)
    hung: dict[int, int] = field(default_factory=dict)

    @property
    def has_own_chain(self) -> bool:
        """Whether the IK chain is apart from the forward one, as it is in a rig with an IK/FK switch."""
        return self.chain[0] not in self.forward


def find_limbs(wiring: Wiring) -> list[IkChain]:
    """The rig's IK limbs. An IK constraint that only helps to place another's target is none."""
    solvers = {
        bone: ties
        for bone, stack in enumerate(wiring.stacks)
        if (ties := [tie for tie in stack if tie.kind == "IK" and tie.target is not None])
    }
    helpers = _helpers(wiring, solvers)
    paths = {
        bone: list(_path_from(wiring, ties[0].target, helpers)) for bone, ties in solvers.items() if bone not in helpers
    }
    users = Counter(bone for path in paths.values() for bone in path)
    limbs = []
    for bone, path in paths.items():
        chain, above = ik_chain(wiring, solvers[bone][0]), set(wiring.skeleton.lineage(bone))
        movable = [each for each in path if each in wiring.controls and not all(wiring.bones[each].lock_location)]
        movable = [each for each in movable if each not in above]
        handles = [each for each in movable if users[each] == 1] or movable[:1]  # the highest that is this limb's own
        if chain and handles:
            limbs.append(IkChain(solvers[bone], chain, path[0], handles[-1], path[: path.index(handles[-1])]))
            _trace(wiring, limbs[-1])
    return limbs


def ik_chain(wiring: Wiring, solver: BoneConstraint) -> list[int]:
    """The bones that an IK constraint turns, from the top down."""
    line = list(wiring.skeleton.lineage(solver.bone))[not solver.constraint.use_tail :]
    return line[: solver.constraint.chain_count or None][::-1]


def _helpers(wiring: Wiring, solvers: dict[int, list[BoneConstraint]]) -> dict[int, list[BoneConstraint]]:
    """The solvers on whose chains another's target depends, and which no deforming bone or switch shows."""
    upstream, waiting = set(), [ties[0].target for ties in solvers.values()]
    while waiting:
        if (bone := waiting.pop()) is not None and bone >= 0 and bone not in upstream:
            upstream.add(bone)
            waiting += [int(wiring.skeleton.parents[bone]), *(tie.target for tie in wiring.stacks[bone])]
    shown = {tie.target for tie in wiring.ties if tie.kind == "COPY_TRANSFORMS" and tie.is_plain_copy}
    shown |= {row for row, bone in enumerate(wiring.bones) if bone.bone.use_deform}
    chains = {bone: ik_chain(wiring, ties[0]) for bone, ties in solvers.items()}
    return {bone: solvers[bone] for bone, chain in chains.items() if shown.isdisjoint(chain) and upstream & {*chain}}


def _path_from(wiring: Wiring, bone: int | None, solvers: dict[int, list[BoneConstraint]]) -> Iterator[int]:
    """A bone and what it hangs from. The end of each of these `solvers` hangs from its target."""
    passed = set()
    while bone is not None and bone >= 0 and bone not in passed:
        yield bone
        passed.add(bone)
        bone = solvers[bone][0].target if bone in solvers else int(wiring.skeleton.parents[bone])


def _trace(wiring: Wiring, limb: IkChain) -> None:
    """Fills in the forward chain."""
    between = limb.between
    turned = [each for each in between if each in wiring.controls][:1]
    beyond = between[between.index(turned[0]) + 1 :] if turned else []
    if any(tie.kind == "IK" or "TRACK" in tie.kind for bone in beyond for tie in wiring.stacks[bone]):
        limb.aimer = turned[0]
    carried = wiring.below([limb.handle]) - (set() if limb.aimer is None else wiring.below([limb.aimer]))
    copies = [tie for tie in wiring.ties if tie.kind in ("COPY_TRANSFORMS", "COPY_ROTATION") and tie.is_plain_copy]
    switched = [tie for tie in copies if tie.target in limb.chain and _can_switch(wiring, tie)]
    if not switched:
        limb.forward = {bone: bone for bone in limb.chain}
    seen = wiring.below([tie.bone for tie in switched] or limb.chain)
    ik_side = {*carried, *between, *(limb.chain if switched else ())}
    ends = []
    for tie in sorted(copies, key=lambda tie: len(list(wiring.skeleton.lineage(tie.bone)))):
        if tie.bone in seen and tie.target in ik_side:
            shown = _add_switch(wiring, limb, tie)
            ends += [shown] if tie.target in carried else []
    for tie in (tie for bone in sorted(carried) for tie in wiring.stacks[bone]):
        if tie.kind == "COPY_LOCATION" and tie.is_plain_copy and tie.target in limb.chain and not switched:
            limb.switches.append(tie)
            limb.forward[tie.bone], limb.hung[tie.bone] = tie.bone, tie.target
    last = limb.leaders.get(limb.chain[-1], limb.chain[-1])
    limb.leaders[limb.handle] = [*ends, *limb.hung, last][0]
    if limb.aimer is not None:
        limb.leaders[limb.aimer] = limb.leaders.get(limb.target, last)


def _can_switch(wiring: Wiring, tie: BoneConstraint) -> bool:
    return _alternative(wiring, tie) is not None or tie.owner.custom_shape is not None


def _alternative(wiring: Wiring, tie: BoneConstraint) -> int | None:
    """The bone that the owner copies when it does not copy this tie's target."""
    others = (each for each in wiring.stacks[tie.bone] if each.kind == tie.kind and each.target != tie.target)
    return next((each.target for each in others if each.is_plain_copy), None)


def _add_switch(wiring: Wiring, limb: IkChain, tie: BoneConstraint) -> int:
    """Notes a tie from the IK side, and returns the bone that shows its effect."""
    shown, joint = tie.bone, _alternative(wiring, tie)
    if joint is None and shown not in wiring.controls:  # a socket, which carries one control in both modes
        children = (bone for bone in wiring.controls if wiring.skeleton.parents[bone] == tie.bone)
        shown = next((bone for bone in children if wiring.share_head(bone, tie.bone)), shown)
    limb.switches.append(tie)
    limb.forward[shown if joint is None else joint] = shown
    if tie.target is not None:
        limb.leaders[tie.target] = tie.bone
    return shown
