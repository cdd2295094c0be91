"""Keys as cubic Hermite curves whose slopes and times are unknowns (section 4.2.1 of Liu's thesis)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import polynomial

from ...arrays import Flags, Floats, Ints, transposed
from ...optimize.rows import Kind, Rows
from ..dynamics.jets import Linear

# The powers of s in the functions for the left value, the right value, the left slope and the right slope.
_HERMITE = np.array([[1, 0, -3, 2], [0, 0, 3, -2], [0, 1, -2, 1], [0, 0, -1, 1]], float).T
_DURATION_POWERS = np.array([0, 0, 1, 1]) - np.arange(3)[:, None, None, None]  # in each function's jet


@dataclass(frozen=True, eq=False)
class Knots:
    """The animator's keys, and the extra ones that some bones have been given between them.

    Attributes:
        phases: (N,), 0, 1, 2... for the keys, and fractions that keep their share of the time between two keys.
        seconds: (M,), the keys' times.
        values, slopes: (N, B, 10), of the channels; slopes are per second.
        keyed: (N, B), which bones have a key at each knot. The entries of the others mean nothing.
    """

    phases: Floats
    seconds: Floats
    values: Floats
    slopes: Floats
    keyed: Flags

    def time(self, phases: Floats) -> Floats:
        """The seconds at some phases."""
        return np.interp(phases, np.arange(len(self.seconds)), self.seconds)

    def around(self, phases: Floats) -> tuple[Ints, Ints]:
        """Each bone's knots (T, B) before and after some phases."""
        index = np.arange(len(self.phases))[:, None]
        gap = np.searchsorted(self.phases, phases, "right").clip(1, len(self.phases) - 1)
        before = np.maximum.accumulate(np.where(self.keyed, index, 0))
        after = np.minimum.accumulate(np.where(self.keyed, index, index[-1])[::-1])[::-1]
        return before[gap - 1], after[gap]

    def weights(self, phases: Floats) -> Floats:
        """The jets (3, T, B, 4) of the four Hermite functions, in the order of `ends`."""
        before, after = (self.phases[knots] for knots in self.around(phases))
        share, length = (phases[:, None] - before) / (after - before), self.time(after) - self.time(before)
        shapes = [polynomial.polyval(share, polynomial.polyder(_HERMITE, order)) for order in range(3)]
        return np.moveaxis(np.array(shapes), 1, -1) * length[..., None] ** _DURATION_POWERS

    def ends(self, phases: Floats) -> Floats:
        """The values before and after, then the slopes before and after: (T, B, 4, 10)."""
        bones = np.arange(self.keyed.shape[1])
        return np.stack([part[knots, bones] for part in (self.values, self.slopes) for knots in self.around(phases)], 2)

    def jets(self, phases: Floats) -> Floats:
        """The channels' jet (3, T, B, 10)."""
        return (self.weights(phases).transpose(1, 2, 0, 3) @ self.ends(phases)).transpose(2, 0, 1, 3)

    def with_keys(self, phases: Floats, bones: Flags) -> "Knots":
        """The same curves, with keys at `phases` (n,) on `bones` (n, B)."""
        every = np.union1d(self.phases, phases)
        values, slopes, _ = self.jets(every)
        old, keyed = np.searchsorted(every, self.phases), np.zeros((len(every), bones.shape[1]), bool)
        keyed[old] = self.keyed
        for new, own in ((values, self.values), (slopes, self.slopes)):
            new[keyed] = own[self.keyed]
        keyed[np.searchsorted(every, phases)] |= bones
        return replace(self, phases=every, values=values, slopes=slopes, keyed=keyed)


class Unknowns:
    """The optimisation variables: for each knot, changes to its time, its D coordinates and their D velocities.

    Args:
        knots: Where all unknowns are zero.
        channels: (K, 2), the body's free channels.
        owners: (D,), the bone of each degree of freedom.
        directions: (N, K, D), how each degree of freedom moves the channels at each knot.
        time_scale: The unit of time of the unknowns, in seconds.
        phases: (T,), the samples at which rows are taken.
    """

    def __init__(
        self, knots: Knots, channels: Ints, owners: Ints, directions: Floats, time_scale: float, phases: Floats
    ) -> None:
        self.knots, self.phases, self._time_scale = knots, phases, time_scale
        self._channels, self._owners, self._directions = channels, owners, directions
        self.keys = np.flatnonzero(knots.phases % 1 == 0)
        self.segments = phases.astype(int).clip(0, len(knots.seconds) - 2)
        count, each = len(owners), np.arange(len(owners))
        self.shape = (len(knots.phases), 1 + 2 * count)
        self.time_columns = np.column_stack([self.keys[:-1], self.keys[1:]]) * self.shape[1]
        sides = [side[:, owners] for side in knots.around(phases)]
        columns = [side * self.shape[1] + 1 + start + each for start in (0, count) for side in sides]
        self._columns = np.hstack([*columns, self.time_columns[self.segments]])
        self._sides = [transposed(directions[side, :, each]) for side in sides]

    def free(self, timed: Flags, held: Flags) -> Flags:
        """Which unknowns (n,) may change, given which keys (M,) may move in time and which keep their velocity."""
        keyed = self.knots.keyed[:, self._owners]
        free = np.hstack([np.zeros((len(keyed), 1), bool), keyed, keyed])
        free[self.keys, 0], free[self.keys, 1 : 1 + len(self._owners)] = timed, False
        free[self.keys[held], 1:] = False
        return free.ravel()

    def applied(self, unknowns: Floats) -> Knots:
        """The changed knots."""
        unknowns, knots = unknowns.reshape(self.shape), self.knots
        poses, rates = np.einsum("nkd,nad->ank", self._directions, unknowns[:, 1:].reshape(len(unknowns), 2, -1))
        values, slopes = knots.values.copy(), knots.slopes.copy()
        values[:, *self._channels.T] += poses
        slopes[:, *self._channels.T] += rates / self._time_scale
        seconds = knots.seconds + self._time_scale * unknowns[self.keys, 0]
        return replace(knots, seconds=seconds, values=values, slopes=slopes)

    def blocks(self, knots: Knots, parts: list[tuple[Linear, Kind, bool]]) -> list[Rows]:
        """Quantities (T, r) as residual blocks. Each has its kind, and whether it scales with sqrt(duration)."""
        if all(quantity.jacobian is None for quantity, _, _ in parts):
            return [Rows(quantity.value, None, self._columns, kind) for quantity, kind, _ in parts]
        weights, (bones, places) = knots.weights(self.phases), self._channels.T
        # A function's power of the segment's time is its factor in the derivative by that time's logarithm.
        ends = knots.ends(self.phases)[:, bones, :, places]
        stretch = np.einsum("otka,kta->tok", (weights * _DURATION_POWERS)[:, :, bones], ends)
        per_time = (self._time_scale / np.diff(knots.seconds))[self.segments, None, None] * [-1, 1]
        by_end = weights[:, :, self._owners] / [1, 1, self._time_scale, self._time_scale]
        to_ends = [np.einsum("tkd,otd->tokd", self._sides[end % 2], by_end[..., end]) for end in range(4)]
        chain = np.concatenate([*to_ends, stretch[..., None] * per_time[:, None]], -1)
        chain = chain.reshape(len(stretch), 3 * len(bones), -1)
        blocks = []
        for quantity, kind, integrated in parts:
            assert quantity.jacobian is not None
            orders = 3 if quantity.jacobian[:, :, 1:].any() else 1
            by_channels = quantity.jacobian[:, :, :orders].reshape(*quantity.value.shape, -1)
            jacobian = by_channels @ chain[:, : orders * len(bones)]
            jacobian[..., -2:] += quantity.value[..., None] * per_time * (integrated / 2)
            blocks.append(Rows(quantity.value, jacobian, self._columns, kind))
        return blocks
