"""Gait analysis: what the feet's tracks say about the ground, the root's travel and the frame rate. Z is up.

Lengths in the constants are shares of the figure's height, and times are seconds at a person's size.
"""

import numpy as np
import scipy

from ..arrays import TINY, Floats, norm, runs
from ..capacity import require_gait_scales
from ..figure import rotations
from ..figure.pose import Pose

STILL = 0.14
"""The speed under which a point is at rest, in heights a second: 0.25 m/s for a person."""
GROUNDED = 0.025
"""A point is on the ground within this height of it."""
_SAMPLE_RATE = 28  # a second
_BLUR = 1 / 30  # velocities are taken over this time, which hides a fast capture's noise
_LONGEST_FLIGHT = 1.2
_SLIP_SHARES = np.linspace(-1, 0.6, 81)  # root travel from 0.5 to 2.5 times what the legs do
_USUAL_SLIP = -0.05, 0.09  # a foot's joints lie above its sole, so they roll forwards a little in a good capture
_EXPLAINS = 0.92  # of the cost with no slip
_STRIDE, _SLOWEST_STEP = 0.3, 1.4  # feet that go this far reach at least this speed
_LONE_TURN = np.radians(25)
_GRAVITY = 9.81  # m/s^2
_CLEAR_JUMP, _FEWEST_FALLING = 0.05, 5  # a flight shows gravity if it is this high, and this many frames long


def velocities(tracks: Floats, frame_rate: float, interval: float = _BLUR) -> Floats:
    """The velocity (F - 1, ..., 3) on each step between frames, in units a second, taken over about `interval`."""
    steps, reach = np.arange(len(tracks) - 1), int(interval * frame_rate / 2)
    before, after = (steps - reach).clip(0), (steps + 1 + reach).clip(max=len(steps))
    before[1:] = before[1:].clip(1)  # a T-pose on the first frame spoils one step only
    return ((tracks[after] - tracks[before]).T * frame_rate / (after - before)).T


def elevations(levels: Floats, frame_rate: float) -> Floats:
    """The heights (F, P) of P points of the feet over an unknown ground, given their world heights (F, P).

    The ground is the lower envelope of the lowest point: its morphological opening over the longest flight. That
    follows slopes and stairs. Each point counts from the height at which it stands, so an ankle's is 0 on a flat foot.
    """
    width = odd_frames(_LONGEST_FLIGHT, frame_rate)
    standing = np.quantile(levels - scipy.ndimage.grey_opening(levels.min(1), (width,))[:, None], 0.1, axis=0)
    soles = levels - standing.clip(max=0.08)  # a foot that never comes down has no such height
    heights: Floats = soles - scipy.ndimage.grey_opening(soles.min(1), (width,))[:, None]
    return heights


def slip_share(feet: Floats, pelvis: Floats, heights: Floats) -> float:
    """The share k of the pelvis's horizontal velocity with which planted feet slide.

    If the root travels g times as far as the legs do, k = 1 - 1 / g. It is the k for which a low foot is most often at
    rest, given the velocities of the feet (S, P, 3) and of the pelvis (S, 3) in heights a second, and the feet's
    `elevations` (S, P).
    """
    return float(_SLIP_SHARES[_slip_costs(feet, pelvis, heights).argmin()])


def evident_slip_share(feet: Floats, pelvis: Floats, heights: Floats) -> float:
    """`slip_share`, or 0 if a good capture could have that share or it explains little of the feet's motion."""
    costs = _slip_costs(feet, pelvis, heights)
    share, explains = float(_SLIP_SHARES[costs.argmin()]), costs.min() < _EXPLAINS * np.interp(0, _SLIP_SHARES, costs)
    return share if explains and not _USUAL_SLIP[0] < share < _USUAL_SLIP[1] else 0.0


def _slip_costs(feet: Floats, pelvis: Floats, heights: Floats) -> Floats:
    """For each of `_SLIP_SHARES`, how far from rest the slowest low foot is with that slip taken out."""
    travel = pelvis[:, None] * (1, 1, 0)
    rows = slice(None, None, len(feet) // 500 + 1)
    speeds = norm(feet[rows] - _SLIP_SHARES[:, None, None, None] * travel[rows])
    slowest = (speeds + STILL * (heights[rows] / GROUNDED - 0.5).clip(0, 2)).min(2)
    costs: Floats = np.log1p((slowest / (STILL / 2)) ** 2).mean(1) + 0.02 * np.abs(_SLIP_SHARES)
    return costs


def ground_velocity(toes: Floats, pelvis: Floats, *, height: float, frame_rate: float) -> Floats:
    """How far (3,) the ground moves in a frame under a cycle that stays in place; zero for any other clip.

    `toes` (F, P, 3) are the feet's tracks, and the rest is as for `find_contacts`. A cycle in place is one whose
    pelvis goes nowhere while its feet go one way when they are low, and come back higher.
    """
    require_gait_scales(height, frame_rate)
    if len(toes) < 3 or not toes.size:
        return np.zeros(3)
    steps, levels = np.diff(toes[..., :2], axis=0), (toes[1:, :, 2] + toes[:-1, :, 2]) / 2
    low = steps[levels <= np.quantile(levels, 0.3, axis=0)]
    guess = np.median(low, axis=0)
    agreeing = norm(low - 1.2 * guess) < 0.9 * norm(guess)  # a cycle keyed by hand keeps no even speed
    travel = norm(np.median(np.diff(pelvis[:, :2], axis=0), axis=0))
    net_travel = norm(pelvis[-1, :2] - pelvis[1, :2]) / len(steps)
    if norm(guess) < max(STILL * height / frame_rate, 3 * float(min(travel, net_travel))) or agreeing.mean() < 0.5:
        return np.zeros(3)
    return np.append(np.median(low[agreeing], axis=0), 0.0)


def slowness(tracks: Floats, *, height: float, frame_rate: float) -> float:
    """At least how many times too slowly feet with these tracks (F, P, 3) seem to step; 1 if they are believable."""
    if len(tracks) < 3 or norm(np.ptp(tracks[1:], axis=0)).max() < _STRIDE * height:
        return 1.0
    fastest = np.quantile(norm(velocities(tracks[1:], frame_rate)).max(1), 0.98)
    return float(np.clip(_SLOWEST_STEP * height / (fastest + TINY), 1, 10))


def free_fall_rate(joints: Floats, *, height: float, metres: float) -> float | None:
    """The frame rate at which a clip's jumps fall as gravity has them, or None if it has no clear jump.

    Args:
        joints: (F, J, 3), the tracks of the body's main joints. Their mean stands for the centre of mass.
        height: The standing figure's, in world units.
        metres: The real length of a world unit.
    """
    lowest, centre = joints[..., 2].min(1), joints[..., 2].mean(1)
    rates = []
    for first, last in runs(lowest > np.quantile(lowest, 0.25) + _CLEAR_JUMP * height):
        if first > 0 and last < len(joints) - 1 and last + 1 - first >= _FEWEST_FALLING:
            frames, arc = np.arange(last + 1 - first), centre[first : last + 1]
            parabola = np.polyfit(frames, arc, 2)
            if parabola[0] < 0 and np.std(np.polyval(parabola, frames) - arc) < 0.1 * np.std(
                arc - np.linspace(arc[0], arc[-1], len(arc))
            ):
                rates.append(np.sqrt(_GRAVITY / (-2 * parabola[0] * metres)))
    return float(np.median(rates)) if rates else None


def up_axis(feet: Floats, pelvis: Floats, *, height: float) -> Floats:
    """The world axis (3,) that is up, given the tracks of the feet (F, P, 3) and of the pelvis (F, 3).

    It is +Z unless another is evident: the pelvis is over the feet along that axis, and either the feet stand on its
    zero or the body travels along Z. A figure that lies down shows neither.
    """
    legs = (pelvis - feet.mean(1)).mean(0)
    axis = np.sign(legs) * np.eye(3)[np.abs(legs).argmax()] + 0.0
    stands_on_zero = abs(np.median((feet @ axis).min(1))) < 0.08 * height
    rests_on_z = -0.03 * height < np.median(feet[..., 2].min(1)) and 0 < np.median(pelvis[:, 2]) < 0.15 * height
    travels = np.ptp(pelvis[:, 2]) > max(0.5 * height, 4 * np.ptp(pelvis @ axis))
    evident = legs @ axis > max(0.25 * height, 0.9 * norm(legs)) and (travels or (stands_on_zero and not rests_on_z))
    return axis if evident else np.array([0.0, 0.0, 1.0])


def has_lone_first_pose(clip: Pose) -> bool:
    """Whether the first frame is no part of the motion, like the T-pose that many captures start with."""
    turns = clip.rotation[:9]
    steps = norm(rotations.difference(turns[:-1], turns[1:]))
    return len(steps) > 1 and bool(steps[0].max() > _LONE_TURN and steps[0].sum() > 4 * np.median(steps[1:].sum(1)))


def odd_frames(seconds: float, frame_rate: float) -> int:
    """The odd number of frames that is about as long as `seconds`: the width of a centred filter."""
    return 2 * int(seconds * frame_rate / 2) + 1


def sample_stride(frame_rate: float) -> int:
    """Every how many frames a fast capture is sampled for costly work, which leaves about 30 samples a second."""
    return max(int(frame_rate / _SAMPLE_RATE), 1)
