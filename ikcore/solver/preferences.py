"""The lowest priority of a single pose: the posture cost and the problem's preferences, minimised together."""

import numpy as np

from ..arrays import Floats, norm
from ..optimize.term import Priority
from ..options import Proximal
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
        parameters[met] = _descend(batch[met], start[met], rounds * Proximal.PREFERENCE_STEPS, max_distance)
    return parameters


def _descend(batch: FrameBatch, start: Floats, steps: int, max_distance: float) -> Floats:
    coordinates, levers, ones = batch.model.coordinates, batch.model.levers, np.ones(len(batch))
    parameters, multipliers, max_force = start, 0 * batch.offset, max_forces(batch, ones == 0)
    for number in range(steps + 1):
        drift = posture.pull(coordinates, parameters, batch.preferred)
        moved, step, multipliers = proximal_step(batch, parameters, drift, ones, max_force, multipliers)
        if number:  # the first step only finds the forces, from which the others know the curvature
            parameters = moved
            if np.abs(step).max() < Proximal.MIN_STEP or batch.expired:
                break
    change = coordinates.difference(parameters, start)
    if (distance := norm(levers * change)).max() > max_distance:
        parameters = batch.advanced(start, change * (max_distance / distance.clip(max_distance))[:, None])
    parameters, met = solve_lm(batch.unhurried(), parameters)
    return np.where(met[:, None], parameters, start)
