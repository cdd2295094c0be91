"""Meets every row of a task at once, where that is possible: the fast path, which most frames never leave."""

import numpy as np

from ..arrays import Flags, Floats, apply, dot
from ..figure.coordinates import SLIDE_LEVER
from . import posture
from .batch import FrameBatch

LONGEST_TURN = 0.6
"""No step turns a joint further, in radians: beyond it a linearisation means little."""

_DAMPING = 0.3
_FAR = 0.1  # squared misses beyond this damp no more, or a distant goal would never be neared
_PATIENCE = 2  # steps in a row that may gain next to nothing


def solve_lm(
    batch: FrameBatch, start: Floats, drift: Floats | None = None, iterations: int = 40
) -> tuple[Floats, Flags]:
    """Takes damped Newton steps, inside the limits, until each frame is met or stalls.

    Args:
        batch: What to meet. Ranks and weights play no part here.
        start: (n, N), legal.
        drift: (n, N), a move that the first step makes too, as far as the rows leave freedom for it. Every other
            step is taken only if it lessens the miss.
        iterations: The most steps.

    Returns:
        The parameters (n, N), and which frames (n,) are met.
    """
    answers, parameters, floor = start.copy(), start, batch.model.floor
    residual, evaluation = batch.evaluate(parameters)
    violation = np.maximum(residual, floor)
    finished = met = batch.is_met(violation) & (drift is None)
    if met.all() or not start.size:
        return answers, batch.is_met(violation)
    cost, jacobian = dot(violation, violation), evaluation.jacobian(far_limits=False)
    pending, damping, idle = np.arange(len(batch)), np.full(len(batch), _DAMPING), np.zeros(len(batch), int)
    for _ in range(iterations):
        if finished.any():
            going = ~finished
            batch, pending, parameters = batch[going], pending[going], parameters[going]
            damping, idle = damping[going], idle[going]
            residual, jacobian, cost = residual[going], jacobian[going], cost[going]
        trial = batch.advanced(parameters, newton_step(batch, parameters, residual, jacobian, damping, drift))
        new_residual, _ = batch.evaluate(trial)
        violation = np.maximum(new_residual, floor)
        new_cost, arrived = dot(violation, violation), batch.is_met(violation)
        if arrived.all():
            answers[pending], met[pending] = trial, True
            break
        worse = (new_cost >= cost) & ~arrived & (drift is None)
        idle = (idle + 1) * (new_cost > 0.9 * cost)
        if worse.any():
            trial[worse], new_residual[worse], new_cost[worse] = parameters[worse], residual[worse], cost[worse]
        answers[pending], met[pending] = trial, arrived
        finished = arrived | (idle > _PATIENCE)
        if finished.all() or batch.expired:
            break
        # The old Jacobian gains about as much again as it just has; often that is enough.
        if (new_cost * new_cost > batch.tolerance**2 / 4 * cost)[~finished].any():
            jacobian = batch.model.evaluate(trial, batch.frames).jacobian(far_limits=False)
        parameters, residual, cost, drift = trial, new_residual, new_cost, None
        damping = damping * (0.5 + 7.5 * worse)
    return answers, met


def newton_step(
    batch: FrameBatch, parameters: Floats, residual: Floats, jacobian: Floats, damping: Floats, drift: Floats | None
) -> Floats:
    """One step (n, N). It is damped by the squared miss, so it is careful far from the goals and exact near them."""
    model, coordinates = batch.model, batch.model.coordinates
    violation = np.maximum(residual, model.floor)
    cost = dot(violation, violation)[:, None]
    rows = jacobian.shape[1]
    residual, softness = residual[:, :rows], damping[:, None] * np.minimum(cost, _FAR) * model.softness[:rows] + 1e-10
    inverse_weights = coordinates.inverse_weights * (
        1 + cost / SLIDE_LEVER**2 * coordinates.sliding
    )  # far away: just go there
    if not batch.active.all():
        jacobian = jacobian * batch.active[:, :rows, None]
    if drift is not None:
        parameters, residual = parameters + drift, residual + apply(jacobian, drift)
    room = batch.low - parameters, batch.high - parameters
    step = model.least_steps[rows].solve(residual, jacobian, softness, inverse_weights, room)
    if drift is not None:
        step += drift
    if np.abs(step).max(initial=0) <= LONGEST_TURN:
        return step
    return step * (LONGEST_TURN / np.abs(step * ~coordinates.sliding).max(1, keepdims=True, initial=LONGEST_TURN))


def null_space_descent(batch: FrameBatch, start: Floats, preferred: Floats, rounds: int) -> Floats:
    """Moves parameters (n, N) towards `preferred` as far as that costs no row anything."""
    coordinates, answers = batch.model.coordinates, start.copy()
    pending = np.flatnonzero((start != preferred).any(1))
    batch, stride = batch.hold_residuals(start), np.ones((len(pending), 1))
    for _ in range(rounds):
        if not len(pending) or batch.expired:
            break
        parameters, goal = answers[pending], preferred[pending]
        trial, met = solve_lm(batch[pending], parameters, stride * posture.pull(coordinates, parameters, goal), 8)
        nearer = met & (posture.distance(coordinates, trial, goal) < posture.distance(coordinates, parameters, goal))
        answers[pending[nearer]] = trial[nearer]
        moving = np.abs(coordinates.difference(trial, parameters)).max(1) > 1e-3
        pending, stride = pending[moving], (stride * np.where(nearer, 1, 0.35)[:, None])[moving]
    return answers
