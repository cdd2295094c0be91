"""Levenberg-Marquardt on all rows at once. It solves every frame whose goals can all be met, which is most."""

from itertools import pairwise

import numpy as np

from ..arrays import Flags, Floats, Ints, apply, dot
from ..figure.coordinates import Coordinates
from ..figure.scales import SLIDE_LEVER
from ..options import LONGEST_TURN, Lm, NullSpace
from . import posture
from .batch import FrameBatch
from .step import least_norm_steps


def solve_lm(
    batch: FrameBatch, start: Floats, drift: Floats | None = None, iterations: int = Lm.ITERATIONS
) -> tuple[Floats, Flags]:
    """Takes damped Gauss-Newton steps within the limits, until each frame is met or stalls.

    Args:
        batch: The frames. Priorities and weights are ignored.
        start: (n, N), within the limits.
        drift: (n, N), a step that the first iteration follows in the null space of the rows. That iteration is always
            accepted; any other only if it lowers the cost.
        iterations: The most steps.

    Returns:
        The parameters (n, N), and which frames (n,) are met.
    """
    if not len(start):
        return start.copy(), np.zeros(0, bool)
    if batch.model.compiled:
        return batch.model.compiled.solve_lm(batch, start, drift, iterations)
    answers, parameters, floor = start.copy(), start, batch.model.floor
    residual, evaluation = batch.evaluate(parameters)
    violation = np.maximum(residual, floor)
    finished = met = batch.is_met(violation) & (drift is None)
    if met.all() or not start.size:
        return answers, batch.is_met(violation)
    cost, jacobian = dot(violation, violation), evaluation.jacobian(far_limits=False)
    pending, damping, idle = np.arange(len(batch)), np.full(len(batch), Lm.DAMPING), np.zeros(len(batch), int)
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
        rejected = (new_cost >= cost) & ~arrived & (drift is None)
        idle = (idle + 1) * (new_cost > Lm.PROGRESS * cost)
        if rejected.any():
            trial[rejected], new_residual[rejected], new_cost[rejected] = (
                parameters[rejected],
                residual[rejected],
                cost[rejected],
            )
        answers[pending], met[pending] = trial, arrived
        finished = arrived | (idle > Lm.PATIENCE)
        if finished.all() or batch.expired:
            break
        # A stale Jacobian lowers the cost by about the same factor again, which is often enough.
        if (new_cost * new_cost > batch.tolerance**2 / 4 * cost)[~finished].any():
            jacobian = batch.model.evaluate(trial, batch.frames).jacobian(far_limits=False)
        parameters, residual, cost, drift = trial, new_residual, new_cost, None
        damping = damping * np.where(rejected, Lm.DAMPING_UP, Lm.DAMPING_DOWN)
    else:
        batch.model.log.out_of_iterations = True
    return answers, met


def newton_step(
    batch: FrameBatch, parameters: Floats, residual: Floats, jacobian: Floats, damping: Floats, drift: Floats | None
) -> Floats:
    """One step (n, N). The damping is proportional to the cost, so convergence is quadratic near a solution."""
    model, coordinates = batch.model, batch.model.coordinates
    violation = np.maximum(residual, model.floor)
    cost = dot(violation, violation)[:, None]
    rows = jacobian.shape[1]
    residual, compliance = (
        residual[:, :rows],
        damping[:, None] * np.minimum(cost, Lm.COST_CAP) * model.compliance[:rows] + Lm.MIN_COMPLIANCE,
    )
    inverse_weights = coordinates.inverse_weights * (
        1 + cost / SLIDE_LEVER**2 * coordinates.sliding
    )  # a distant goal is reached by sliding
    if not batch.active.all():
        jacobian = jacobian * batch.active[:, :rows, None]
    if drift is not None:
        parameters, residual = parameters + drift, residual + apply(jacobian, drift)
    room = batch.low - parameters, batch.high - parameters
    step, _ = least_norm_steps(model, residual, jacobian, compliance, inverse_weights, room)
    return shortened(coordinates, step if drift is None else step + drift)


def shortened(coordinates: Coordinates, steps: Floats) -> Floats:
    """Steps (n, N), scaled so that none turns a joint by more than `LONGEST_TURN`."""
    return steps * (LONGEST_TURN / np.abs(steps * ~coordinates.sliding).max(1, keepdims=True, initial=LONGEST_TURN))


def follow(batch: FrameBatch, parameters: Floats, homes: Floats, shares: Floats, rows: Ints) -> int:
    """Solves frames in turn, each from the one before, until one is missed. Returns how many were met.

    Args:
        batch: The frames.
        parameters: (n, N), changed in place. The missed frame gets the point at which it stalled.
        homes: (n, N), towards which each frame drifts in the null space.
        shares: (n,), of the way there.
        rows: The order of the frames. The first is the start, and is not solved.
    """
    if batch.model.compiled:
        return batch.model.compiled.follow(batch, parameters, homes, shares, rows, Lm.ITERATIONS)
    for count, (last, row) in enumerate(pairwise(rows)):
        frame = batch[row : row + 1]
        start = frame.legal(parameters[last : last + 1])
        drift = shares[row] * posture.pull(batch.model.coordinates, start, homes[row : row + 1])
        parameters[row], met = solve_lm(frame, start, drift if shares[row] > 0 else None)
        if not met[0]:
            return count
    return len(rows) - 1


def null_space_descent(batch: FrameBatch, start: Floats, preferred: Floats, rounds: int) -> Floats:
    """Lowers the posture cost of parameters (n, N) about `preferred`, and keeps every row's residual."""
    coordinates, answers = batch.model.coordinates, start.copy()
    pending = np.flatnonzero((start != preferred).any(1))
    batch, stride = batch.hold_residuals(start), np.ones((len(pending), 1))
    for _ in range(rounds):
        if not len(pending) or batch.expired:
            break
        parameters, goal = answers[pending], preferred[pending]
        trial, met = solve_lm(
            batch[pending], parameters, stride * posture.pull(coordinates, parameters, goal), NullSpace.ITERATIONS
        )
        nearer = met & (posture.distance(coordinates, trial, goal) < posture.distance(coordinates, parameters, goal))
        answers[pending[nearer]] = trial[nearer]
        moving = np.abs(coordinates.difference(trial, parameters)).max(1) > NullSpace.MIN_STEP
        pending, stride = pending[moving], (stride * np.where(nearer, 1, NullSpace.BACKTRACK)[:, None])[moving]
    return answers
