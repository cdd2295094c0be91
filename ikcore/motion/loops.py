"""Loop closing: makes a clip that nearly repeats into a seamless cycle."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Flags, Floats, Ints, apply, norm, transposed, unit
from ..figure import rotations
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton

LOOP_TURN = np.radians(20)
"""A cycle that has turned further by its end is meant to."""

_TRAVEL = 0.05  # of the figure's size: a root that ends further from its start keeps that travel
_NOISE = 2e-6  # the rounding error of an exact cycle in single precision
_KINK_REACH = 6  # frames on each side of the seam over which a jump in velocity is spread
_ACCENTS = 0.98  # the quantile of a cycle's own jumps in velocity that one at the seam must exceed
_FEWEST_FRAMES = 5
_WIDEST_GAP = np.radians(6)  # at any one joint of a clip that is still a cycle
_GAP_SHARE = 0.06  # of how far all joints get from the first pose


@dataclass(frozen=True, eq=False)
class Cycle:
    """A clip that repeats.

    Attributes:
        pose: Its F frames. A channel that already repeated is unchanged.
        period: F - 1 if the last frame repeats the first, or F if the first frame follows the last.
    """

    pose: Pose
    period: int


def is_cycle(clip: Pose) -> bool:
    """Whether a clip is evidently meant to repeat: it moves, and ends on or just before about its first pose.

    It may have travelled meanwhile.
    """
    if len(clip) < _FEWEST_FRAMES:
        return False
    turns = unit(clip.rotation)
    away = rotations.difference(turns[0], turns)
    onward = rotations.difference(turns[[-2, 0]], turns[[-1, 1]]).mean(0)
    allowed = _GAP_SHARE * norm(norm(away)).max()
    # A step of a sinusoid is the mean of its neighbours over this cosine, which matters in a short cycle.
    gaps = norm(away[-1]), norm(away[-1] + onward), norm(away[-1] + onward / np.cos(2 * np.pi / len(clip)))
    return bool(allowed > _NOISE * 100 and any(gap.max() < _WIDEST_GAP and norm(gap) < allowed for gap in gaps))


def close_loop(skeleton: Skeleton, clip: Pose, floating: str | None = None) -> Cycle:
    """Makes a clip's pose and velocity match across its seam, root travel aside.

    A gap in the pose is spread over the whole clip, and a jump in speed over the frames near the seam. Roots, the
    `floating` bone and all that it does not carry, such as the IK controls of a rig, keep a clear travel or turn.
    """
    skeleton.check(clip)
    if len(clip) < _FEWEST_FRAMES:
        return Cycle(clip, max(len(clip) - 1, 0))
    travels = skeleton.parents < 0
    if floating:
        body = skeleton.index(floating)
        travels |= ~np.isin(np.arange(len(skeleton)), list(skeleton.carried_by([body]) - {body}))
    turns = unit(clip.rotation)
    steps = rotations.difference(turns[:-1], turns[1:])
    gap = rotations.difference(turns[-1], turns[0])
    turning = travels & (norm(gap) > LOOP_TURN)
    period = len(clip) if _is_a_step(steps[:, ~turning], gap[~turning]) else len(clip) - 1

    fix = _correction(steps, gap, period, turning[:, None], np.zeros_like(turning))
    rotation = np.where(
        np.abs(fix).max((0, 2))[:, None] > 0, rotations.multiply(turns, rotations.from_vector(fix)), clip.rotation
    )

    axes = rotations.rotation_part(skeleton.rest)  # travel is told from bobbing along the skeleton's axes
    for bone in np.flatnonzero([not bone.local_location for bone in skeleton.bones]).tolist():
        axes[bone] = (
            np.eye(3) if (parent := skeleton.parents[bone]) < 0 else rotations.rotation_part(skeleton.rest[parent])
        )
    places = apply(axes, clip.location) / skeleton.size
    gap = places[0] - places[-1]
    fix = _correction(np.diff(places, axis=0), gap, period, travels[:, None] & (np.abs(gap) > _TRAVEL), turning)
    location = clip.location + apply(transposed(axes), fix) * skeleton.size

    none = np.zeros_like(turning)
    scale = clip.scale + _correction(
        np.diff(clip.scale, axis=0), clip.scale[0] - clip.scale[-1], period, none[:, None], none
    )
    return Cycle(replace(clip, location=location, rotation=rotation, scale=scale), period)


def laps(count: int, period: int) -> Ints:
    """The rows of `count` frames. If they repeat after `period`, there is one more lap before them, and one after."""
    return np.arange(-period, count + period) % (period or count)


def lap_travel(path: Floats, period: int) -> Floats:
    """How far (..., 3) points (F, ..., 3) go in a lap. If no frame repeats the first, the seam is one more step."""
    beyond = (path[1] - path[0] + path[-1] - path[-2]) / 2 * (period == len(path))
    travel: Floats = path[-1] + beyond - path[0]
    return travel


def seam_step(steps: Floats) -> tuple[Floats, Floats]:
    """The step (..., 3) to expect from a loop's last frame to its first, given its other steps (F - 1, ..., 3).

    Also returns the uncertainty (...): the largest change from one step to the next near the seam. In a loop of a few
    frames, that is as large as a step.
    """
    changes = np.concatenate([np.diff(steps[:3], axis=0), np.diff(steps[-3:], axis=0)])
    return (steps[0] + steps[-1]) / 2, norm(changes).max(0)


def _is_a_step(steps: Floats, gap: Floats) -> bool:
    """Whether the `gap` (B, 3) from the last frame to the first is one more step, rather than a failure to repeat."""
    usual, uncertainty = seam_step(steps.reshape(len(steps), -1))
    as_next, as_same = norm(gap.ravel() - usual), norm(gap.ravel())
    large = as_same > 0.5 * np.median(norm(steps.reshape(len(steps), -1))) + _NOISE
    return bool(as_next < 0.5 * as_same - _NOISE or (large and as_next < uncertainty))


def _correction(steps: Floats, gap: Floats, period: int, keeps_gap: Flags, keeps_kink: Flags) -> Floats:
    """The offsets (F, B, 3) that close the seam, given each frame's change (F - 1, B, 3) and first - last (B, 3)."""
    frames = np.arange(len(steps) + 1)[:, None, None]
    if period > len(steps):  # the seam is a step of its own, which should be like those beside it
        usual, uncertainty = seam_step(steps)
        gap = np.where(keeps_gap, 0, gap - usual)
        gap = gap * (norm(gap) > uncertainty + _NOISE)[:, None]
    else:
        gap = np.where(keeps_gap | (np.abs(gap) < _NOISE), 0, gap)
    kink = _kink(steps) * (~keeps_kink & (period == len(steps)))[:, None]
    reach = min(_KINK_REACH, period / 2)
    distance = np.minimum(frames, period - frames)
    rounding = distance * (1 - distance / reach).clip(0) ** 2
    return gap * (frames / period - 0.5) - kink / 2 * rounding / (1 - 2 / reach**2)


def _kink(steps: Floats) -> Floats:
    """The jump in velocity (B, 3) at the seam of a cycle with these steps (F - 1, B, 3), or 0 where it is in character.

    It is a fault only if it stands out from the frames beside it, and the rest of the cycle has no such accents.
    """
    changes = steps - np.roll(steps, 1, 0)
    kinks = changes - (np.roll(changes, 1, 0) + np.roll(changes, -1, 0)) / 2
    sizes = norm(kinks)
    usual = np.maximum(2 * sizes[[-3, -2, 2, 3]].max(0), np.quantile(sizes[2:-1], _ACCENTS, axis=0, method="higher"))
    return kinks[0] * (sizes[0] > usual + 4 * _NOISE)[:, None]
