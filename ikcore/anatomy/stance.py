"""A body's standing pose, its up and forward directions, and the axes of its knees and elbows."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ..arrays import TINY, Floats, apply, cross, dot, norm, transposed, unit
from ..errors import SkeletonError
from ..figure import rotations
from ..figure.pose import Pose
from . import names
from .body import LEFT, LEG, RIGHT, Body, Limb, loose_links
from .shape import NONE, Shape, angle_between

_UP, _FORWARD = np.array([0.0, 0.0, 1.0]), np.array([0.0, -1.0, 0.0])  # Blender's custom, when nothing else tells
_NEVER_AT_REST = np.radians(50)  # a spine joint that is mostly this far from rest shows that the rest pose is not one
_FOLDED = np.radians(40)  # so do legs that are within this angle of the trunk's direction
_UPRIGHT, _STRAIGHT_UP = np.radians(135), np.radians(160)  # between the legs and the trunk
_NEARLY_UP, _ON_AXIS = np.radians(17), np.radians(5)  # how far up and left may be from the skeleton's axes, to snap
_CLEAR_BEND = np.radians(10)
_ANKLE_TO_SKULL = 0.85  # of a person's height


class Stance:
    """A body in a standing pose: its rest pose, or a pose from its clip if the rest pose does not stand.

    Attributes:
        shape: As given, but with a foot or hand that hangs from a root moved under its shin or forearm.
        spine: The bones between the pelvis and the limbs.
        pose: The index of the standing pose among the shape's poses.
        heads: (B, 3), the joints in that pose.
        stands: False if no pose stands, so that the directions are guesses.
        is_level: Whether the trunk is at an angle to the legs in that pose.
        upright: Whether the body is built to carry its trunk over its legs, as a person's is.
        trunk, up, forward, left: Unit directions (3,) in that pose. `trunk` leads from the hips to the shoulders.
        facing_is_guessed: Whether nothing shows which side is the front.

    Raises:
        SkeletonError: The bones of a limb are not one chain.
    """

    def __init__(self, shape: Shape, body: Body, pose: int | None = None) -> None:
        """`pose` overrides the choice of the standing pose."""
        loose = loose_links(shape.outline.parents, body.limbs)
        self.shape = shape.reparented({shape.index(bone): shape.index(above) for bone, above in loose.items()})
        self.body = body
        for limb in body.limbs:
            self._check(limb)
        self._hind = [limb for limb in body.limbs if not limb.front]
        self._front = [limb for limb in body.limbs if limb.front][:2]
        self.spine = self._spine()
        self.has_many_legs = sum(limb.kind == LEG for limb in body.limbs) > 4
        trunk, legs = self._trunk(), self._legs()
        opening = angle_between(trunk, legs) if trunk.any() and legs.any() else np.full(len(legs), np.pi)
        self.pose = self._standing_pose(opening) if pose is None else pose
        self.heads = self.shape.heads[self.pose]
        self.stands = bool(opening[self.pose] > _FOLDED)
        self.is_level = self.has_many_legs or bool(self.stands and opening[self.pose] <= _UPRIGHT)
        sits = self.pose != shape.REST and all(limb.kind != LEG for limb in self._front)
        self.upright = sits or not self.is_level
        self.trunk = trunk[self.pose] if trunk.any() else -legs[self.pose] if legs.any() else _UP
        on_legs = not self.upright or opening[self.pose] > _UPRIGHT
        self.up = self._snapped(unit(self.trunk * self.upright - legs[self.pose] * on_legs))
        self.forward, self.facing_is_guessed = self._facing() if self.upright else (across(self.trunk, self.up), False)
        self.left = cross(self.up, self.forward)

    def standing(self) -> Pose:
        """The standing pose as one frame of `shape.skeleton`."""
        return self.shape.poses[self.pose]

    def mirrored(self, vectors: Floats) -> Floats:
        """Vectors (..., 3) reflected from one side of the body to the other."""
        return vectors - 2 * (vectors @ self.left)[..., None] * self.left

    def joints(self, limb: Limb) -> Floats:
        """A limb's shoulder, elbow and wrist in each of the shape's poses: (3, P, 3)."""
        shape = self.shape
        upper, lower, end = (shape.index(name) for name in (limb.upper, limb.lower, limb.end))
        wrist = shape.tails(lower) if end == NONE else shape.heads[:, end]
        return np.stack([shape.heads[:, upper], shape.heads[:, lower], wrist])

    def carried(self, bone: int) -> Floats:
        """A bone's rest axes as its parent carries them in each of the shape's poses, (P, 3, 3)."""
        return self.shape.turns(bone) @ transposed(rotations.to_matrix(self.shape.poses.rotation[:, bone]))

    def anchor(self, limb: Limb) -> int:
        """The bone of the trunk that carries a limb."""
        shape, upper = self.shape, self.shape.index(limb.upper)
        others = [shape.meeting(upper, shape.index(other.upper)) for other in self.body.limbs if other != limb]
        if limb.front and len(self._front) == 1:
            others.append(shape.meeting(shape.parents.get(upper, NONE), shape.index(self.body.head)))
        return next((bone for bone in shape.lineage(upper) if bone in others), NONE)

    def hinge(self, limb: Limb) -> tuple[Floats, float]:
        """The axis (3,) about which a knee or elbow folds, and how far it is bent, both in this stance.

        The clip decides if it bends the joint; else the stance if that is clearly bent; else the way the
        creature faces. `flipped` is left to the caller.
        """
        carried = self.carried(self.shape.index(limb.lower))
        to_stance = carried[self.pose] @ transposed(carried)
        above, below = unit(apply(to_stance, np.diff(self.joints(limb), axis=0)))
        normals, bends = cross(above, below), angle_between(above, below)
        normal, bend, axis = normals[self.pose], bends[self.pose], self._usual_axis(limb)
        telling = (bends > _CLEAR_BEND) & (angle_between(below, below[self.pose]) > _CLEAR_BEND / 2)
        telling[: self.shape.FRAMES.start] = False
        if telling.any():
            axis = (normals * bends[:, None])[telling].sum(0)
        elif bend > _CLEAR_BEND or (bend > _CLEAR_BEND / 10 and angle_between(normal, axis) < np.radians(30)):
            axis = normal
        axis = across(axis, below[self.pose])
        return axis, float(np.arctan2(dot(normal, axis), dot(above[self.pose], below[self.pose])))

    @cached_property
    def height(self) -> float:
        """About how tall the creature stands, in the skeleton's units; for anything else, its size."""
        if self.body.kind == "OTHER" or not self._hind:
            return self.shape.skeleton.size
        head = self.shape.index(self.body.head)
        if not self.upright or head == NONE:
            return float(np.ptp(self.heads[list(self.shape.parents)] @ self.up))
        leg = norm(np.diff(self.joints(self._hind[0])[:, self.pose], axis=0)).sum()
        return float(leg + norm(self.heads[head] - self._middle(self._hind)[self.pose])) / _ANKLE_TO_SKULL

    def _check(self, limb: Limb) -> None:
        shape = self.shape
        if not (limb.upper and limb.lower):
            raise SkeletonError(
                f'The limb of "{limb.upper or limb.lower or limb.end}" needs an upper and a lower bone.'
            )
        chain = [name for name in (limb.upper, limb.lower, limb.end, limb.toe) if name]
        for above, name in pairwise(chain):
            if above == name or shape.index(above) not in shape.lineage(shape.index(name)):
                raise SkeletonError(f'Bone "{name}" does not hang from "{above}". Choose the bones of one limb.')
        if not norm(np.diff(self.joints(limb)[:, shape.REST], axis=0)).all():
            raise SkeletonError(f'The limb of "{limb.upper}" has a segment of no length. Choose other bones.')

    def _spine(self) -> list[int]:
        shape, pelvis = self.shape, self.shape.index(self.body.pelvis)
        above = set(shape.lineage(pelvis))
        lines = (reversed(list(shape.lineage(self.anchor(limb)))) for limb in self.body.limbs)
        return list(dict.fromkeys(bone for line in lines for bone in line if bone not in above))

    def _standing_pose(self, opening: Floats) -> int:
        """Chooses among the shape's poses, given the angle (P,) between the trunk and the legs in each."""
        shape = self.shape
        from_rest = norm(rotations.to_vector(shape.poses.rotation[shape.FRAMES][:, self.spine]))
        if opening[shape.REST] > _FOLDED and not ((from_rest > _NEVER_AT_REST).mean(0) > 0.8).any():
            return shape.REST
        straightest = shape.FRAMES.start + int(opening[shape.FRAMES].argmax())
        is_biped = all(limb.kind != LEG for limb in self._front)
        sits_mostly = is_biped and opening[shape.MEAN] < _UPRIGHT and opening[straightest] > _STRAIGHT_UP
        return straightest if sits_mostly else shape.MEAN

    def _snapped(self, up: Floats) -> Floats:
        """The skeleton's nearest axis, if the body was modelled along the axes. Its joints only approximate that."""
        pair = self._pair()
        if self.pose != self.shape.REST or len(pair) < 2:
            return up
        sideways = unit(self.joints(pair[0])[0, self.pose] - self.joints(pair[1])[0, self.pose])
        is_aligned = np.abs(up).max() > np.cos(_NEARLY_UP) and np.abs(sideways).max() > np.cos(_ON_AXIS)
        return np.sign(up) * np.eye(3)[np.abs(up).argmax()] if is_aligned else up

    def _pair(self) -> list[Limb]:
        """The two limbs whose sockets give the sideways direction."""
        return self._hind[:2] if len(self._hind) > 1 else self._front

    def _middle(self, limbs: list[Limb]) -> Floats:
        middle: Floats = np.mean([self.joints(limb)[0] for limb in limbs], 0)
        return middle

    def _trunk(self) -> Floats:
        """The trunk's direction in each pose, or zeros."""
        shape, head = self.shape, self.shape.index(self.body.head)
        if self._hind and len(self._front) > 1:
            return unit(self._middle(self._front) - self._middle(self._hind))
        if self._hind and head != NONE:
            return unit(shape.heads[:, head] - self._middle(self._hind))
        if self._front and self.spine:
            return unit(self._middle(self._front) - shape.heads[:, self.spine[0]])
        return np.zeros((len(shape.poses), 3))

    def _legs(self) -> Floats:
        """The hind legs' direction in each pose, or zeros."""
        if self.has_many_legs:
            return -self._ground_normal()
        total = np.zeros((len(self.shape.poses), 3))
        for limb in self._hind:
            hip, _, ankle = self.joints(limb)
            total += (self.shape.heads[:, self.shape.index(limb.toe)] if limb.on_toes and limb.toe else ankle) - hip
        return unit(total)

    def _ground_normal(self) -> Floats:
        """The upward normal (P, 3) of the least-squares plane through the tips of all legs."""
        shape, legs = self.shape, self.body.legs
        ends = [
            shape.heads[:, shape.chain(shape.index(leg.end))[-1]] if leg.end else self.joints(leg)[2] for leg in legs
        ]
        tips = np.stack(ends, 1)
        normals = np.linalg.svd(tips - tips.mean(1, keepdims=True))[2][:, -1]
        return normals * np.copysign(1, dot(normals, self._middle(legs) - tips.mean(1)))[:, None]

    def _facing(self) -> tuple[Floats, bool]:
        """The direction normal to the hips that the toes, knees, elbows and names favour, and whether it is a guess."""
        pair = self._pair()
        if len(pair) < 2:
            toes = sum((self._toes(limb) for limb in self._hind), np.zeros(3))
            return across(toes + 1e-3 * _FORWARD, self.up), False
        sideways = self.joints(pair[0])[0] - self.joints(pair[1])[0]
        forward = across(cross(sideways[self.pose], self.up), self.up)
        named = [{LEFT: 1, RIGHT: -1}.get(names.side(limb.upper), 0) for limb in pair]
        votes = 0.1 * dot(forward, _FORWARD) + 1.25 * (named[0] - named[1])
        for limb in self.body.limbs:
            above, below = unit(np.diff(self.joints(limb), axis=0))
            folds = dot(cross(above, below), unit(sideways))[self.shape.FRAMES].mean()
            bulges = dot(above - below, forward)[self.pose]
            votes += np.clip((folds + bulges) / _CLEAR_BEND, -1, 1) * (-0.3 if limb.front else 1)
            votes += 0 if limb.front else dot(self._toes(limb), forward) * (3 if limb.toe else 1)
        return forward if votes >= 0 else -forward, bool(abs(votes) < 0.5)

    def _toes(self, limb: Limb) -> Floats:
        """Where a foot points."""
        end, toe = self.shape.index(limb.end), self.shape.index(limb.toe)
        if end == NONE:
            return np.zeros(3)
        return unit((self.shape.tails(end)[self.pose] if toe == NONE else self.heads[toe]) - self.heads[end])

    def _usual_axis(self, limb: Limb) -> Floats:
        """Knees point forwards and elbows backwards; an arm that is held out in front folds upwards."""
        shoulder, elbow, _ = self.joints(limb)[:, self.pose]
        along = unit(elbow - shoulder)
        folds_to = -self.forward if limb.kind == LEG and not limb.front else self.forward
        return unit(cross(along, folds_to if abs(dot(along, folds_to)) < 0.9 else self.up))


def across(vector: Floats, direction: Floats) -> Floats:
    """The unit vector (3,) at right angles to a unit `direction` that is nearest to `vector`, or else any."""
    rest = vector - direction * dot(vector, direction)
    return unit(
        rest if norm(rest) > 1e-6 * norm(vector) + TINY else cross(direction, np.eye(3)[abs(direction).argmin()])
    )
