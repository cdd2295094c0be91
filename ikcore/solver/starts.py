"""Other starts for a solve in a local minimum. Each function maps the stuck parameters (n, N) to new ones."""

import numpy as np

from ..arrays import Floats, norm
from ..options import SEED, Restarts
from .batch import FrameBatch
from .levenberg_marquardt import solve_lm


def bent(batch: FrameBatch, stuck: Floats) -> Floats:
    """Every joint turned a little towards the middle of its range or, where that gives no direction, about X."""
    coordinates = batch.model.coordinates
    residual, evaluation = batch.evaluate(stuck)
    # A straight chain shortens by the square of its bend.
    amount = np.minimum(3 * np.sqrt(norm(np.maximum(residual, batch.model.floor))), 0.5)[:, None]
    matters = np.abs(evaluation.jacobian()[:, : batch.model.first_limit]).max(1) > 1e-6
    usable = matters @ (coordinates.map.T != 0)
    x, y, z = np.moveaxis(usable.reshape(len(stuck), -1, 6)[..., :3], 2, 0)
    first_usable = np.stack([x, y & ~x & ~z, z & ~x, *[np.zeros_like(x)] * 3], 2).reshape(len(stuck), -1)
    inward = batch.middle(stuck) - stuck
    bend = np.where(
        np.abs(inward) > 0.02, inward.clip(-amount, amount), amount * (first_usable @ (coordinates.map != 0))
    )
    return batch.advanced(stuck, bend * ~coordinates.sliding * np.minimum(coordinates.inverse_weights, 1))


def centred(batch: FrameBatch, stuck: Floats) -> Floats:
    """Every limited joint in the middle of its range, and the others at the source."""
    return batch.legal(batch.middle(np.zeros_like(stuck)))


def about_centre(batch: FrameBatch, stuck: Floats, count: int) -> list[Floats]:
    """Poses with the limited joints in the middle of their ranges, and then scattered about it."""
    middle = batch.middle(stuck)
    room = np.where(np.isfinite(batch.high - batch.low), batch.high - middle, 0)
    scatter = np.random.default_rng(SEED).uniform(-0.6, 0.6, (count - 1, stuck.shape[1]))
    return [batch.legal(middle + share * room) for share in (0, *scatter)]


def restarted(batch: FrameBatch, stuck: Floats) -> Floats:
    """The best result of `solve_lm` from random poses, where it is better than the stuck one."""
    first_missed = (batch.misses(stuck) > batch.negligible).argmax(1)
    batch = batch.only(batch.model.priority <= first_missed[:, None])
    best, pending, size = stuck.copy(), np.arange(len(batch)), stuck.shape[1]
    stalled = norm(batch.violation(solve_lm(batch, stuck)[0]))
    least, random, count = 0.9 * stalled, np.random.default_rng(SEED), Restarts.FIRST
    while len(pending) and not batch.expired:
        tries = batch[np.repeat(pending, count)]
        # Every frame draws the same numbers, so that its answer does not depend on the frames beside it.
        shares = np.tile(random.random((count, size)), (len(pending), 1))
        low, high = np.maximum(tries.low, -np.pi), np.minimum(tries.high, np.pi)
        ends, met = solve_lm(tries, tries.legal((low + shares * (high - low)) * ~batch.model.coordinates.sliding))
        misses = np.where(met, 0, norm(tries.violation(ends))).reshape(-1, count)
        winners = (misses + 1e-9 * norm(ends).reshape(-1, count)).argmin(1)  # of those that arrive, the nearest
        ends, miss = ends[winners + count * np.arange(len(pending))], misses.min(1)
        better = miss < least[pending]
        best[pending[better]], least[pending[better]] = ends[better], miss[better]
        # If nearly all tries end with the same miss, the goal is simply out of reach.
        agreed = (misses < 1.05 * np.minimum(miss, stalled[pending])[:, None]).mean(1) > 0.7
        count *= 2
        pending = pending[(miss > 0) & ~agreed & (count * size <= Restarts.BUDGET)]
    return best
