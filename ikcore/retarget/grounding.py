"""Stands the rough motion on the floor, and turns the source's contacts into pins on the target's soles."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..anatomy.body import LEG, RIGHT, Limb
from ..arrays import TINY, UP, Flags, Floats, affine, apply, cross, norm, runs, unit
from ..figure import rotations
from ..figure.analytic import shortest_turn
from ..figure.pose import Pose
from ..goals import Goal, PoseGoal
from ..motion.contacts import Contact
from ..motion.feet import limb_points, spot_on
from ..motion.ground import Ground
from ..motion.planting import plant
from .character import Character
from .gait import Support
from .relaxation import Track
from .soles import contact_patch
from .timing import Timing
from .transfer import posed

_SWAY = 0.08  # seconds over which the correction of the body's height is smoothed
_LOW = 0.03  # of the height: a foot that is nearer to the floor is held more firmly over it
_JITTER = 0.05  # seconds
# Beyond these turns, a foot is not standing on its sole, nor on its ball, nor a hand on its palm.
_MOST_LEVELLING, _MOST_TOE_BEND, _MOST_PALM_TURN = np.radians([40, 80, 160])


class Grounding:
    """Puts the target's soles where the source's bear weight.

    Args:
        target: In the rough motion.
        supports: By limb of the target, the source's contacts, with their rises in the target's size.
        ground: The floor's height, and how far the ground moves in a frame.
        timing: The clip's.

    Attributes:
        pose: The rough motion, with level feet, and the body at the height that its contacts need.
        tracks: Where the feet go, and the hands that are planted.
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
        self._soles = {limb: contact_patch(target, limb) for limb in supports}
        self._supports = {limb: each for limb, each in supports.items() if each.bears.any()}
        skeleton = target.skeleton
        turns = {bone: turn for limb in self._supports for bone, turn in self._levelled(limb)}
        turns |= dict(self._palm_down(limb) for limb in self._supports if limb.kind != LEG and limb.end)
        pose = posed(skeleton, target.pose, turns)
        world = skeleton.world(pose)
        self.pose, world = self._at_height(pose, world)
        footings = plant(
            skeleton, world, list(self._contacts()), ease=timing.ease, ground=Ground(velocity), period=timing.period
        )
        pins = {footing.spots[0].held: footing.goal() for footing in footings}
        self.tracks = list[Track]()
        for limb, support in supports.items():
            if limb.end and (limb.kind == LEG or limb.sole in pins):
                path, heights = self._stepping(limb, world, pins.get(limb.sole))
                low = (1 - heights / (_LOW * target.height)).clip(0, 1)
                near = 1.0 if limb.kind == LEG else timing.nearness(support.bears)
                self.tracks.append(Track(PoseGoal(limb.sole, path, influence=near), support.bears, low))
            elif limb.sole in pins:
                self.tracks.append(
                    Track(replace(pins[limb.sole], influence=support.bears), support.bears, 1.0 * support.bears)
                )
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

        def corrected(turn: Floats, by: Floats, known: Flags, tilt: Floats | None = None) -> Floats:
            vectors = rotations.matrix_to_vector(by)
            excess = norm(vectors) / _MOST_LEVELLING if tilt is None else tilt / _MOST_TOE_BEND
            vectors = vectors * (4 - 4 * excess).clip(0, 1)[:, None]
            return turn @ rotations.vector_to_matrix(self._timing.faded(apply(turn.swapaxes(1, 2), vectors), known))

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
        foot = corrected(foot, level, on_ball)
        foot = corrected(foot, shortest_turn(foot[..., 2], UP + 0 * foot[..., 2]), flat)
        yield of_bone(limb.sole, foot)
        if limb.toe and limb.toe != limb.sole:
            toe = foot @ before.swapaxes(1, 2) @ axes(limb.toe)
            left = unit(foot[..., 0] * (1, 1, 0))
            lying = np.stack([left, cross(UP, left), UP + 0 * left], -1)
            # The foot's slope decides, since captures seldom record a toe well.
            slope = self._timing.smoothed(np.arccos(foot[:, 2, 2].clip(-1, 1)), np.ones(len(foot), bool), _JITTER)
            yield of_bone(limb.toe, corrected(toe, lying @ toe.swapaxes(1, 2), on_ball, slope))

    def _palm_down(self, limb: Limb) -> tuple[int, Floats]:
        """The world rotations of a hand that lies flat while it bears weight. Captures seldom bend the wrist enough."""
        target, bone = self._target, self._target.skeleton.index(limb.end)
        turns = rotations.rotation_part(target.world[:, bone])
        back = turns @ target.axes[bone, :, 0] * (1 if (limb.side == RIGHT) != target.is_mirrored else -1)
        vectors = apply(turns.swapaxes(1, 2), rotations.matrix_to_vector(shortest_turn(back, UP + 0 * back)))
        vectors *= (4 - 4 * norm(vectors) / _MOST_PALM_TURN).clip(0, 1)[:, None]
        return bone, turns @ rotations.vector_to_matrix(self._timing.faded(vectors, self._supports[limb].bears))

    def _heights(self, limb: Limb, world: Floats) -> Floats:
        """Each point's height (F, P) over the floor."""
        return self._soles[limb].heights(self._target, world) - self._floor

    def _lifts(self, world: Floats) -> dict[Limb, Floats]:
        """How far (F,) each limb must rise for its lowest point to be on what the source's stands on."""
        return {limb: each.rise - self._heights(limb, world).min(1) for limb, each in self._supports.items()}

    def _at_height(self, pose: Pose, world: Floats) -> tuple[Pose, Floats]:
        """The pose and its matrices, with the body raised or lowered until its highest planted sole is down.

        Between two stances the offset changes linearly, which leaves the acceleration of a jump as it is.
        """
        skeleton, floating = self._target.skeleton, self._target.skeleton.index(self._target.floating)
        lifts = [np.where(self._supports[limb].bears, lift, np.inf) for limb, lift in self._lifts(world).items()]
        least = np.min([np.full(len(pose), np.inf), *lifts], 0)
        heads = world[:, floating, :3, 3] + self._timing.smoothed(least, np.isfinite(least), _SWAY)[:, None] * UP
        pose = posed(skeleton, pose, {}, {floating: heads})
        return pose, skeleton.world(pose)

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

    def _stepping(self, limb: Limb, world: Floats, pin: Goal | None) -> tuple[Floats, Floats]:
        """A foot's path (F, 4, 4) and its skin's height (F,): on its pin while planted, and in an arc between."""
        skeleton, timing, name = self._target.skeleton, self._timing, limb.sole
        foot = world[:, skeleton.index(name)]
        planted = np.zeros(len(world), bool)
        correction: Floats = np.zeros((len(world), 6))
        turns = rotations.rotation_part(foot)
        if pin is not None:
            planted, back = self._supports[limb].bears, turns.swapaxes(1, 2)
            correction[:, :3] = pin.target_points - foot[:, :3, 3]
            correction[:, 3:] = rotations.matrix_to_vector(back @ pin.target_rotations)
            correction = timing.faded(correction, planted)
        path = affine(turns @ rotations.vector_to_matrix(correction[:, 3:]), foot[:, :3, 3] + correction[:, :3])
        move = path @ np.linalg.inv(affine(turns, foot[:, :3, 3]))
        heights = self._heights(limb, move[:, None] @ world).min(1)
        lift = timing.faded((self._supports[limb].rise - heights)[:, None], planted)[:, 0] if pin else 0.0
        lift = lift + timing.envelope(-heights - lift, planted, _SWAY / 2)
        path[:, 2, 3] += lift
        return path, heights + lift
