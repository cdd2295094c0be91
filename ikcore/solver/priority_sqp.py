"""Trust-region sequential quadratic programming (SQP) for one priority level that cannot be met.

The limits and all higher levels are constraints of each step, and are restored exactly after it. A step is accepted
only if the merit falls, so every iterate is usable. The merit is the level's weighted least-squares cost plus a
proximal term about the start, whose weight falls to almost zero. That term fixes the joints that do not affect the
cost, so that nearby problems get nearby results.
"""

import numpy as np

from ..arrays import TINY, Flags, Floats, dot, norm
from ..optimize.term import Priority
from ..options import LONGEST_TURN, Sqp
from . import posture
from .batch import FrameBatch
from .levenberg_marquardt import solve_lm
from .quadratic import Iterate, Step, quadratic_step


def solve_priority_sqp(batch: FrameBatch, start: Floats, priority: Priority) -> Floats:
    """Parameters (n, N) with the least cost at `priority`, and no larger residual than `start` at higher levels."""
    if not start.size:
        return start
    higher, weights = batch.model.priority < priority, batch.weights(priority)
    now, batch = (
        _first_iterate(batch, start, higher),
        batch.hold_residuals(start, higher).only(batch.model.priority <= priority),
    )
    answers, pending, idle = start.copy(), np.arange(len(batch)), np.zeros(len(batch))
    for number in range(Sqp.ITERATIONS):
        step = quadratic_step(batch, priority, now, exact=number >= Sqp.APPROXIMATE_HESSIANS)
        trial, violation, held = _restored(batch, batch.advanced(now.parameters, step.change), higher)
        gained = np.where(held, _gain(batch, weights, now, step, trial, violation), -np.inf)
        answers[pending[gained > 0]] = trial[gained > 0]

        noticeable, slack = (
            batch.tolerance * np.sqrt(dot(step.violation**2, weights)),
            now.proximal <= Sqp.LAST_PROXIMAL,
        )
        releasing = (now.active_bounds & ~step.active_bounds).any(1) | (now.multipliers * (step.multipliers == 0)).any(
            1
        )
        settled, idle = (step.gain <= noticeable / 40) & ~releasing, (idle + 1) * (slack & (gained < noticeable / 2))
        done = (settled & slack) | (idle >= Sqp.PATIENCE) | ((gained > 0) & batch.is_met(violation))
        if done.all() or batch.expired:
            break
        start = np.where(idle[:, None] >= Sqp.PATIENCE / 2, answers[pending], now.start)  # re-centres the proximal term
        now = _adapted(now, step, gained, settled)._replace(parameters=answers[pending], start=start)
        batch, now, pending, idle = batch[~done], now.of(~done), pending[~done], idle[~done]
        weights = weights[~done]
    else:
        batch.model.log.out_of_iterations = True
    return answers


def _first_iterate(batch: FrameBatch, start: Floats, higher: Flags) -> Iterate:
    missed_multipliers, ones = batch.violation(start) * higher, np.ones(len(batch))
    missed_multipliers *= (
        Sqp.MISSED_MULTIPLIER * ~batch.is_met(missed_multipliers)[:, None] / (norm(missed_multipliers)[:, None] + TINY)
    )
    return Iterate(
        start,
        start,
        missed_multipliers,
        0 * missed_multipliers,
        np.zeros(start.shape, bool),
        Sqp.FIRST_PROXIMAL * ones,
        LONGEST_TURN * ones,
    )


def _restored(batch: FrameBatch, trial: Floats, higher: Flags) -> tuple[Floats, Floats, Flags]:
    """Projects `trial` onto the higher levels. Returns the parameters, their violation, and where it converged."""
    trial, held = solve_lm(batch.only(higher).unhurried(), trial, iterations=10)
    return trial, batch.violation(trial), held


def _gain(batch: FrameBatch, weights: Floats, now: Iterate, step: Step, trial: Floats, violation: Floats) -> Floats:
    """The reduction (n,) of the merit from `now` to `trial`, whose violation is given."""
    proximal = now.proximal * np.sqrt(dot(step.violation**2, weights))

    def merit(parameters: Floats, violation: Floats) -> Floats:
        # The higher levels are restored only to the tolerance. The Lagrangian keeps that slack from counting as a gain.
        lagrangian = dot(violation, weights * violation / 2 + step.multipliers)
        return lagrangian + proximal * posture.distance(batch.model.coordinates, parameters, now.start) / 2

    return merit(now.parameters, step.violation) - merit(trial, violation)


def _adapted(now: Iterate, step: Step, gained: Floats, settled: Flags) -> Iterate:
    """Updates the trust radius and proximal weight from the ratio of actual to predicted reduction."""
    good, shorter = gained > step.gain / 2, 0.4 * np.abs(step.change).max(1)
    proximal = np.maximum(now.proximal * np.select([settled, good], [0, 0.2], 0.7), Sqp.LAST_PROXIMAL)
    radius = np.minimum(np.select([good | settled, gained > 0], [2 * now.radius, now.radius], shorter), LONGEST_TURN)
    return now._replace(
        multipliers=step.multipliers, active_bounds=step.active_bounds, proximal=proximal, radius=radius
    )
