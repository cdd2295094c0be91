"""Optimise Keys: the velocities and times of least effort for fixed key poses (chapter 4 of Liu's thesis)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Flags, Floats, norm
from ...figure.pose import Pose
from ...solver.problem import Problem
from ...steps import Steps, blocking
from ..dynamics.bearing import check_support
from ..dynamics.demands import Demand
from ..dynamics.outcome import Outcome, demand_misses
from ..dynamics.rigid_body_tree import RigidBodyTree
from ..dynamics.setting import Physics, PhysicsError, Setting
from .hermite import Knots
from .keyed import KeyframeProblem, Plan, Samples
from .keyframes import PIN_TOLERANCE, Keys, movable_keys, on_rigid_tree, planned, posed, source_knots

_TIMING_PENALTY = 2.0  # on pins and limits, during the timing search
_FINAL_PENALTIES = (100.0, 20.0)  # after it; the second if the first raises the effort
_SCAN = 7  # lengths tried for each segment
_ROUNDS = 6  # the most rounds of optimising and then adding keys
_MOST_EXTRA = 3  # keys between two poses
_FAR = 3.0  # a segment whose error is this many tolerances gets two at once
_LIMIT_TOLERANCE = np.radians(0.05)


@dataclass(frozen=True, eq=False)
class OptimizedKeys(Outcome):
    """The result of `optimize_keys`. It also has `before`, `after`, `demands` and `warnings`, as `OptimizedMotion`.

    Attributes:
        frames: (N,), of the animator's keys and the extra ones, as frame indices.
        extra: (N,), which are extra.
        keyed: (N, B), which bones have a key on each.
        values, slopes: (N, B, 10), laid out as in `Keys`. Between a bone's keys runs the cubic with these ends.
        changed: (B, 10), which channels have been reshaped. The others only follow their keys' new times.
        pose: Gives the poses at any frames (T,).
    """

    frames: Floats
    extra: Flags
    keyed: Flags
    values: Floats
    slopes: Floats
    changed: Flags
    pose: Callable[[Floats], Pose]


def optimize_keys_steps(
    problem: Problem,
    physics: Physics,
    keys: Keys,
    demands: Sequence[Demand] = (),
    *,
    stretch: float = 5.0,
    keep_timing: float = 0.0,
    whole_frames: bool = False,
    tolerance: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> Steps[OptimizedKeys]:
    """Keyframe optimisation: chooses the velocities at the keys, and their unlocked times, for least effort.

    Args:
        problem: The skeleton, its pins, and its placement over the frames of the keys. Weighted goals are ignored.
        physics: Masses and gravity.
        keys: The key poses, which stay exactly.
        demands: Each on the frame of a key, with which it moves.
        stretch: The factor by which the time between two keys may grow or shrink.
        keep_timing: From 0, any timing within the stretch, to 1, the animator's. It makes a change of timing cost
            effort, and narrows the stretch: at 0.5, from 5 to 1.5.
        whole_frames: Put the keys on whole frames.
        tolerance: The largest pin error between keys, in world units. Up to three keys are added between two poses
            to keep it.
        progress: Called with the share done. It may raise to cancel.

    Returns:
        The new keys, with the effort before and after and each demand's miss. The effort rises only to meet a demand
        that the source misses. Otherwise the source comes back, with a warning.

    Raises:
        PhysicsError: The keys, a demand or an option is unusable, no keyed bone is free to move, or nothing bears the
            figure's weight.
    """
    if not 1 <= stretch < np.inf or not (tolerance is None or tolerance > 0):
        raise PhysicsError(f"The stretch is {stretch} and the tolerance {tolerance}. Give 1 or more, and above 0.")
    if not 0 <= keep_timing <= 1:
        raise PhysicsError(f"Keep Timing is {keep_timing}. Give a number from 0 to 1.")
    whole = Setting(problem, physics)
    tree, tree_keys = on_rigid_tree(whole, keys, demands)
    unborne = check_support(whole, int(np.ceil(keys.frames[0])), int(keys.frames[-1]))
    setting, iterations = tree.setting, 0
    plan = planned(setting, tree_keys, demands, stretch ** ((1 - keep_timing) ** 2))
    plan = replace(plan, keep_timing=2 * keep_timing / (1 - keep_timing) if keep_timing < 1 else 0.0)
    timed = movable_keys(setting, keys) & (stretch > 1 and keep_timing < 1)

    def advance(iterated: bool) -> float:
        """The share that is done, after an iteration or at a pause within one."""
        nonlocal iterations
        iterations += iterated
        if iterated and progress:
            progress(1 - 0.97**iterations)
        return 1 - 0.97**iterations

    share = PIN_TOLERANCE if tolerance is None else tolerance / setting.size
    own = KeyframeProblem(plan, plan.source, _TIMING_PENALTY)
    before, missed = (
        own.figures(plan.source),
        demand_misses(demands, own.samples.movement(plan.source), own.samples.frames, setting)[0],
    )
    knots = own.unknowns.applied((yield from _best_timing(own, timed, advance)))
    if whole_frames:
        knots, timed = replace(knots, seconds=_on_frames(knots.seconds, timed, physics.frame_rate)), timed & False
    timed_knots = knots
    for penalty in _FINAL_PENALTIES:
        fit, knots, notes = yield from _held_between_keys(
            plan, timed_knots, timed, penalty, share, whole_frames, advance
        )
        after = fit.figures(knots)
        if after.effort <= before.effort or not plan.setting.problem.goals:
            break
    if after.effort > before.effort and all(each.met for each in missed):
        left = "These keys cannot be made to take less effort, so they are left as they were. Try Make Physical."
        return _on_whole_rig(whole, keys, tree, plan, None, Outcome(before, before, missed, (left, *unborne)))
    if after.effort > before.effort:
        label = next(each.demand for each in missed if not each.met)
        notes.append(f'Meeting "{label}" takes more effort than your keys, which miss it.')
    missed, unmet = demand_misses(demands, fit.samples.movement(knots), fit.samples.frames, setting)
    return _on_whole_rig(whole, keys, tree, plan, knots, Outcome(before, after, missed, (*unmet, *notes, *unborne)))


optimize_keys = blocking(optimize_keys_steps)


def _held_between_keys(
    plan: Plan,
    knots: Knots,
    timed: Flags,
    penalty: float,
    share: float,
    whole_frames: bool,
    advance: Callable[[bool], float],
) -> Steps[tuple[KeyframeProblem, Knots, list[str]]]:
    """Optimises, and adds keys where pins or limits are missed between them. Returns warnings too."""
    tolerance_of_cost = 1e-4 if timed.any() and not plan.setting.problem.goals else 0.1
    probes: list[float] = []
    for attempt in range(_ROUNDS):
        fit = KeyframeProblem(plan, knots, penalty * (PIN_TOLERANCE / share) * 1.5**attempt, probes)
        unknowns, _ = yield from fit.solved(fit.at_times(knots.seconds), timed, 10, tolerance_of_cost, advance)
        knots = fit.unknowns.applied(unknowns)
        check = Samples.for_checks(plan, knots)
        pin_errors, limit_errors = _violations(check, knots, share)
        yield advance(False)
        violations = np.maximum(pin_errors, limit_errors)
        if not (violations > 1).any() or attempt == _ROUNDS - 1:
            break
        # A limit is mostly violated only between samples, which one more sample cures without a key.
        probes += check.phases[limit_errors.argmax(0)[limit_errors.max(0) > 1]].tolist()
        knots = _refined(check, knots, pin_errors if attempt < _ROUNDS // 2 else violations, whole_frames)
    return fit, knots, _notes(check, knots, pin_errors, limit_errors, share)


def _best_timing(fit: KeyframeProblem, timed: Flags, advance: Callable[[bool], float]) -> Steps[Floats]:
    """The unknowns of least cost, by descent with restarts.

    Effort has several local minima in the timing: one swing, or a backswing first. After a descent from the animator's
    timing, each segment's duration is scanned, and the descent restarts if another duration costs less.
    """
    plan = fit.plan
    best, lowest = yield from fit.solved(fit.at_times(plan.source.seconds), timed, 15, 1e-2, advance)
    lengths = np.geomspace(*plan.bounds(), _SCAN)
    for _ in range(2 if timed.any() else 0):
        costs = []
        for row in lengths:
            costs.append(fit.segment_costs(fit.at_times(np.append(0, row.cumsum()), best)))
            yield advance(False)
        wanted = np.take_along_axis(lengths, np.argmin(costs, 0)[None], 0)[0]
        now = np.diff(fit.unknowns.applied(best).seconds)
        elsewhere = np.abs(np.log(wanted / now)) > np.log(lengths[1] / lengths[0])
        if not elsewhere.any():
            break
        start = fit.at_times(_within_locks(np.where(elsewhere, wanted, now), plan.source.seconds, timed), best)
        found, reached = yield from fit.solved(start, timed, 15, 1e-2, advance)
        if reached >= lowest * 0.99:
            break
        best, lowest = found, reached
    return best


def _within_locks(lengths: Floats, seconds: Floats, timed: Flags) -> Floats:
    """Key times (M,) with these durations between them, rescaled so that locked keys keep their times."""
    wanted, locked = np.append(0, lengths.cumsum()), np.flatnonzero(~timed)
    return wanted + np.interp(wanted, wanted[locked], (seconds - wanted)[locked])


def _on_frames(seconds: Floats, timed: Flags, frame_rate: float) -> Floats:
    """Rounds each key's time, unless that would bring it up to a neighbour."""
    seconds = seconds.copy()
    for key in np.flatnonzero(timed):
        after = seconds[key + 1] if key + 1 < len(seconds) else np.inf
        frame = seconds[key] * frame_rate
        for rounded in sorted(np.floor(frame) + np.arange(2), key=lambda whole: abs(whole - frame)):
            if seconds[key - 1] * frame_rate + 0.25 < rounded < after * frame_rate - 0.25:
                seconds[key] = rounded / frame_rate
                break
    return seconds


def _violations(check: Samples, knots: Knots, share: float) -> Floats:
    """The errors (2, T, B), in tolerances, of the pins whose chain holds each bone, and of its own limits."""
    movement, plan = check.movement(knots), check.plan
    pin_errors, limit_errors = violations = np.zeros((2, len(check.phases), len(plan.setting.skeleton)))
    for pin, rows in zip(check.pins, check.pin_rows(movement), strict=True):
        chain = sorted(plan.setting.problem.chain(pin))
        pin_errors[:, chain] = np.maximum(pin_errors[:, chain], norm(rows.value)[:, None] / share)
    np.maximum.at(limit_errors.T, check.limits.owners, check.limit_rows(movement).value.T / _LIMIT_TOLERANCE)
    return violations * np.isin(np.arange(violations.shape[2]), plan.axes[:, 0])


def _refined(check: Samples, knots: Knots, violations: Floats, whole_frames: bool) -> Knots:
    """Knot refinement: gives the bones with a violation keys within each such segment."""
    phases, bones, plan = [], [], check.plan
    for key in range(len(knots.seconds) - 1):
        errors = violations * ((key <= check.phases) & (check.phases <= key + 1))[:, None]
        if errors.max() <= 1:
            continue
        shares = knots.phases[(key < knots.phases) & (knots.phases < key + 1)] - key
        cuts = np.array([1 / 2] if errors.max() < _FAR else [1 / 3, 2 / 3])
        if len(shares):  # halve the piece with the worst error
            ends = np.array([0, *shares, 1])
            piece = np.searchsorted(ends, check.phases[errors.max(1).argmax()] - key).clip(1, len(ends) - 1)
            cuts = ends[piece - 1 : piece + 1].mean(keepdims=True)[: _MOST_EXTRA - len(shares)]
        if whole_frames:
            first, last = knots.seconds[key : key + 2] * plan.setting.physics.frame_rate
            cuts = (np.unique((first + cuts * (last - first)).round()) - first) / (last - first)
        new = [cut for cut in cuts if 0 < cut < 1 and np.abs(np.array([0, *shares, 1]) - cut).min() > 1e-4]
        chosen = errors.max(0) > 1
        # One cubic cannot both whip through and come to rest, so what a demand moves shares the keys beside it.
        for demand in plan.demands:
            if demand.bone and np.abs(plan.frames - demand.frame).argmin() in (key, key + 1):
                chosen[np.intersect1d(list(plan.setting.lineages([demand.bone])), plan.axes[:, 0])] = True
        phases += [*knots.phases[(key < knots.phases) & (knots.phases < key + 1)], *np.add(key, new)]
        bones += [chosen] * (len(shares) + len(new))
    return knots.with_keys(np.array(phases), np.array(bones)) if phases else knots


def _notes(check: Samples, knots: Knots, pin_errors: Floats, limit_errors: Floats, share: float) -> list[str]:
    setting, notes = check.plan.setting, []
    if extra := len(knots.phases) - len(knots.seconds):
        notes.append(f"Added keys on {extra} frame{'s' * (extra > 1)}, so that pins and limits hold between yours.")
    for pin, miss in zip(check.pins, check.key_misses(), strict=True):
        if miss > share * setting.size:
            length = setting.physics.format_length(miss)
            notes.append(f'A key pose misses pin "{pin.label}" by {length}. Solve that frame and key it again.')
    slip = setting.physics.format_length(pin_errors.max() * share * setting.size)
    bone, excess = setting.skeleton.names[limit_errors.max(0).argmax()], limit_errors.max() * _LIMIT_TOLERANCE
    faults = f"A pin slips by {slip}", f'Bone "{bone}" passes a limit by {np.degrees(excess):.1f}°'
    for errors, fault in zip((pin_errors, limit_errors), faults, strict=True):
        if errors.max() > 1:
            frame = knots.time(check.phases[errors.max(1).argmax()]) * setting.physics.frame_rate
            notes.append(f"{fault} on frame {frame + setting.physics.first_frame:.0f}. Key a pose there, or Bake.")
    if setting.floating is not None and not check.pins and setting.gravity.any():
        notes.append("No pin bears the figure's weight, so it falls between keys. Pin the feet where they stand.")
    return notes


def _on_whole_rig(
    whole: Setting, keys: Keys, tree: RigidBodyTree, plan: Plan, optimum: Knots | None, outcome: Outcome
) -> OptimizedKeys:
    """Converts the result on the rigid-body tree to the whole rig. With none, the source stays."""
    found = plan.source if optimum is None else optimum
    rate, phases = whole.physics.frame_rate, np.arange(len(found.seconds))
    nowhere = np.zeros((len(found.phases), len(whole.skeleton)), bool)
    knots = replace(source_knots(keys, rate).with_keys(found.phases, nowhere), seconds=found.seconds)
    changed = np.zeros(knots.values.shape[1:], bool)
    bones, places = plan.body.free[~tree.altered[plan.body.free[:, 0]]].T
    changed[tree.bones[bones], places], knots.keyed[:, tree.bones] = optimum is not None, found.keyed
    for own, optimised in ((knots.values, found.values), (knots.slopes, found.slopes)):
        own[:, tree.bones[bones], places] = optimised[:, bones, places]

    if keys.animated is not None:  # a control rig's inner bones vary too, but are not the animator's to key
        changed &= keys.animated | np.isin(np.arange(len(changed)), tree.bones[plan.axes[:, 0]])[:, None]

    def pose(frames: Floats) -> Pose:
        at = np.interp(frames, knots.seconds * rate, phases)
        return posed(whole, keys.modes, knots.jets(at)[0], np.interp(at, phases, plan.frames))

    frames = (knots.time(knots.phases) * rate).round(9)
    return OptimizedKeys(
        **vars(outcome),
        frames=frames,
        extra=knots.phases % 1 > 0,
        keyed=knots.keyed,
        values=knots.values,
        slopes=knots.slopes / rate,
        changed=changed,
        pose=pose,
    )
