"""What the source stands on: its contacts, its floor and how its feet lie when they are flat."""

from dataclasses import dataclass

import numpy as np

from ..anatomy.body import LEG, Limb
from ..arrays import Flags, Floats, dot, norm, runs, unit
from ..figure import rotations
from ..figure.analytic import shortest_turn
from ..motion.contacts import find_contacts, spot_tracks
from ..motion.feet import limb_points, spot_on
from ..motion.gait import ground_velocity
from ..motion.planting import repeated
from .character import Character

_ON_FLOOR = 0.05  # of the height: a stance that is higher stands on something
_CLIMB = 0.12  # of the height: more than a dancer gains on tiptoe
_FLAT = np.radians(12)
_WRIST = 0.025  # of the height: how far a wrist is over the ground that bears its hand
_MOST_TILT = np.radians(35)  # between a flat foot in the clip and the standing pose
_FLATTEST = 0.6  # the share of the frames on two spots, with the lowest heel, that count as flat


@dataclass
class Support:
    """When one limb of the source bears weight.

    Attributes:
        planted: (F,), for each of its `limb_points`.
        level: (F,), the height of its lowest point, counted so that a flat foot has one level at heel and toe.
        rise: (F,), on planted frames, the height over the floor of what it stands on.
        foot: The distance from its heel to its toe, or 0.
    """

    planted: dict[str, Flags]
    level: Floats
    rise: Floats
    foot: float

    def scaled(self, factor: float) -> "Support":
        """The same for a character of another size."""
        return Support(self.planted, factor * self.level, factor * self.rise, factor * self.foot)

    @property
    def bears(self) -> Flags:
        """(F,), whether any of its points is planted."""
        bears: Flags = np.any(list(self.planted.values()), 0)
        return bears


class Gait:
    """The source's contacts with the ground. Hands count where they rest on the floor, as in a cartwheel.

    Attributes:
        supports: By limb.
        velocity: (3,), how far the ground moves in a frame under a cycle in place.
        axes: The source's anatomical axes, with those of each foot and toe corrected to lie flat in stance.
        floor: The floor's height, as a `Support.level`.
        ankle: The height of a flat foot's head over that level.
    """

    def __init__(self, source: Character, frame_rate: float, period: int = 0) -> None:
        """`period` is after how many frames a cycle repeats."""
        self._source, self.axes = source, source.axes.copy()
        skeleton, limbs, world = source.skeleton, source.stance.body.limbs, source.world
        points = [(limb, *item) for limb in limbs for item in limb_points(limb, tip=True).items()]
        spots = [spot_on(skeleton, limbs, *point) for _, _, point in points]
        tracks, pelvis = spot_tracks(skeleton, world, spots), source.hips(world)
        toes = [n for n, (limb, name, _) in enumerate(points) if limb.kind == LEG and name not in ("Heel", "Tip")]
        self.velocity = ground_velocity(tracks[:, toes], pelvis, height=source.height, frame_rate=frame_rate)
        hands = [spot for spot, (limb, _, _) in zip(spots, points, strict=True) if limb.kind != LEG]
        # A cycle is repeated, so that a short stance beside its seam is found.
        drift = np.arange(len(tracks))[:, None, None] * self.velocity
        both = np.concatenate([tracks, pelvis[:, None]], 1) - drift
        laps, planted, own = repeated(both, np.zeros(tracks.shape[:2], bool), period, world[..., :3, 3] - drift)
        laps = laps + np.arange(len(laps))[:, None, None] * self.velocity
        for contact in find_contacts(
            spots,
            laps[:, :-1],
            laps[:, -1],
            height=source.height,
            frame_rate=frame_rate,
            ground=self.velocity,
            hands=hands,
        ):
            planted[contact.first : contact.last + 1, spots.index(contact.spot)] = True
        planted = planted[own]
        self.supports: dict[Limb, Support] = {}
        self.ankle = 0.0
        for limb in limbs:
            columns = {name: n for n, (own, name, _) in enumerate(points) if own == limb}
            flags = {name: planted[:, n] for name, n in columns.items()}
            ends = tracks[:, list(columns.values())[:2]]
            level, foot = self._level(limb, flags, ends), float(norm(ends[0, 0] - ends[0, -1]))
            self.supports[limb] = Support(flags, level, np.zeros_like(level), foot)
        self.floor = self._floor()
        for limb, support in self.supports.items():
            self._find_rises(limb, support)
        self._drop_false_rises()

    def _level(self, limb: Limb, planted: dict[str, Flags], tracks: Floats) -> Floats:
        """A limb's level, from the tracks (F, 1 or 2, 3) of its heel and toe, or of its one point."""
        if "Heel" not in planted:
            return tracks[:, 0, 2] - _WRIST * self._source.height * (limb.kind != LEG)
        self._flatten(limb, planted["Heel"] & planted["Toe"], tracks)
        foot = self._source.skeleton.index(limb.end)
        up = rotations.rotation_part(self._source.world[0, foot]) @ self.axes[foot, :, 2]
        self.ankle = float(dot(tracks[0, 0] - tracks[0, 1], up))
        return np.minimum(tracks[:, 0, 2] - self.ankle, tracks[:, 1, 2])

    def _flatten(self, limb: Limb, flat: Flags, tracks: Floats) -> None:
        """Turns the axes of a foot and its toe to be level in stance. A capture's rest pose seldom has them so."""
        if not flat.any():
            return
        heel = tracks[:, 0, 2] - tracks[:, 1, 2]
        rows = flat & (heel <= np.quantile(heel[flat], _FLATTEST))
        for bone in (self._source.skeleton.index(name) for name in (limb.end, limb.toe) if name):
            up = unit(rotations.rotation_part(self._source.world[rows, bone])[:, 2].mean(0))
            if dot(up, self.axes[bone, :, 2]) > np.cos(_MOST_TILT):
                self.axes[bone] = shortest_turn(self.axes[bone, :, 2], up) @ self.axes[bone]

    def _floor(self) -> float:
        """The level of the lowest stances. With none, the floor that was given, or zero unless feet go lower."""
        legs = [support for limb, support in self.supports.items() if limb.kind == LEG]
        stances = np.concatenate([leg.level[leg.bears] for leg in legs])
        if not stances.size:
            return min(self._source.floor or 0.0, *(float(leg.level.min()) for leg in legs))
        lowest, reach = float(np.quantile(stances, 0.02)), _ON_FLOOR * self._source.height
        if self._source.floor is not None and lowest > self._source.floor + 2 * reach:
            return self._source.floor
        return float(np.median(stances[stances <= lowest + reach]))

    def _find_rises(self, limb: Limb, support: Support) -> None:
        for first, last in runs(support.bears):
            rows = slice(first, last + 1)
            rise = float(np.median(support.level[rows])) - self.floor
            if rise < _ON_FLOOR * self._source.height:
                continue
            support.rise[rows] = rise
            for planted in support.planted.values() if limb.kind != LEG else ():
                planted[rows] = False

    def _drop_false_rises(self) -> None:
        """Puts raised stances on the floor unless they climb high, or one foot steps there from the floor.

        Others are on tiptoe, or come from a capture whose height drifts.
        """
        legs = {limb: support for limb, support in self.supports.items() if limb.kind == LEG}
        lowest = np.min([np.where(support.bears, support.rise, np.inf) for support in legs.values()], 0)
        steps = (lowest == 0) & np.any([self._is_flat(limb) & (each.rise > 0) for limb, each in legs.items()], 0)
        climb = _CLIMB * self._source.height
        raised = np.any([support.rise > 0 for support in legs.values()], 0)
        for first, last in runs(raised | np.isinf(lowest)):
            rows = slice(first, last + 1)
            if np.nan_to_num(lowest[rows], posinf=0).max() < climb and not steps[rows].any():
                for support in legs.values():
                    support.rise[rows] *= support.rise[rows] >= climb

    def _is_flat(self, limb: Limb) -> Flags:
        """(F,), whether all of a foot is planted, and it is level. A paw always is."""
        planted, foot = self.supports[limb].planted, self._source.skeleton.index(limb.sole)
        if "Heel" not in planted:
            return self.supports[limb].bears
        up = rotations.rotation_part(self._source.world[:, foot]) @ self.axes[foot, :, 2]
        is_flat: Flags = planted["Heel"] & planted["Toe"] & (up[:, 2] > np.cos(_FLAT))
        return is_flat
