"""Relations for a shoulder: a polygon of directions for the arm, and a clavicle that follows it."""

from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, apply, dot, norm, unit
from ..errors import SkeletonError
from . import rotations
from .couplings import Differentiable, Relation
from .directions import lean
from .joints import SWING_TWIST, Joint, ranges
from .skeleton import Skeleton

_Y_LAST = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # takes a bone's axes to those of `lean`
_PLAIN_SWING = np.array([[1.0, 0, 0], [0, 0, -1]])  # the Jacobian of `lean` by the angles of a swing-twist joint
_MOST_LEAN = np.radians(175)


def direction_polygon(skeleton: Skeleton, bone: str, directions: ArrayLike) -> list[Relation]:
    """Keeps a bone pointing within a polygon.

    The edges are straight in the bone's swing angles, so a convex polygon is one linear inequality for each edge, as
    in Zhao and Badler. A concave one is a single nonlinear relation.

    Args:
        skeleton: The figure.
        bone: The bone whose Y axis is held.
        directions: (N, 3), the corners in order around the polygon, in the bone's rest axes.
    """
    corners = _corners(bone, np.asarray(directions, float))
    edges = np.roll(corners, -1, 0) - corners
    swing = _swing_of(skeleton.bones[skeleton.index(bone)].joint)
    if (_cross(edges, np.roll(edges, -1, 0)) >= -1e-12).all():
        outsides = [partial(_beyond_edge, *edge) for edge in zip(corners, unit(edges) @ [[0, -1], [1, 0]], strict=True)]
    else:
        outsides = [partial(_beyond_outline, corners, edges)]
    angles = [(bone, axis) for axis in "XYZ"]
    return [Relation(angles, partial(_composed, outside, swing), -np.inf, 0) for outside in outsides]


def shoulder_complex(skeleton: Skeleton, clavicle: str, arm: str, share: float = 0.3) -> list[Relation]:
    """Shoulder rhythm: makes a clavicle swing with its arm. Both swings count from the source pose.

    The clavicle eases off as it nears its own limits, so that it never holds the arm back.

    Args:
        skeleton: The figure.
        clavicle: The bone that follows.
        arm: The bone that leads. Its roll may differ.
        share: How far the clavicle swings for each unit of the arm's own swing.
    """
    if clavicle == arm or not np.isfinite(share):
        raise SkeletonError(f'The shoulder of "{arm}" needs a clavicle that is another bone, and a finite share.')
    bones = [skeleton.index(name) for name in (clavicle, arm)]
    joints = [skeleton.bones[bone].joint for bone in bones]
    own, leading = (
        rotations.rotation_part(skeleton.rest[bone]) @ rotations.to_matrix(joint.sides[0])
        for bone, joint in zip(bones, joints, strict=True)
    )
    factors = share * (own.T @ leading)[::2, ::2]
    angles = [(clavicle, "X"), (clavicle, "Z"), (arm, "X"), (arm, "Z")]
    low, high = (end[::2] for end in ranges(joints[0].turn))
    swinging = [axis for axis in range(2) if joints[0].turn[2 * axis] is not None and low[axis] < high[axis]]
    if not swinging:
        raise SkeletonError(f'The clavicle "{clavicle}" is locked, so it cannot follow "{arm}". Unlock its X or Z.')
    return [_Follows(angles, partial(_lead, factors[axis]), axis=axis, ends=(low, high)) for axis in swinging]


@dataclass(frozen=True, eq=False)
class _Follows(Relation):
    """Makes the clavicle's swing on `axis` follow `function` of the four angles, saturated by tanh at its limits."""

    axis: int = field(kw_only=True)
    ends: tuple[Floats, Floats] = field(kw_only=True)

    def evaluate(self, angles: Floats, source: Floats) -> tuple[Floats, Floats]:
        change = angles - source
        lead, by_angles = self.function(change)
        down, up = self._room(source[:, :2])
        room = np.where(lead < 0, down, up)
        squeezed = np.tanh(lead / room)
        return change[:, self.axis] - room * squeezed, np.eye(4)[self.axis] - (1 - squeezed**2)[:, None] * by_angles

    def _room(self, source: Floats) -> Floats:
        """The free range (2, F) below and above the source: a box that fits inside the swing ellipse."""
        low, high = np.clip(self.ends, -np.pi, np.pi)
        centre = np.where((low > 0) | (high < 0), (low + high) / 2, 0)
        reach = np.array([centre - low, high - centre]) + TINY
        used = norm(np.maximum((centre - source) / reach[0], (source - centre) / reach[1]))
        return np.outer(reach[:, self.axis], (1 - used).clip(0)) * np.sqrt(0.5) + TINY


def _lead(factors: Floats, change: Floats) -> tuple[Floats, Floats]:
    return change[:, 2:] @ factors, np.r_[0, 0, factors]


def _corners(bone: str, directions: Floats) -> Floats:
    """The polygon (N, 2) in swing angles, anticlockwise and with no corner twice."""
    title = f'The polygon of directions of bone "{bone}"'
    if directions.shape[1:] != (3,) or not np.isfinite(directions).all() or not norm(directions).all():
        raise SkeletonError(f"{title} must be directions of shape (N, 3).")
    corners = lean(directions @ _Y_LAST.T)[0]
    corners = corners[norm(corners - np.roll(corners, 1, 0)) > 1e-6]
    if (norm(corners) > _MOST_LEAN).any():
        raise SkeletonError(f"{title} has a corner straight behind the rest direction. Move it to one side.")
    edges = np.roll(corners, -1, 0) - corners
    sides = _cross(edges[:, None], corners - corners[:, None])
    straddles = sides * np.roll(sides, -1, 1) < -1e-12
    if (straddles & straddles.T).any():
        raise SkeletonError(f"{title} crosses itself. List its corners in order around it.")
    area = _cross(corners, edges).sum()
    if abs(area) < 1e-9:
        raise SkeletonError(f"{title} encloses nothing. Give it at least three corners that are not in line.")
    return corners if area > 0 else corners[::-1]


def _swing_of(joint: Joint) -> Differentiable:
    """`_swing` for one joint. All edges ask for the same angles in turn, so the last answer is kept."""
    if joint.order == SWING_TWIST and np.allclose(joint.sides, rotations.IDENTITY):
        return lambda angles: (angles @ _PLAIN_SWING.T, np.broadcast_to(_PLAIN_SWING, (len(angles), 2, 3)))
    remembered = lru_cache(1)(lambda packed: _swing(joint, np.frombuffer(packed).reshape(-1, 3)))
    return lambda angles: remembered(angles.tobytes())


def _swing(joint: Joint, angles: Floats) -> tuple[Floats, Floats]:
    """The swing (F, 2) of the bone's Y axis from rest, and its Jacobian (F, 2, 3) by the joint angles."""
    turned = _Y_LAST @ rotations.to_matrix(joint.rotation(angles))
    swing, by_direction = lean(turned[..., 1])
    return swing, by_direction @ turned @ rotations.skew(np.array([0.0, -1, 0])) @ joint.rates(angles)


def _composed(outer: Differentiable, inner: Differentiable, angles: Floats) -> tuple[Floats, Floats]:
    swing, by_angles = inner(angles)
    value, by_swing = outer(swing)
    return value, apply(by_angles.swapaxes(1, 2), by_swing)


def _beyond_edge(corner: Floats, normal: Floats, swings: Floats) -> tuple[Floats, Floats]:
    return (swings - corner) @ normal, normal


def _beyond_outline(corners: Floats, edges: Floats, swings: Floats) -> tuple[Floats, Floats]:
    """The signed distance (F,) to any simple polygon, and its gradient (F, 2)."""
    rows, arms = np.arange(len(swings)), swings[:, None] - corners
    gaps = arms - (dot(arms, edges) / dot(edges, edges)).clip(0, 1)[..., None] * edges
    nearest = norm(gaps).argmin(1)
    onward = np.roll(arms, -1, 1)
    sign = np.where(np.arctan2(_cross(arms, onward), dot(arms, onward)).sum(1) > np.pi, -1, 1)
    gap, normals = gaps[rows, nearest], unit(edges[nearest]) @ [[0, -1], [1, 0]]
    return sign * norm(gap), np.where(norm(gap)[:, None] > 1e-9, sign[:, None] * unit(gap), normals)


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
