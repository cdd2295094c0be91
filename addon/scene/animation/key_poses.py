"""Converts between an action's F-curves and the key poses, with slopes, that the keyframe optimiser works on."""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np

from ...core import Flags, Floats, ikcore
from ...errors import SceneError
from ..rig.channels import Channel, Table
from ..rig.rotation_modes import same_side
from . import splicing
from .keys import ALIGNED, LEFT, RIGHT, Keyframes
from .source import Baked
from .splicing import SAME_FRAME
from .transaction import Transaction

BREAKDOWN = 2  # Blender's number for this type of key
_STEP = 0.05  # frames, for the slope of a curve where it has no key


class KeyPoses:
    """The frames on which any bone of the working action has a key, within `first` to `last`.

    Attributes:
        frames: (M,).
        open_ended: Whether nothing follows the last of them, so that it may move.
    """

    def __init__(self, transaction: Transaction, first: float = -np.inf, last: float = np.inf) -> None:
        self._channels, self._action = transaction.channels, transaction.working_action
        name = self._channels.rig.name
        if self._action.over_strips:
            raise SceneError(
                f'"{name}" plays NLA strips, so its keys are not its poses. Mute them or use Optimise Motion.'
            )
        curves = {curve: channel for channel, _, _, curve in self._cells() if curve}
        for curve, channel in curves.items():
            if curve.sampled_points or any(not m.mute and m.type != "CYCLES" for m in curve.modifiers):
                bone = self._channels.names[channel.bone]
                raise SceneError(f'Bone "{bone}" has F-curve modifiers or samples. Remove them or use Optimise Motion.')
        every = np.unique(np.concatenate([np.zeros(0), *(Keyframes.read(curve).frames for curve in curves)]))
        every = every[np.diff(every, prepend=-np.inf) > SAME_FRAME]
        self.frames: Floats = every[(first - SAME_FRAME <= every) & (every <= last + SAME_FRAME)]
        if len(self.frames) < 2:
            raise SceneError(f'"{name}" has fewer than two key poses on these frames. Key its bones first.')
        self.open_ended = self.frames[-1] == every[-1] and not any(curve.modifiers for curve in curves)

    def _cells(self) -> Iterator[tuple[Channel, int, int, bpy.types.FCurve | None]]:
        """For each component in use: its channel, its index, its column among a bone's ten, and its curve."""
        for bone in range(len(self._channels.names)):
            parts = (Channel(bone, "location"), 0), (self._channels.rotation(bone), 3), (Channel(bone, "scale"), 7)
            for channel, start in parts:
                for index, curve in enumerate(self._action.playing(channel)):
                    yield channel, index, start + index, curve

    def read(self, table: Table, origin: int, locked: Flags, held: Flags) -> ikcore.physics.Keys:
        """The keys for a problem that begins on the frame `origin`. `table` (B, 17) gives what has no curve."""
        values = np.zeros((len(self.frames), len(table), 10))
        slopes, animated = np.zeros_like(values), np.zeros(values.shape[1:], bool)
        for channel, index, place, curve in self._cells():
            animated[channel.bone, place] = curve is not None
            values[:, channel.bone, place] = table[channel.cells][index]
            if curve:
                values[:, channel.bone, place], slopes[:, channel.bone, place] = _values_and_slopes(curve, self.frames)
        keys = ikcore.physics.Keys(self.frames - origin, values, modes=self._channels.modes, slopes=slopes)
        return replace(keys, animated=animated, locked=locked, held=held)

    def write(self, found: ikcore.physics.OptimizedKeys, table: Table, origin: int) -> None:
        """Writes the optimised curves into the working action, and retimes its other keys to match."""
        frames, reshaped = found.frames + origin, set()
        for channel, index, place, curve in self._cells():
            own = found.keyed[:, channel.bone]
            values, slopes = found.values[own, channel.bone, place], found.slopes[own, channel.bone, place]
            if not found.changed[channel.bone, place] or max(np.ptp(values), np.abs(slopes).max()) < 1e-7:
                continue
            keys = _bezier(frames[own], values, slopes)
            keys.style["type"][found.extra[own]] = BREAKDOWN
            path, name = self._channels.path(channel), self._channels.names[channel.bone]
            (self._within(curve, keys) if curve else keys).write(curve or self._action.curves.new(path, index, name))
            reshaped.add((path, index))
            unkeyed = table[channel.cells].tolist()
            entry = Baked([False] * len(unkeyed), [[float(frames[0]), float(frames[-1])]], unkeyed)
            self._action.baked.setdefault(channel, entry).keyed[index] = True
        if not np.allclose(frames[~found.extra], self.frames, rtol=0, atol=1e-6):
            for curve in self._action.curves.motion():
                if (curve.data_path, curve.array_index) not in reshaped and curve.keyframe_points:
                    _retimed(Keyframes.read(curve), self.frames, frames[~found.extra]).write(curve)

    def _within(self, curve: bpy.types.FCurve, keys: Keyframes) -> Keyframes:
        """The new keys, joined to the curve's existing keys before and after them."""
        before, after = splicing.outside(curve, self.frames[0], self.frames[-1])
        if len(before) > 1:
            keys.points[0, LEFT] = before.points[-1, LEFT]
        if len(after) > 1 and not self.open_ended:
            keys.points[-1, RIGHT], keys.style[-1] = after.points[0, RIGHT], after.style[0]
        return Keyframes.join(before[:-1], keys, after[: 0 if self.open_ended else None][1:])


def retime(transaction: Transaction, old: Floats, new: Floats) -> None:
    """Moves the working action's keys, so that the frames `old` become `new`. Whole frames stay whole.

    Raises:
        SceneError: NLA strips play, which would not follow.
    """
    if transaction.working_action.over_strips:
        raise SceneError(f'"{transaction.channels.rig.name}" plays NLA strips, which cannot be retimed. Mute them.')
    for curve in (curve for curve in transaction.working_action.curves.motion() if curve.keyframe_points):
        keys = Keyframes.read(curve)
        whole, keys = keys.frames % 1 == 0, _retimed(keys, old, new)
        keys.points[..., 0] += ((keys.frames.round() - keys.frames) * whole)[:, None]
        keys[np.diff(keys.frames, prepend=-np.inf) > SAME_FRAME].write(curve)


def with_proxy_channels(
    keys: ikcore.physics.Keys, problem: ikcore.Problem, source: ikcore.Pose, masses: ikcore.Masses
) -> ikcore.physics.Keys:
    """The keys, with a control rig's mechanism bones given the channels that they have in the proxy skeleton.

    Raises:
        SceneError: A limb is posed by IK, so that its joints have no keys whose handles could be chosen.
    """
    model, skeleton, rows = problem.source_pose, problem.skeleton, np.round(keys.frames).astype(int)
    modelled, own = (np.concatenate([pose.location, pose.rotation, pose.scale], 2)[rows] for pose in (model, source))
    values, modes = keys.values.copy(), list(keys.modes or ())
    slopes = np.zeros_like(values) if keys.slopes is None else keys.slopes.copy()
    carrying = {above for bone in np.flatnonzero(masses.mass).tolist() for above in skeleton.lineage(bone)}
    for bone in np.flatnonzero((modelled != own).any((0, 2))).tolist():
        if bone in carrying and any(problem.joint(bone).turn):
            raise SceneError(
                f'Bone "{skeleton.names[bone]}" is posed by IK, so it has no keys to optimise. '
                "Switch its limb to FK, or use Optimise Motion."
            )
        modelled[:, bone, 3:7] = same_side(modelled[:, bone, 3:7])
        values[:, bone], slopes[:, bone], modes[bone] = modelled[:, bone], 0, "QUATERNION"
    return replace(keys, values=values, slopes=slopes, modes=modes)


def _values_and_slopes(curve: bpy.types.FCurve, frames: Floats) -> tuple[Floats, Floats]:
    behind, values, ahead = splicing.evaluate(curve, frames + np.array([[-_STEP], [0], [_STEP]]))
    keys = Keyframes.read(curve)
    nearest = np.abs(frames[:, None] - keys.frames).argmin(1)
    run, rise = (keys.points[nearest, RIGHT] - keys.points[nearest, LEFT]).T
    keyed = (np.abs(keys.frames[nearest] - frames) <= SAME_FRAME) & (run > 0)
    return values, np.where(keyed, rise / np.where(keyed, run, 1), (ahead - behind) / (2 * _STEP))


def _bezier(frames: Floats, values: Floats, slopes: Floats) -> Keyframes:
    """Handles a third of the way to each neighbour make Blender's Bezier the Hermite cubic."""
    thirds = np.pad(np.diff(frames) / 3, 1, "edge")
    runs = np.column_stack([-thirds[:-1], np.zeros(len(frames)), thirds[1:]])
    keys = Keyframes.bezier(np.stack([frames[:, None] + runs, values[:, None] + runs * slopes[:, None]], -1))
    keys.style["handle_left_type"][1:-1] = keys.style["handle_right_type"][1:-1] = ALIGNED
    return keys


def _retimed(keys: Keyframes, old: Floats, new: Floats) -> Keyframes:
    keys.points[..., 0] += np.interp(keys.points[..., 0], old, new - old)
    return keys
