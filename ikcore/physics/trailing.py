"""Follow-through: a tail, an ear or a ponytail trails the body and settles.

A strand is a tapered elastic rod, whose shape at rest is its animated pose on each frame. The accelerations of that
pose bend it. Each mode of the rod is a damped oscillator, which is stepped exactly, so the result hardly depends on the
frame rate or on the number of bones. The bent pose then becomes goals for `solve_clip`, which keeps limits and
collision.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, affine, apply, cross, norm, smoothstep, transposed
from ..figure import rotations
from ..figure.joints import LOCKED
from ..figure.skeleton import Skeleton
from ..goals.orientation import OrientationGoal
from ..motion.clip import solve_clip
from ..motion.loops import close_loop
from ..solver.problem import Problem
from ..solver.result import Result
from .dynamics.setting import PhysicsError

MAX_BONES = 300
SMOOTHNESS = 1.0  # frames over which the clip's solve rounds a stop at a limit or a collision
_TIP = 0.4  # the rod's radius at its tip, as a share of that at its root
_SHORTEST = 0.01  # of the strand's length: the least that a bone counts for
_FASTEST = 100.0  # radians a frame. A faster mode bends too little to see.


@dataclass(frozen=True, eq=False)
class Strand:
    """A bone and all that hang from it, down to the next strand.

    Attributes:
        bone: The first bone.
        frequency: How many times a second it swings once the body stops. A higher one is stiffer, and bends less.
        damping: The damping ratio. At 1 it returns without swinging past.
        amount: A factor on the bend.
        tips: Where last bones end, in their own axes. By default at their tails.
    """

    bone: str
    _: KW_ONLY
    frequency: float = 2.0
    damping: float = 0.4
    amount: float = 1.0
    tips: Mapping[str, ArrayLike] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, low, high in (("frequency", 0.01, 1000), ("damping", 0.01, 10), ("amount", 0, 10)):
            if not low <= (value := getattr(self, name)) <= high:
                raise PhysicsError(f'The {name} of "{self.bone}" is {value}. Give from {low} to {high}.')


def follow_through(problem: Problem, strands: Sequence[Strand], frame_rate: float, *, loop: bool = False) -> Result:
    """The problem's source with its strands trailing, within its limits and collision. Its goals are ignored.

    Args:
        problem: The skeleton and its motion.
        strands: What trails. No other bone changes.
        frame_rate: Frames in a second.
        loop: Whether the motion repeats. The strands then swing as they would after many laps.

    Raises:
        TetherError: A strand or the frame rate is unusable.
    """
    skeleton, source = problem.skeleton, problem.source_pose
    period = close_loop(skeleton, source, problem.floating).period if loop else 0
    goals = trailing_goals(skeleton, skeleton.world(source), strands, frame_rate, period)
    return solve_clip(with_only(problem, goals), smoothness=SMOOTHNESS, loop=loop)


def with_only(problem: Problem, goals: Sequence[OrientationGoal]) -> Problem:
    """A problem in which nothing moves but the bones of these goals."""
    collision = problem.collision and replace(problem.collision, fix_source=False)
    return replace(problem, goals=goals, floating=None, comfort=None, preferences=(), collision=collision)


def trailing_goals(
    skeleton: Skeleton,
    world: Floats,
    strands: Sequence[Strand],
    frame_rate: float,
    period: int = 0,
    rejoin: bool = False,
) -> list[OrientationGoal]:
    """A goal for each bone of the strands, which says how it is turned on each frame.

    Args:
        skeleton: The bones.
        world: Their matrices (F, B, 4, 4) in the source.
        strands: What trails.
        frame_rate: Frames in a second.
        period: That of a cycle, F or F - 1. Otherwise 0, and the strands start in their animated pose.
        rejoin: Whether the bend fades out in the last swing, because the source goes on after the last frame.
    """
    if not 0 < frame_rate < np.inf:
        raise PhysicsError(f"The frame rate is {frame_rate}. Give more than 0.")
    if len(world) < 3:
        raise PhysicsError(f"{len(world)} frames are too few to follow through. Give at least 3.")
    members, axes, turns = strand_bones(skeleton, strands), rotations.rotation_part(world), dict[int, Floats]()
    for strand, bones in members.items():
        ends = strand_ends(skeleton, strand, bones)
        heads = world[..., :3, 3][:, bones]
        rod = _Rod(np.array([_above(skeleton, bone, bones) for bone in bones]), norm(ends))
        torques = rod.torques(
            heads, apply(world[:, bones, :3, :3], ends), lap := _lap(axes[:, bones[0]], period), period
        )
        bends = strand.amount * rod.response(torques, strand.frequency / frame_rate, strand.damping, lap, period)
        if rejoin:
            left = (np.arange(len(world))[::-1] / min(frame_rate / strand.frequency, len(world) / 2)).clip(0, 1)
            bends *= smoothstep(left)[:, None, None]
        # A bend is the tangent of its angle, so however hard the body jerks, a strand never folds back or spins.
        angles = norm(bends)[..., None] + TINY
        own = rotations.vector_to_matrix(bends * np.arctan(angles) / angles)
        carried = next((turns[each] for each in skeleton.lineage(bones[0]) if each in turns), np.eye(3))
        turns |= {bone: carried @ own[:, column] for column, bone in enumerate(bones)}
    return [
        OrientationGoal(skeleton.names[bone], affine(turn @ axes[:, bone], world[:, bone, :3, 3]), chain_length=1)
        for bone, turn in turns.items()
    ]


def strand_bones(skeleton: Skeleton, strands: Sequence[Strand]) -> dict[Strand, list[int]]:
    """The bones of each strand that can turn, with parents before children, as are the strands."""
    firsts = {skeleton.index(strand.bone): strand for strand in strands}
    members, heads = dict[Strand, list[int]](), skeleton.rest[:, :3, 3]
    for bone in skeleton.needed_for(skeleton.carried_by(firsts)):
        strand = next((firsts[each] for each in skeleton.lineage(bone) if each in firsts), None)
        if strand and skeleton.bones[bone].counted and skeleton.bones[bone].joint.turn != LOCKED:
            bones = members.setdefault(strand, [])
            above = _above(skeleton, bone, bones)
            # A bone that starts where its parent does, such as a tweak control, adds no joint.
            if above < 0 or norm(heads[bone] - heads[bones[above]]) > 1e-4 * skeleton.size:
                bones.append(bone)
        if sum(map(len, members.values())) > MAX_BONES:
            raise PhysicsError(f"Over {MAX_BONES} bones are to follow through. Mark fewer at a time.")
    for strand in firsts.values():
        if strand not in members:
            raise PhysicsError(f'Neither "{strand.bone}" nor a bone under it can turn. Unlock it, or mark its control.')
    return members


def strand_ends(skeleton: Skeleton, strand: Strand, bones: list[int]) -> Floats:
    """Where each of a strand's N bones ends (N, 3), in its own axes: amid its children, as importers guess tails."""
    above, ends = np.array([_above(skeleton, bone, bones) for bone in bones]), []
    for column, bone in enumerate(bones):
        if children := [bones[each] for each in np.flatnonzero(above == column)]:
            ends.append(np.linalg.solve(skeleton.rest[bone], skeleton.rest[children, :, 3].mean(0))[:3])
        else:
            ends.append(np.asarray(strand.tips.get(skeleton.names[bone], (0, skeleton.bones[bone].length, 0)), float))
    if not 0 < norm(np.array(ends)).sum() < np.inf:
        raise PhysicsError(f'"{strand.bone}" has no length, so it cannot trail. Mark a longer bone.')
    return np.array(ends)


def _above(skeleton: Skeleton, bone: int, bones: list[int]) -> int:
    """The place in `bones` of a bone's nearest ancestor among them, or -1."""
    return next((bones.index(each) for each in skeleton.lineage(int(skeleton.parents[bone])) if each in bones), -1)


def _lap(axes: Floats, period: int) -> Floats:
    """The rotation (3, 3) that a cycle gains in a lap, from a bone's axes (F, 3, 3) in the world."""
    if period < len(axes):
        return axes[period] @ axes[0].T
    steps = rotations.matrix_to_vector(transposed(axes[[0, -2]]) @ axes[[1, -1]])
    return axes[-1] @ rotations.vector_to_matrix(steps.mean(0)) @ axes[0].T


class _Rod:
    """N rigid links, joined by springs. The unknowns are the links' rotation vectors in the world.

    Args:
        parents: (N,), each link's, or -1. Parents come first.
        lengths: (N,).
    """

    def __init__(self, parents: np.ndarray, lengths: Floats) -> None:
        count = len(parents)
        self._above, bending = np.zeros((count, count)), np.eye(count)  # [i, j]: whether link j carries link i
        for link in np.flatnonzero(parents >= 0):
            self._above[link] = self._above[parents[link]]
            self._above[link, parents[link]], bending[link, parents[link]] = 1, -1
        self._size = (self._above @ lengths + lengths).max()
        lengths = np.maximum(lengths / self._size, _SHORTEST)
        starts = self._above @ lengths
        root, middle = (1 - (1 - _TIP) * along / (starts + lengths).max() for along in (starts, starts + lengths / 2))
        self._mass = middle**2 * lengths
        levers = (self._above + np.eye(count) / 2) * lengths
        inertia = levers.T * self._mass @ levers + np.diag(self._mass * lengths**2 / 12)
        springs = 2 * root**4 / (lengths + np.where(parents < 0, 0, lengths[parents]))
        squares, self._modes = scipy.linalg.eigh(bending.T * springs @ bending, inertia)
        self._ratios = np.sqrt(squares / squares[0])

    def torques(self, heads: Floats, links: Floats, lap: Floats, period: int) -> Floats:
        """The inertial torques (F, N, 3) of links (F, N, 3) that start at `heads`. Time is in frames."""
        at_head, along = (_accelerations(each / self._size, lap, period) for each in (heads, links))
        mass = self._mass[:, None]
        loads = self._above.T @ (mass * (at_head + along / 2)) + mass * (at_head / 2 + along / 3)
        return cross(loads, links / self._size)

    def response(self, torques: Floats, frequency: float, damping: float, lap: Floats, period: int) -> Floats:
        """The links' rotation vectors (F, N, 3) under torques (F, N, 3). The frequency is in swings a frame."""
        rates = 2 * np.pi * frequency * self._ratios
        seen = rates <= max(_FASTEST, rates[0])
        rates, modes = rates[seen], self._modes[:, seen]
        step = scipy.linalg.expm(rates[:, None, None] * np.array([[0, 1], [-1, -2 * damping]]))
        balances = modes.T @ torques[: period or None] / rates[:, None] ** 2
        balances = np.concatenate([balances, balances[:1] @ lap.T]) if period else balances

        def states(start: Floats) -> Floats:
            found = [start]
            for balance in (balances[:-1] + balances[1:])[:, :, None] / 2 * np.array([[1], [0]]):
                found.append(balance + step @ (found[-1] - balance))
            return np.array(found)

        found = states(np.zeros((len(rates), 2, 3)))
        if period:  # the start that a lap brings back, turned as the body has turned
            free = np.array([np.kron(each, np.eye(3)) for each in np.linalg.matrix_power(step, period)])
            found = states(
                np.linalg.solve(np.kron(np.eye(2), lap) - free, found[-1].reshape(-1, 6, 1)).reshape(-1, 2, 3)
            )
        return np.asarray(modes @ found[: len(torques), :, 0])


def _accelerations(points: Floats, lap: Floats, period: int) -> Floats:
    """Second differences (F, N, 3). A cycle's go across its seam, and any other motion starts and ends evenly."""
    steps = np.diff(points, axis=0)
    if period == len(points):
        steps = np.concatenate([steps, (steps[-1:] + steps[:1] @ lap.T) / 2])
    before, after = (steps[-1:] @ lap, steps[:1] @ lap.T) if period else (steps[:1], steps[-1:])
    return np.diff(np.concatenate([before, steps, after]), axis=0)[: len(points)]
