"""The points of the skin on which a target's limbs stand."""

from dataclasses import dataclass
from functools import partial
from operator import is_

import numpy as np

from ..anatomy.body import LEG, Limb
from ..arrays import Floats
from ..motion.contacts import Spot
from ..motion.feet import limb_points, spot_on
from .character import Character

_ENDS = ("hand", "fingers", "thumb", "foot")
_ANKLE = 0.9  # its radius, as a share of its height over the sole


@dataclass(frozen=True)
class ContactPatch:
    """What a foot or a hand stands on.

    Attributes:
        points: The corners of a sole, and the spheres of a foot or a hand with their radii as their clearances.
        pivots: The spot that is held for each of the source's `limb_points`.
    """

    points: list[Spot]
    pivots: dict[str, Spot]

    def pivot(self, name: str) -> Spot:
        """The spot to hold. A paw stands for any point of a foot, and the ball of a foot for a paw."""
        return self.pivots.get(name) or self.pivots.get("Toe") or next(iter(self.pivots.values()))

    def heights(self, target: Character, world: Floats) -> Floats:
        """The height (F, P) in the world of the skin at each point, given the bones' matrices (F, B, 4, 4)."""
        return np.stack([each.track(target.skeleton, world)[:, 2] - each.clearance for each in self.points], 1)


def contact_patch(target: Character, limb: Limb) -> ContactPatch:
    """A limb's contact patch, on the limb's own bones. A control rig has its shapes on its deforming bones."""
    skeleton, standing, up = target.skeleton, target.standing, target.stance.up
    pivots = {name: spot_on(skeleton, [limb], *point) for name, point in limb_points(limb).items()}
    carrier = next(iter(pivots.values())).carrier

    def spot(bone: str, point: Floats, radius: float = 0.0) -> Spot:
        x, y, z, _ = np.linalg.solve(standing[skeleton.index(bone)], [*point, 1]).tolist()
        return Spot(bone, (x, y, z), carrier, target.scale * radius)

    sole = next((sole for sole in target.surface.soles if sole.leg == limb.upper), None)
    if limb.kind != LEG or sole is None:
        points = []
        for part in (part for part in target.parts if part.limb == limb and part.kind in _ENDS):
            ends, radii = target.spheres(partial(is_, part))
            bone = skeleton.names[part.bone] if skeleton.bones[part.bone].counted else limb.sole
            points += [spot(bone, *sphere) for sphere in zip(ends.reshape(-1, 3), radii.ravel().tolist(), strict=True)]
        return ContactPatch(points or list(pivots.values()), pivots)
    outline, bones = sole.placed(skeleton, standing), (limb.sole, limb.sole, limb.toe or limb.sole)
    if "Heel" in pivots:  # a foot rolls on the skin of its heel, and a foot with no toe bone on that of its tip
        pivots |= {"Heel": spot(bones[0], outline[0].mean(0)), "Tip": spot(bones[2], outline[2].mean(0))}
        pivots["Toe"] = pivots["Toe" if limb.toe else "Tip"]
    points = [spot(bone, point) for bone, edge in zip(bones, outline, strict=True) for point in edge]
    if limb.end:  # a foot that is turned over lies on its ankle
        ankle = standing[skeleton.index(limb.sole), :3, 3]
        points.append(spot(limb.sole, ankle, _ANKLE * float((ankle - outline[0, 0]) @ up)))
    for part in (part for part in target.parts if part.limb == limb and part.kind in ("foot", "toe")):
        # A pointed foot stands on the cap of its toes. Each sphere keeps its top, and shrinks to lie over the sole.
        ends, radii = target.spheres(partial(is_, part))
        sunk = (radii - (ends - outline[0, 0]) @ up).clip(0)
        ends, radii = ends + sunk[..., None] / 2 * up, radii - sunk / 2
        bone = bones[2] if part.kind == "toe" else limb.sole
        points += [spot(bone, *sphere) for sphere in zip(ends[radii > 0], radii[radii > 0].tolist(), strict=True)]
    return ContactPatch(points, pivots)
