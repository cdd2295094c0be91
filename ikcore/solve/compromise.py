"""The least weighted miss of one rank, where it cannot be met: sequential quadratic programming.

Limits and all higher ranks are constraints inside each step. After the step they are restored exactly, and it is
taken only if the miss has fallen, so every iterate is a usable answer and none is worse than the last.
"""

from typing import NamedTuple

import daqp
import numpy as np

from ..arrays import TINY, Flags, Floats, apply, dot, norm, transposed
from ..goals.base import Rank
from .newton import LONGEST_TURN, meet
from .step import UNBOUNDED
from .task import Task

_HOLD = 1e6  # the weight that keeps a step on a higher rank's rows; what leaks through is restored
_STRAIN = 30.0  # how much harder than this rank a higher one pulls, if it is missed too


class _Forces(NamedTuple):
    """The multipliers of the last step: of the rows (n, R), and whether each range (n, N) pushed back."""

    rows: Floats
    ranges: Flags


class _Step(NamedTuple):
    """A step (n, N), the violation (n, R) that it starts from, the gain (n,) that it promises, and its multipliers."""

    change: Floats
    violation: Floats
    gain: Floats
    forces: _Forces


def compromise(task: Task, start: Floats, rank: Rank, iterations: int = 100) -> Floats:
    """Parameters (n, N) that miss `rank` least, and the higher ranks by no more than `start` does."""
    model, answers = task.model, start.copy()
    higher, weights = model.rank < rank, task.weights(rank)
    strain = task.violation(start) * higher
    strain *= _STRAIN * ~task.is_met(strain)[:, None] / (norm(strain)[:, None] + TINY)
    task = task.settling_for(start, higher).only(model.rank <= rank)
    pending, damping = np.arange(len(task)), np.full(len(task), 0.02)
    forces = _Forces(np.zeros_like(strain), np.zeros(start.shape, bool))
    for _ in range(iterations):
        part, parameters = task[pending], answers[pending]
        step = _step(part, parameters, weights, higher, strain[pending], forces, damping)
        trial = part.advanced(parameters, step.change)
        violation, held = part.violation(trial), np.ones(len(part), bool)
        if not part.is_met(violation * higher).all():
            trial, held = meet(part.only(higher), trial, iterations=10)
            violation = part.violation(trial)
        # The higher ranks are restored only to the tolerance: what that slack is worth must not count as a gain.
        before, after = (dot(end, weights * end / 2 + step.forces.rows) for end in (step.violation, violation))
        taken = held & (after < before)
        answers[pending[taken]] = trial[taken]
        damping = damping * np.where(taken, np.where(before - after > 0.5 * step.gain, 0.2, 1), 8)
        miss = np.sqrt(violation**2 @ weights)
        going = (step.gain > 0.02 * task.tolerance * miss) & ~(taken & part.is_met(violation))
        pending, damping, forces = pending[going], damping[going], _Forces(*(force[going] for force in step.forces))
        if not len(pending) or task.expired:
            break
    return answers


def _step(
    task: Task, parameters: Floats, weights: Floats, higher: Flags, strain: Floats, last: _Forces, damping: Floats
) -> _Step:
    model, coordinates = task.model, task.model.coordinates
    residual, evaluation = task.evaluate(parameters)
    ease = np.sqrt(coordinates.mobility)  # in these units the damping is the same for all parameters
    jacobian, violation = evaluation.jacobian() * task.active[..., None] * ease, np.maximum(residual, model.floor)
    force, miss = weights * violation, np.sqrt(violation**2 @ weights)
    holding, walls = _HOLD * (higher & ~model.one_sided), higher & model.one_sided

    # Ranges and walls that push are stiffened too, so that curvature towards them does not slow the other ways.
    stiffness = weights * (residual >= model.floor) + holding + walls * (last.rows > 0)
    diagonal = last.ranges + evaluation.edge_curvature(last.rows) * coordinates.mobility
    hessian = (transposed(jacobian) * stiffness[:, None]) @ jacobian + diagonal[:, None] * np.eye(len(ease))
    hessian += evaluation.curvature(force + last.rows + strain * miss[:, None]) * np.outer(ease, ease)
    curvatures, directions = np.linalg.eigh(hessian)
    curvatures = np.abs(curvatures) + (damping * miss)[:, None] + 1e-9
    hessian = (directions * curvatures[:, None]) @ transposed(directions)
    gradient = apply(transposed(jacobian), force)

    reach = np.where(coordinates.sliding, UNBOUNDED, LONGEST_TURN)
    low, high = np.maximum(task.low - parameters, -reach) / ease, np.minimum(task.high - parameters, reach) / ease
    most = np.concatenate([high, np.maximum(-residual[:, walls], 0)], 1)
    least = np.concatenate([low, np.full_like(residual[:, walls], -UNBOUNDED)], 1)
    step, pushes = _quadratic_steps(hessian, gradient, jacobian[:, walls], most, least, miss)

    multipliers = holding * apply(jacobian, step)
    multipliers[:, walls] = pushes[:, len(ease) :]
    gain = -dot(step, gradient + apply(hessian, step) / 2)
    return _Step(step * ease, violation, gain, _Forces(multipliers, pushes[:, : len(ease)] != 0))


def _quadratic_steps(
    hessian: Floats, gradient: Floats, walls: Floats, most: Floats, least: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    """Each frame's quadratic programme, by DAQP: the steps, and the multipliers of the ranges and then the walls."""
    steps, multipliers = np.zeros_like(gradient), np.zeros_like(most)
    for frame in np.flatnonzero(scale > 0):  # DAQP's tolerances are absolute, so each cost is brought near one
        cost = hessian[frame] / scale[frame], gradient[frame] / scale[frame]
        step, _, status, details = daqp.solve(*cost, walls[frame].copy(), most[frame], least[frame], primal_tol=1e-9)
        if status > 0:
            steps[frame], multipliers[frame] = step, details["lam"] * scale[frame]
    return steps, multipliers
