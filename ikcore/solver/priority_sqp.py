"""The least weighted miss of one rank, where it cannot be met: sequential quadratic programming.

Limits and all higher ranks are constraints inside each step. After the step they are restored exactly, and it is
taken only if the merit has fallen, so every iterate is a usable answer and none is worse than the start. The merit
is the miss plus a leash to the start, which slackens to next to nothing. Unlike mere damping, the leash decides the
joints that make no difference to the miss, so that nearby problems get nearby answers.
"""

import numpy as np

from ..arrays import TINY, Flags, Floats, dot, norm
from ..goals.base import Priority
from . import posture
from .batch import FrameBatch
from .levenberg_marquardt import LONGEST_TURN, solve_lm
from .quadratic import Iterate, Step, quadratic_step

_STRAIN = 30.0  # how much harder than this rank a higher one pulls, if it is missed too
_FIRST_LEASH, _LAST_LEASH = 0.05, 2e-5
_ROUGH_STEPS = 8  # most frames are done by then; for the others the exact Hessian is worth its price
_MOST_STEPS = 100
_PATIENCE = 7  # steps in a row that may gain less than the tolerance


def solve_priority_sqp(batch: FrameBatch, start: Floats, priority: Priority) -> Floats:
    """Parameters (n, N) that miss `priority` least, and the higher ranks by no more than `start` does."""
    if not start.size:
        return start
    higher, weights = batch.model.priority < priority, batch.weights(priority)
    now, batch = (
        _first_iterate(batch, start, higher),
        batch.hold_residuals(start, higher).only(batch.model.priority <= priority),
    )
    answers, pending, idle = start.copy(), np.arange(len(batch)), np.zeros(len(batch))
    for number in range(_MOST_STEPS):
        step = quadratic_step(batch, priority, now, exact=number >= _ROUGH_STEPS)
        trial, violation, held = _restored(batch, batch.advanced(now.parameters, step.change), higher)
        gained = np.where(held, _gain(batch, weights, now, step, trial, violation), -np.inf)
        answers[pending[gained > 0]] = trial[gained > 0]

        noticeable, slack = batch.tolerance * np.sqrt(step.violation**2 @ weights), now.leash <= _LAST_LEASH
        letting_go = (now.pressed & ~step.pressed).any(1) | (now.multipliers * (step.multipliers == 0)).any(1)
        settled, idle = (step.gain <= noticeable / 40) & ~letting_go, (idle + 1) * (slack & (gained < noticeable / 2))
        done = (settled & slack) | (idle >= _PATIENCE) | ((gained > 0) & batch.is_met(violation))
        if done.all() or batch.expired:
            break
        start = np.where(idle[:, None] >= _PATIENCE / 2, answers[pending], now.start)  # only the leash still pulls
        now = _adapted(now, step, gained, settled)._replace(parameters=answers[pending], start=start)
        batch, now, pending, idle = batch[~done], now.of(~done), pending[~done], idle[~done]
    return answers


def _first_iterate(batch: FrameBatch, start: Floats, higher: Flags) -> Iterate:
    strain, ones = batch.violation(start) * higher, np.ones(len(batch))
    strain *= _STRAIN * ~batch.is_met(strain)[:, None] / (norm(strain)[:, None] + TINY)
    return Iterate(
        start, start, strain, 0 * strain, np.zeros(start.shape, bool), _FIRST_LEASH * ones, LONGEST_TURN * ones
    )


def _restored(batch: FrameBatch, trial: Floats, higher: Flags) -> tuple[Floats, Floats, Flags]:
    """Parameters near `trial` that meet the higher ranks again, their violation, and where that worked."""
    trial, held = solve_lm(batch.only(higher).unhurried(), trial, iterations=10)
    return trial, batch.violation(trial), held


def _gain(batch: FrameBatch, weights: Floats, now: Iterate, step: Step, trial: Floats, violation: Floats) -> Floats:
    """By how much (n,) the merit falls from `now` to `trial`, which has this violation."""
    leash = now.leash * np.sqrt(step.violation**2 @ weights)

    def merit(parameters: Floats, violation: Floats) -> Floats:
        # The higher ranks are restored only to the tolerance: what that slack is worth must not count as a gain.
        lagrangian = dot(violation, weights * violation / 2 + step.multipliers)
        return lagrangian + leash * posture.distance(batch.model.coordinates, parameters, now.start) / 2

    return merit(now.parameters, step.violation) - merit(trial, violation)


def _adapted(now: Iterate, step: Step, gained: Floats, settled: Flags) -> Iterate:
    """The iterate with the step's multipliers, and with more trust and less leash the better the step kept its word."""
    good, shorter = gained > step.gain / 2, 0.4 * np.abs(step.change).max(1)
    leash = np.maximum(now.leash * np.select([settled, good], [0, 0.2], 0.7), _LAST_LEASH)
    radius = np.minimum(np.select([good | settled, gained > 0], [2 * now.radius, now.radius], shorter), LONGEST_TURN)
    return now._replace(multipliers=step.multipliers, pressed=step.pressed, leash=leash, radius=radius)
