"""The kinematic tree that the solver moves: a skeleton reduced to its moving joints.

Each link is a fixed transform followed by one rotation (a rotation vector) or one translation. Bones that cannot move
are folded into the fixed transforms. A bone with a constraint or partial inheritance becomes a `Rule`: a function of
other bones' matrices, which is the root of a new subtree.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, affine, at_frames
from ..errors import SkeletonError
from . import rotations
from .constraints import RiggedPose
from .coordinates import Coordinates
from .skeleton import Skeleton

_MOST_STRETCH = 1_000_000  # its square must stay well within double precision
_EVEN_SCALE = 1e-5  # imported scales of 1 are off by about 1e-6


class Mount(NamedTuple):
    """A frame attached to a link: the link's matrix times `offset` (F, 4, 4). Link 0 is the world."""

    link: int
    offset: Floats

    def then(self, matrix: Floats) -> "Mount":
        """This mount followed by the transform `matrix`."""
        return Mount(self.link, self.offset @ matrix)


class Link(NamedTuple):
    """One turn or slide, on a mount. `columns` (3,) are the values that make its vector, with -1 for zero."""

    mount: Mount
    columns: Sequence[int] = (-1, -1, -1)
    slides: bool = False
    from_here: bool = False
    """Whether a step turns the link on from where it is, instead of adding to its rotation vector."""


class Rule(NamedTuple):
    """A link whose matrix is `function(frames, *matrices of the inputs)`.

    The function takes matrices (..., F, 4, 4). It is differentiated exactly by a complex step, so it must be
    analytic: no `abs`, and branches on real parts only.
    """

    link: int
    inputs: Sequence[Mount]
    function: Callable[..., Floats]


IDENTITY = Mount(0, np.eye(4)[None])


class Linkage:
    """The links and rules that carry some bones.

    Attributes:
        links: Each after the link that it rides on.
        rules: Each after the rules that it reads.
        mounts: Each needed bone's world matrix.
        rigid: Whether all scales are even, so that every turn moves its bones rigidly.
    """

    def __init__(self, skeleton: Skeleton, coordinates: Coordinates, bones: Sequence[int]) -> None:
        self._skeleton, self._coordinates, self._source = skeleton, coordinates, RiggedPose.of(coordinates.source)
        self._slots = {bone: slot for slot, bone in enumerate(coordinates.bones.tolist())}
        needed = skeleton.needed_for(bones)
        self._check_scales(needed)
        self._bases = dict(zip(needed, self._source.basis(np.array(needed)).swapaxes(0, 1), strict=True))
        linear = [self._source.placement, *self._bases.values(), *(skeleton.bones[b].rest[None] for b in needed)]
        plain = all(skeleton.bones[bone].inherits_fully and not skeleton.bones[bone].constraints for bone in needed)
        self._posed = {} if plain else skeleton.posed(self._source, needed)
        linear += [self._posed[bone] for bone in needed if skeleton.bones[bone].constraints]
        linear += self._source.corrections.values()
        self.rigid = rotations.is_conformal(np.concatenate(linear)[:, :3, :3], _EVEN_SCALE)
        self._before = affine(rotations.to_matrix(coordinates.before))
        self._after = affine(rotations.to_matrix(coordinates.after))
        self._unplace = np.linalg.inv(self._source.placement)
        none = np.zeros(1)  # rules slice their settings on every call, and read no channel
        self._settings = replace(self._source, location=none, rotation=none, scale=none, corrections={})

        self.links, self.rules = [Link(IDENTITY)], list[Rule]()
        self.mounts = {-1: Mount(0, self._source.placement)}
        for bone in needed:
            self.mounts[bone] = self._add_constraints(bone, self._add_bone(bone))
        for bone in self._source.corrections.keys() & self.mounts.keys():
            self.mounts[bone] = self.mounts[bone].then(self._source.corrections[bone])

    def _check_scales(self, needed: list[int]) -> None:
        flat = np.abs(self._source.scale[:, needed]).min((0, 2)) < 1e-9
        if flat.any():
            name = self._skeleton.names[needed[flat.argmax()]]
            raise SkeletonError(f'Bone "{name}" has a scale of zero, so it cannot be posed. Give it some scale.')
        sizes = np.abs(self._source.scale[:, needed])
        if (huge := (sizes.max(2) > _MOST_STRETCH * np.minimum(sizes.min(2), 1)).any(0)).any():
            name = self._skeleton.names[needed[huge.argmax()]]
            raise SkeletonError(f'Bone "{name}" is stretched over {_MOST_STRETCH:,} times. Correct its scale.')
        if (null := (np.abs(self._source.rotation[:, needed]).max(2) < 1e-9).any(0)).any():
            name = self._skeleton.names[needed[null.argmax()]]
            raise SkeletonError(f'The quaternion of bone "{name}" is zero. For no rotation, give (1, 0, 0, 0).')
        if not np.linalg.det(self._source.placement).all():
            raise SkeletonError(
                "The skeleton is placed with a scale of zero, so it cannot be posed. Give it some scale."
            )

    def _add_bone(self, index: int) -> Mount:
        bone, parent = self._skeleton.bones[index], int(self._skeleton.parents[index])
        mount, parent_rest = self.mounts[parent], self._skeleton.rest[parent]
        frame = bone.rest[:3, :3]
        stretch: Floats = np.ones(3)
        if not bone.inherits_fully:
            if mount.link != 0 and not (self.rigid and bone.inherit_rotation):
                basis = self._add_turns(index, self._add_slide(index, IDENTITY), stretch)
                return self._add_rule([mount, basis], partial(self._inherit, index))
            # The parent only moves rigidly, so what the bone inherits stays the same in the parent's frame.
            above = self._posed[parent][:, :3, :3]
            frame, stretch = bone.inherited(above, parent_rest[:3, :3])
            frame = np.linalg.inv(above) @ frame
        along = bone.slide_frame()
        head = self._add_slide(index, mount.then(along))
        if not (bone.inherits_fully and bone.local_location):
            head = head.then(affine(np.linalg.inv(along[:3, :3]) @ frame))
        return self._add_turns(index, head, stretch)

    def _add_constraints(self, index: int, own: Mount) -> Mount:
        if not self._skeleton.bones[index].constraints:
            return own
        inputs = [own, *(self.mounts[bone] for bone in self._skeleton.inputs(index))]
        if all(mount.link == 0 for mount in inputs):
            return Mount(0, self._source.placement @ self._posed[index])
        together = self.rigid and all(mount.link == own.link for mount in inputs)
        if together and all(constraint.rides_along for constraint in self._skeleton.bones[index].constraints):
            before = self._skeleton.placed(index, self._posed, self._bases[index])
            return own.then(np.linalg.inv(before) @ self._posed[index])
        return self._add_rule(inputs, partial(self._constrain, index))

    def _add_slide(self, index: int, mount: Mount) -> Mount:
        if self._skeleton.bones[index].connected:
            return mount
        slot = self._slots.get(index)
        if slot is None or self._coordinates.joints[slot].slide == (None, None, None):
            return mount.then(affine(translation=self._source.location[:, index]))
        return self._add_link(Link(mount, range(6 * slot + 3, 6 * slot + 6), slides=True))

    def _add_turns(self, index: int, mount: Mount, stretch: Floats) -> Mount:
        slot, coordinates = self._slots.get(index), self._coordinates
        if slot is None:
            return mount.then(affine(self._bases[index][:, :3, :3] * stretch[..., None, :]))
        mount, is_ball = mount.then(self._before[:, slot]), bool(coordinates.is_ball[slot])
        for stage in [[0, 1, 2]] if is_ball else coordinates.joints[slot].stages:
            if coordinates.share[slot, stage].any() or coordinates.start[:, slot, stage].any():
                columns = [6 * slot + axis if axis in stage else -1 for axis in range(3)]
                mount = self._add_link(Link(mount, columns, from_here=is_ball))
        return mount.then(affine(self._after[slot, :3, :3] * (self._source.scale[:, index] * stretch)[:, None]))

    def _add_link(self, link: Link) -> Mount:
        self.links.append(link)
        return Mount(len(self.links) - 1, IDENTITY.offset)

    def _add_rule(self, inputs: Sequence[Mount], function: Callable[..., Floats]) -> Mount:
        mount = self._add_link(Link(IDENTITY))
        self.rules.append(Rule(mount.link, inputs, function))
        return mount

    def _constrain(self, index: int, frames: Ints, *matrices: Floats) -> Floats:
        skeleton, settings = self._skeleton, self._settings.at_frames(frames)
        own, *inputs = (at_frames(self._unplace, frames) @ matrix for matrix in matrices)
        posed = dict(zip(skeleton.inputs(index), inputs, strict=True))
        return settings.placement @ skeleton.constrained(index, own, posed, settings)

    def _inherit(self, index: int, frames: Ints, parent: Floats, basis: Floats) -> Floats:
        parent_rest = self._skeleton.rest[self._skeleton.parents[index]]
        posed = self._skeleton.bones[index].posed(at_frames(self._unplace, frames) @ parent, parent_rest, basis)
        return at_frames(self._source.placement, frames) @ posed
