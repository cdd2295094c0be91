"""The BFGS update, which learns curvature from how the gradient changed over a step."""

import numpy as np

from ...arrays import Floats
from .stage import Point


def secant(before: Point, after: Point, multipliers: Floats) -> tuple[Floats, Floats]:
    """The step (N,) between two points, and the change (N,) in the Lagrangian's gradient."""
    return before.step_to(after), after.lagrangian_gradient(multipliers) - before.lagrangian_gradient(multipliers)


def updated(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """A Hessian (N, N) that agrees with a secant. Powell's damping keeps it positive definite."""
    expected = curvature @ step
    believed, found = step @ expected, step @ change
    if not believed > 0:
        return curvature
    if found < 0.2 * believed:
        change = expected + 0.8 * believed / (believed - found) * (change - expected)
    return curvature + np.outer(change, change / (step @ change)) - np.outer(expected, expected / believed)


def inverse_updated(inverse: Floats, step: Floats, change: Floats) -> Floats:
    """An inverse Hessian (N, N) that agrees with a secant, or the same one if the cost did not curve upwards."""
    found = step @ change
    if not found > 1e-8 * np.linalg.norm(step) * np.linalg.norm(change):
        return inverse
    expected = inverse @ change
    half = np.outer(step / found, (1 + change @ expected / found) / 2 * step - expected)
    return inverse + half + half.T
