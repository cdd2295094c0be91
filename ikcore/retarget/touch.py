"""Self-contact: hands that touch each other or the body in the source, or hold one prop, as goals for the target.

A place on the body is kept as a share along a part's axis, a direction from that axis and a gap from the skin, so it
carries over to any proportions. Lengths in the constants are shares of the source's height.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from ..anatomy.body import ARM, Limb
from ..anatomy.surface.parts import Part
from ..arrays import Flags, Floats, affine, apply, dot, norm, runs, transformed, transposed, unit
from ..figure import rotations
from ..figure.capsules import nearest_spheres
from ..goals import Goal, PoseGoal
from ..motion.gait import odd_frames, velocities
from .character import Character
from .timing import Timing

_PALM, _PALM_SHARE = 0.04, 0.65  # from the wrist to the palm's middle, or that share of the way to the knuckles
_THINNEST = 0.008
_NEAR, _AT_REST, _SHORTEST = 0.025, 0.15, 0.15  # a hand rests within this gap and speed, for this many seconds
_TOGETHER = 0.065  # between two palms
_GRIP, _CARRY, _GRIP_TIME, _WIDEST_GRIP = 0.012, 0.1, 0.7, 0.45
_HANGING, _STRAIGHT = np.cos(np.radians(22)), 0.9
_MARCHES = 12
_REGIONS = {"trunk": "trunk", "girdle": "trunk", "neck": "trunk", "head": "head", "upper": "upper", "lower": "lower"}


class _Hand(NamedTuple):
    """A hand's bone, the middle (3,) of its palm in that bone's frame, and half its thickness in skeleton units."""

    limb: Limb
    bone: int
    palm: Floats
    radius: float

    def track(self, world: Floats) -> Floats:
        return apply(world[:, self.bone, :3, :3], self.palm) + world[:, self.bone, :3, 3]


class Touch:
    """Finds what the source's hands touch.

    Args:
        source: In its clip.
        target: In the rough motion.
        limbs: The target's limb for each of the source's.
        timing: The clip's.
    """

    def __init__(self, source: Character, target: Character, limbs: dict[Limb, Limb], timing: Timing) -> None:
        self._source, self._target, self._limbs, self._timing = source, target, limbs, timing
        arms = [(theirs, ours) for theirs, ours in limbs.items() if theirs.kind == ARM and theirs.end and ours.end]
        self._hands = [(_hand(source, theirs), _hand(target, ours)) for theirs, ours in arms]
        self._size = target.stance.height / source.stance.height

    def goals(self) -> list[Goal]:
        """A goal for each hand and what it touches, relative to that and active while it does."""
        goals = [goal for theirs, ours in self._hands for goal in self._on_body(theirs, ours)]
        return goals + list(self._hand_to_hand() if len(self._hands) > 1 else ())

    def _on_body(self, theirs: _Hand, ours: _Hand) -> Iterator[Goal]:
        source, height = self._source, self._source.stance.height
        parts = [part for part in source.parts if part.kind in _REGIONS and part.limb != theirs.limb]
        parts = [part for part in parts if part.limb is None or part.limb in self._limbs]
        if not parts:
            return
        # The palm as each part sees it, with that part put back into the standing pose.
        bones, palm = [part.bone for part in parts], theirs.track(source.world)[:, None]
        back = source.standing[bones] @ np.linalg.inv(source.world[:, bones])
        seen = transformed(back, palm)
        gaps = [_distance(seen[:, n], *_spheres(source, part)) - theirs.radius for n, part in enumerate(parts)]
        gap = np.stack(gaps, 1)
        speeds = np.pad(norm(velocities(seen, self._timing.frame_rate, _SHORTEST)), [(0, 1), (0, 0)], "edge")
        rests = np.any((gap < _NEAR * height) & (speeds < _AT_REST * height), 1) & ~self._hangs(theirs.limb)
        nearest = np.full(len(rests), -1)
        for first, last in runs(rests):
            if last - first >= _SHORTEST * self._timing.frame_rate:
                nearest[first : last + 1] = np.median(gap[first : last + 1], 0).argmin()
        for n in np.unique(nearest[nearest >= 0]).tolist():
            clearance = ours.radius + self._size * gap[:, n].clip(0)
            if place := self._same_place(parts[n], seen[:, n], clearance, nearest == n):
                yield self._goal(ours, *place, nearest == n)

    def _hangs(self, limb: Limb) -> Flags:
        """(F,), whether an arm hangs along the body. It then passes the thigh by chance, wherever its length ends."""
        source = self._source
        shoulder, wrist = (source.world[:, source.skeleton.index(name), :3, 3] for name in (limb.upper, limb.end))
        chest = source.skeleton.index(source.bones.chest)
        down = -rotations.rotation_part(source.world[:, chest]) @ source.axes[chest, :, 2]
        is_straight = norm(wrist - shoulder) > _STRAIGHT * source.length(limb)
        return is_straight & (dot(unit(wrist - shoulder), down) > _HANGING)

    def _same_place(self, part: Part, points: Floats, clearance: Floats, rows: Flags) -> tuple[int, Floats] | None:
        """For points (F, 3) beside a part of the standing source: a bone of the target, and the points in its frame."""
        source, target, region = self._source, self._target, _REGIONS[part.kind]
        limb = self._limbs[part.limb] if part.limb and region != "trunk" else None

        def is_alike(other: Part) -> bool:
            return _REGIONS.get(other.kind) == region and (region == "trunk" or other.limb == limb)

        alike, spheres = [each for each in target.parts if is_alike(each)], target.spheres(is_alike)
        if not len(spheres[0]):
            return None
        theirs, ours = _axis(source, part), _axis(target, alike[0])
        _, shares, offsets = nearest_spheres(points, theirs[None], np.zeros((1, 2)))
        turn = _frame(target, alike[0].bone) @ _frame(source, part.bone).T
        places, directions = ours[0] + shares * (ours[1] - ours[0]), unit(offsets[:, 0]) @ turn.T
        beyond = norm(spheres[0] - ours.mean(0)).max() + spheres[1].max() + norm(ours[1] - ours[0]) + clearance
        for _ in range(_MARCHES):  # sphere tracing, from outside towards the axis
            beyond = (beyond - _distance(places + beyond[:, None] * directions, *spheres) + clearance).clip(0)
        places = places + beyond[:, None] * directions
        lines = np.array([each.line for each in alike])
        bone = alike[int(nearest_spheres(places[rows], lines, np.zeros((len(lines), 2)))[0].mean(0).argmin())].bone
        inside = np.linalg.inv(target.standing[bone])
        return bone, places @ inside[:3, :3].T + inside[:3, 3]

    def _hand_to_hand(self) -> Iterator[Goal]:
        """Palms that meet, however briefly, or that keep their distance while both are moved about."""
        source, target, height = self._source, self._target, self._source.height
        (first, ours), (second, other) = self._hands[:2]
        palms = first.track(source.world), second.track(source.world)
        apart, window = norm(palms[0] - palms[1]), odd_frames(_GRIP_TIME, self._timing.frame_rate)
        chest = np.linalg.inv(source.world[:, source.skeleton.index(source.bones.chest)])
        middle = source.scale * transformed(chest, (palms[0] + palms[1]) / 2)
        steady = scipy.ndimage.morphological_gradient(apart, (window,)) < _GRIP * height
        holds = np.zeros(len(apart), bool)
        for start, end in runs(steady & (apart < _WIDEST_GRIP * height)):
            rows = slice(max(start - window // 2, 0), end + window // 2 + 1)
            holds[rows] |= norm(np.ptp(middle[rows], axis=0)) > _CARRY * height
        together = apart < _TOGETHER * height
        if not (holds | together).any():
            return
        # Palms that meet are as far apart as the hands are thick. Anything beyond that grows with the arms.
        thick = source.scale * (first.radius + second.radius)
        arms = target.length(ours.limb) / source.length(first.limb)
        wanted = target.scale * (ours.radius + other.radius) * (apart / thick).clip(max=1) + arms * (
            apart - thick
        ).clip(0)
        frames = target.world[:, other.bone, :3, :3]
        offsets = apply(np.linalg.inv(frames), unit(palms[0] - palms[1]) * wanted[:, None])
        yield self._goal(ours, other.bone, other.palm + offsets, holds | together)

    def _goal(self, hand: _Hand, anchor: int, places: Floats, active: Flags) -> Goal:
        """The palm is at `places` (F, 3) in the frame of the bone `anchor`, turned as in the rough motion."""
        world, names = self._target.world, self._target.skeleton.names
        own, base = (rotations.rotation_part(world[:, bone]) for bone in (hand.bone, anchor))
        return PoseGoal(
            names[hand.bone],
            affine(transposed(base) @ own, apply(transposed(base) @ world[:, anchor, :3, :3], places)),
            offset=hand.palm,
            influence=active,
            relative_to=names[anchor],
            name=f"{names[hand.bone]} on {names[anchor]}",
        )


def _hand(character: Character, limb: Limb) -> _Hand:
    stance, bone = character.stance, character.skeleton.index(limb.end)
    fingers = next(each.fingers for each in character.bones.limbs if each.limb == limb)
    knuckles = [stance.heads[character.skeleton.index(chain[0])] for name, chain in fingers.items() if name != "thumb"]
    along = _frame(character, bone)[:, 1] * (-1 if character.is_mirrored else 1)
    reach = (
        _PALM_SHARE * norm(np.mean(knuckles, 0) - stance.heads[bone]) if len(knuckles) > 2 else _PALM * stance.height
    )
    palm = stance.heads[bone] + reach * along
    depth = -_distance(palm[None], *character.spheres(lambda part: (part.kind, part.limb) == ("hand", limb)))[0]
    local = np.linalg.solve(character.standing[bone], [*palm, 1])[:3]
    return _Hand(limb, bone, local, max(float(depth), _THINNEST * stance.height))


def _axis(character: Character, part: Part) -> Floats:
    """The axis (2, 3) of a part's region in the standing pose. The trunk's runs from the hips to the shoulders."""
    if _REGIONS[part.kind] == "trunk":
        shoulders = [character.skeleton.index(limb.upper) for limb in character.stance.body.limbs if limb.front]
        return np.array([character.hips(character.standing[None])[0], character.stance.heads[shoulders].mean(0)])
    skull = _spheres(character, part)[0]
    return np.tile(skull.mean((0, 1)), (2, 1)) if part.kind == "head" and len(skull) else part.line


def _spheres(character: Character, part: Part) -> tuple[Floats, Floats]:
    return character.spheres(lambda other: other is part)


def _frame(character: Character, bone: int) -> Floats:
    """A bone's anatomical axes (3, 3) in the standing pose."""
    return rotations.rotation_part(character.standing[bone]) @ character.axes[bone]


def _distance(points: Floats, ends: Floats, radii: Floats) -> Floats:
    """The signed distances (N,) from points (N, 3) to the union of some capsules."""
    distances: Floats = nearest_spheres(points, ends, radii)[0].min(1, initial=np.inf)
    return distances
