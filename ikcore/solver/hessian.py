"""The exact Hessian of a batch's cost with respect to a step.

The kinematic part is in closed form. Goals and limits supply only first derivatives, so their own curvature is a
central difference of those, good to about nine digits. Under non-uniform scale, for constrained bones and for a centre
of mass, the whole Jacobian is differenced instead. The curvature of the shapes that collide is left out.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Floats, Ints, apply, cross, dot, norm, transposed
from ..figure import rotations
from ..figure.effectors import EffectorPose
from ..goals.base import Goal
from ..optimize.term import Priority
from .batch import FrameBatch
from .model import Evaluation, Model

_DIFFERENCE_STEP = 1e-6


def hessian(batch: FrameBatch, parameters: Floats, weights: Floats, multipliers: Floats | float = 0.0) -> Floats:
    """The Hessian (n, N, N) of `sum(weights * violation**2) / 2 + sum(multipliers * residual)`.

    Args:
        batch: Its rows make the cost.
        parameters: (n, N). Free balls are differentiated as they turn on from here, as in `Coordinates.added`.
        weights: (R,) or (n, R).
        multipliers: (n, R), of rows that are constraints. With them this is the Hessian of the Lagrangian.
    """
    model = batch.model
    residual, evaluation = batch.evaluate(parameters)
    jacobian, weights = evaluation.jacobian(), weights * batch.active * (residual > model.floor)
    forces = (weights * residual + multipliers) * batch.active
    bend: Floats
    if model.kinematics.linkage.rigid and not (model.kinematics.linkage.rules or model.effectors.centres):
        bend = _of_goals(batch, parameters, evaluation, forces) + _of_limits(batch, parameters, forces)
        if model.collision:
            bend += evaluation.curvature(forces * (model.priority == Priority.COLLISION))
    else:
        bend = _of_all_rows(batch, parameters, forces)
    return (transposed(jacobian) * weights[:, None]) @ jacobian + (bend + transposed(bend)) / 2


def _of_goals(batch: FrameBatch, parameters: Floats, evaluation: Evaluation, forces: Floats) -> Floats:
    """The curvature (n, N, N) of the goals' rows times their forces (n, R), before it is made symmetric."""
    model, (velocities, spins) = batch.model, evaluation.motion
    moves = np.concatenate([velocities, spins if spins.size else np.zeros_like(velocities)], 2)
    wrenches, bend = np.zeros(moves.shape[:3]), np.zeros((len(batch), len(model.map), len(model.map)))
    for goal, reads, rows in zip(model.goals, model.reads, model.spans, strict=True):
        own = (forces * model.scale)[:, rows]
        if own.any():
            poses, frames = evaluation.poses.of(reads), model.frames[batch.frames]
            wrenches[:, reads], stiffness = _wrenches_and_stiffness(goal, poses, frames, own, model.size)
            carried = moves[:, reads].reshape(len(batch), stiffness.shape[1], -1)
            bend += transposed(carried) @ stiffness @ carried
    bend += _of_joints(model, evaluation, wrenches, moves) + _of_swings(batch, parameters, evaluation, wrenches)
    return model.map.T @ bend @ model.map


def _wrenches_and_stiffness(
    goal: Goal, poses: EffectorPose, frames: Ints, forces: Floats, size: float
) -> tuple[Floats, Floats]:
    """The force and torque (n, E, 6) of a goal on its effectors, and how they change (n, 6 E, 6 E) as those move."""
    count, effectors = poses.points.shape[:2]

    def wrenches(steps: Floats) -> Floats:
        steps = steps.reshape(len(steps), 1, effectors, 6)
        turns = rotations.vector_to_matrix(steps[..., 3:]) @ poses.rotations
        moved = EffectorPose(
            (poses.points + steps[..., :3]).reshape(-1, effectors, 3), turns.reshape(-1, effectors, 3, 3)
        )
        found = _wrenches(goal, moved, np.tile(frames, len(steps)), np.tile(forces, (len(steps), 1)))
        return found.reshape(len(steps), count, -1)

    here = _wrenches(goal, poses, frames, forces)
    return here, _differences(wrenches, np.tile(np.repeat([size, 1], 3), effectors))


def _wrenches(goal: Goal, poses: EffectorPose, frames: Ints, forces: Floats) -> Floats:
    """The derivative (n, E, 6) of a goal's rows times their forces, by its effectors' points and turns."""
    seen = poses if goal.relative_to is None else poses.seen_from_last()
    measure = goal.measure(seen, frames)
    force: Floats
    torque: Floats
    force, torque = (
        np.zeros(seen.points.shape) if by is None else (forces[:, None] @ by).reshape(seen.points.shape)
        for by in (measure.by_point, measure.by_turn)
    )
    if goal.relative_to is None:
        return np.concatenate([force, torque], 2)
    force, torque = (apply(poses.rotations[:, -1:], part) for part in (force, torque))
    moment = torque + cross(poses.points[:, :-1] - poses.points[:, -1:], force)
    reaction = -np.concatenate([force, moment], 2).sum(1, keepdims=True)
    return np.concatenate([np.concatenate([force, torque], 2), reaction], 1)


def _of_joints(model: Model, evaluation: Evaluation, wrenches: Floats, moves: Floats) -> Floats:
    """The kinematic curvature (n, C, C): each joint rotates the Jacobian columns of the joints below it."""
    count, effectors = wrenches.shape[:2]
    pulls = (wrenches * np.repeat([2, 1], 3)).reshape(count, 2 * effectors, 3)
    moments = (transposed(pulls) @ moves.reshape(count, 2 * effectors, -1)).reshape(count, 9, -1)
    turns = evaluation.state.generators.reshape(count, 3, 4, -1)[:, :, :3].reshape(count, 9, -1)
    return transposed(turns) @ moments * model.kinematics.precedence


def _of_swings(batch: FrameBatch, parameters: Floats, evaluation: Evaluation, wrenches: Floats) -> Floats:
    """The curvature (n, C, C) of the exponential map, for swings that step in their rotation vector."""
    model, kinematics = batch.model, batch.model.kinematics
    links = kinematics.linkage.links
    columns = np.array([link.columns for link in links])
    swings = np.flatnonzero([not link.from_here and not link.slides for link in links] & ((columns >= 0).sum(1) > 1))
    values = model.coordinates.values(parameters, batch.frames).reshape(len(batch), -1)
    vectors = values[:, columns[swings]] * (columns[swings] >= 0)

    # The torque about each swing's pivot, in its own axes, of all the effectors that it carries.
    own = (columns[swings, :, None] == kinematics.columns).astype(float)  # (S, 3, C)
    carried = (own.any(1) @ kinematics.carries[model.effectors.links].T).astype(float)  # (S, E)
    world = evaluation.state.world[swings].swapaxes(0, 1)
    force = wrenches[..., :3]
    torque = carried @ (wrenches[..., 3:] + cross(evaluation.poses.points, force))
    torque -= cross(world[..., :3, 3], carried @ force)
    axes = world[..., :3, :3] / rotations.even_scale(world[..., :3, :3])[..., None, None]
    return (transposed(own) @ _rates_derivative(vectors, apply(transposed(axes), torque)) @ own).sum(1)


def _rates_derivative(vectors: Floats, torque: Floats) -> Floats:
    """M (..., 3, 3) such that s M s is the derivative along s of `torque . vector_rates(vectors) s`."""
    angle = np.maximum(norm(vectors), 1e-3)[..., None]  # below this the factors are constant to round-off
    first, second = 2 * (np.sin(angle / 2) / angle) ** 2, (angle - np.sin(angle)) / angle**3
    across = cross(vectors, torque)
    growth = ((np.sin(angle) / angle - 2 * first) * across + (first - 3 * second) * cross(vectors, across)) / angle**2
    along = (second[..., 0] * dot(torque, vectors))[..., None, None] * np.eye(3)
    return along + (growth - second * torque)[..., None] * vectors[..., None, :]


def _of_limits(batch: FrameBatch, parameters: Floats, forces: Floats) -> Floats:
    """The curvature (n, N, N) of the limits' rows times their forces (n, R)."""
    model, first = batch.model, batch.model.first_limit
    values = model.coordinates.values(parameters, batch.frames).reshape(len(batch), -1)
    bend = np.zeros((len(batch), len(model.coordinates), len(model.coordinates)))
    for limit, to_parameters in ((term.limit, term.to_parameters) for term in model.limit_terms):
        own, first = forces[:, first : first + len(limit.columns)], first + len(limit.columns)
        if own.any():
            jacobians = partial(_limit_jacobians, limit.measure, values[:, limit.columns], batch.frames)
            blocks = _differences(jacobians, np.ones(limit.columns.shape[1])) * own[..., None, None]
            bend += (transposed(to_parameters) @ blocks @ to_parameters).sum(1)
    return bend


def _limit_jacobians(
    measure: Callable[[Floats, Ints], tuple[Floats, Floats]], values: Floats, frames: Ints, steps: Floats
) -> Floats:
    return np.array([measure(values + step, frames)[1] for step in steps])


def _of_all_rows(batch: FrameBatch, parameters: Floats, forces: Floats) -> Floats:
    """The curvature (n, N, N) from differences of the whole Jacobian: for effectors that ride rigidly on no link."""
    model = batch.model

    def gradients(frame: int, steps: Floats) -> Floats:
        moved = model.coordinates.added(np.tile(parameters[frame], (len(steps), 1)), steps)
        return forces[frame] @ model.evaluate(moved, np.full(len(steps), batch.frames[frame])).jacobian()

    units = np.ones(parameters.shape[1])
    return np.array([_differences(partial(gradients, frame), units) for frame in range(len(batch))])


def _differences(function: Callable[[Floats], Floats], units: Floats) -> Floats:
    """The derivative (..., m) at zero of a function from k steps (k, m) to (k, ...), given each input's unit (m,)."""
    steps = np.diag(_DIFFERENCE_STEP * units)
    ahead, behind = np.split(np.moveaxis(function(np.concatenate([steps, -steps])), 0, -1), 2, -1)
    return (ahead - behind) / (2 * _DIFFERENCE_STEP * units)
