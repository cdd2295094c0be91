"""What a retarget keeps out of the body and out of the floor."""

from dataclasses import replace

import numpy as np

from ..arrays import affine
from ..collision import Collision
from .character import Character

_DIP = 0.02  # of the height: a trunk or head that goes further under the floor may bend to stay out of it
_SQUEEZED = 0.7  # of its radius: an upper arm presses into the flank, and a thigh into the belly
_SOLES = ("foot", "toe")
_AXIAL = ("trunk", "neck", "head")
_RIGID = ("fingers", "thumb", "toe")


def collision_of(target: Character, floor: float, has_contacts: bool) -> Collision | None:
    """The collision of a target in its rough motion, which corrects the overlaps that this has.

    The limbs give way, so that the spine's curve, the gaze and the fingers stay as in the source. With `has_contacts`,
    the feet are left to their soles, since a round capsule stands out below a flat sole.
    """
    capsules, skeleton = target.surface.capsules, target.skeleton
    if not len(capsules):
        return None
    kinds, bones = target.capsule_kinds, capsules.indices(skeleton)
    axial = np.isin(kinds, _AXIAL)
    ends, radii = capsules.placed(target.world[:, bones])
    lies_down = (ends[..., 2] - radii)[:, axial].min(initial=np.inf) < floor - _DIP * target.height
    stiff = _RIGID if lies_down else (*_RIGID, *_AXIAL)
    rigid = {skeleton.names[bone] for part in target.parts if part.kind in stiff for bone in part.members}
    sinkage = np.where(np.isin(kinds, _SOLES)[:, None] & has_contacts, 2 * capsules.radii, 0.0)
    plane = affine(None, np.array([0.0, 0.0, floor]))
    capsules = replace(capsules, radii=capsules.radii * np.where(np.isin(kinds, "upper"), _SQUEEZED, 1)[:, None])
    return Collision(capsules, plane, fix_source=True, sinkage=sinkage, rigid=rigid)
