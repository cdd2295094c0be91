"""The least weighted miss of one rank, where it cannot be met: sequential quadratic programming.

Limits and all higher ranks are constraints inside each step. After the step they are restored exactly, and it is
taken only if the merit has fallen, so every iterate is a usable answer and none is worse than the start. The merit
is the miss plus a leash to the start, which slackens to next to nothing. Unlike mere damping, the leash decides the
joints that make no difference to the miss, so that nearby problems get nearby answers.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import daqp
import numpy as np

from ..arrays import TINY, Flags, Floats, apply, dot, norm, transposed
from ..goals.base import Rank
from . import nearness
from .hessian import hessian
from .newton import LONGEST_TURN, meet
from .step import UNBOUNDED
from .task import Task

_HOLD = 1e4  # with the last multipliers, this weight keeps a step on a higher rank's rows (an augmented Lagrangian)
_PRESSED = 30.0  # the stiffness of a limit that pushes, which keeps curvature towards it out of the other directions
_STRAIN = 30.0  # how much harder than this rank a higher one pulls, if it is missed too
_ROUGH_STEPS = 8  # most frames are done by then; for the others the exact Hessian is worth its price
_FIRST_LEASH, _LAST_LEASH = 0.05, 2e-5  # in units of the miss
_TOUCHING = 1e-7


@dataclass(frozen=True)
class _Search:
    """The frames that are still being improved.

    Attributes:
        task, start, parameters: The frames, where they began, and their best answers.
        strain: (n, R), the direction in which missed higher ranks pull.
        multipliers, pressed: Of the last step: the rows' (n, R), and which ranges (n, N) pushed back.
        leash: (n,), its strength.
        radius: (n,), how far the quadratic model is trusted.
    """

    task: Task
    start: Floats
    parameters: Floats
    strain: Floats
    multipliers: Floats
    pressed: Flags
    leash: Floats
    radius: Floats

    def __getitem__(self, rows: Flags) -> "_Search":
        return _Search(*(part[rows] for part in vars(self).values()))


class _Step(NamedTuple):
    """A step (n, N), the violation (n, R) that it starts from, the gain (n,) that it promises, and its multipliers."""

    change: Floats
    violation: Floats
    gain: Floats
    multipliers: Floats
    pressed: Flags


def compromise(task: Task, start: Floats, rank: Rank, iterations: int = 100) -> Floats:
    """Parameters (n, N) that miss `rank` least, and the higher ranks by no more than `start` does."""
    if not start.size:
        return start
    higher, weights = task.model.rank < rank, task.weights(rank)
    strain = task.violation(start) * higher
    strain *= _STRAIN * ~task.is_met(strain)[:, None] / (norm(strain)[:, None] + TINY)
    task = task.settling_for(start, higher).only(task.model.rank <= rank)
    answers, pending, ones = start.copy(), np.arange(len(task)), np.ones(len(task))
    unpressed = np.zeros(start.shape, bool)
    search = _Search(task, start, start, strain, 0 * strain, unpressed, _FIRST_LEASH * ones, LONGEST_TURN * ones)
    for iteration in range(iterations):
        step = _step(search, weights, higher, exact=iteration >= _ROUGH_STEPS)
        trial, violation, held = _restored(search.task, search.task.advanced(search.parameters, step.change), higher)
        miss = np.sqrt(step.violation**2 @ weights)
        # The higher ranks are restored only to the tolerance: what that slack is worth must not count as a gain.
        before, after = (
            dot(end, weights * end / 2 + step.multipliers)
            + search.leash * miss * nearness.distance(task.model.coordinates, at, search.start) / 2
            for at, end in ((search.parameters, step.violation), (trial, violation))
        )
        taken, good = held & (after < before), held & (before - after > 0.5 * step.gain)
        answers[pending[taken]] = trial[taken]
        letting_go = (search.pressed & ~step.pressed).any(1) | (search.multipliers * (step.multipliers == 0)).any(1)
        settled = (step.gain <= 0.02 * task.tolerance * miss) & ~letting_go
        going = ~(settled & (search.leash <= _LAST_LEASH)) & ~(taken & task.is_met(violation))
        going &= search.radius > task.tolerance
        shorter = 0.4 * np.abs(step.change).max(1, initial=0)
        search = replace(
            search,
            parameters=answers[pending],
            multipliers=step.multipliers,
            pressed=step.pressed,
            leash=np.maximum(search.leash * np.select([settled, good], [0, 0.2], 0.7), _LAST_LEASH),
            radius=np.select([good | settled, taken], [2 * search.radius, search.radius], shorter).clip(
                0, LONGEST_TURN
            ),
        )[going]
        pending = pending[going]
        if not len(pending) or task.expired:
            break
    return answers


def _restored(task: Task, trial: Floats, higher: Flags) -> tuple[Floats, Floats, Flags]:
    """Parameters near `trial` that meet the higher ranks again, their violation, and where that worked."""
    violation = task.violation(trial)
    if task.is_met(violation * higher).all():
        return trial, violation, np.ones(len(task), bool)
    trial, held = meet(task.only(higher), trial, iterations=10)
    return trial, task.violation(trial), held


def _step(search: _Search, weights: Floats, higher: Flags, exact: bool) -> _Step:
    task, parameters = search.task, search.parameters
    model, coordinates = task.model, task.model.coordinates
    residual, evaluation = task.evaluate(parameters)
    ease = np.sqrt(coordinates.mobility)  # in these units the damping is the same for all parameters
    jacobian, violation = evaluation.jacobian() * task.active[..., None] * ease, np.maximum(residual, model.floor)
    holding, walls = _HOLD * (higher & ~model.one_sided), higher & model.one_sided
    miss, carried = np.sqrt(violation**2 @ weights), search.multipliers * (holding > 0)
    gradient = apply(transposed(jacobian), weights * violation + carried)
    leash = (search.leash * miss)[:, None]
    gradient -= leash * nearness.pull(coordinates, parameters, search.start) / ease
    low, high = task.low - parameters, task.high - parameters

    forces = weights * violation + search.multipliers + search.strain * miss[:, None]
    curvature = hessian(task, parameters, 0 * weights, forces) if exact else evaluation.curvature(forces)
    pushing = walls & (search.multipliers > 0) & (residual > -_TOUCHING)
    stiffness = weights * (residual >= model.floor) + holding + _PRESSED * pushing
    diagonal = _PRESSED * (search.pressed & (np.minimum(-low, high) < _TOUCHING))
    diagonal += evaluation.edge_curvature(search.multipliers) * coordinates.mobility * (not exact)
    diagonal += leash / nearness.give(coordinates, parameters - search.start)
    quadratic = (transposed(jacobian) * stiffness[:, None]) @ jacobian + diagonal[:, None] * np.eye(len(ease))
    quadratic = _convex(quadratic + curvature * np.outer(ease, ease), 0.3 * leash[:, 0])

    reach = search.radius[:, None] * np.where(coordinates.sliding, 10, 1)
    most = np.concatenate([np.minimum(high, reach) / ease, np.maximum(-residual[:, walls], 0)], 1)
    least = np.concatenate([np.maximum(low, -reach) / ease, np.full_like(residual[:, walls], -UNBOUNDED)], 1)
    step, pushes = _quadratic_steps(quadratic, gradient, jacobian[:, walls], most, least, miss)

    multipliers = carried + holding * apply(jacobian, step)
    multipliers[:, walls] = pushes[:, len(ease) :]
    gain = -dot(step, gradient + apply(quadratic, step) / 2)
    return _Step(step * ease, violation, gain, multipliers, pushes[:, : len(ease)] != 0)


def _convex(quadratic: Floats, damping: Floats) -> Floats:
    """The matrices with negative curvature turned over, which keeps a step going downhill, and some damping added."""
    curvatures, directions = np.linalg.eigh(quadratic)
    curvatures = np.abs(curvatures) + damping[:, None] + 1e-10 * curvatures[:, -1:]
    return (directions * curvatures[:, None]) @ transposed(directions)


def _quadratic_steps(
    quadratic: Floats, gradient: Floats, walls: Floats, most: Floats, least: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    """Each frame's quadratic programme, by DAQP: the steps, and the multipliers of the ranges and then the walls."""
    steps, multipliers = np.zeros_like(gradient), np.zeros_like(most)
    for frame in np.flatnonzero(scale > 0):  # DAQP's tolerances are absolute, so each cost is brought near one
        cost = quadratic[frame] / scale[frame], gradient[frame] / scale[frame]
        bounds = walls[frame].copy(), most[frame], least[frame]
        step, _, status, details = daqp.solve(*cost, *bounds, primal_tol=1e-9, eps_prox=0)
        if status > 0:
            steps[frame], multipliers[frame] = step, details["lam"] * scale[frame]
    return steps, multipliers
