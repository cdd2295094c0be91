"""One step of sequential quadratic programming: a rank's cost to second order, under the limits and higher ranks."""

from typing import NamedTuple

import daqp
import numpy as np

from ..arrays import Flags, Floats, apply, dot, transposed
from ..goals.base import Priority
from . import posture
from .batch import FrameBatch
from .hessian import hessian
from .step import UNBOUNDED

_HOLD = 1e4  # with the last multipliers, this weight keeps a step on a higher rank's rows (an augmented Lagrangian)
_PRESSED = 30.0  # the stiffness of a limit that pushes, which keeps curvature towards it out of the other directions
_TOUCHING = 1e-7
_SLIDE_REACH = 10  # a slide is linear, so its model is trusted further


class Iterate(NamedTuple):
    """Where n frames stand, and what the steps so far have learnt.

    Attributes:
        parameters, start: (n, N), now and at the beginning.
        strain: (n, R), how missed higher ranks pull, in units of the miss.
        multipliers: (n, R), of the higher ranks' rows.
        pressed: (n, N), which ranges pushed back.
        leash: (n,), the pull towards the start, in units of the miss.
        radius: (n,), how far the quadratic model is trusted.
    """

    parameters: Floats
    start: Floats
    strain: Floats
    multipliers: Floats
    pressed: Flags
    leash: Floats
    radius: Floats

    def of(self, rows: Flags) -> "Iterate":
        """The iterate of some of the frames."""
        return Iterate._make(part[rows] for part in self)


class Step(NamedTuple):
    """A change (n, N), the violation (n, R) that it starts from, its promised gain (n,), and its multipliers."""

    change: Floats
    violation: Floats
    gain: Floats
    multipliers: Floats
    pressed: Flags


def quadratic_step(batch: FrameBatch, priority: Priority, now: Iterate, exact: bool) -> Step:
    """The step that minimises the model. Unless `exact`, its Hessian has only the cheap part of the curvature."""
    model, coordinates, parameters = batch.model, batch.model.coordinates, now.parameters
    residual, evaluation = batch.evaluate(parameters)
    ease = np.sqrt(coordinates.inverse_weights)  # in these units the leash is the same for all parameters
    jacobian, violation = evaluation.jacobian() * batch.active[..., None] * ease, np.maximum(residual, model.floor)
    weights, higher = batch.weights(priority), model.priority < priority
    holding, walls = _HOLD * (higher & ~model.one_sided), higher & model.one_sided
    miss, carried = np.sqrt(violation**2 @ weights), now.multipliers * (holding > 0)
    leash, low, high = (now.leash * miss)[:, None], batch.low - parameters, batch.high - parameters

    gradient = apply(transposed(jacobian), weights * violation + carried)
    gradient -= leash * posture.pull(coordinates, parameters, now.start) / ease

    forces = weights * violation + now.multipliers + now.strain * miss[:, None]
    diagonal = leash / posture.give(coordinates, parameters - now.start)
    diagonal += _PRESSED * (now.pressed & (np.minimum(-low, high) < _TOUCHING))
    if exact:
        curvature = hessian(batch, parameters, 0 * weights, forces)
    else:
        curvature = evaluation.curvature(forces)
        diagonal += evaluation.edge_curvature(now.multipliers) * coordinates.inverse_weights
    pushing = walls & (now.multipliers > 0) & (residual > -_TOUCHING)
    stiffness = weights * (residual >= model.floor) + holding + _PRESSED * pushing
    quadratic = (transposed(jacobian) * stiffness[:, None]) @ jacobian + curvature * np.outer(ease, ease)
    quadratic = _convex(quadratic + diagonal[:, None] * np.eye(len(ease)), 0.3 * leash)

    reach = now.radius[:, None] * np.where(coordinates.sliding, _SLIDE_REACH, 1)
    most = np.concatenate([np.minimum(high, reach) / ease, np.maximum(-residual[:, walls], 0)], 1)
    least = np.concatenate([np.maximum(low, -reach) / ease, np.full_like(residual[:, walls], -UNBOUNDED)], 1)
    step, pushes = _minimised(quadratic, gradient, jacobian[:, walls], most, least, miss)

    multipliers = carried + holding * apply(jacobian, step)
    multipliers[:, walls] = pushes[:, len(ease) :]
    gain = -dot(step, gradient + apply(quadratic, step) / 2)
    return Step(step * ease, violation, gain, multipliers, pushes[:, : len(ease)] != 0)


def _convex(quadratic: Floats, damping: Floats) -> Floats:
    """The matrices with negative curvature turned over, which keeps a step going downhill, and some damping added."""
    curvatures, directions = np.linalg.eigh(quadratic)
    curvatures = np.abs(curvatures) + damping + 1e-10 * curvatures[:, -1:]
    return (directions * curvatures[:, None]) @ transposed(directions)


def _minimised(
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
