"""Which way a creature faces, and how its knees and elbows bend."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ..arrays import TINY, Floats, apply, cross, dot, norm, transposed, unit
from ..errors import SkeletonError
from ..figure import rotations
from . import hints
from .body import LEFT, LEG, RIGHT, Body, Limb
from .shape import NONE, Shape, angle_between

_UP, _FORWARD = np.array([0.0, 0.0, 1.0]), np.array([0.0, -1.0, 0.0])  # Blender's custom, when nothing else tells
_NEVER_AT_REST = np.radians(50)  # a spine joint that is mostly this far from rest shows a rest pose that is no pose
_UPRIGHT = np.radians(135)  # between the legs and the trunk
_CLEAR_BEND = np.radians(10)
_ANKLE_TO_SKULL = 0.85  # of a person's height


class Stance:
    """A body standing at ease: in its rest pose, or in its clip's mean pose if the rest pose does not stand.

    Attributes:
        spine: The bones between the pelvis and the limbs.
        pose: Which of the shape's poses stands.
        heads: (B, 3), the joints in that pose.
        upright: Whether the trunk stands over the legs, as a person's does.
        trunk, up, forward, left: Unit directions (3,) in that pose. `trunk` leads from the hips to the shoulders.
    """

    def __init__(self, shape: Shape, body: Body) -> None:
        self.shape, self.body = shape, body
        for limb in body.limbs:
            self._check(limb)
        self.spine = self._spine()
        from_rest = norm(rotations.to_vector(shape.poses.rotation[shape.FRAMES][:, self.spine]))
        self.pose = shape.MEAN if ((from_rest > _NEVER_AT_REST).mean(0) > 0.8).any() else shape.REST
        self.heads = shape.heads[self.pose]
        self._hind = [limb for limb in body.limbs if not limb.front]
        self._front = [limb for limb in body.limbs if limb.front]
        trunk, legs = self._trunk(), self._legs()
        self.trunk = trunk[self.pose] if trunk.any() else -legs[self.pose] if legs.any() else _UP
        self.upright = not legs.any() or bool(angle_between(self.trunk, legs[self.pose]) > _UPRIGHT)
        self.up = unit(self.trunk * self.upright - legs[self.pose])
        self.forward = self._facing() if self.upright else across(self.trunk, self.up)
        self.left = cross(self.up, self.forward)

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
        names = [name for name in (limb.upper, limb.lower, limb.end, limb.toe) if name]
        for above, name in pairwise(names):
            if above == name or shape.index(above) not in shape.lineage(shape.index(name)):
                raise SkeletonError(f'Bone "{name}" does not hang from "{above}". Choose the bones of one limb.')
        if not norm(np.diff(self.joints(limb)[:, shape.REST], axis=0)).all():
            raise SkeletonError(f'The limb of "{limb.upper}" has a segment of no length. Choose other bones.')

    def _spine(self) -> list[int]:
        shape, pelvis = self.shape, self.shape.index(self.body.pelvis)
        above = set(shape.lineage(pelvis))
        lines = (reversed(list(shape.lineage(self.anchor(limb)))) for limb in self.body.limbs)
        return list(dict.fromkeys(bone for line in lines for bone in line if bone not in above))

    def _middle(self, limbs: list[Limb]) -> Floats:
        middle: Floats = np.mean([self.joints(limb)[0] for limb in limbs], 0)
        return middle

    def _trunk(self) -> Floats:
        """The trunk's direction in each pose, or zeros."""
        shape, head = self.shape, self.shape.index(self.body.head)
        if self._hind and self._front:
            return unit(self._middle(self._front) - self._middle(self._hind))
        if self._hind and head != NONE:
            return unit(shape.heads[:, head] - self._middle(self._hind))
        if self._front and self.spine:
            return unit(self._middle(self._front) - shape.heads[:, self.spine[0]])
        return np.zeros((len(shape.poses), 3))

    def _legs(self) -> Floats:
        """The hind legs' direction in each pose, or zeros."""
        total = np.zeros((len(self.shape.poses), 3))
        for limb in self._hind:
            hip, _, ankle = self.joints(limb)
            total += (self.shape.heads[:, self.shape.index(limb.toe)] if limb.on_toes and limb.toe else ankle) - hip
        return unit(total)

    def _facing(self) -> Floats:
        """Square to the hips, towards the side for which the toes, knees, elbows and names vote."""
        pair = self._hind if len(self._hind) > 1 else self._front
        if len(pair) < 2:
            toes = sum((self._toes(limb) for limb in self._hind), np.zeros(3))
            return across(toes + 1e-3 * _FORWARD, self.up)
        sideways = self.joints(pair[0])[0] - self.joints(pair[1])[0]
        forward = across(cross(sideways[self.pose], self.up), self.up)
        named = [{LEFT: 1, RIGHT: -1}.get(hints.side(limb.upper), 0) for limb in pair]
        votes = 0.1 * dot(forward, _FORWARD) + 0.5 * (named[0] - named[1])
        for limb in self.body.limbs:
            above, below = unit(np.diff(self.joints(limb), axis=0))
            folds = dot(cross(above, below), unit(sideways))[self.shape.FRAMES].mean()
            bulges = dot(above - below, forward)[self.pose]
            votes += np.clip((folds + bulges) / _CLEAR_BEND, -1, 1) * (-0.3 if limb.front else 1)
            votes += 0 if limb.front else dot(self._toes(limb), forward) * (3 if limb.toe else 1)
        return forward if votes >= 0 else -forward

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
