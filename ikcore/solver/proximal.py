"""Proximal steps, in which a goal that is no pin pulls with a bounded force.

Strict priority would give up any amount of posture and smoothness for the last millimetre of an unreachable goal, and
that is what makes a body snap. Here such a level costs `force * |W^(1/2) r|` instead. That is an exact penalty: goals
are still met exactly wherever a smaller force does it, and conflicts are still settled by weighted least squares.
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Flags, Floats, apply, at_frames, dot, norm
from ..optimize.term import Priority
from ..options import Colliding, Lm, Proximal
from . import posture
from .batch import FrameBatch
from .levenberg_marquardt import shortened, solve_lm
from .model import Evaluation
from .sqp import solve_by_priority
from .step import least_norm_steps


def max_forces(batch: FrameBatch, soft: Flags, preferences: bool = True) -> Floats:
    """The bound (n, R) on each row's force: infinite above weighted goals, and on frames (n,) that are not soft.

    A preference pulls in proportion to its residual, and its entry is the force at a residual of one.
    """
    model, forces = batch.model, np.zeros(batch.offset.shape)
    if soft.any():
        goals, poles = batch.weights(Priority.WEIGHTED), batch.weights(Priority.POLE)
        forces += soft[:, None] * (Proximal.GOAL_FORCE * goals + Proximal.POLE_FORCE * poles)
    forces += at_frames(model.weight, batch.frames) * (preferences & (model.priority == Priority.COST))
    return np.where(forces > 0, forces, np.inf)


def proximal_step(
    batch: FrameBatch,
    start: Floats,
    drift: Floats,
    stiffness: Floats,
    max_force: Floats,
    multipliers: Floats,
    min_miss: float = 0.0,
) -> tuple[Floats, Floats, Floats]:
    """One Gauss-Newton step d on `stiffness * sum((d - drift)^2 / inverse_weights) / 2` plus the rows' penalties.

    Args:
        batch: The frames.
        start: (n, N), within the limits.
        drift: (n, N), the centre of the proximal term, as a step from `start`.
        stiffness: (n,), the weight of the proximal term.
        max_force: (n, R), from `max_forces`.
        multipliers: (n, R), of the step before, or zeros.
        min_miss: Below this miss a soft row's force falls in proportion, so that it only moves what moves it easily.

    Returns:
        The parameters (n, N), the step (n, N) to them, and the rows' multipliers (n, R).
    """
    model, coordinates = batch.model, batch.model.coordinates
    if (preferences := model.priority == Priority.COST).any():
        batch = replace(batch, active=batch.active | (preferences & np.isfinite(max_force)))
    if model.compiled:
        return model.compiled.proximal_step(batch, start, drift, stiffness, max_force, multipliers, min_miss)
    residual, evaluation = batch.evaluate(start)
    jacobian, proximal = evaluation.jacobian(), stiffness[:, None] / coordinates.inverse_weights
    inverse_weights = 1 / (proximal + curvature_bound(evaluation, jacobian, multipliers))
    drift, jacobian = drift * proximal * inverse_weights, jacobian * batch.active[..., None]
    room = batch.low - start - drift, batch.high - start - drift
    rows = compliance(batch, np.maximum(residual, model.floor), stiffness, max_force, min_miss)
    step, multipliers = least_norm_steps(
        model, residual + apply(jacobian, drift), jacobian, rows, inverse_weights, room
    )
    parameters = batch.advanced(start, shortened(coordinates, drift + step))
    return parameters, coordinates.difference(parameters, start), multipliers


def compliance(batch: FrameBatch, violation: Floats, stiffness: Floats, max_force: Floats, min_miss: float) -> Floats:
    """One over each row's weight (n, R): the damping, plus for a soft row its level's miss over its force.

    The second is a step of iteratively reweighted least squares on the exact penalty.
    """
    model, soft = batch.model, np.isfinite(max_force)
    hard_cost = dot(violation, violation * ~soft)[:, None]
    rows = (Lm.DAMPING * np.minimum(hard_cost, Lm.COST_CAP) * model.compliance + Lm.MIN_COMPLIANCE) / stiffness[:, None]
    for level in np.unique(model.priority[soft.any(0)]):
        forces = np.where(soft & (model.priority == level), max_force, 0)
        miss = np.sqrt(dot(forces, violation**2) / (forces.max(1) + TINY)).clip(min_miss)
        rows += (forces > 0) * (1 if level == Priority.COST else miss[:, None]) / max_force
    return rows


def curvature_bound(evaluation: Evaluation, jacobian: Floats, multipliers: Floats) -> Floats:
    """A diagonal (n, N) that stands in for the curvature which Gauss-Newton leaves out: each force times its lever.

    Without it, a joint that is stretched by a large force overshoots from side to side.
    """
    model = evaluation.model
    firsts = [*(span.start for span in model.spans), *range(model.goal_rows, model.first_limit)]
    rows = slice(model.first_limit)
    forces, levers = (np.sqrt(np.add.reduceat(part[:, rows] ** 2, firsts, 1)) for part in (multipliers, jacobian))
    turning = Proximal.CURVATURE * (forces[:, None] @ levers)[:, 0] * ~model.coordinates.sliding
    return turning + evaluation.edge_curvature(multipliers)


def hold_pins(batch: FrameBatch, start: Floats) -> tuple[FrameBatch, Floats]:
    """Parameters near `start` that are best for limits, pins and collision, and a batch that holds what they miss."""
    hard = batch.model.priority <= Priority.PIN
    if batch.model.collision:  # mostly all of them can hold, and then one solve will do
        parameters, met = solve_lm(batch.only(batch.model.priority <= Priority.COLLISION).unhurried(), start)
        if met.all():
            return batch, parameters
    parameters, met = solve_lm(batch.only(hard).unhurried(), start)
    if not met.all():
        parameters[~met] = solve_by_priority(batch[~met].only(hard), start[~met])
        batch = batch.hold_residuals(parameters, hard)
    return _separated(batch, parameters) if batch.model.collision else (batch, parameters)


def _separated(batch: FrameBatch, start: Floats) -> tuple[FrameBatch, Floats]:
    """Removes the overlaps of `start` that the pins allow, reduces the others with a bounded force, and holds them."""
    priority = batch.model.priority
    part, colliding = batch.only(priority <= Priority.COLLISION).unhurried(), priority == Priority.COLLISION
    parameters, met = solve_lm(part, start)
    if met.all():
        return batch, parameters
    part, rough = part[~met], start[~met]
    multipliers, ones = 0 * part.offset, np.ones(len(part))
    max_force = multipliers + np.where(colliding, Colliding.FORCE, np.inf)
    for number in range(Colliding.STEPS):
        moved, _, multipliers = proximal_step(part, rough, 0 * rough, ones, max_force, multipliers)
        rough = moved if number else rough  # as in `approach`
    rough, held = solve_lm(part.only(priority <= Priority.PIN), rough)
    parameters[~met] = np.where((held & part.improves(rough, start[~met]))[:, None], rough, start[~met])
    return batch.hold_residuals(parameters, colliding), parameters


def approach(
    batch: FrameBatch, start: Floats, max_distance: Floats | float, home: Floats | None = None, rough: bool = False
) -> Floats:
    """Goes from `start` towards goals that may be out of reach, by at most `max_distance` besides what the pins need.

    The distance is the norm of the step times `Model.levers`. With a `home` (n, N), the posture cost about it and the
    preferences count. A `rough` result takes fewer steps, and is not polished.
    """
    batch, start = hold_pins(batch, start)
    coordinates, levers, ones = batch.model.coordinates, batch.model.levers, np.ones(len(batch))
    parameters, multipliers, max_force = start, 0 * batch.offset, max_forces(batch, ones > 0, home is not None)
    for number in range(Proximal.ROUGH_STEPS if rough else Proximal.APPROACH_STEPS):
        # The first step only finds the forces, from which the others know the curvature.
        drift = 0 * start if home is None else posture.pull(coordinates, parameters, home)
        moved, step, multipliers = proximal_step(batch, parameters, drift, ones, max_force, multipliers)
        if number:
            room = (max_distance - norm(levers * coordinates.difference(parameters, start))).clip(0)
            length = norm(levers * step) + TINY
            short = (room < length)[:, None]
            parameters = (
                batch.advanced(parameters, step * np.minimum(room / length, 1)[:, None]) if short.any() else moved
            )
            if (short[:, 0] | (length < Proximal.MIN_STEP)).all() or (number > 1 and batch.expired):
                break
    return _pinned(batch, parameters, start) if rough else polished(batch, parameters, start)


def polished(batch: FrameBatch, rough: Floats, fallback: Floats) -> Floats:
    """Parameters near `rough` with exact pins, and with the rest of the miss removed wherever small moves remove it.

    It is a continuous function of `rough`, so it adds no jump. `fallback` is used where the pins cannot be restored.
    """
    priority, count = batch.model.priority, len(batch)
    parameters, multipliers, max_force = (
        rough,
        0 * batch.offset,
        max_forces(batch, np.ones(count, bool), preferences=False),
    )
    stiffness = np.full(count, Proximal.POLISH_STIFFNESS)
    for _ in range(0 if batch.expired else Proximal.POLISH_STEPS):
        parameters, _, multipliers = proximal_step(
            batch, parameters, 0 * rough, stiffness, max_force, multipliers, Proximal.POLISH_MISS
        )
    parameters = _pinned(batch, parameters, fallback)
    for level in () if batch.expired else batch.priorities:
        part = batch.only(priority <= level)
        near = np.flatnonzero(part.largest(part.violation(parameters)) < Proximal.NEARLY_MET)
        if level > Priority.COLLISION and len(near):
            exact, met = solve_lm(part[near], parameters[near])
            parameters[near[met]] = exact[met]
    return parameters


def _pinned(batch: FrameBatch, start: Floats, fallback: Floats) -> Floats:
    priority, batch = batch.model.priority, batch.unhurried()
    parameters, held = solve_lm(batch.only(priority <= Priority.COLLISION), start)
    if batch.model.collision and not held.all():
        parameters[~held], held[~held] = solve_lm(batch[~held].only(priority <= Priority.PIN), parameters[~held])
    return np.where(held[:, None], parameters, fallback)
