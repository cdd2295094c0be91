"""The lowest priority of a single pose: the posture cost and the problem's preferences, minimised together."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, at_frames, dot, norm
from ..optimize.term import Priority
from ..options import Lm, Proximal
from . import posture
from .batch import FrameBatch
from .levenberg_marquardt import null_space_descent, solve_lm
from .proximal import approach, max_forces, proximal_step


def has_preferences(batch: FrameBatch) -> bool:
    """Whether any of the model's goals is a preference."""
    return bool((batch.model.priority == Priority.COST).any())


def relaxed(batch: FrameBatch, start: Floats, rounds: int, max_distance: float = np.inf) -> Floats:
    """Parameters (n, N) of lower cost that still meet every goal that `start` meets.

    Args:
        batch: The frames.
        start: A solution.
        rounds: How long to go on; ten is near to convergence.
        max_distance: As in `approach`, where there are preferences.
    """
    if not has_preferences(batch):
        return null_space_descent(batch, start, batch.preferred, rounds)
    parameters, met = start.copy(), batch.is_met(batch.violation(start))
    if not met.all():
        parameters[~met] = approach(batch[~met], start[~met], max_distance, batch.preferred[~met])
    if met.any():
        parameters[met] = _descend(batch[met], start[met], rounds, max_distance)
    return parameters


def _descend(batch: FrameBatch, start: Floats, rounds: int, max_distance: float) -> Floats:
    """Rounds of proximal steps. One that loses a goal or raises the cost is undone, and the next is damped more."""
    coordinates, levers, stiffness = batch.model.coordinates, batch.model.levers, np.ones(len(batch))
    best, multipliers, max_force = start, 0 * batch.offset, max_forces(batch, stiffness == 0)
    least = _cost(batch, start) if rounds > 1 else stiffness
    for number in range(rounds):
        trial = best
        for count in range(Proximal.PREFERENCE_STEPS + (not number)):
            drift = posture.pull(coordinates, trial, batch.preferred) / stiffness[:, None]
            moved, step, multipliers = proximal_step(batch, trial, drift, stiffness, max_force, multipliers)
            if number or count:  # the first step only finds the forces, from which the others know the curvature
                trial = moved
                if (is_still := np.abs(step).max() < Proximal.MIN_STEP) or batch.expired:
                    break
        change = coordinates.difference(trial, start)
        if (distance := norm(levers * change)).max() > max_distance:
            trial = batch.advanced(start, change * (max_distance / distance.clip(max_distance))[:, None])
        trial, met = solve_lm(batch.unhurried(), trial)
        if rounds == 1:  # which can't go far astray, and has to be quick
            return np.where(met[:, None], trial, start)
        cost = _cost(batch, trial)
        gains = met & (cost < least)
        best, least = np.where(gains[:, None], trial, best), np.where(gains, cost, least)
        stiffness = np.maximum(stiffness * np.where(gains, Lm.DAMPING_DOWN, Lm.DAMPING_UP), 1)
        if is_still or batch.expired:
            break
    return best


def _cost(batch: FrameBatch, parameters: Floats) -> Floats:
    """Twice the cost (n,) of the posture and the preferences."""
    model = batch.model
    rows = np.broadcast_to(model.priority == Priority.COST, batch.active.shape)
    squares = replace(batch, active=rows.copy()).violation(parameters) ** 2
    return dot(squares, at_frames(model.weight, batch.frames)) + posture.distance(
        model.coordinates, parameters, batch.preferred
    )
