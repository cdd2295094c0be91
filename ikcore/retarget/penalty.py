"""The penalty method with continuation, on the steps of the whole-clip optimiser.

A rough motion may lie deep inside the body on every frame, and following it frame by frame hooks one limb behind
another. Here all frames start together, and the penalties on overlaps and misses grow round by round, so that
neighbouring frames leave an overlap on the same side. Smoothness is weighed against them throughout.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, dot, norm, runs
from ..motion.admm import separable_step
from ..motion.terms import DIFFERENCES, Clip, following
from ..optimize.term import Priority
from ..solver.batch import FrameBatch
from ..solver.proximal import proximal_step
from ..steps import Steps

_GROWING, _SETTLING = 10, 6  # rounds
# As shares of the figure's size: a correction's second difference that is worth one restart, or all; and an overlap.
_JOLT, _JERK, _OVERLAP = 0.012, 0.022, 0.0015
_PENALTY = 0.2, 0.85  # of ADMM, as powers of the cost's mean curvature: slow changes settle first
_SHALLOW = 0.008  # an overlap that one step may remove
_MOVED = 0.01  # radians by which a guess differs from the source
_SHORT, _LONG = 4, 14  # how far a stretch reaches beyond a fault, in units of the smoothness
_SMOOTHER = 2.5
_RESTART = 0.2  # how far the penalties have grown when a stretch starts again


@dataclass(frozen=True)
class Weights:
    """The weights (n, R) of the squared rows, beside 1 for the angle of a free joint. A limit's is infinite.

    They grow geometrically from `first` to `grown`, and then to `last`.
    """

    first: Floats
    grown: Floats
    last: Floats

    def __getitem__(self, rows: Flags | Ints) -> "Weights":
        return Weights(self.first[rows], self.grown[rows], self.last[rows])


def minimise(
    clip: Clip,
    free: Flags,
    weights: Weights,
    grown: float = 0.0,
    adjust: Callable[[FrameBatch, Floats], None] | None = None,
) -> Steps[None]:
    """Takes the rounds of ADMM, which change the clip's parameters in place.

    Args:
        clip: The first guess.
        free: (n,), the frames that may change.
        weights: Of all n frames.
        grown: The share of their growth that the weights have at the start.
        adjust: Gets the free frames and their misses (m, R) after each round of growth. It may change their offsets.
    """
    batch, weights, banded_step = clip.batch[free], weights[free], separable_step(clip, free)
    duals, multipliers, typical = 0 * clip.parameters[free], 0 * batch.offset, 1 + 4 * clip.smoothness[free] ** 2
    soft = np.isfinite(weights.first[0])
    now, growth, firming = weights.first.copy(), np.ones(batch.offset.shape), np.ones(batch.offset.shape)
    growth[:, soft] = weights.grown[:, soft] / weights.first[:, soft]
    firming[:, soft] = (weights.last[:, soft] / weights.grown[:, soft]) ** (2 / _SETTLING)
    now, growth = now * growth**grown, growth ** ((1 - grown) / (_GROWING - 1))
    for number in range(_GROWING + _SETTLING):
        yield number / (_GROWING + _SETTLING)
        penalty = typical ** np.interp(number, (0, _GROWING), _PENALTY)
        wanted = banded_step(replace(clip), duals, penalty)
        drift = wanted - duals / penalty[:, None]
        clip.parameters[free], steps, multipliers = proximal_step(
            batch, clip.parameters[free], drift, penalty, now, multipliers, min_miss=1.0
        )
        duals -= penalty[:, None] * (wanted - steps)
        if adjust and number < _GROWING:
            adjust(batch, multipliers / now)
        now *= growth if number < _GROWING - 1 else firming if number < _GROWING - 1 + _SETTLING // 2 else 1
    clip.batch.offset[free] = batch.offset


def refine(clip: Clip, free: Flags, weights: Weights, rows: Flags) -> Steps[None]:
    """Improves an interpolated motion in place: all rounds about its overlaps, then one step on some `rows` (R,).

    That step also removes shallow overlaps. A deep one that is left would make it pop.
    """
    batch, colliding = clip.batch, clip.batch.model.priority == Priority.COLLISION
    depths = (batch.violation(clip.parameters) * colliding).max(1)
    if (near := _near(clip, depths > _SHALLOW / 2, _SHORT) & free).any():
        yield from minimise(replace(clip, smoothness=_SMOOTHER * clip.smoothness), near, weights)
        depths[near] = (batch[near].violation(clip.parameters[near]) * colliding).max(1)
    start, stiffness = clip.parameters, 1 + 4 * clip.smoothness**2
    forces = weights.last / (1 + colliding * (depths[:, None] / _SHALLOW) ** 6)
    start[:] = proximal_step(batch.only(rows | colliding), start, 0 * start, stiffness, forces, 0 * batch.offset, 1.0)[
        0
    ]


def restart(clip: Clip, free: Flags, weights: Weights, guesses: Iterable[Floats]) -> Steps[None]:
    """Starts again from each guess (n, N) in turn about the overlaps and jerks that are left.

    A jerk of what the guesses move shows a limb that jumps through another. If one stays, longer stretches start again,
    since the limb may be on the wrong side for long. Last, the smoothness is raised about it.
    """
    colliding, tried = clip.batch.model.priority == Priority.COLLISION, list[Floats]()
    for guess in guesses:
        tried.append(guess)
        overlaps = (clip.batch.violation(clip.parameters) * colliding).max(1) > _OVERLAP
        if not (
            near := _near(clip, overlaps | _jerks(clip, tried[0], _JERK if tried[1:] else _JOLT), _SHORT) & free
        ).any():
            return
        yield from _retry(clip, near, weights, guess)
    for guess in tried[:2]:
        if not (near := _near(clip, _jerks(clip, tried[0]), _LONG) & free).any():
            return
        yield from _retry(clip, near, weights, guess)
    if tried and (near := _near(clip, _jerks(clip, tried[0]), _SHORT) & free).any():
        smoother = replace(clip, smoothness=clip.smoothness * np.where(near, _SMOOTHER, 1))
        yield from minimise(smoother, _near(clip, near, _SHORT) & free, weights)


def _jerks(clip: Clip, guess: Floats, least: float = _JERK) -> Flags:
    """The frames (n,) on which the parameters that a guess moves change their speed suddenly."""
    velocity = replace(clip).velocity * clip.batch.model.levers * (np.abs(guess).max(0) > _MOVED)
    return np.roll((norm(following(velocity) - velocity) > least) & (clip.acceleration_weights > 0), 1)


def _near(clip: Clip, flags: Flags, reach: float) -> Flags:
    window = 2 * int(reach * clip.smoothness.max()) + 1
    near: Flags = scipy.ndimage.maximum_filter1d(flags, window, mode="wrap" if clip.joined[-1] else "nearest")
    return near


def _retry(clip: Clip, free: Flags, weights: Weights, guess: Floats) -> Steps[None]:
    """Starts the `free` frames again from a guess (n, N), and keeps each stretch of them that then costs less."""
    other = replace(clip, parameters=clip.batch.legal(np.where(free[:, None], guess, clip.parameters)))
    yield from minimise(other, free, weights, _RESTART)
    gains = _costs(replace(clip), weights, free) - _costs(replace(other), weights, free)
    stretches = numbered(free, clip.joined[-1])
    owners = np.max([np.roll(stretches, -later) for later in range(len(DIFFERENCES))], 0)
    better = free & (np.bincount(owners, gains) > 0)[stretches]
    clip.parameters[better] = other.parameters[better]


def numbered(flags: Flags, loop: bool) -> Ints:
    """For each frame the number of its run of true flags, from 1, or else 0. In a loop, a run may cross the seam."""
    numbers = np.zeros(len(flags), int)
    for number, (first, last) in enumerate(runs(flags), 1):
        numbers[first : last + 1] = 1 if loop and flags[0] and last == len(flags) - 1 else number
    return numbers


def _costs(clip: Clip, weights: Weights, rows: Flags) -> Floats:
    """The cost (n,) of the terms that start on each frame, with the penalties of some `rows` only."""
    squares = sum(block.values**2 for term in DIFFERENCES for block in term.rows(clip, False))
    costs: Floats = (squares / clip.batch.model.coordinates.inverse_weights).sum(1)
    misses = clip.batch[rows].violation(clip.parameters[rows])
    costs[rows] += dot(np.nan_to_num(weights.grown[rows], posinf=0), misses**2)
    return costs
