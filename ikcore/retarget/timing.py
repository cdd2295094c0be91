"""Filters along time, which go round the seam of a cycle."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, norm, smoothstep, transposed
from ..figure import rotations
from ..motion.planting import eased

_EASE = 0.2  # seconds
_ROUNDS = 20
_FAST, _NEIGHBOURS = 55, 7  # frames a second, and steps
_JUMP, _SPREAD = np.radians(3), 0.04  # a jump, and the seconds over which it is spread


@dataclass(frozen=True)
class Timing:
    """A clip's frames in a real second, and for a cycle, after how many frames it repeats (else 0)."""

    frame_rate: float
    period: int = 0

    @property
    def ease(self) -> float:
        """Over how many frames a correction fades in and out."""
        return _EASE * self.frame_rate

    def faded(self, values: Floats, known: Flags) -> Floats:
        """Values (F, k) that are `known` (F,) on some frames, and die away smoothly on the others."""
        rows, own = self._rows(len(known))
        carried, weight = eased(values[rows], known[rows], self.ease)
        return (carried * weight[:, None])[own]

    def nearness(self, known: Flags) -> Floats:
        """A weight (F,) that is 1 on the `known` frames, and fades out beyond them."""
        return self.faded(np.ones((len(known), 1)), known)[:, 0]

    def joined(self, values: Floats, known: Flags) -> Floats:
        """Values (F, k) that go from each `known` frame to the next by an S-curve. With none they are zero."""
        rows, own = self._rows(len(values))
        places = np.flatnonzero(known[rows])
        if not places.size:
            return 0 * values
        before, share = np.divmod(np.interp(np.arange(len(rows))[own], places, np.arange(len(places))), 1)
        first, second = (values[rows[places.take(before.astype(int) + step, mode="clip")]] for step in range(2))
        return first + smoothstep(share)[:, None] * (second - first)

    def smoothed(self, values: Floats, known: Flags, seconds: float) -> Floats:
        """Values (F,) joined by lines between the `known` frames, under a Gaussian filter of that deviation."""
        rows, own = self._rows(len(values))
        places = np.flatnonzero(known[rows])
        joined = np.interp(np.arange(len(rows)), places, values[rows[places]]) if places.size else np.zeros(len(rows))
        smooth: Floats = scipy.ndimage.gaussian_filter1d(joined, seconds * self.frame_rate, mode="nearest")
        return smooth[own]

    def envelope(self, least: Floats, held: Flags, seconds: float) -> Floats:
        """A smooth curve (F,) that is nowhere below `least` or zero, and is zero on the `held` frames."""
        rows, own = self._rows(len(least))
        least, width = (least.clip(0) * ~held)[rows], seconds * self.frame_rate
        curve = np.zeros_like(least)
        for _ in range(_ROUNDS):  # each round adds a bump where the curve is still too low
            curve += scipy.ndimage.gaussian_filter1d((least - curve).clip(0), width, mode="nearest")
        away = (scipy.ndimage.distance_transform_edt(~held[rows]) / (2 * width)).clip(max=1) if held.any() else 1.0
        return (least + (curve - least).clip(0) * smoothstep(away))[own]

    def steadied(self, turns: Floats, gain: float, seconds: float) -> Floats:
        """Rotations (F, 3, 3) whose changes that are quicker than about `seconds` are multiplied by `gain`."""
        if gain >= 1 or len(turns) < 3:
            return turns
        # Steps in the bone's own axes repeat even in a cycle that turns.
        steps = rotations.matrix_to_vector(transposed(turns[:-1]) @ turns[1:])
        steps = np.concatenate([steps, (steps[:1] + steps[-1:]) / 2 if self.period else steps[-1:]])
        rows, own = self._rows(len(turns))
        angles = np.cumsum(steps[rows], 0) - steps[rows]
        slow = scipy.ndimage.gaussian_filter1d(angles, seconds * self.frame_rate, 0, mode="nearest")
        return turns @ rotations.vector_to_matrix((1 - gain) * (slow - angles)[own])

    def without_jumps(self, quaternions: Floats) -> Floats:
        """Rotations (F, B, 4) in which a step that is unlike the median of its neighbours is spread over them.

        Only a fast capture is changed. There it is a marker's error, while at a film's rate it may be meant.
        """
        if self.frame_rate < _FAST or len(quaternions) <= _NEIGHBOURS:
            return quaternions
        steps = rotations.difference(quaternions[:-1], quaternions[1:])
        bones = np.flatnonzero(norm(np.diff(steps, axis=0)).max(0) > _JUMP)
        jumps = steps[:, bones] - scipy.ndimage.median_filter(steps[:, bones], (_NEIGHBOURS, 1, 1), mode="mirror")
        jumps *= (2 * norm(jumps) / _JUMP - 1).clip(0, 1)[..., None]
        angles = np.cumsum(np.pad(jumps, [(1, 0), (0, 0), (0, 0)]), 0)
        slow = scipy.ndimage.gaussian_filter1d(angles, _SPREAD * self.frame_rate, 0, mode="nearest")
        smooth = quaternions.copy()
        smooth[:, bones] = rotations.multiply(smooth[:, bones], rotations.from_vector(slow - angles))
        return smooth

    def _rows(self, frames: int) -> tuple[Ints, slice]:
        """The frames to filter, which for a cycle go round three times, and where the clip lies among them."""
        if self.period < 2:
            return np.arange(frames), slice(None)
        return np.arange(3 * self.period) % self.period, slice(self.period, self.period + frames)
