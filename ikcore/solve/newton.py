"""Meets every row of a task at once, where that is possible: the fast path, which most frames never leave."""

import numpy as np

from ..arrays import Flags, Floats, apply, dot
from ..figure.coordinates import SLIDE_LEVER
from ..goals.base import Rank
from . import nearness
from .step import least_step
from .task import Task

LONGEST_TURN = 0.6
"""No step turns a joint further, in radians: beyond it a linearisation means little."""

_DAMPING = 0.3
_FAR = 0.1  # squared misses beyond this damp no more, or a distant goal would never be neared
_PATIENCE = 2  # steps in a row that may gain next to nothing


def meet(task: Task, start: Floats, drift: Floats | None = None, iterations: int = 40) -> tuple[Floats, Flags]:
    """Takes damped Newton steps, inside the limits, until each frame is met or stalls.

    Args:
        task: What to meet. Ranks and weights play no part here.
        start: (n, N), legal.
        drift: (n, N), a move that the first step makes too, as far as the rows leave freedom for it. Every other
            step is taken only if it lessens the miss.
        iterations: The most steps.

    Returns:
        The parameters (n, N), and which frames (n,) are met.
    """
    answers, met, pending = start.copy(), np.zeros(len(task), bool), np.arange(len(task))
    parameters, floor = start, task.model.floor
    residual, evaluation = task.evaluate(parameters)
    violation = np.maximum(residual, floor)
    if drift is None and (met := task.is_met(violation)).all():
        return answers, met
    cost, jacobian = dot(violation, violation), evaluation.jacobian()
    damping, idle = np.full(len(task), _DAMPING), np.zeros(len(task), int)
    finished = met
    for _ in range(iterations):
        if finished.any():
            task = task[~finished]
            pending, parameters, residual, jacobian, cost, damping, idle = (
                part[~finished] for part in (pending, parameters, residual, jacobian, cost, damping, idle)
            )
        trial = task.advanced(parameters, newton_step(task, parameters, residual, jacobian, damping, drift))
        new_residual, evaluation = task.evaluate(trial)
        violation = np.maximum(new_residual, floor)
        new_cost, arrived = dot(violation, violation), task.is_met(violation)
        worse = ~((new_cost < cost) | arrived | (drift is not None))
        idle = (idle + 1) * (new_cost > 0.9 * cost)
        if worse.any():
            trial[worse], new_residual[worse], new_cost[worse] = parameters[worse], residual[worse], cost[worse]
        answers[pending], met[pending] = trial, arrived
        finished = arrived | (idle > _PATIENCE)
        if finished.all() or task.expired:
            break
        new_jacobian = evaluation.jacobian()
        new_jacobian[worse] = jacobian[worse]
        parameters, residual, jacobian, cost, drift = trial, new_residual, new_jacobian, new_cost, None
        damping = damping * np.where(worse, 8, 0.5)
    return answers, met


def newton_step(
    task: Task, parameters: Floats, residual: Floats, jacobian: Floats, damping: Floats, drift: Floats | None
) -> Floats:
    """One step (n, N). It is damped by the squared miss, so it is careful far from the goals and exact near them."""
    model, coordinates = task.model, task.model.coordinates
    violation = np.maximum(residual, model.floor)
    cost = dot(violation, violation)
    softness = (damping * np.minimum(cost, _FAR))[:, None] * np.where(model.rank == Rank.LIMIT, 1e-3, 1) + 1e-10
    mobility = coordinates.mobility * (1 + np.outer(cost, coordinates.sliding / SLIDE_LEVER**2))  # far: just go there
    jacobian = jacobian * task.active[..., None]
    if drift is not None:
        parameters, residual = parameters + drift, residual + apply(jacobian, drift)
    step = least_step(
        residual, jacobian, model.one_sided, softness, mobility, (task.low - parameters, task.high - parameters)
    )
    if drift is not None:
        step += drift
    longest = np.abs(step * ~coordinates.sliding).max(1, keepdims=True, initial=LONGEST_TURN)
    return step * (LONGEST_TURN / longest)


def relax(task: Task, start: Floats, preferred: Floats, rounds: int) -> Floats:
    """Moves parameters (n, N) towards `preferred` as far as that costs no row anything."""
    task, coordinates = task.settling_for(start), task.model.coordinates
    answers, stride, pending = start.copy(), np.ones((len(task), 1)), np.arange(len(task))
    for _ in range(rounds):
        parameters, goal = answers[pending], preferred[pending]
        trial, met = meet(task[pending], parameters, stride * nearness.pull(coordinates, parameters, goal), 8)
        nearer = met & (nearness.distance(coordinates, trial, goal) < nearness.distance(coordinates, parameters, goal))
        answers[pending[nearer]] = trial[nearer]
        moving = np.abs(coordinates.difference(trial, parameters)).max(1, initial=0) > 1e-3
        pending, stride = pending[moving], (stride * np.where(nearer, 1, 0.35)[:, None])[moving]
        if not len(pending) or task.expired:
            break
    return answers
