"""The smallest step that meets linearised rows within the ranges, for a whole batch of frames at once."""

import numpy as np

from ..arrays import Flags, Floats, transposed

_FREE_ROUNDS, _MOST_ROUNDS = 3, 8
_TOUCHING = 1e-9


def least_step(
    residual: Floats,
    jacobian: Floats,
    *,
    active: Flags,
    one_sided: Flags,
    softness: Floats,
    room: tuple[Floats, Floats],
    mobility: Floats,
    drift: Floats,
) -> Floats:
    """Minimises sum((step - drift)^2 / mobility) + sum((residual + jacobian step)^2 / softness) within the room.

    This is a small quadratic programme for each frame. It is solved for the rows' multipliers, of which there are
    far fewer than parameters, while guessing which ranges and one-sided rows bind and correcting the guess.

    Args:
        residual, active, softness: (n, R).
        jacobian: (n, R, N).
        one_sided: (R,), the rows that only count above zero.
        room: How far (n, N) each parameter may go down and up.
        mobility, drift: (n, N).

    Returns:
        The steps (n, N).
    """
    low, high = room
    binding = active & ~(one_sided & (residual < -_TOUCHING))
    held = (low == 0) | (high == 0)
    step = np.where(held, 0, drift)
    steps, pending = step, np.arange(len(step))
    for attempt in range(_MOST_ROUNDS):
        multipliers = _multipliers(residual + _times(jacobian, step), jacobian, binding, mobility * ~held, softness)
        wanted = drift - mobility * (multipliers[:, None] @ jacobian)[:, 0]
        if attempt >= _FREE_ROUNDS:  # from here on nothing is let go, so that the guesses cannot go round in circles
            wanted = np.where(held, step, wanted)
        step = np.minimum(np.maximum(wanted, low), high)
        steps[pending] = step
        now_held = (step != wanted) | (held & (attempt >= _FREE_ROUNDS))
        changed = (now_held != held).any(1)
        if one_sided.any():
            pressing = (multipliers > 0) | (attempt >= _FREE_ROUNDS)
            now_binding = active & (~one_sided | np.where(binding, pressing, residual + _times(jacobian, step) > 1e-7))
            changed |= (now_binding != binding).any(1)
            binding = now_binding
        held, step = now_held, np.where(now_held, step, drift)
        if not changed.any():
            break
        if not changed.all():
            pending, residual, jacobian, active, softness, low, high, mobility, drift, binding, held, step = (
                part[changed]
                for part in (
                    pending,
                    residual,
                    jacobian,
                    active,
                    softness,
                    low,
                    high,
                    mobility,
                    drift,
                    binding,
                    held,
                    step,
                )
            )
    return steps


def _times(jacobian: Floats, step: Floats) -> Floats:
    return (jacobian @ step[:, :, None])[:, :, 0]


def _multipliers(residual: Floats, jacobian: Floats, binding: Flags, mobility: Floats, softness: Floats) -> Floats:
    """The multipliers (n, R) with which the binding rows are met; zero for the others."""
    if binding.all():
        return _solved(residual, jacobian, mobility, softness)
    # Few one-sided rows bind at a time, so only as many rows as the fullest frame needs go into the systems.
    chosen = np.arange(len(binding))[:, None], np.argsort(~binding, 1, kind="stable")[:, : binding.sum(1).max()]
    used, multipliers = binding[chosen], np.zeros_like(residual)
    multipliers[chosen] = _solved(
        residual[chosen] * used, jacobian[chosen] * used[..., None], mobility, softness[chosen]
    )
    return multipliers


def _solved(residual: Floats, jacobian: Floats, mobility: Floats, softness: Floats) -> Floats:
    system = (jacobian * mobility[:, None]) @ transposed(jacobian)
    system.reshape(len(system), -1)[:, :: system.shape[1] + 1] += softness
    return np.linalg.solve(system, residual[:, :, None])[:, :, 0]
