"""One foot of the source, with its contacts locked: its stances, and its swings from each to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import TINY, Floats, affine, dot, norm, runs, transformed, unit
from ..figure.scales import world_scale
from ..goals import Goal
from ..motion import feet
from ..motion.contacts import spot_tracks
from ..motion.planting import Footing
from .trajectory import Plan, Trajectory, facing, plan_view, spatial
from .walker import Walker

_SAME_PLACE = 0.05  # of the height: a foot that comes down again this near has taken no step
_BEHIND_EDGE = 0.005  # of the height: the foremost joint stays this far on a tread
_HEEL, _TOE, _HALF_WIDTH = 0.03, 0.035, 0.022  # of the height: behind the ankle, ahead of the ball, to each side


@dataclass(frozen=True, eq=False)
class Step:
    """One footprint.

    Attributes:
        bone: The foot.
        first, last: The rows on which it stands there.
        matrix: (4, 4), the middle of the sole in the world, with X towards the toes and Z up from the ground.
        length, width: Of the sole, in world units.
        placed: Whether it was put there on request.
    """

    bone: str
    first: int
    last: int
    matrix: Floats
    length: float = 0.0
    width: float = 0.0
    placed: bool = False


class Foot:
    """The motion of a foot, or of a hand that has contacts, in F frames with K stances.

    A clip that starts or ends in a swing gets a stance of one frame there, which is not `real`.

    Attributes:
        leg: Its limb, or None for anything but a leg.
        goal: A pin on its motion.
        locking: (F, 4, 4), the transforms from the source to that motion.
        outline: (F, 3, 2, 3), the left and right edge of the heel, the ball and the toe.
        overhang: Half of the toes. So much may hang over a stair's edge, which keeps the calf off the riser behind.
            It is negative if a joint is at the very tip.
        soles: (F, P, 3), the points under its joints that stand on a floor.
        spans: (K, 2), each stance's first and last row.
        real: (K,).
        prints: (K,), the middle of the sole in each stance, and where the toes point.
        levels: (K,), the Z on which each stance stands.
        before: (F,), the stance that each frame is in, or has left.
        progress: (F,), the share of the way to the next stance, by distance.
    """

    def __init__(self, walker: Walker, world: Floats, footing: Footing) -> None:
        skeleton, self.footing, self.height = walker.skeleton, footing, walker.height
        self.leg = next((leg for leg in walker.legs if leg.sole == footing.foot), None)
        self.goal, self.locking = _locked(footing, world[:, skeleton.index(footing.foot)])
        scale = float(world_scale(world[0, walker.carrier]))
        spots = feet.soles(skeleton, self.leg, scale) if self.leg else footing.spots[:1]
        joints = transformed(self.locking, spot_tracks(skeleton, world, spots))
        self.soles = joints - np.outer([spot.clearance for spot in spots], (0, 0, 1))
        self.outline = self._outline(walker, world)
        heel, ball, toe = self.outline.mean(2).swapaxes(0, 1)
        back, front = (float(np.median(norm(end - ball))) for end in (heel, toe))
        self.length, self.width = back + front, float(np.median(norm(np.diff(self.outline[:, 1], axis=1))))
        toes = float(np.median(dot(toe - self.soles[:, -1], unit(toe - heel))))
        self.overhang = min(toes / 2, toes - _BEHIND_EDGE * self.height)
        headings = np.angle(plan_view(self.outline[:, 1, 0] - self.outline[:, 1, 1])) - np.pi / 2
        self.middles: Plan = plan_view(ball) + (front - back) / 2 * np.exp(1j * headings)
        self._find_stances(headings)
        self._find_progress()

    @property
    def after(self) -> np.ndarray:
        """(F,), the stance that each frame is heading for."""
        return (self.before + 1).clip(max=len(self.spans) - 1)

    @property
    def free(self) -> np.ndarray:
        """(F,), whether it is in no real stance."""
        free: np.ndarray = self.swinging | ~self.real[self.before]
        return free

    def between(self, values: np.ndarray) -> np.ndarray:
        """Values (K, ...) of the stances on each frame (F, ...), interpolated by the progress of the swings."""
        return self.blended(values[self.before], values[self.after])

    def blended(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Values (F, ...) of the stances before and after each frame, interpolated likewise."""
        blend: np.ndarray = before + ((after - before).T * self.progress).T
        return blend

    def joints(self, walker: Walker, world: Floats) -> Floats:
        """The tracks (J, F, 3) of a leg's joints in the source, from the hip to the bone that is pinned."""
        assert self.leg is not None
        return spot_tracks(walker.skeleton, world, feet.leg_joints(self.leg, self.footing.spots[0])).swapaxes(0, 1)

    def steps(self, matrices: Floats, own: slice, placed: Sequence[int] = ()) -> list[Step]:
        """The real stances on the rows `own`, with their `matrices` (K, 4, 4). Rows count from the first of those."""
        return [
            Step(self.footing.foot, first, last, matrices[k], self.length, self.width, k in placed)
            for k, (first, last) in enumerate((self.spans.clip(own.start - 1, own.stop) - own.start).tolist())
            if self.leg and self.real[k] and last >= 0 and first < own.stop - own.start
        ]

    def _outline(self, walker: Walker, world: Floats) -> Floats:
        if sole := next((sole for sole in walker.soles if self.leg and sole.leg == self.leg.upper), None):
            return transformed(self.locking, sole.placed(walker.skeleton, world))
        flat = self._flattest(np.flatnonzero(self.footing.planted.max(1)))
        heel, ball = self.soles[flat, [0, -1]]
        way = plan_view(ball - heel) + 0.01 * self.height * np.exp(1j * facing(walker, world[[flat]])[0])
        way *= self.height / abs(way)
        middles = np.array([heel - _HEEL * spatial(way), ball, ball + _TOE * spatial(way)])
        middles[0] += _HEEL / 2 * spatial(way) * (self.soles.shape[1] == 1)  # a paw is short
        edges = middles[:, None] + _HALF_WIDTH * spatial(way * np.array([1j, -1j]))
        foot = self.locking @ world[:, walker.skeleton.index(self.footing.foot)]
        return transformed(foot @ np.linalg.inv(foot[flat]), edges[None])

    def _flattest(self, rows: np.ndarray) -> int:
        """Of some rows, that on which the highest point of the sole is lowest."""
        return int(rows[self.soles[rows, :, 2].max(1).argmin()])

    def _find_stances(self, headings: Floats) -> None:
        planted, spans, flats = self.footing.planted.max(1), list[list[int]](), list[int]()
        for first, last in runs(planted):
            flat = self._flattest(np.arange(first, last + 1))
            if flats and norm(self.outline[flat, 1] - self.outline[flats[-1], 1]).max() < _SAME_PLACE * self.height:
                spans[-1][1] = last
            else:
                spans.append([first, last])
                flats.append(flat)
        # A skeleton without a skin has no sole under its toe joint, but its outline has.
        lowest = np.where(planted, self.soles[..., 2].min(1), np.inf)
        balls = self.outline[flats, 1, :, 2].mean(1)
        levels = np.minimum([lowest[first : last + 1].min() for first, last in spans], balls)
        ends, end = (int(not planted[0]), int(not planted[-1])), len(planted) - 1
        self.spans = np.array([[0, 0]] * ends[0] + spans + [[end, end]] * ends[1])
        self.real, self.levels = np.pad(np.ones(len(spans), bool), ends), np.pad(levels, ends, "edge")
        rows = [0] * ends[0] + flats + [end] * ends[1]
        self.prints = Trajectory(self.middles[rows], headings[rows])

    def _find_progress(self) -> None:
        """The slowest point of the sole sets the progress, which thus starts and ends at rest."""
        rows = np.arange(len(self.outline))
        speeds = np.abs(np.diff(plan_view(self.outline.mean(2)), axis=0)).min(1) + 1e-6 * self.height
        covered = np.r_[0, speeds.cumsum()]
        self.before = np.searchsorted(self.spans[:, 0], rows, "right") - 1
        left, arrives = covered[self.spans[self.before, 1]], covered[self.spans[self.after, 0]]
        self.swinging = rows > self.spans[self.before, 1]
        self.progress: Floats = np.where(self.swinging, (covered - left) / (arrives - left + TINY), 0)


def steps_of(walker: Walker, world: Floats, footings: Sequence[Footing]) -> list[Step]:
    """The footprints of planted feet, given the source's world matrices (F, B, 4, 4)."""
    found = [Foot(walker, world, footing) for footing in footings]
    return [step for foot in found for step in foot.steps(foot.prints.matrices(foot.levels), slice(0, len(world)))]


def _locked(footing: Footing, source: Floats) -> tuple[Goal, Floats]:
    """A footing as a pin that has full influence on every frame, and its transforms (F, 4, 4) from the source."""
    goal = footing.goal()
    points = transformed(source, np.array([goal.offset]))
    points = points + footing.influence[:, None] * (goal.target_points - points)
    if not goal.turns:
        return replace(goal, target=points, influence=1.0), affine(
            None, points - transformed(source, np.array([goal.offset]))
        )
    target = affine(np.asarray(goal.target)[:, :3, :3], points)
    return replace(goal, target=target, influence=1.0), target @ np.linalg.inv(source)
