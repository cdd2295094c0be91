"""Joint limits that are no bound on one value. Each is a residual of joint values, with its Jacobian."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, at_frames, dot, norm
from ..errors import SkeletonError
from .couplings import Relation
from .joints import SWING_TWIST, Joint, ranges

_THINNEST = 1e-6
WIDEST = np.pi - 1e-3  # beyond half a turn the swing's quaternion changes sign, and with it the side that binds


class Limit(Protocol):
    """K rows that must be zero or, where `one_sided` (K,), at most zero. Each reads the values in `columns` (K, n)."""

    columns: Ints
    one_sided: Flags

    def measure(self, values: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """The rows (F, K) and their derivatives (F, K, n), given the values (F, K, n)."""
        ...


class SwingEllipses:
    """Blender's swing rule, for many joints at once.

    The X and Z parts of the swing's quaternion stay within four quarter ellipses, whose half axes are the sines of
    half of each end. The centre is the rest pose, or the middle of a range that leaves the rest pose out.
    """

    def __init__(self, joints: Sequence[Joint], columns: Ints) -> None:
        self.columns, self.one_sided = columns, np.ones(len(joints), bool)
        low, high = np.array([ranges(joint.turn) for joint in joints])[..., ::2].swapaxes(0, 1)
        ends = np.sin(np.stack([low, high]).clip(-np.pi, np.pi) / 2)
        self.centre = np.where((low > 0) | (high < 0), ends.mean(0), 0)
        reach = np.abs(ends - self.centre)
        # A side without an end does not bind, and a side without width is held by the plain range.
        self.tightness = np.where(np.isfinite([low, high]) & (reach > _THINNEST), 1 / (reach + TINY), 0)
        self.scale = 2 / self.tightness.max((0, 2)).clip(1, None)  # makes the rows about radians

    @staticmethod
    def applies_to(joint: Joint) -> bool:
        """Whether a joint swings both ways within a limit."""
        x, _, z = joint.turn
        return joint.order == SWING_TWIST and x is not None and z is not None and (x.limited or z.limited)

    def measure(self, values: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """See `Limit`. The values are the swings (F, K, 2)."""
        angle, factor, outward, tightness = self._placed(values)
        radius = norm(outward * tightness)
        by_sine = outward * tightness**2 * (self.scale / (radius + TINY))[..., None]
        bend = (np.cos(angle / 2) / 2 - factor) / angle**2
        return (radius - 1) * self.scale, factor * by_sine + bend * dot(by_sine, values)[..., None] * values

    def curvature(self, swings: Floats) -> Floats:
        """About each row's second derivative (F, K, 2) by each swing, along the edge."""
        _, factor, outward, tightness = self._placed(swings)
        tightness = np.where(np.abs(outward) < 0.05, self.tightness.max(0), tightness)  # the next quarter is near
        return self.scale[:, None] * (factor * tightness) ** 2

    def pulled_in(self, swings: Floats) -> Floats:
        """The legal swings (F, K, 2) that are about nearest to these."""
        angle, _, outward, tightness = self._placed(swings)
        if angle.max() > WIDEST:
            return self.pulled_in(swings * np.minimum(0.999999 * WIDEST / angle, 1))
        outside = norm(outward * tightness) > 1 + 1e-12
        if not outside.any():
            return swings
        outward, squares = outward[outside], tightness[outside] ** 2
        # The nearest point is outward / (1 + t tightness^2) for some t. On 1 / radius, Newton's method is fast.
        shrink = np.ones_like(outward)
        for _ in range(2):
            parts = squares * (outward / shrink) ** 2
            square = parts.sum(1, keepdims=True)
            shrink += squares * (square * (np.sqrt(square) - 1) / (parts * squares / shrink).sum(1, keepdims=True))
        outward /= shrink
        sines = self.centre[np.nonzero(outside)[1]] + outward / np.sqrt(dot(outward**2, squares))[:, None]
        sine = norm(sines)[..., None] + TINY
        swings = swings.copy()
        swings[outside] = sines * (2 * np.arcsin(np.minimum(sine, 1)) / sine)
        return swings

    def _placed(self, swings: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        angle = np.maximum(norm(swings), 1e-6)[..., None]
        factor = np.sin(angle / 2) / angle
        outward = swings * factor - self.centre
        return angle, factor, outward, np.where(outward < 0, self.tightness[0], self.tightness[1])


class SecondRanges:
    """The ranges of `joint.also`, as rows over the three angles of `joint` itself."""

    def __init__(self, joint: Joint, also: Joint, columns: Ints, source: Floats) -> None:
        self._joint, self._also = joint, also
        locked, kept = [axis is None for axis in also.turn], also.angles(joint.rotation(source))
        low, high = (np.where(locked, kept, end) for end in ranges(also.turn))
        self._ends = np.concatenate([-low, high], 1)
        self._bounded = np.flatnonzero(np.isfinite(self._ends[0]))
        self._ellipse = SwingEllipses([also], columns) if SwingEllipses.applies_to(also) else None
        count = len(self._bounded) + (self._ellipse is not None)
        self.columns, self.one_sided = np.tile(columns, (count, 1)), np.ones(count, bool)

    def measure(self, values: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """See `Limit`."""
        own = values[:, 0]
        angles = self._also.angles(self._joint.rotation(own))
        by_own = np.linalg.pinv(self._also.rates(angles)) @ self._joint.rates(own)
        rows = (np.concatenate([-angles, angles], 1) - at_frames(self._ends, frames))[:, self._bounded]
        derivative = np.concatenate([-by_own, by_own], 1)[:, self._bounded]
        if self._ellipse is None:
            return rows, derivative
        row, by_swing = self._ellipse.measure(angles[:, None, ::2], frames)
        return np.concatenate([rows, row], 1), np.concatenate([derivative, by_swing @ by_own[:, ::2]], 1)


class RelationRows:
    """A `Relation` as one equation, or as a row for each end of its range."""

    def __init__(self, relation: Relation, columns: Ints, source: Floats) -> None:
        self._relation, self._source = relation, source
        is_range = relation.low < relation.high
        sides = [(1, relation.high), (-1, relation.low)][: 1 + is_range]
        self._sign, self._end = np.array([side for side in sides if np.isfinite(side[1])], float).reshape(-1, 2).T
        self.columns, self.one_sided = np.tile(columns, (len(self._sign), 1)), np.full(len(self._sign), is_range)

    def measure(self, values: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """See `Limit`."""
        angles = values[:, 0]
        value, derivative = map(np.asarray, self._relation.evaluate(angles, at_frames(self._source, frames)))
        if value.shape != angles.shape[:1] or derivative.shape != angles.shape or not np.isfinite(value).all():
            raise SkeletonError(
                f'The function of the relation on "{self._relation.bones[0]}" must return finite values '
                f"{angles.shape[:1]} and their derivatives {angles.shape}."
            )
        return (value[:, None] - self._end) * self._sign, derivative[:, None] * self._sign[:, None]
