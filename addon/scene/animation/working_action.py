"""The working action: the copy of a source action into which a job writes its keys."""

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core import Flags, Floats
from ...errors import SceneError
from ..rig.channels import REST, Channel, Channels, Table
from ..rig.rotation_modes import nearest_equivalent
from . import nla, splicing
from .actions import Assignment, Curves, writable_copy
from .keys import Keyframes
from .source import Bake, Baked

SUFFIX = " Baked"
_FLATTENED = "has F-curve modifiers, whose effect is kept as keys over the scene's frames only"


class WorkingAction:
    """A copy of the source action. Until keys are spliced in, it plays the source's motion.

    Args:
        channels: The rig's channels.
        source: What to copy.
        unkeyed: The source's pose (B, 17), for the channels that have no keys.
        earlier: An unedited bake of the same source, whose keys outside the new range stay.

    Attributes:
        assignment: Plays the copy.
        curves: The copy's F-curves.
        baked: The channels that have been keyed.
        warnings: What could not be kept exactly.
    """

    def __init__(self, channels: Channels, source: Assignment, unkeyed: Table, earlier: Bake | None) -> None:
        rig = channels.rig
        self._channels, self._unkeyed, self._earlier = channels, unkeyed, earlier
        self.name = (source.action or rig).name.removesuffix(SUFFIX) + SUFFIX
        action, slot = writable_copy(source, rig, self.name)
        blending = nla.blended_like(source, rig, earlier.assignment if earlier else None)
        self.assignment = replace(blending, action=action, slot=slot)
        self.over_strips = bool(nla.playing_strips(rig))
        self.curves = Curves(self.assignment, in_nla=self.over_strips)
        self.baked: dict[Channel, Baked] = {}
        self.warnings: list[str] = []
        self.window = self._window()
        if earlier:
            self.curves.adopt_settings(Curves(earlier.assignment))

    def require_room(self, first: float, last: float) -> None:
        """Raises SceneError if keys on these frames would make the action hide strips that show now."""
        if first < self.window[0] or last > self.window[1]:
            raise SceneError(
                f'The action of "{self._channels.rig.name}" is hidden by NLA strips on some of the frames {first} '
                f"to {last}. Set its Extrapolation to Hold in the NLA editor, or bake within its keys."
            )

    def clear(self, pose: Table) -> None:
        """Removes the motion and forgets the earlier bake. The cells of `pose` that had keys are put at rest."""
        channels, self._earlier = self._channels, None
        for channel in (Channel(bone, name) for bone in range(len(channels.names)) for name in channels.in_use):
            np.copyto(pose[channel.cells], REST[channel.cells[1]], where=[bool(c) for c in self.playing(channel)])
        for curve in self.curves.motion():
            self.curves.remove(curve)

    def carry_over(self, first: float, last: float) -> None:
        """Copies from the earlier bake each channel that has keys outside these frames."""
        if self._earlier is None:
            return
        curves = Curves(self._earlier.assignment)
        for channel, baked in self._earlier.channels.items():
            if baked.beyond(first, last):
                self.baked[channel] = baked
                for index in np.flatnonzero(baked.keyed).tolist():
                    if curve := curves.playing(self._channels.path(channel), index):
                        self.curves.adopt(curve)

    def playing(self, channel: Channel) -> list[bpy.types.FCurve | None]:
        """The curve of each component of a channel, where it has one."""
        path = self._channels.path(channel)
        return [self.curves.playing(path, index) for index in range(len(self._unkeyed[channel.cells]))]

    def splice(
        self, channel: Channel, keys: list[Keyframes], moved: Flags, horizon: tuple[float, float], held: list[Keyframes]
    ) -> None:
        """Puts new keys into a channel, with no rotation flip at either end and no change outside them.

        Args:
            channel: What to key.
            keys: For each component, all over the same span of frames.
            moved: The components that must be keyed. Others are keyed if continuity needs it.
            horizon: The frames over which the effect of modifiers is kept.
            held: For each component, the keys to start from if it has no curve.
        """
        first, last = keys[0].frames[0], keys[0].frames[-1]
        low, high = first - 1, last + 1
        curves = self.playing(channel)
        entering, leaving = (_values_at(frame, curves, held) for frame in (low, high))
        sign, shift = self._nearest_equivalent(channel, np.array([part.values[0] for part in keys]), entering)
        keys = [part.mapped(*change) for part, *change in zip(keys, sign, shift, strict=True)]
        keyed = moved | (sign != 1) | (shift != 0)
        sign, shift = self._nearest_equivalent(channel, leaving, np.array([part.values[-1] for part in keys]))
        keyed |= (sign != 1) | (shift != 0)
        horizon = min(horizon[0], low), max(horizon[1], high)
        for index in np.flatnonzero(keyed).tolist():
            old = None
            if curves[index] is None and len(held[index]) == 1:
                curve, (before, after) = self._new_curve(channel, index), splicing.level(entering[index], low, high)
            else:
                curve = curves[index] or self._new_curve(channel, index, held[index])
                if splicing.flatten(curve, *horizon):
                    self.warn(channel, _FLATTENED)
                old, (before, after) = curve.range()[:], splicing.outside(curve, low, high)
            whole = splicing.spliced(before, keys[index], after.mapped(sign[index], shift[index]))
            whole[(whole.frames >= self.window[0]) & (whole.frames <= self.window[1])].write(curve)
            splicing.mark_guards(curve, old, low, high)
        self._note(channel, keyed, first, last)

    def lies_within(self, first: float, last: float) -> bool:
        """Whether the rig has no motion of its own, baked or not, outside these frames."""
        span = self.curves.span() or (first, last)
        earlier = self._earlier.channels.values() if self._earlier else ()
        beyond = any(baked.beyond(first, last) for baked in earlier)
        return first <= span[0] and span[1] <= last and not (beyond or self.over_strips)

    def replace(self, channel: Channel, keys: list[Keyframes], moved: Flags) -> bool:
        """Makes one period of a cycle the only keys of a channel, with a Cycles modifier if the source has one.

        Returns:
            False, with nothing changed, if a curve's modifiers do anything but repeat these very frames.
        """
        ends, curves = (keys[0].frames[0], keys[0].frames[-1]), self.playing(channel)
        if any(curve.modifiers and not _repeats(curve, ends) for curve in curves if curve):
            return False
        repeats = any(_repeats(curve, ends) for curve in self.curves.motion())
        for index in np.flatnonzero(moved).tolist():
            curve = curves[index] or self._new_curve(channel, index, keys[index])
            splicing.flatten(curve, *ends)
            keys[index].write(curve)
            if repeats and not curve.modifiers:
                cycle: Any = curve.modifiers.new("CYCLES")
                cycle.mode_before = cycle.mode_after = "REPEAT_OFFSET"
        self._note(channel, moved, *ends)
        return True

    def overwrite(self, channel: Channel, keys: list[Keyframes], moved: Flags) -> None:
        """Makes these the only keys of a channel's `moved` components, with no modifier."""
        for index in np.flatnonzero(moved).tolist():
            self._new_curve(channel, index, keys[index])
        self._note(channel, moved, keys[0].frames[0], keys[0].frames[-1])

    def forget_earlier(self) -> None:
        """Leaves out the keys that an earlier bake has outside the new range."""
        self._earlier = None

    def warn(self, channel: Channel, predicate: str) -> None:
        """Adds a warning about a channel's bone, once."""
        text = f'Bone "{self._channels.names[channel.bone]}" {predicate}.'
        if text not in self.warnings:
            self.warnings.append(text)

    def _window(self) -> tuple[float, float]:
        """The frames on which keys may lie. Over strips, an action without Hold plays only within its keys."""
        span = self.curves.span(guards=True) if self.over_strips and self.assignment.extrapolation != "HOLD" else None
        if span is None:
            return -np.inf, np.inf
        return span[0], span[1] if self.assignment.extrapolation == "NOTHING" else np.inf

    def _nearest_equivalent(self, channel: Channel, value: Floats, near: Floats) -> tuple[Floats, Floats]:
        """As `nearest_equivalent`, but only as far as the blend with the strips leaves the pose the same."""
        blend, influence = (self.assignment.blend, self.assignment.influence) if self.over_strips else ("REPLACE", 1)
        if channel != self._channels.rotation(channel.bone) or influence != 1 or blend == "MULTIPLY":
            return np.ones_like(value), np.zeros_like(value)
        mode = self._channels.modes[channel.bone]
        return nearest_equivalent(value, mode, near, blend == "REPLACE" or (blend, mode) == ("COMBINE", "QUATERNION"))

    def _new_curve(self, channel: Channel, index: int, keys: Keyframes | None = None) -> bpy.types.FCurve:
        curve = self.curves.new(self._channels.path(channel), index, self._channels.names[channel.bone])
        curve.color_mode = "AUTO_YRGB" if channel.name == "rotation_quaternion" else "AUTO_RGB"
        if keys:
            keys.write(curve)
        return curve

    def _note(self, channel: Channel, keyed: Flags, first: float, last: float) -> None:
        spans = [[first, last]]
        if carried := self.baked.get(channel):
            keyed, spans = keyed | carried.keyed, carried.beyond(first, last) + spans
        self.baked[channel] = Baked(keyed.tolist(), spans, self._unkeyed[channel.cells].tolist())


def _repeats(curve: bpy.types.FCurve, ends: tuple[float, float]) -> bool:
    return len(curve.modifiers) == 1 and splicing.is_endless_cycle(curve.modifiers[0]) and curve.range()[:] == ends


def _values_at(frame: float, curves: list[bpy.types.FCurve | None], held: list[Keyframes]) -> Floats:
    pairs = zip(curves, held, strict=True)
    return np.array([curve.evaluate(frame) if curve else np.interp(frame, k.frames, k.values) for curve, k in pairs])
