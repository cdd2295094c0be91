"""Conservation of momentum in flight, as finite differences between knots.

Zero force at the knots alone would let momentum drift between them wherever a limb moves fast. These residuals
conserve the momentum of the poses at the knots, which are what is keyed and seen.
"""

import numpy as np

from ...arrays import Floats, Ints, transposed
from ...figure import rotations
from .jets import Linear, joined
from .movement import Movement


def imbalance(movement: Movement, triples: Ints, step: float) -> list[Linear]:
    """The residual force and torque (G, 6) at the middle of each three samples (G, 3), `step` seconds apart.

    It is returned three times: with its Jacobian for the channels of the first, the second and the third sample.
    """
    before, now, after = triples.T
    centre, mass = movement.centre_of_mass(), movement.mass[now, None]
    centres = [centre.at(triples[:, n]).scaled(factor * mass / step**2) for n, factor in enumerate((1, -2, 1))]
    force = sum(part.value for part in centres) - mass * movement.body.gravity
    early, *by_early = _angular_momentum(movement, before, now)
    late, *by_late = _angular_momentum(movement, now, after)
    jacobians = [-by_early[0], by_late[0] - by_early[1], by_late[1]]
    torques = [movement.linear(late - early, jacobian).scaled(1 / step**2) for jacobian in jacobians]
    return [joined([Linear(force, part.jacobian), torque]) for part, torque in zip(centres, torques, strict=True)]


def _angular_momentum(movement: Movement, start: Ints, end: Ints) -> tuple[Floats, Floats, Floats]:
    """The sum (G, 3) of m cross(x, x') about the centre of mass, and its Jacobians (G, K, 3) for both samples."""
    world, moved = movement.world[0], movement.body.free[:, 0]
    products = world[end] @ movement.moments[start] @ transposed(world[start])
    whole = products.sum(1)
    centred = np.tile(np.eye(3, 4), (2, len(whole), 1, 1))
    centred[..., 3] = -np.array([whole[:, :3, 3], whole[:, 3, :3]]) / whole[:, 3, 3:]

    def about_centre(matrices: Floats) -> Floats:
        return 2 * rotations.unskew(centred[0, :, None] @ matrices @ transposed(centred[1, :, None]))

    value = about_centre(whole[:, None])[:, 0]
    if not movement.with_jacobian:
        return value, value, value
    below, twists = movement.subtrees(products)[:, moved], movement.twists[0]
    return value, about_centre(below @ transposed(twists[start])), about_centre(twists[end] @ below)
