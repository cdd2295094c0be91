"""Anatomical axes: for each bone, a frame that means the same on every skeleton, whatever its rest pose and roll.

Two paired bones are in the same pose when their anatomical axes coincide in the world. X is always an axis of bending.

| Bones | X | Y |
|---|---|---|
| Trunk, neck, head, tail and clavicles | The body's left, as it stands | Its back |
| A limb's segments | The axis of the knee or elbow | Along the segment |
| Feet and paws | Their left, as they stand | From the toes to the heel, level |
| Hands and fingers | Normal to the palm | Along the bone |
"""

import numpy as np

from ..anatomy.body import LEG
from ..anatomy.bone_map import BoneMap, LimbMap
from ..anatomy.stance import Stance, across
from ..arrays import Floats, cross, dot, norm, unit
from ..figure.analytic import shortest_turn
from ..figure.rotations import rotation_part

_MOST_ASKEW = np.radians(40)
_INSTEP = np.radians(25)  # the usual slope from the ankle to the ball of a flat foot
_FEWEST_KNUCKLES = 3  # that show the plane of a palm


def anatomical_axes(stance: Stance, bones: BoneMap) -> Floats:
    """Each bone's anatomical axes (B, 3, 3) in its own. A bone with no role takes the frame of its parent."""
    shape = stance.shape
    frames = {} if stance.pose == shape.REST else _trunk_frames(stance, bones)
    for limb in bones.limbs:
        frames |= _limb_frames(stance, limb)
    body, axes = frame(stance.left, -stance.forward), np.tile(np.eye(3), (len(shape.skeleton), 1, 1))
    for bone, own in enumerate(rotation_part(shape.world[stance.pose])):
        names = map(shape.name, shape.lineage(bone))
        axes[bone] = own.T @ next((frames[name] for name in names if name in frames), body)
    return axes


def frame(x: Floats, y: Floats) -> Floats:
    """The rotation (3, 3) whose Y axis is along `y` and whose X axis is nearest to `x`."""
    y = unit(y)
    x = across(x, y)
    return np.stack([x, y, cross(x, y)], -1)


def _trunk_frames(stance: Stance, bones: BoneMap) -> dict[str, Floats]:
    """For a pose from the clip, in which the trunk may be twisted or bent aside.

    Where the rest pose does not stand, each bone's left is one of its own axes, or one of the skeleton's at rest.
    """
    shape, frames = stance.shape, {}
    for name in filter(None, (bones.pelvis, *bones.spine, *bones.neck, bones.head)):
        turns = shape.turns(shape.index(name))
        axes = np.hstack([turns[stance.pose] @ turns[shape.REST].T, turns[stance.pose]])
        along = stance.left @ axes
        left = (axes * np.sign(along))[:, np.abs(along).argmax()]
        left = left if np.abs(along).max() > np.cos(_MOST_ASKEW) else stance.left
        frames[name] = frame(left, cross(stance.trunk if stance.upright else stance.up, left))
    return frames


def _limb_frames(stance: Stance, bones: LimbMap) -> dict[str, Floats]:
    limb, heads, index = bones.limb, stance.heads, stance.shape.index
    above, below = unit(np.diff(stance.joints(limb)[:, stance.pose], axis=0))
    hinge = stance.hinge(limb)[0] * (-1 if limb.flipped else 1)
    if limb.kind == LEG:  # the same axes if the knee bends backwards
        hinge = hinge * np.copysign(1, dot(hinge, stance.left))
    frames = {limb.upper: frame(hinge, above), limb.lower: frame(hinge, below)}
    if not limb.end:
        return frames
    if limb.kind != LEG:
        return frames | _hand_frames(stance, bones, below)
    toes = heads[index(limb.toe)] - heads[index(limb.end)] if limb.toe else stance.forward
    if limb.on_toes and limb.toe:
        return frames | {limb.end: frame(hinge, toes), limb.toe: frame(stance.left, -stance.forward)}
    if limb.toe and stance.pose != stance.shape.REST:  # the foot need not be flat in a pose from the clip
        foot = frame(hinge, -toes)
        return frames | {limb.end: frame(foot[:, 0], foot[:, 1] - np.tan(_INSTEP) * foot[:, 2])}
    ahead = across(toes, stance.up) if dot(unit(toes), stance.forward) > 0.3 else stance.forward
    return frames | {limb.end: frame(cross(stance.up, ahead), -ahead)}


def _hand_frames(stance: Stance, bones: LimbMap, forearm: Floats) -> dict[str, Floats]:
    """Without knuckles to go by, the standing hand is taken to be straight, with its thumb forwards."""
    shape, heads = stance.shape, stance.heads
    knuckles = heads[[shape.index(chain[0]) for name, chain in bones.fingers.items() if name != "thumb"]]
    along, thumb = forearm, stance.forward + stance.up * max(float(dot(forearm, stance.forward)), 0)
    has_palm = len(knuckles) >= _FEWEST_KNUCKLES
    if has_palm:
        along, thumb = unit(knuckles.mean(0) - heads[shape.index(bones.limb.end)]), knuckles[0] - knuckles[-1]
    frames = {bones.limb.end: frame(cross(along, thumb), along)}
    for chain in bones.fingers.values() if has_palm else ():
        previous = frames[bones.limb.end]
        for bone in map(shape.index, chain):
            ahead = heads[shape.chain(bone)[:2][-1]] - heads[bone]
            if norm(ahead) > 0:  # a last bone with no end marker goes straight on
                previous = shortest_turn(previous[:, 1], unit(ahead)) @ previous
            frames[shape.name(bone)] = previous
    return frames
