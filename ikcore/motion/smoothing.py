"""Makes the correction to the source smooth in time, with the goals and limits held at every frame.

The cost of a correction q is q^T (1 + t^2 L)^2 q, with L the second difference and t the smoothness in frames. It
weighs size, speed and acceleration so that a correction dies away in about t frames without overshooting. The cost
ties frames together but not parameters; the goals tie parameters together but not frames. So the two are solved in
turn (the alternating direction method of multipliers): a filter along time, then a Newton step for each frame.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..figure.coordinates import Coordinates
from ..solver import posture
from ..solver.batch import FrameBatch
from ..solver.levenberg_marquardt import newton_step

_ROUNDS = 10


def smooth(
    batch: FrameBatch, start: Floats, smoothness: float, ends: tuple[Floats, Floats], cyclic: bool = False
) -> Floats:
    """Smoother parameters (n, N), which miss the goals by next to nothing more than `start` does.

    Args:
        batch: Frames in order of time.
        start: A solution.
        smoothness: In frames.
        ends: Parameters (m, N) of frames just before and just after, which stay as they are; m may be 0.
        cyclic: Whether the first frame follows the last.
    """
    batch, coordinates = batch.hold_residuals(start), batch.model.coordinates
    parameters = np.concatenate([ends[0], start, ends[1]])
    own = slice(len(ends[0]), len(ends[0]) + len(start))
    anchors = np.delete(np.arange(len(parameters)), own)
    period = len(parameters) * (1 if cyclic else 2)
    spectrum = (1 + (2 * smoothness * np.sin(np.pi * np.fft.rfftfreq(period)))[:, None] ** 2) ** 2
    multipliers, damping = np.zeros_like(parameters), np.ones(len(batch))
    # Each tie strength settles one band of frequencies best: slow changes first, jitter last.
    for tie in np.geomspace(1, max(spectrum.max() / 8, 2), _ROUNDS):
        downhill = multipliers - _roughness_gradient(coordinates, parameters, smoothness, cyclic)
        downhill[own] += posture.pull(coordinates, parameters[own], batch.preferred)
        wish = _filtered(downhill, 1 / (spectrum + tie), period, anchors)
        drift = (wish - multipliers / tie)[own]
        residual, evaluation = batch.evaluate(parameters[own])
        step = newton_step(batch, parameters[own], residual, evaluation.jacobian(far_limits=False), damping, drift)
        parameters[own] = batch.advanced(parameters[own], step)
        wish[own] -= step
        multipliers -= tie * wish
    return parameters[own]


def _filtered(signals: Floats, response: Floats, period: int, anchors: Ints) -> Floats:
    """Signals (n, N) through a filter, held at zero in some frames. If `period` is 2 n, both ends are mirrors."""
    count = len(signals)
    signals = np.concatenate([signals, np.arange(count)[:, None] == anchors], 1)
    signals = np.concatenate([signals, signals[::-1]])[:period]
    filtered = np.fft.irfft(np.fft.rfft(signals, axis=0) * response, period, axis=0)[:count]
    filtered, impulses = np.split(filtered, [filtered.shape[1] - len(anchors)], 1)
    return filtered - impulses @ np.linalg.solve(impulses[anchors], filtered[anchors]) if len(anchors) else filtered


def _roughness_gradient(coordinates: Coordinates, parameters: Floats, smoothness: float, cyclic: bool) -> Floats:
    """(2 t^2 L + t^4 L^2) q, with the differences of free balls taken as rotations."""

    def pulled_apart(onward: Floats) -> Floats:
        onward[-1] *= cyclic
        return smoothness**2 * (np.roll(onward, 1, 0) - onward)

    bend = pulled_apart(coordinates.difference(np.roll(parameters, -1, 0), parameters))
    return 2 * bend + pulled_apart(np.roll(bend, -1, 0) - bend)
