"""What a retarget keeps out of the body and out of the floor."""

import numpy as np

from ..arrays import affine
from ..collision import Collision
from .character import Character

# As shares of the height. On a person, flesh may overlap flesh by 8 mm and a hand by 4 mm, and two hands just touch.
_MARGIN, _SOFT, _HARD = 0.003, 0.0038, 0.0015
_HORIZON = 0.01  # a penalty needs no warning of an overlap, and each near pair costs time
_FLESH = ("trunk", "girdle", "neck", "upper", "lower")
_SOLES = ("foot", "toe")
_RIGID = ("fingers", "thumb", "toe")


def collision_of(target: Character, floor: float, has_contacts: bool) -> Collision | None:
    """The collision of a target, which corrects the overlaps of its rough motion. Fingers and toes keep their pose.

    With `has_contacts`, the feet are left to their soles, since a round capsule stands out below a flat sole.
    """
    capsules, names, height = target.surface.capsules, target.skeleton.names, target.stance.height
    if not len(capsules):
        return None
    kinds, body = target.capsule_kinds, target.stance.body
    trunk = target.skeleton.lineage(target.skeleton.index(body.head)) if body.head else ()
    return Collision(
        capsules,
        affine(None, np.array([0.0, 0.0, floor])),
        fix_source=True,
        margin=_MARGIN * height,
        sinkage=np.where(np.isin(kinds, _SOLES)[:, None] & has_contacts, 2 * capsules.radii, 0.0),
        squeeze=height * np.where(np.isin(kinds, _FLESH), _SOFT, _HARD),
        horizon=_HORIZON,
        rigid={names[bone] for part in target.parts if part.kind in _RIGID for bone in part.members},
        creases=[*(limb.upper for limb in body.legs), *(names[bone] for bone in trunk)],
    )
