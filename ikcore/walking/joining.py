"""Joins two clips: aligns the second to the first by place, heading and phase, and blends with the feet planted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import Flags, Floats, Ints, affine, smoothstep, unit
from ..errors import SolverError
from ..figure import rotations
from ..figure.pose import Pose
from ..goals import Goal
from ..motion.clip import solve_clip
from ..motion.contacts import Contact
from ..motion.gait import STILL, has_lone_first_pose
from ..motion.planting import plant
from ..solver.problem import Problem
from ..solver.result import Result
from .trajectory import about_z, plan_view, spatial, trajectory_of
from .walker import Walker, with_world

_SEARCH, _EASE = 1.5, 0.2  # seconds: at each clip's end, in which the blend is sought; over which a pin fades
_OFF_PHASE, _CUT = 0.01, 0.001  # the costs of a foot planted in one clip only, and of a second cut; in heights squared
_SAME_BEARING = np.radians(30)  # clips that travel so alike, for the way they face, are aligned by their travel


class GaitClip(NamedTuple):
    """A clip with its contacts.

    Attributes:
        pose: The motion.
        contacts: As `find_contacts` gives them.
        velocity: (3,), how far its treadmill moves in a frame, as `ground_velocity` gives it.
        world: (F, B, 4, 4), its world matrices, if something other than `pose` has the last word on them.
    """

    pose: Pose
    contacts: Sequence[Contact]
    velocity: ArrayLike = (0.0, 0.0, 0.0)
    world: Floats | None = None


@dataclass(frozen=True, eq=False)
class Transition:
    """How one clip goes over into another. Made by `find_transition`.

    Attributes:
        first, second: The clips.
        leave, enter: The row of each on which the blend starts. In the joined clip, it starts on row `leave`.
        frames: The length of the blend.
        alignment: (4, 4), the rigid transform of the second clip.
    """

    first: GaitClip
    second: GaitClip
    leave: int
    enter: int
    frames: int
    alignment: Floats

    @property
    def shares(self) -> Floats:
        """The second clip's share (F,) in each frame of the joined one."""
        rows = np.arange(self.leave + len(self.second.pose) - self.enter)
        return smoothstep((rows - self.leave) / (self.frames - 1))

    @property
    def rows(self) -> tuple[Ints, Ints]:
        """The row (F,) of each clip in each frame of the joined one."""
        rows = np.arange(len(self.shares))
        return rows.clip(max=self.leave + self.frames - 1), (rows - self.leave).clip(0) + self.enter

    def cross_faded(self, first: Pose, second: Pose) -> Pose:
        """The blend of the clips' `rows`, which have been aligned and have the same placement."""
        shares = self.shares[:, None, None]
        start, end = unit(first.rotation), unit(second.rotation)
        turns = rotations.difference(start, end)
        rotation = np.where(shares < 1, rotations.multiply(start, rotations.from_vector(shares * turns)), end)
        location, scale = (
            a + shares * (b - a) for a, b in ((first.location, second.location), (first.scale, second.scale))
        )
        return Pose(
            location,
            np.where((shares > 0) & turns.any(2, keepdims=True), rotation, first.rotation),
            scale,
            first.placement,
        )

    def pins(self, walker: Walker, world: Floats) -> list[Goal]:
        """Pins for the contacts that touch the blend, given the cross-faded world matrices (F, B, 4, 4)."""
        middle, shift = self.leave + self.frames // 2, self.leave - self.enter
        contacts = [Contact(each.spot, each.first, min(each.last, middle)) for each in self.first.contacts]
        contacts += [Contact(c.spot, max(c.first + shift, middle), c.last + shift) for c in self.second.contacts]
        near = [
            c for c in contacts if c.first <= c.last and c.last >= self.leave and c.first < self.leave + self.frames
        ]
        # The other contacts of those stances, or a heel would be held and its toe let go.
        near = [c for c in contacts if c.first <= c.last and any(_same_stance(c, other) for other in near)]
        belts = np.array([self.first.velocity, self.alignment[:3, :3] @ np.asarray(self.second.velocity)], float)
        drift = affine(None, (belts[0] + self.shares[:, None] * (belts[1] - belts[0])).cumsum(0))
        footings = plant(walker.skeleton, np.linalg.inv(drift)[:, None] @ world, near, ease=_EASE * walker.frame_rate)
        goals = [footing.goal() for footing in footings]
        return [
            replace(
                goal, target=drift @ np.asarray(goal.target) if goal.turns else goal.target_points + drift[:, :3, 3]
            )
            for goal in goals
        ]


def find_transition(walker: Walker, first: GaitClip, second: GaitClip, blend: float = 0.3) -> Transition:
    """The frames near the end of one clip and the start of another on which their poses and steps agree best.

    Args:
        walker: The figure.
        first: The clip that stays where it is.
        second: The clip that follows it.
        blend: How long the blend lasts, in seconds. It is shortened to fit a short clip.

    Raises:
        TetherError: A clip has under three frames or does not fit the skeleton, or the blend is not above zero.
    """
    if not 0 < blend < np.inf:
        raise SolverError(f"The blend lasts {blend:g} s. Give more than 0.")
    one, other = _Phase(walker, first), _Phase(walker, second)
    frames = min(max(round(blend * walker.frame_rate), 2) + 1, len(one.rows), len(other.rows))
    reach = frames + int(_SEARCH * walker.frame_rate)
    ends, starts = one.rows[-reach:], other.rows[:reach]
    costs = scipy.spatial.distance.cdist(one.features[ends], other.features[starts], "sqeuclidean")
    counts = len(ends) - frames + 1, len(starts) - frames + 1
    summed = np.mean([costs[n : n + counts[0], n : n + counts[1]] for n in range(frames)], 0)
    cut = np.add.outer(np.arange(counts[0])[::-1], np.arange(counts[1])) / walker.frame_rate
    best = np.unravel_index((summed + _CUT * cut).argmin(), counts)
    leave, enter = int(ends[best[0]]), int(starts[best[1]])
    alignment = _alignment(walker, one, other, leave + np.arange(frames), enter + np.arange(frames))
    return Transition(first, second, leave, enter, frames, alignment)


def join_clips(walker: Walker, first: GaitClip, second: GaitClip, blend: float = 0.3) -> Result:
    """One clip and then another, blended for `blend` seconds where their poses and steps agree best.

    The result keeps the first one's first placement.
    """
    transition, skeleton, aligned = find_transition(walker, first, second, blend), walker.skeleton, []
    for clip, rows, move in zip((first, second), transition.rows, (np.eye(4), transition.alignment), strict=True):
        pose = clip.pose[rows]
        world, placement = skeleton.world(pose), np.tile(first.pose.placement[0], (len(rows), 1, 1))
        resting = walker.resting_roots(pose, world)
        bones = [bone for bone in walker.tops(pose, world) if bone not in resting]
        aligned.append(with_world(skeleton, replace(pose, placement=placement), {b: move @ world[:, b] for b in bones}))
    rough = transition.cross_faded(*aligned)
    pins = transition.pins(walker, skeleton.world(rough))
    return solve_clip(Problem(skeleton, pins, rough, skeleton.names[walker.carrier]))


class _Phase:
    """What tells the phase of a clip's step.

    Attributes:
        rows: Those that may be blended: all but a T-pose.
        feet: (F, L, 3), each leg's ball.
        planted: (F, L).
        features: (F, n), the limbs' joints as the pelvis sees them, and the contacts. They are scaled to costs.
    """

    def __init__(self, walker: Walker, clip: GaitClip) -> None:
        walker.skeleton.check(clip.pose)
        self.rows = np.arange(int(has_lone_first_pose(clip.pose)), len(clip.pose))
        if len(self.rows) < 3:
            raise SolverError(f"A clip has {len(clip.pose)} frames, too few to blend. Give it at least three.")
        world = walker.skeleton.world(clip.pose) if clip.world is None else clip.world
        world = world[np.arange(len(world)).clip(self.rows[0])]
        self.pelvis, self.track = walker.heads(world, walker.body.pelvis), trajectory_of(walker, world)
        self.belt = plan_view(np.asarray(clip.velocity, float))
        self.feet = np.stack([walker.heads(world, leg.toe or leg.sole) for leg in walker.legs], 1)
        self.planted: Flags = np.zeros(self.feet.shape[:2], bool)
        for contact in clip.contacts:
            own = [leg.sole == contact.spot.held for leg in walker.legs]
            self.planted[max(contact.first, 0) : max(contact.last + 1, 0), own] = True
        names = [name for limb in walker.body.limbs for name in (limb.lower, limb.end, limb.toe) if name]
        joints = np.stack([walker.heads(world, name) - self.pelvis for name in names], 1) / walker.height
        seen = (joints @ about_z(self.track.headings)).reshape(len(world), -1)
        self.features = np.column_stack([seen, _OFF_PHASE**0.5 * self.planted])


def _alignment(walker: Walker, one: _Phase, other: _Phase, ours: Ints, theirs: Ints) -> Floats:
    """The transform (4, 4) that puts the rows `theirs` of one clip on the rows `ours` of another."""
    pairs = (one, ours), (other, theirs)
    headings = [float(each.track.headings[rows].mean()) for each, rows in pairs]
    ways = [np.diff(each.track.points[rows]).mean() - each.belt for each, rows in pairs]
    turn = headings[0] - headings[1]
    further = np.angle(ways[0] * np.conj(ways[1]) * np.exp(-1j * turn))
    if min(np.abs(ways)) > STILL * walker.height / walker.frame_rate and abs(further) < _SAME_BEARING:
        turn += further
    rotation, shared = about_z(np.array(turn)), one.planted[ours] & other.planted[theirs]
    feet = (one.feet[ours] - other.feet[theirs] @ rotation.T)[shared]
    pelvis = (one.pelvis[ours] - other.pelvis[theirs] @ rotation.T).mean(0)
    if len(feet) and not (one.belt or other.belt):
        return affine(rotation, feet.mean(0))
    rise = one.feet[one.rows[-len(ours) * 4 :], :, 2].min() - other.feet[other.rows[: len(ours) * 4], :, 2].min()
    return affine(rotation, spatial(plan_view(pelvis), rise))


def _same_stance(one: Contact, other: Contact) -> bool:
    feet = [each.spot.held for each in (one, other)]
    return feet[0] == feet[1] and one.first <= other.last + 1 and other.first <= one.last + 1
