"""The terms that couple the frames of a clip: posture, smoothness of joints and of points, and joint speed limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Ints, at_frames
from ..figure import rotations
from ..optimize.rows import Kind, Rows
from ..optimize.term import Priority
from ..options import Admm
from ..solver.batch import FrameBatch
from ..solver.model import Model


@dataclass(frozen=True, eq=False)
class Clip:
    """The state of a whole-clip solve: n frames, in one or more runs.

    Attributes:
        batch: The frames, in order of time.
        parameters: (n, N).
        joined: (n,), whether the next row is the next frame. The row after the last is the first, which closes a loop.
        smoothness: (n,), in frames.
    """

    batch: FrameBatch
    parameters: Floats
    joined: Flags
    smoothness: Floats

    @cached_property
    def velocity(self) -> Floats:
        """The change (n, N) of the parameters to the next frame; zero at the end of a run."""
        return (
            self.batch.model.coordinates.difference(following(self.parameters), self.parameters) * self.joined[:, None]
        )

    def of(self, rows: Ints) -> "Clip":
        """A copy of some rows, in order."""
        joined = self.joined[rows] & (np.diff(rows, append=rows[0]) % len(self.joined) == 1)
        return Clip(self.batch[rows], self.parameters[rows], joined, self.smoothness[rows])

    def frames_read(self, span: int) -> Ints:
        """Each row, and the rows after it (n, span)."""
        return (np.arange(len(self.joined))[:, None] + np.arange(span)) % len(self.joined)

    def columns(self, span: int) -> Ints:
        """The parameters (n, span N) of `frames_read`, numbered frame by frame."""
        count, size = self.parameters.shape
        return (size * self.frames_read(span)[..., None] + np.arange(size)).reshape(count, -1)

    @property
    def acceleration_weights(self) -> Floats:
        """The factor (n,) on the second difference that starts at each row."""
        return following(self.smoothness) ** 2 * (self.joined & following(self.joined))


def following(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row's successor, with the first after the last."""
    return np.concatenate([rows[1:], rows[:1]])


class Difference:
    """A finite difference of the correction q. The orders 0, 1 and 2 sum to `q' (1 + t^2 L)^2 q`.

    L is the second difference and t the smoothness, so a correction dies away in about t frames and does not overshoot.
    The term is the same for every parameter, over its inverse weight. So its rows have values (n, N), and a Jacobian
    (n, 1, span) with respect to the frames in `columns`.
    """

    priority = Priority.COST

    def __init__(self, order: int) -> None:
        self.span, self._stencil = order + 1, np.diff(np.eye(order + 1), order, axis=0)

    def weights(self, clip: Clip) -> Floats:
        """The factor (n,) on the difference that starts at each row."""
        if self.span == 1:
            return np.ones(len(clip.joined))
        return np.sqrt(2) * clip.smoothness * clip.joined if self.span == 2 else clip.acceleration_weights

    def rows(self, state: Clip, jacobian: bool) -> list[Rows]:
        """See `Term`."""
        values, weights = state.velocity, self.weights(state)
        if self.span == 1:
            values = state.batch.model.coordinates.difference(state.parameters, state.batch.preferred)
        elif self.span == 3:
            values = following(values) - values
        return [Rows(values * weights[:, None], weights[:, None, None] * self._stencil, state.frames_read(self.span))]


DIFFERENCES = tuple(map(Difference, range(3)))


class PointSmoothness:
    """The acceleration of what the correction adds to the world positions of the model's watched points."""

    priority, span = Priority.COST, 3

    def __init__(self, model: Model, weights: Floats) -> None:
        """`weights` (P,) has one for each point. At 1 a point counts as much as a free joint whose lever it is."""
        self._points, self._scales = (
            slice(model.reads[-1].stop, None),
            np.sqrt(weights) / (Admm.POINT_LEVER * model.size),
        )
        frames = np.arange(len(model.frames))
        self._source = model.evaluate(np.zeros((len(frames), len(model.coordinates))), frames).poses.points[
            :, self._points
        ]

    def rows(self, state: Clip, jacobian: bool) -> list[Rows]:
        """See `Term`."""
        model, frames, count = state.batch.model, state.batch.frames, len(state.parameters)
        evaluation, read = model.evaluate(state.parameters, frames), state.frames_read(self.span)
        factors = state.acceleration_weights[:, None, None] * np.array([1, -2, 1])[:, None] * self._scales
        moved = evaluation.poses.points[:, self._points] - self._source[frames]
        values, by_parameter = (factors[..., None] * moved[read]).sum(1).reshape(count, -1), None
        if jacobian:
            blocks = factors[..., None, None] * model.to_parameters(evaluation.motion.velocities[:, self._points])[read]
            by_parameter = np.moveaxis(blocks, 1, 3).reshape(*values.shape, -1)
        return [Rows(values, by_parameter, state.columns(self.span))]


class SpeedLimits:
    """A bound on how far each angle of some joints moves from one frame to the next."""

    priority, span = Priority.LIMIT, 2

    def __init__(self, model: Model, max_speeds: Mapping[str, float]) -> None:
        coordinates, names = model.coordinates, model.problem.skeleton.names
        speeds = np.repeat([[max_speeds.get(names[bone], np.inf), np.inf] for bone in coordinates.bones], 3)
        values = np.flatnonzero(np.isfinite(speeds) & (coordinates.share.ravel() != 0))
        self._start, self._share = (
            coordinates.start.reshape(-1, len(speeds))[:, values],
            coordinates.share.ravel()[values],
        )
        self._parameter, self._speeds = coordinates.parameter.ravel()[values], speeds[values] / np.abs(self._share)

    def rows(self, state: Clip, jacobian: bool) -> list[Rows]:
        """The excess in each direction, as a penalty with a small margin. `bounds` makes the limit exact."""
        frames, (count, size) = state.batch.frames, state.parameters.shape
        speeds = (
            state.velocity[:, self._parameter] + self._source_speeds(frames, following(frames)) * state.joined[:, None]
        )
        signs = Admm.SPEED_PENALTY * np.array([1.0, -1.0])
        values = speeds[..., None] * signs - 0.97 * Admm.SPEED_PENALTY * self._speeds[:, None]
        by_parameter = np.repeat(np.outer(signs, [-1.0, 1.0]) * state.joined[:, None, None], len(self._speeds), 0)
        columns = state.columns(self.span).reshape(count, 2, size)[..., self._parameter].swapaxes(1, 2)
        return [Rows(values.reshape(-1, 2), by_parameter, columns.reshape(-1, 2), Kind.INEQUALITY)]

    def bounds(self, frame: FrameBatch, before: Ints, parameters: Floats) -> tuple[Floats, Floats]:
        """The bounds (1, N) of a frame that follows the frame `before` (1,), which has these parameters (1, N)."""
        centres = (parameters[:, self._parameter] - self._source_speeds(before, frame.frames))[0]
        low, high = frame.low.copy(), frame.high.copy()
        np.maximum.at(low[0], self._parameter, centres - self._speeds)
        np.minimum.at(high[0], self._parameter, centres + self._speeds)
        low = np.minimum(low, frame.high)
        return low, np.maximum(high, low)

    def _source_speeds(self, frames: Ints, next_frames: Ints) -> Floats:
        return rotations.wrapped(at_frames(self._start, next_frames) - at_frames(self._start, frames)) / self._share
