"""Stops a goal's target on the skin.

A figure could meet a target inside its own chest by stepping back from it, which nobody means. So a weighted position
goal is offset to the surface of the body, as that stands without the goal. Its miss is still measured from its target.
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Floats, at_frames, norm, unit
from ..collision.distances import between, nearest_share
from ..collision.pairs import BODY
from ..goals import Goal, PoseGoal, PositionGoal
from ..optimize.term import Priority
from ..options import Colliding
from .batch import FrameBatch
from .levenberg_marquardt import solve_lm


class Stop:
    """What stands in the way of one goal on the n frames of a batch: the capsules that are thicker than its own.

    Attributes:
        rows: The goal's rows of position.
        capsules: (n, C, 2, 4), grown by the distance that the effector must keep from them.
    """

    def __init__(self, batch: FrameBatch, number: int, now: Floats | None) -> None:
        model, span, term = batch.model, batch.model.spans[number], batch.model.collision
        assert term
        self.rows, others = slice(span.start, span.start + 3), model.priority != Priority.COLLISION
        others[span] = False
        there = model.evaluate(solve_lm(batch.only(others).unhurried(), batch.legal(batch.preferred))[0], batch.frames)
        effector, pairs = there.poses.points[:, model.reads[number].start], term.pairs
        capsules = term.scene(there.state, batch.frames).spheres.reshape(len(batch), -1, 2, 4)
        depths, radii = _depths(capsules[:1], effector[:1])[0][0], capsules[0, ..., 3].mean(1)
        own, skeleton = depths.argmax(), model.problem.skeleton
        carried = np.isin(pairs.bones, list(skeleton.carried_by([skeleton.index(model.goals[number].bone)])))
        ends = np.stack([pairs.first[:, 0] // 2, pairs.other], 1)
        near = np.flatnonzero((pairs.kind == BODY) & (ends == own).any(1) & (depths[own] > 0))
        other = ends[near].sum(1) - own
        stops = ~carried[other] & (radii[other] >= radii[own])
        self._samples = np.linspace(0, Colliding.RAY * model.size, Colliding.RAY_SAMPLES)
        start = there if now is None else model.evaluate(now, batch.frames)
        self._outside = start.poses.points[:, model.reads[number].start]
        self.capsules = capsules[:, other[stops]]
        self.capsules[..., 3] += (depths[own] + term.clearances[batch.frames][:, near[stops]])[..., None]
        centres, reach = self.capsules[..., :3], self.capsules[..., 3:]
        self._low, self._high = (
            (centres - reach).min((1, 2), initial=np.inf),
            (centres + reach).max((1, 2), initial=-np.inf),
        )

    def shifts(self, targets: Floats, along_path: bool) -> Floats:
        """The moves (n, 3) that take targets (n, 3) out of the capsules, and leave the others where they are.

        A move follows the normal under the target, turned towards the normal on the side from which it came. That is
        the last target outside, in earlier calls or `along_path`; or else the effector.
        """
        if not ((targets > self._low) & (targets < self._high)).all(1).any():
            self._outside = targets
            return np.zeros(targets.shape)
        depths, outwards = _depths(self.capsules, targets)
        inside, shifts = depths.max(1, initial=0) > 0, np.zeros(targets.shape)
        origins = self._outside = np.where(inside[:, None], self._outside, targets)
        if not inside.any():
            return shifts
        if along_path:
            origins = origins[np.maximum.accumulate(np.arange(len(inside)) * ~inside)]
        capsules, rows, weights = self.capsules[inside], np.arange(inside.sum()), depths[inside].clip(0)
        gaps, sides = _depths(capsules, origins[inside])
        normals = (weights[:, None] @ outwards[inside])[:, 0] / weights.sum(1, keepdims=True)
        ways = unit(normals + Colliding.SIDE * unit(sides[rows, gaps.argmax(1)]))
        # The surface lies between the first sample of the ray that is outside, and the one before it.
        rays = targets[inside, None] + self._samples[:, None] * ways[:, None]
        depths = _depths(capsules[:, None], rays)[0].max(2)
        depths[:, -1] = depths[:, -1].clip(None, 0)
        out = (depths <= 0).argmax(1)
        beyond = depths[rows, out] / (depths[rows, out] - depths[rows, out - 1])
        shifts[inside] = ways * (self._samples[1] * (out - beyond))[:, None]
        return shifts


class Stops:
    """The `Stop` of each goal of a model that has one. Each is kept for as long as the other goals stay the same."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[list[Goal], Stop]] = {}

    def applied(self, batch: FrameBatch, now: Floats | None = None, along_path: bool = False) -> FrameBatch:
        """The batch of a whole model, with its targets outside the body. `now` (n, N) is the pose that they leave."""
        model, term = batch.model, batch.model.collision
        if term is None or not term.pairs.collision.self_collision:
            return batch
        term.stopped[:] = 0
        goals = [goal for goal, own in zip(model.goals, model.terms, strict=False) if own.priority < Priority.COST]
        for number, goal in enumerate(goals):
            if type(goal) in (PositionGoal, PoseGoal) and not goal.pin and goal.relative_to is None:
                others = [each for each in goals if each is not goal]
                if number not in self._known or self._known[number][0] != others:
                    self._known[number] = others, Stop(batch, number, now)
                stop = self._known[number][1]
                targets = at_frames(goal.target_points, model.frames) + batch.offset[:, stop.rows] * model.size
                shifts = stop.shifts(targets, along_path) * batch.active[:, stop.rows]
                term.stopped[:, stop.rows] = shifts / model.size
        return replace(batch, offset=batch.offset + term.stopped) if term.stopped.any() else batch


def _depths(capsules: Floats, points: Floats) -> tuple[Floats, Floats]:
    """How deep (..., C) points (..., 3) are in capsules (..., C, 2, 4), and their offsets from the axes, in radii."""
    spheres = between(capsules, nearest_share(capsules, points[..., None, :]))
    offsets = points[..., None, :] - spheres[..., :3]
    return spheres[..., 3] - norm(offsets), offsets / (np.abs(spheres[..., 3:]) + TINY)
