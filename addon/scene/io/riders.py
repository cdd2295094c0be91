"""Bones that ride along with another without being its child, such as a game rig's `ik_foot_l` or a held prop.

They are found from the motion alone: a rider keeps its place in another bone's frame throughout the source, and the
solve, which knows nothing of this, has left it behind.
"""

from dataclasses import replace

import numpy as np

from ...core import Flags, Floats, ikcore
from .formats.take import Motion

norm = ikcore.arrays.norm

# Distances are in sizes of the skeleton.
TOGETHER = 3e-3  # how far a rider may drift, since engines compress their curves
SLIDING = 3e-2  # how far a bone must move within its parent to count as not attached to it
LEFT_BEHIND = 1e-5
SAME_ROTATION = 0.02  # radians
FRAMES_COMPARED = 64


def carry_riders(before: Motion, after: Motion) -> Motion:
    """`after`, with each rider given the same correction as the bone that it follows."""
    edited = after.changed_bones(before)
    if not edited.any():
        return after
    below = _subtrees(before.parents)
    basis, world = after.basis.copy(), after.world.copy()
    for rider, (leader, turns) in _find_riders(before, after, edited, below).items():
        wanted = world[:, leader] @ np.linalg.pinv(before.world[:, leader]) @ before.world[:, rider]
        if not turns:
            wanted[:, :3, :3] = world[:, rider, :3, :3]
        if norm((wanted - world[:, rider])[:, :3, 3]).max() > LEFT_BEHIND * before.size:
            inverse = np.linalg.inv(world[:, rider])
            basis[:, rider] = basis[:, rider] @ inverse @ wanted
            world[:, below[rider]] = (wanted @ inverse)[:, None] @ world[:, below[rider]]
    return replace(after, basis=basis, world=world)


def _subtrees(parents: list[int]) -> Flags:
    """(B, B): row b marks bone b and its descendants."""
    below = np.eye(len(parents), dtype=bool)
    for bone in reversed(range(len(parents))):
        if parents[bone] >= 0:
            below[parents[bone]] |= below[bone]
    return below


def _find_riders(before: Motion, after: Motion, edited: Flags, below: Flags) -> dict[int, tuple[int, bool]]:
    """Each rider, parents first, with its leader and whether it follows the leader's rotation too."""
    size, count = before.size, len(before.world)
    corrected = norm((after.world - before.world)[..., :3, 3]).argmax(axis=0)  # each bone's largest correction
    frames = np.union1d(np.linspace(0, count - 1, FRAMES_COMPARED).astype(int), corrected)
    old, new = _rigid(before.world[frames], size), _rigid(after.world[frames], size)
    from_old, from_new = np.linalg.inv(old), np.linalg.inv(new)
    sliding = _sliding(old, from_old, before.parents)
    # Following is symmetric. Of two bones the leader is the one that was solved, else the one that is attached to its
    # parent, else the one further down a chain.
    rank = (2 * edited + ~sliding) * (len(edited) + 1) + below.sum(axis=0)
    visible = np.abs(np.linalg.det(before.world[..., :3, :3])).min(axis=0) > 0  # scale 0 hides a bone

    follows = np.zeros_like(below)
    for bone in np.flatnonzero(visible & ~(below & edited).any(axis=1)):
        place = (from_old @ old[:, bone, None, :, 3:])[..., :3, 0]  # (F, B, 3), in every bone's frame
        parted = norm((from_new @ new[:, bone, None, :, 3:])[..., :3, 0] - place).max(axis=0) > LEFT_BEHIND
        together = norm(place - place.mean(axis=0) if sliding[bone] else place).max(axis=0) < TOGETHER
        follows[bone] = together & parted & (rank > rank[bone]) & visible & ~below[bone]
    follows[:, below[follows.any(axis=1)].any(axis=0)] = False  # what is carried leads nothing

    riders = {}
    for bone in np.flatnonzero(follows.any(axis=1)):
        leaders = np.flatnonzero(follows[bone])
        relative = from_old[:, leaders] @ old[:, bone, None]
        turns = np.ptp(relative[..., :3, :3], axis=0).max(axis=(1, 2)) < SAME_ROTATION
        best = np.lexsort((norm(relative[0, :, :3, 3]), ~turns))[0]
        riders[int(bone)] = int(leaders[best]), bool(turns[best])
    return riders


def _rigid(world: Floats, size: float) -> Floats:
    return ikcore.arrays.affine(ikcore.figure.rotations.rotation_part(world), world[..., :3, 3] / size)


def _sliding(world: Floats, inverse: Floats, parents: list[int]) -> Flags:
    """Which bones move within their parent, or sit on the head of one that does."""
    sliding = np.zeros(len(parents), bool)
    for bone, parent in enumerate(parents):
        place = (inverse[:, parent] @ world[:, bone] if parent >= 0 else world[:, bone])[:, :3, 3]
        on_parent = parent >= 0 and norm(place).max() < TOGETHER
        sliding[bone] = sliding[parent] if on_parent else norm(np.ptp(place, axis=0)) > SLIDING
    return sliding
