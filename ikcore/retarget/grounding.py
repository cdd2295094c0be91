"""Stands the rough motion on the floor, and turns the source's contacts into pins on the target's soles."""

from collections.abc import Iterator

import numpy as np

from ..anatomy.body import LEG, Limb
from ..arrays import TINY, Flags, Floats, affine, apply, cross, norm, unit
from ..figure import rotations
from ..figure.analytic import shortest_turn
from ..figure.pose import Pose
from ..goals import AboveGoal, Goal
from ..motion.contacts import Contact
from ..motion.feet import limb_points, spot_on
from ..motion.gait import runs
from ..motion.ground import Ground
from ..motion.planting import plant
from .character import Character
from .gait import Support
from .soles import tread_of
from .timing import Timing
from .transfer import posed, turned_by

_UP = np.array([0.0, 0.0, 1.0])
_SWAY = 0.08  # seconds over which the correction of the body's height is smoothed
_JITTER = 0.05  # seconds
_MOST_LEVELLING = np.radians(40), np.radians(70)  # of a foot and of a toe: beyond that, it is not standing on its sole
_LEEWAY = 0.001  # of the height: how far a swinging sole may dip, so that it does not fight the pin that comes next


class Grounding:
    """Puts the target's soles where the source's bear weight.

    Args:
        target: In the rough motion.
        supports: By limb of the target, the source's contacts, with their rises in the target's size.
        ground: The floor's height, and how far the ground moves in a frame.
        timing: The clip's.

    Attributes:
        pose: The rough motion, with level feet, and the body at the height that its contacts need.
        goals: The pins that hold the contacts, and that keep the other soles over the floor.
        contacts: The source's contacts, as frames on which the head or tail of a target bone is at rest.
    """

    def __init__(
        self,
        target: Character,
        supports: dict[Limb, Support],
        ground: tuple[float, Floats],
        timing: Timing,
    ) -> None:
        self._target, self._timing, (self._floor, velocity) = target, timing, ground
        self._soles = soles = {limb: tread_of(target, limb) for limb in supports}
        self._supports = {limb: each for limb, each in supports.items() if each.bears.any()}
        skeleton = target.skeleton
        turns = {bone: turn for limb in self._supports for bone, turn in self._levelled(limb)}
        pose = posed(skeleton, target.pose, turns)
        world = skeleton.world(pose)
        self.pose = self._at_height(pose, world)
        contacts = list(self._contacts())
        points = [point for sole in soles.values() for point in sole.points]
        floor = affine(None, self._floor * _UP)[None]
        self.footings = plant(
            skeleton,
            world,
            contacts,
            ease=timing.ease,
            ground=Ground(velocity, floor, points),
            period=timing.period,
        )
        self.goals = [*(footing.goal() for footing in self.footings), *self._over_floor(world)]
        self.contacts = list(self._resting())

    def _levelled(self, limb: Limb) -> Iterator[tuple[int, Floats]]:
        """The world rotations of a foot and its toe: upright on its ball, and flat when its heel is down too."""
        planted, target = self._supports[limb].planted, self._target
        on_ball = planted.get("Toe", planted.get("Paw"))
        if on_ball is None or limb.kind != LEG or not limb.end:
            return
        points = list(limb_points(limb).values())
        ends = [spot_on(target.skeleton, (), *points[end]) for end in (0, -1)]
        flat = on_ball & planted.get("Heel", False)

        def corrected(name: str, turn: Floats, by: Floats, known: Flags, most: float) -> Floats:
            vectors = rotations.matrix_to_vector(by)
            vectors = vectors * (4 - 4 * norm(vectors) / most).clip(0, 1)[:, None]
            return turn @ turned_by(self._timing.faded(apply(turn.swapaxes(1, 2), vectors), known))

        def axes(name: str) -> Floats:
            bone = target.skeleton.index(name)
            return rotations.rotation_part(target.world[:, bone]) @ target.axes[bone]

        def of_bone(name: str, turn: Floats) -> tuple[int, Floats]:
            return target.skeleton.index(name), turn @ target.axes[target.skeleton.index(name)].T

        before = axes(limb.sole)
        # A foot that is longer than the source's would magnify the jitter of a capture.
        growth = float(norm(np.subtract(*(each.track(target.skeleton, target.standing[None]) for each in ends))).max())
        gain = self._supports[limb].foot / (target.scale * growth + TINY) if "Heel" in planted else 1.0
        foot = self._timing.steadied(before, gain**2, _JITTER)
        level = shortest_turn(foot[..., 0], unit(foot[..., 0] * (1, 1, 0)))
        foot = corrected(limb.sole, foot, level, on_ball, _MOST_LEVELLING[0])
        foot = corrected(limb.sole, foot, shortest_turn(foot[..., 2], _UP + 0 * foot[..., 2]), flat, _MOST_LEVELLING[0])
        yield of_bone(limb.sole, foot)
        if limb.toe and limb.toe != limb.sole:
            toe = foot @ before.swapaxes(1, 2) @ axes(limb.toe)
            left = unit(foot[..., 0] * (1, 1, 0))
            lying = np.stack([left, cross(_UP, left), _UP + 0 * left], -1)
            yield of_bone(limb.toe, corrected(limb.toe, toe, lying @ toe.swapaxes(1, 2), on_ball, _MOST_LEVELLING[1]))

    def _heights(self, limb: Limb, world: Floats) -> Floats:
        """Each point's height (F, P) over the floor."""
        return self._soles[limb].heights(self._target, world) - self._floor

    def _at_height(self, pose: Pose, world: Floats) -> Pose:
        """Raises or lowers the body until its highest planted sole is down. `world` follows, with every sole down.

        Between two stances the offset changes linearly, which leaves the acceleration of a jump as it is.
        """
        if not self._supports:
            return pose
        skeleton, timing = self._target.skeleton, self._timing
        lifts = {limb: each.rise - self._heights(limb, world).min(1) for limb, each in self._supports.items()}
        least = np.min([np.where(self._supports[limb].bears, lift, np.inf) for limb, lift in lifts.items()], 0)
        body = timing.smoothed(least, np.isfinite(least), _SWAY)
        floating = skeleton.index(self._target.floating)
        pose = posed(skeleton, pose, {}, {floating: world[:, floating, :3, 3] + body[:, None] * _UP})
        world[:, list(skeleton.carried_by([floating])), 2, 3] += body[:, None]
        for limb, lift in lifts.items():
            foot = list(skeleton.carried_by([skeleton.index(limb.sole)]))
            world[:, foot, 2, 3] += timing.faded((lift - body)[:, None], self._supports[limb].bears)
        return pose

    def _contacts(self) -> Iterator[Contact]:
        for limb, support in self._supports.items():
            for name, planted in support.planted.items():
                yield from (Contact(self._soles[limb].pivot(name), *run) for run in runs(planted))

    def _resting(self) -> Iterator[Contact]:
        limbs = self._target.stance.body.limbs
        for limb, support in self._supports.items():
            planted = support.planted
            for name, point in limb_points(limb).items():
                flags = planted.get(name, support.bears) & (planted.get("Toe", True) if name == "Heel" else True)
                if name == "Toe" and not limb.toe:
                    flags = flags & planted.get("Heel", True)
                spot = spot_on(self._target.skeleton, limbs, *point)
                yield from (Contact(spot, first, last) for first, last in runs(flags) if last > first)

    def _over_floor(self, world: Floats) -> Iterator[Goal]:
        """A pin for each point of a leg's sole that comes near the floor while the foot is not planted."""
        height = self._target.height
        for limb, sole in self._soles.items():
            free = ~self._supports[limb].bears if limb in self._supports else np.ones(len(world), bool)
            for point, heights in zip(sole.points, self._heights(limb, world).T, strict=True):
                if limb.kind == LEG and (heights[free] < 10 * _LEEWAY * height).any():
                    plane = affine(None, (self._floor + point.clearance - _LEEWAY * height) * _UP)
                    name = f"{point.bone} over the floor"
                    yield AboveGoal(point.bone, plane, offset=point.offset, pin=True, influence=free, name=name)
