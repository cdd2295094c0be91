"""One SQP step: a quadratic model of one level's cost, minimised under the limits and the higher levels."""

from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, apply, dot, transposed
from ..optimize.qp import solve_qp
from ..optimize.term import Priority
from ..options import Sqp
from . import posture
from .batch import FrameBatch
from .hessian import hessian


class Iterate(NamedTuple):
    """The state of the SQP on n frames.

    Attributes:
        parameters: (n, N).
        start: (n, N), the centre of the proximal term.
        missed_multipliers: (n, R), estimates for the rows of higher levels that are missed, per unit of miss.
        multipliers: (n, R), of the higher levels' rows.
        active_bounds: (n, N), the active set of the bounds in the last step.
        proximal: (n,), the weight of the proximal term, per unit of miss.
        radius: (n,), the trust radius.
    """

    parameters: Floats
    start: Floats
    missed_multipliers: Floats
    multipliers: Floats
    active_bounds: Flags
    proximal: Floats
    radius: Floats

    def of(self, rows: Flags) -> "Iterate":
        """The iterate of some of the frames."""
        return Iterate._make(part[rows] for part in self)


class Step(NamedTuple):
    """A step (n, N), the violation (n, R) before it, the predicted reduction (n,), its multipliers and active set."""

    change: Floats
    violation: Floats
    gain: Floats
    multipliers: Floats
    active_bounds: Flags


def quadratic_step(batch: FrameBatch, priority: Priority, now: Iterate, exact: bool) -> Step:
    """The step that minimises the quadratic model. Unless `exact`, the Hessian has only the kinematic curvature."""
    model, coordinates, parameters = batch.model, batch.model.coordinates, now.parameters
    residual, evaluation = batch.evaluate(parameters)
    scales = np.sqrt(coordinates.inverse_weights)  # in these units the proximal term is isotropic
    jacobian, violation = evaluation.jacobian() * batch.active[..., None] * scales, np.maximum(residual, model.floor)
    weights, higher = batch.weights(priority), model.priority < priority
    holding, inequalities = Sqp.PENALTY * (higher & ~model.one_sided), higher & model.one_sided
    miss, carried = np.sqrt(dot(violation**2, weights)), now.multipliers * (holding > 0)
    proximal, low, high = (now.proximal * miss)[:, None], batch.low - parameters, batch.high - parameters

    gradient = apply(transposed(jacobian), weights * violation + carried)
    gradient -= proximal * posture.pull(coordinates, parameters, now.start) / scales

    forces = weights * violation + now.multipliers + now.missed_multipliers * miss[:, None]
    diagonal = proximal / posture.robust_scale(coordinates, parameters - now.start)
    diagonal += Sqp.ACTIVE_STIFFNESS * (now.active_bounds & (np.minimum(-low, high) < Sqp.ACTIVE_GAP))
    if exact and not model.collision:  # whose differences would cost more than they gain
        curvature = hessian(batch, parameters, 0 * weights, forces)
    else:
        curvature = evaluation.curvature(forces)
        diagonal += evaluation.edge_curvature(now.multipliers) * coordinates.inverse_weights
    binding = inequalities & (now.multipliers > 0) & (residual > -Sqp.ACTIVE_GAP)
    stiffness = weights * (residual >= model.floor) + holding + Sqp.ACTIVE_STIFFNESS * binding
    quadratic = (transposed(jacobian) * stiffness[:, None]) @ jacobian + curvature * np.outer(scales, scales)
    quadratic = _convex(quadratic + diagonal[:, None] * np.eye(len(scales)), 0.3 * proximal)

    reach = now.radius[:, None] * np.where(coordinates.sliding, Sqp.SLIDE_RADIUS, 1)
    most = np.concatenate([np.minimum(high, reach) / scales, np.maximum(-residual[:, inequalities], 0)], 1)
    least = np.concatenate([np.maximum(low, -reach) / scales, np.full_like(residual[:, inequalities], -np.inf)], 1)
    step, pushes = _minimised(batch, quadratic, gradient, jacobian[:, inequalities], most, least, miss)

    multipliers = carried + holding * apply(jacobian, step)
    multipliers[:, inequalities] = pushes[:, len(scales) :]
    gain = -dot(step, gradient + apply(quadratic, step) / 2)
    return Step(step * scales, violation, gain, multipliers, pushes[:, : len(scales)] != 0)


def _convex(quadratic: Floats, damping: Floats) -> Floats:
    """Makes Hessians positive definite: takes the absolute value of each eigenvalue, and adds `damping`."""
    curvatures, directions = np.linalg.eigh(quadratic)
    curvatures = np.abs(curvatures) + damping + 1e-10 * curvatures[:, -1:]
    return (directions * curvatures[:, None]) @ transposed(directions)


def _minimised(
    batch: FrameBatch, quadratic: Floats, gradient: Floats, rows: Floats, most: Floats, least: Floats, scale: Floats
) -> tuple[Floats, Floats]:
    """Solves each frame's QP. Returns the steps, and the multipliers of the bounds and then of the inequalities."""
    steps, multipliers = np.zeros_like(gradient), np.zeros_like(most)
    batch.model.log.iterations += len(batch)
    for frame in np.flatnonzero(scale > 0):
        cost = quadratic[frame] / scale[frame], gradient[frame] / scale[frame]
        if found := solve_qp(*cost, rows[frame], least[frame], most[frame], eps_prox=0):
            steps[frame], multipliers[frame] = found.point, found.multipliers * scale[frame]
        else:
            batch.model.log.qp_failed()
    return steps, multipliers
