"""Finds the limbs that a rig's own IK constraints pose, and the FK chains by which the solver poses them instead."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from .constraints import BoneConstraint
from .wiring import Wiring


@dataclass(eq=False)
class IkChain:
    """One chain of Blender's IK, with its controls and its FK counterpart. All bones are indices.

    Attributes:
        solvers: The IK constraints of its last bone.
        chain: The bones that they turn, from the root of the chain to its end.
        target: Their target bone, which is `handle` or a descendant of it.
        handle: The IK control that places the hand or foot.
        between: The bones from the target up to the handle, the handle excluded.
        aim_control: A control between those two that the rig also aims by itself, as at an animal's hock.
        switches: The constraints of the IK/FK switch that copy from the IK side.
        forward: For each joint of the FK chain, the bone that has the limb's final pose there.
        leaders: For each bone of the IK side that the FK chain determines, its parent in the proxy skeleton.
        hung: The FK joints that are children of the handle, each with the chain's bone whose location it copies.
    """

    solvers: list[BoneConstraint]
    chain: list[int]
    target: int
    handle: int
    between: list[int]
    aim_control: int | None = None
    switches: list[BoneConstraint] = field(default_factory=list)
    forward: dict[int, int] = field(default_factory=dict)
    leaders: dict[int, int] = field(default_factory=dict)
    hung: dict[int, int] = field(default_factory=dict)

    @property
    def has_own_chain(self) -> bool:
        """Whether the IK and FK chains are different bones, as in a rig with an IK/FK switch."""
        return self.chain[0] not in self.forward


def find_limbs(wiring: Wiring) -> list[IkChain]:
    """The rig's IK limbs. An IK chain that only places another chain's target is left out."""
    solvers = {
        bone: constraints
        for bone, stack in enumerate(wiring.stacks)
        if (constraints := [con for con in stack if con.kind == "IK" and con.target is not None])
    }
    helpers = _helpers(wiring, solvers)
    paths = {
        bone: list(_path_from(wiring, constraints[0].target, helpers))
        for bone, constraints in solvers.items()
        if bone not in helpers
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
    line = list(wiring.skeleton.lineage(solver.bone))[not solver.data.use_tail :]
    return line[: solver.data.chain_count or None][::-1]


def _helpers(wiring: Wiring, solvers: dict[int, list[BoneConstraint]]) -> dict[int, list[BoneConstraint]]:
    """The IK constraints that only place another's target: their chains neither deform nor are copied."""
    upstream, waiting = set(), [constraints[0].target for constraints in solvers.values()]
    while waiting:
        if (bone := waiting.pop()) is not None and bone >= 0 and bone not in upstream:
            upstream.add(bone)
            waiting += [int(wiring.skeleton.parents[bone]), *(con.target for con in wiring.stacks[bone])]
    shown = {con.target for con in wiring.constraints if con.kind == "COPY_TRANSFORMS" and con.is_plain_copy}
    shown |= {row for row, bone in enumerate(wiring.bones) if bone.bone.use_deform}
    chains = {bone: ik_chain(wiring, constraints[0]) for bone, constraints in solvers.items()}
    return {bone: solvers[bone] for bone, chain in chains.items() if shown.isdisjoint(chain) and upstream & {*chain}}


def _path_from(wiring: Wiring, bone: int | None, solvers: dict[int, list[BoneConstraint]]) -> Iterator[int]:
    """A bone and its ancestors. The owner of one of these `solvers` counts as a child of its IK target."""
    passed = set()
    while bone is not None and bone >= 0 and bone not in passed:
        yield bone
        passed.add(bone)
        bone = solvers[bone][0].target if bone in solvers else int(wiring.skeleton.parents[bone])


def _trace(wiring: Wiring, limb: IkChain) -> None:
    """Finds the limb's FK chain and switches, and fills them in."""
    between = limb.between
    turned = [each for each in between if each in wiring.controls][:1]
    beyond = between[between.index(turned[0]) + 1 :] if turned else []
    if any(con.kind == "IK" or "TRACK" in con.kind for bone in beyond for con in wiring.stacks[bone]):
        limb.aim_control = turned[0]
    carried = wiring.below([limb.handle]) - (set() if limb.aim_control is None else wiring.below([limb.aim_control]))
    copies = [
        con for con in wiring.constraints if con.kind in ("COPY_TRANSFORMS", "COPY_ROTATION") and con.is_plain_copy
    ]
    switched = [con for con in copies if con.target in limb.chain and _can_switch(wiring, con)]
    if not switched:
        limb.forward = {bone: bone for bone in limb.chain}
    seen = wiring.below([con.bone for con in switched] or limb.chain)
    ik_side = {*carried, *between, *(limb.chain if switched else ())}
    ends = []
    for con in sorted(copies, key=lambda con: len(list(wiring.skeleton.lineage(con.bone)))):
        if con.bone in seen and con.target in ik_side:
            shown = _add_switch(wiring, limb, con)
            ends += [shown] if con.target in carried else []
    for con in (con for bone in sorted(carried) for con in wiring.stacks[bone]):
        if con.kind == "COPY_LOCATION" and con.is_plain_copy and con.target in limb.chain and not switched:
            limb.switches.append(con)
            limb.forward[con.bone], limb.hung[con.bone] = con.bone, con.target
    last = limb.leaders.get(limb.chain[-1], limb.chain[-1])
    limb.leaders[limb.handle] = [*ends, *limb.hung, last][0]
    if limb.aim_control is not None:
        limb.leaders[limb.aim_control] = limb.leaders.get(limb.target, last)


def _can_switch(wiring: Wiring, con: BoneConstraint) -> bool:
    return _alternative(wiring, con) is not None or con.owner.custom_shape is not None


def _alternative(wiring: Wiring, con: BoneConstraint) -> int | None:
    """The bone that the owner copies when it does not copy this constraint's target."""
    others = (each for each in wiring.stacks[con.bone] if each.kind == con.kind and each.target != con.target)
    return next((each.target for each in others if each.is_plain_copy), None)


def _add_switch(wiring: Wiring, limb: IkChain, con: BoneConstraint) -> int:
    """Records a constraint that copies from the IK side, and returns the bone that takes the final pose."""
    shown, joint = con.bone, _alternative(wiring, con)
    if joint is None and shown not in wiring.controls:  # a socket, which carries one control in both modes
        children = (bone for bone in wiring.controls if wiring.skeleton.parents[bone] == con.bone)
        shown = next((bone for bone in children if wiring.share_head(bone, con.bone)), shown)
    limb.switches.append(con)
    limb.forward[shown if joint is None else joint] = shown
    if con.target is not None:
        limb.leaders[con.target] = con.bone
    return shown
