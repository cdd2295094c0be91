"""A clip of poses as cubic splines in joint coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from ...arrays import Floats, Ints, dot, norm, smoothstep, unit
from ...figure import rotations
from ...figure.joints import LOCKED, SWING_TWIST
from ...figure.pose import Pose
from .body import LOCATION, ROTATION, SCALE, Body
from .charts import QUATERNION
from .setting import Setting

_WIDEST_SWING = np.radians(120)  # swing and twist are singular at 180 degrees
_CUT_RATIO, _SMALLEST_CUT = 3.0, 0.03  # a cut is so many times the steps beside it, and at least so many radians
_BLEND_SECONDS = 0.3  # on each side of a cut, over which it is blended


def joint_body(setting: Setting, pose: Pose, bones: Sequence[int], angle_bones: set[int]) -> Body:
    """A body whose free channels are the unlocked axes of `bones`.

    An unlimited ball joint that floats or swings far gets a quaternion instead, unless it is in `angle_bones`.
    """
    modes, free = [QUATERNION] * len(setting.skeleton), []
    for bone in bones:
        joint = setting.problem.joint(bone)
        places = [place for place, axis in enumerate(joint.slide + joint.turn) if axis and axis.low < axis.high]
        swing = norm(rotations.to_swing_twist(unit(pose.rotation[:, bone]))[:, ::2]).max()
        if joint.is_free_ball and bone not in angle_bones and (bone == setting.floating or swing > _WIDEST_SWING):
            places.append(6)
        elif joint.turn != LOCKED:
            modes[bone] = joint.order
        free += [(bone, place) for place in places]
    for bone in angle_bones - set(bones):
        modes[bone] = setting.skeleton.bones[bone].joint.order
    return Body(setting.skeleton, setting.physics.masses, modes, free, setting.gravity, setting.floating, slanted=True)


def jets_of(values: Floats, frames: Floats, frame_rate: float, blur: int = 1) -> Floats:
    """The jet (3, T, ...) at fractional frames of the cubic spline through `values` (F, ...).

    With a `blur` over 1, the derivatives are those of parabolas fitted to so many frames on either side.
    """
    if len(values) == 1:
        values = np.repeat(values, 2, 0)
    curve = scipy.interpolate.CubicSpline(np.arange(len(values)), values)
    if blur == 1 or len(values) <= 2 * blur:
        return np.stack([curve(frames, order) * frame_rate**order for order in range(3)])
    middles = frames.round().astype(int).clip(blur, len(values) - 1 - blur)
    steps = np.arange(-blur, blur + 1)
    _, rate, half = np.tensordot(np.linalg.pinv(np.vander(steps, 3, True)), values[steps[:, None] + middles], 1)
    rate = rate + 2 * half * (frames - middles).reshape(-1, *[1] * (values.ndim - 1))
    return np.stack([curve(frames), rate * frame_rate, 2 * half * frame_rate**2])


class ClipCurves:
    """A clip in a body's rotation parameterisations, unwrapped: no jumps by 2π or in a quaternion's sign.

    Args:
        body: Gives the charts.
        pose: The clip.
        frame_rate: Frames per second.
        origin: The frame at which time is zero.
        like: Curves whose choice among equivalent channels these should share.
        blur: See `jets_of`. A fast capture's noise would swamp its accelerations.
    """

    def __init__(
        self, body: Body, pose: Pose, frame_rate: float, origin: int, like: "ClipCurves | None" = None, blur: int = 1
    ) -> None:
        self._body, self._placement, self._rate, self._origin = body, pose.placement, frame_rate, origin
        self._blur, turns = blur, unit(pose.rotation)
        turns[1:] *= np.where(dot(turns[1:], turns[:-1]) < 0, -1, 1).cumprod(0)[..., None]
        if like:
            turns *= np.where(dot(turns[:1], like.values[:1, :, ROTATION]) < 0, -1, 1)[..., None]
        for bone in np.flatnonzero(body.modes != QUATERNION).tolist():
            turns[:, bone, :3], turns[:, bone, 3] = _continuous_angles(body, bone, turns[:, bone]), 0
            if like:
                turns[:, bone, :3] = rotations.wrapped(turns[:, bone, :3], like.values[:, bone, 3:6])
        self.values: Floats = np.concatenate([pose.location, turns, pose.scale], 2)

    def jets(self, frames: Floats) -> tuple[Floats, Floats]:
        """The jets of the channels (3, T, B, 10) and of the placement (3, T, 4, 4) at fractional frames."""
        return self._jets(self.values, frames), self._jets(self._placement, frames)

    def _jets(self, values: Floats, frames: Floats) -> Floats:
        return jets_of(values, frames, self._rate, self._blur)

    def free_channels(self, seconds: Floats, order: int) -> Floats:
        """A derivative (T, K) of the free channels."""
        return self._jets(self.values[:, *self._body.free.T], self._origin + seconds * self._rate)[order]

    def without_cuts(self, frames: Floats, per_channel: Floats) -> Floats:
        """The jet (3, T, K) of the free channels, with each discontinuity within `frames` blended by a smoothstep.

        Staying close to a source that jumps, as where two clips meet, would keep the jump in every light limb.
        """
        values = self.values[:, *self._body.free.T]
        steps, rows = np.diff(values, axis=0), np.arange(len(values))
        around = np.pad(steps, ((1, 1), (0, 0)), "reflect")
        usual = np.maximum(np.abs(around[:-2]), np.abs(around[2:]))
        cuts = (np.abs(steps) > _CUT_RATIO * usual) & (np.abs(steps) * per_channel > _SMALLEST_CUT)
        for row in np.flatnonzero(cuts.any(1) & (rows[:-1] >= frames[0]) & (rows[1:] <= frames[-1])):
            reach = _BLEND_SECONDS * self._rate
            first, last = max(row - reach, frames[0]), min(row + 1 + reach, frames[-1])
            share = ((rows - first) / (last - first)).clip(0, 1)
            jump = (steps[row] - (around[row] + around[row + 2]) / 2) * cuts[row]
            values = values + np.outer(smoothstep(share) - (rows > row), jump)
        return self._jets(values, frames)

    def pose(self, frames: Floats) -> Pose:
        """The poses at fractional frames."""
        channels, placement = self.jets(frames)
        return pose_of(self._body, channels[0], placement[0])

    def spliced(self, clip: Pose, frames: Ints, free: Floats) -> Pose:
        """A copy of `clip` in which the moving bones follow these curves at `frames`, but with `free` (F, K)."""
        channels, (bones, places) = self.values[frames], self._body.free.T
        channels[:, bones, places] = free
        location, rotation, turning = clip.location.copy(), clip.rotation.copy(), np.unique(bones[places >= 3])
        location[frames[:, None], bones[places < 3], places[places < 3]] = free[:, places < 3]
        rotation[frames[:, None], turning] = self._body.rotation(channels)[:, turning]
        return replace(clip, location=location, rotation=rotation)


def pose_of(body: Body, channels: Floats, placement: Floats) -> Pose:
    """The poses of channels (T, B, 10) in a body's charts."""
    return Pose(channels[..., LOCATION], body.rotation(channels), channels[..., SCALE], placement)


def _continuous_angles(body: Body, bone: int, turns: Floats) -> Floats:
    joint = body.skeleton.bones[bone].joint
    angles = joint.angles(turns)
    for frame in range(1, len(angles)) if np.abs(np.diff(angles, axis=0)).max(initial=0) > 2 else ():
        now, before = angles[frame], angles[frame - 1]
        if joint.order == SWING_TWIST:
            swing = now * [1, 0, 1]
            laps = np.round((before - swing) @ unit(swing) / (2 * np.pi))
            angles[frame] = np.where([1, 0, 1], swing + 2 * np.pi * laps * unit(swing), rotations.wrapped(now, before))
        else:
            both = rotations.wrapped(np.array([now, rotations.other_euler(now, joint.order)]), before)
            angles[frame] = both[norm(both - before).argmin()]
    return angles
