"""The whole-clip minimisation, by the alternating direction method of multipliers (ADMM).

Goals and limits couple the joints of one frame. Smoothness couples the frames. So the motion is kept twice, and each
round improves both copies and pulls them together: one banded Gauss-Newton step on the terms that read several frames,
then one proximal step for each frame on its own terms. At convergence the copies agree, on a minimum of the whole cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, dot, norm
from ..optimize.banded import banded_solver, normal_band
from ..optimize.gauss_newton import LinearModel
from ..optimize.rows import Rows
from ..optimize.term import Term
from ..options import Admm
from ..solver.levenberg_marquardt import solve_lm
from ..solver.proximal import hold_pins, max_forces, polished, proximal_step
from ..steps import Steps, run
from .terms import DIFFERENCES, Clip, following

_POLISH = 0.25  # of the speed that would be a pop


def minimise(clip: Clip, met: Flags, free: Flags, terms: Sequence[Term[Clip]] = ()) -> Steps[Floats]:
    """The parameters (n, N) of least cost near the clip's, with exact limits and pins.

    Args:
        clip: The first guess.
        met: (n,), the frames on which it meets every goal. They stay met, unless that would make the body pop.
        free: (n,), the frames that may change.
        terms: Any that couple frames, besides `DIFFERENCES`.
    """
    solver, going = _Admm(clip, ~met & free, terms), free
    for number in range(Admm.CYCLES):
        unsettled = yield from solver.cycle(going, number)
        if number < Admm.CYCLES - 2:
            unsettled |= solver.soften_pops(free)
        going = _widened(unsettled, solver.reach) & free
        if not going.any():
            break
    else:
        clip.batch.model.log.out_of_iterations = True
    yield 1.0
    return solver.made_exact(free)


class _Admm:
    """The iterate, for n frames.

    Attributes:
        clip: The per-frame copy of the motion, which keeps the limits throughout.
        soft: (n,), the frames on which goals that are no pins may give.
        duals: (n, N), the multipliers of the two copies' agreement.
        multipliers: (n, R), of each frame's own rows.
        caution: (n,), a factor on the penalty, for frames on which steps have overshot.
    """

    def __init__(self, clip: Clip, soft: Flags, terms: Sequence[Term[Clip]]) -> None:
        batch = replace(clip.batch, preferred=_reference(clip), offset=clip.batch.offset.copy())
        self._guess, self._terms, self.soft = clip.parameters.copy(), terms, soft
        if soft.any():
            held, self._guess[soft] = hold_pins(batch[soft], self._guess[soft])
            batch.offset[soft] = held.offset
        self._allowed, self._most_smoothness = _allowed_speeds(clip), Admm.MOST_GROWTH * clip.smoothness
        self.clip = replace(clip, batch=batch, parameters=self._guess)
        self.duals, self.multipliers, self.caution = 0 * self._guess, 0 * batch.offset, np.ones(len(soft))

    @property
    def reach(self) -> int:
        """How many frames away a change in one frame is still felt."""
        return int(self.clip.smoothness.max()) + 1

    def cycle(self, going: Flags, number: int) -> Steps[Flags]:
        """Takes some rounds on the frames that are `going` (n,), and returns which of them have not converged."""
        near = _widened(going, 2)
        part, free = self.clip.of(np.flatnonzero(near)), going[near]
        batch, duals, multipliers = part.batch[free], self.duals[going], self.multipliers[going]
        # Fast targets pull harder, since the body may then move fast too.
        max_force = max_forces(batch, (self.soft * (self._allowed / Admm.MIN_SPEED) ** 2)[going])
        typical = 1 + 4 * part.smoothness[free] ** 2
        # The cost's curvature runs from 1 to typical^2, and a penalty settles the frequencies at which the two are
        # equal. So the first cycle sweeps through them. Convergence needs a fixed one, and the mean is the quickest.
        powers = np.ones(Admm.ROUNDS) if number else np.linspace(*Admm.SWEEP, Admm.ROUNDS)
        if self._terms:  # they are stiffer, and one factorisation serves the whole cycle
            powers[:] = Admm.SWEEP[1]
        penalties = self.caution[going] * typical ** powers[:, None]
        banded_step = (
            _general_step(part, free, self._terms, penalties[0]) if self._terms else separable_step(part, free)
        )
        for penalty in penalties:
            yield 1 - 0.6**number
            wanted = banded_step(replace(part), duals, penalty)
            drift, start = wanted - duals / penalty[:, None], part.parameters[free]
            part.parameters[free], steps, multipliers = proximal_step(
                batch, start, drift, penalty, max_force, multipliers
            )
            duals -= penalty[:, None] * (wanted - steps)

        # Near a singularity of a goal the steps can lose it. The frames about such a one then start the cycle again.
        lost, residuals = np.zeros(len(going), bool), np.zeros(len(going))
        lost[going] = batch.largest(batch.violation(part.parameters[free]) * np.isinf(max_force)) > Admm.LOST
        undone = _widened(lost, 2 * self.reach) & going
        parameters = self.clip.parameters.copy()
        parameters[going & ~undone] = part.parameters[free][~undone[going]]
        self.duals[going], self.multipliers[going] = (each * ~undone[going, None] for each in (duals, multipliers))
        self.clip, self.caution = replace(self.clip, parameters=parameters), self.caution * Admm.CAUTION**lost
        residuals[going] = np.maximum(np.abs(steps), np.abs(wanted - steps)).max(1)
        return undone | (residuals > _tolerances(self.clip) / (10 if self._terms else 1))

    def soften_pops(self, free: Flags) -> Flags:
        """Raises the smoothness, and lets goals give, about the frames (n,) on which the correction is too fast."""
        smoothness = np.minimum(self.clip.smoothness * _growth(self.clip, self._allowed), self._most_smoothness)
        pops: Flags = (smoothness > 1.02 * self.clip.smoothness) & free
        self.clip, self.soft = replace(self.clip, smoothness=smoothness), self.soft | pops
        return pops

    def made_exact(self, free: Flags) -> Floats:
        """The parameters (n, N), with the little that the last round left of each miss removed."""
        batch, parameters, rough = self.clip.batch, self.clip.parameters.copy(), self.soft.copy()
        hard = np.flatnonzero(free & ~rough)
        found, met = solve_lm(batch[hard], parameters[hard])
        parameters[hard[met]], rough[hard[~met]] = found[met], True
        if rough.any():
            parameters[rough] = self._polished(rough)
        return parameters

    def _polished(self, rows: Flags) -> Floats:
        """`polished`, kept so near that it does not undo what a goal has given for the sake of smoothness."""
        batch, start = self.clip.batch[rows], self.clip.parameters[rows]
        parameters = polished(batch, start, self._guess[rows])
        change = batch.model.coordinates.difference(parameters, start)
        excess = norm(change * batch.model.levers) / (_POLISH * self._allowed[rows])
        if (far := excess > 1).any():
            _, parameters[far] = hold_pins(batch[far], batch[far].advanced(start[far], change[far] / excess[far, None]))
        return parameters


BandedStep = Callable[[Clip, Floats, Floats], Floats]
"""The step d (m, N) that minimises the coupling terms plus `(penalty |d|^2 / 2 - duals . d) / inverse_weights`."""


def separable_step(clip: Clip, free: Flags) -> BandedStep:
    """With `DIFFERENCES` alone all parameters have the same matrix, of five diagonals over the frames."""
    places = _places(clip, free)
    blocks = [rows for term in DIFFERENCES for rows in term.rows(clip, True)]
    band = normal_band([replace(rows, columns=places[rows.columns]) for rows in blocks])
    order, compiled = np.argsort(places[free]), clip.batch.model.compiled
    weights = np.array([term.weights(clip) for term in DIFFERENCES[1:]])

    def step(now: Clip, duals: Floats, penalty: Floats) -> Floats:
        if compiled:
            gradient = compiled.difference_gradient(now.parameters, now.batch.preferred, weights)
            return compiled.solve_banded(band, penalty[order], (duals - gradient[free])[order])[places[free]]
        return banded_solver(band, penalty[order])((duals - _gradient(now)[free])[order])[places[free]]

    return step


def _gradient(clip: Clip) -> Floats:
    """Of `DIFFERENCES`, (n, N), times the inverse weights."""
    gradient = np.zeros(clip.parameters.shape)
    for rows in (rows for term in DIFFERENCES for rows in term.rows(clip, True)):
        assert rows.jacobian is not None
        for later in range(rows.jacobian.shape[2]):
            gradient += np.roll(rows.jacobian[..., later] * rows.values, later, 0)
    return gradient


def _general_step(clip: Clip, free: Flags, terms: Sequence[Term[Clip]], penalty: Floats) -> BandedStep:
    """Other terms couple the parameters too, so the band holds them all. It is factorised once for the whole cycle."""
    size = clip.parameters.shape[1]
    scales, places = clip.batch.model.coordinates.inverse_weights**-0.5, _places(clip, free)
    unknowns = np.where(free[:, None], size * places[:, None] + np.arange(size), -1).ravel()
    roots = np.sqrt(penalty)[:, None] * scales

    def blocks(now: Clip, duals: Floats, jacobian: bool) -> list[Rows]:
        found = [
            Rows(
                -duals * scales**2 / roots, roots[..., None] * np.eye(size) if jacobian else None, now.columns(1)[free]
            )
        ]
        for term in DIFFERENCES:
            (rows,) = term.rows(now, True)
            each = np.kron(rows.jacobian, np.diag(scales)) if jacobian and rows.jacobian is not None else None
            found.append(Rows(rows.values * scales, each, now.columns(term.span)))
        return found + [rows for term in terms for rows in term.rows(now, jacobian)]

    numbered = [replace(rows, columns=unknowns[rows.columns]) for rows in blocks(clip, 0 * roots, True)]
    model = LinearModel(numbered, np.ones(roots.size, bool))
    run(model.assemble())

    def step(now: Clip, duals: Floats, _penalty: Floats) -> Floats:
        found = run(model.solve([rows.values for rows in blocks(now, duals, False)], np.zeros(roots.size)))
        return found.reshape(-1, size)[places[free]]

    return step


def _places(clip: Clip, free: Flags) -> Ints:
    """Each free frame's place in the band, or -1. A loop is folded in two, which keeps its seam inside the band."""
    count, places = int(free.sum()), np.full(len(free), -1)
    numbers = np.arange(count)
    places[free] = np.minimum(2 * numbers, 2 * (count - numbers) - 1) if clip.joined[-1] else numbers
    return places


def _reference(clip: Clip) -> Floats:
    """The reference (n, N) of the posture cost: the preferred pose, or where that is far away, the first guess.

    A pose that is far from the source gains little by coming a bit nearer, and would hurry between branches to do so.
    """
    coordinates = clip.batch.model.coordinates
    away = coordinates.difference(clip.batch.preferred, clip.parameters)
    share = 1 / (1 + dot(away, away) / Admm.POSTURE_RANGE**2)
    return coordinates.added(clip.parameters, share[:, None] * away)


def _tolerances(clip: Clip) -> Floats:
    """The bound (n,) on ADMM's residuals. They show as acceleration, so it follows the motion's own."""
    accelerations = np.abs(following(clip.velocity) - clip.velocity).max(1) * (clip.acceleration_weights > 0)
    usual = scipy.ndimage.uniform_filter1d(accelerations, 2 * int(4 * clip.smoothness.max()) + 3)
    return Admm.TOLERANCE + Admm.RELATIVE_TOLERANCE * usual


def _allowed_speeds(clip: Clip) -> Floats:
    """How fast (n,) the correction may move the figure without popping: a few times as fast as the error moves."""
    batch = clip.batch
    # A comfort pose may meet the goals, as a look's does. The correction must then keep up with the source's error.
    poses = [batch.preferred, 0 * batch.preferred] if batch.preferred.any() else [batch.preferred]
    errors = (batch.violation(batch.legal(pose)) for pose in poses)
    speeds = np.max([batch.largest(following(each) - each) for each in errors], 0)
    speeds *= clip.joined & ~batch.model.changes_over(batch.frames)
    nearby = scipy.ndimage.maximum_filter1d(
        speeds, 2 * int(3 * clip.smoothness.max()) + 1, mode="wrap" if clip.joined[-1] else "nearest"
    )
    return np.maximum(Admm.SPEED_RATIO * nearby, Admm.MIN_SPEED)


def _growth(clip: Clip, allowed: Floats) -> Floats | float:
    """By what factor (n,) to raise the smoothness about each frame on which the correction is too fast."""
    excess = norm(clip.velocity * clip.batch.model.levers) / allowed
    if excess.max() <= 1:
        return 1.0
    logs, width = (
        np.log(np.where(excess > 1, np.minimum(Admm.OVERSHOOT * excess, 2), 1)),
        clip.smoothness[excess > 1].max(),
    )
    mode: Literal["wrap", "nearest"] = "wrap" if clip.joined[-1] else "nearest"
    spread = scipy.ndimage.maximum_filter1d(logs, 2 * int(2 * width) + 3, mode=mode)
    return np.exp(scipy.ndimage.gaussian_filter1d(spread, (width + 1) / 2, mode=mode))


def _widened(flags: Flags, frames: int) -> Flags:
    """Also true within so many frames of a true one, round the ends too."""
    sums = np.cumsum(np.take(flags, np.arange(-frames - 1, len(flags) + frames), mode="wrap"))
    widened: Flags = sums[2 * frames + 1 :] > sums[: len(flags)]
    return widened
