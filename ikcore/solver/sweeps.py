"""Collision between two poses: tunnelling, and a floor whose tangent planes change as the pose does."""

import numpy as np

from ..arrays import Flags, Floats
from ..options import Colliding
from .batch import FrameBatch
from .levenberg_marquardt import solve_lm
from .proximal import approach


def tunnels(batch: FrameBatch, before: Floats, after: Floats) -> Flags:
    """Where (n,) the straight way between two poses (n, N) leads through a shape, and not only round it."""
    term, coordinates, samples = batch.model.collision, batch.model.coordinates, Colliding.SWEEP_SAMPLES
    if term is None or not len(batch):
        return np.zeros(len(batch), bool)
    rows, shares = np.divmod(np.arange(samples * len(batch)), samples)
    steps = coordinates.difference(after, before)[rows] * (shares[:, None] / samples)
    depths = batch[rows].violation(coordinates.added(before[rows], steps))[:, term.place.start].reshape(-1, samples)
    through: Flags = depths.max(1) > depths[:, 0] + Colliding.TUNNEL_DEPTH
    return through


def on_floor(batch: FrameBatch, start: Floats) -> Floats:
    """Solves the frames of a solution (n, N) again on which it has come to another part of an uneven floor."""
    term, parameters = batch.model.collision, start.copy()
    for _ in range(Colliding.FLOOR_ROUNDS):
        if term is None or not (changed := term.follow_floor(parameters, batch.frames)).any():
            break
        part, stale = batch[changed], parameters[changed]
        parameters[changed], met = solve_lm(part, stale)
        if not met.all():
            parameters[np.flatnonzero(changed)[~met]] = approach(part[~met], stale[~met], 0.0)
    return parameters
