"""An atomic change to a rig's animation: it is committed whole, or rolled back.

Inside `with open_transaction(...)`, a job samples the source, keys its result, may measure it, and commits.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import bpy
import numpy as np

from ...core import Floats, ikcore
from ...errors import SceneError
from ...progress import Job
from ...properties.types import Rig
from ..rig import staging
from ..rig.channels import COLUMNS, Channel, ChannelCurve, Channels, Table
from ..rig.rotation_modes import from_quaternions
from ..rig.sampling import Frames, sample_channels, sample_world
from . import curve_muting, nla
from .actions import Assignment
from .keys import Keyframes
from .source import Bake, find_bake, remember_bake, without_bake, without_solve
from .working_action import WorkingAction

Motions = dict[Channel, ChannelCurve]
Played = Callable[[Channel, Floats, Floats], Floats]
"""Blends a channel's values in the action over the NLA strips, at times counted from the first frame."""
Shape = Callable[[Motions, Played], Job[dict[Channel, list[Keyframes]]]]
"""Fits keys for each component to the values that the action must have on each frame."""


class Transaction:
    """A change in progress. The rig plays a working action, a copy of its source, until the transaction ends.

    Attributes:
        source: The assignment that was copied.
        working_action: The copy, into which keys are written.
        purpose: The job's name, which is recorded with the result. See `open_transaction`.
    """

    def __init__(
        self,
        scene: bpy.types.Scene,
        layer: bpy.types.ViewLayer,
        channels: Channels,
        shown: Table,
        watched: Sequence[bpy.types.Object],
        purpose: str,
    ) -> None:
        self.scene, self.channels, self._watched = scene, channels, watched
        self.committed, self.purpose, self._is_blank = False, purpose, False
        bake = find_bake(channels)
        self._earlier: Bake | None = None if bake is None or bake.edited or bake.purpose != purpose else bake
        self.source = self._earlier.source if self._earlier else Assignment.of(channels.rig)
        self._unkeyed = without_solve(channels, shown, scene.frame_current_final)
        if self._earlier:
            self._unkeyed = without_bake(channels, layer, self._unkeyed, self._earlier)
        self.working_action = WorkingAction(channels, self.source, self._unkeyed, self._earlier)

    def start_blank(self) -> None:
        """Takes the source's motion out of the working action, for a job that brings a whole motion of its own.

        What the source keyed is at rest, and the new curves have no keys beyond the job's frames.
        """
        self._is_blank = True
        self.working_action.clear(self._unkeyed)

    def sample(self, frames: Frames, also: Callable[[int], None] | None = None) -> Job[tuple[Table, Floats]]:
        """`sample_channels` of the working action on consecutive frames. Before `key`, that is the source."""
        self._play(self.working_action.assignment, self._unkeyed)
        readable = curve_muting.readable_curves(self.channels, self.working_action.curves, self._watched)
        with curve_muting.muted(readable):
            tables, placement = yield from sample_channels(self.scene, self.channels, frames, also)
        for cell, curve in readable.items():
            tables[:, *cell] = curve_muting.evaluate(curve, frames)
        return tables, placement

    def measure(self, frames: Frames, bones: Collection[int]) -> Job[Floats]:
        """Evaluated world matrices (F, B, 4, 4). They are valid for `bones`, which must include their parents."""
        idle = curve_muting.idle_curves(self.channels, self.working_action.curves, bones)
        still = curve_muting.hold_still(self.channels, self.working_action.curves, bones, frames)
        with curve_muting.muted(idle | still):
            return (yield from sample_world(self.scene, self.channels, frames))

    def joins(self, first: int, last: int) -> tuple[bool, bool]:
        """Whether the source's own animation goes on just before and just after these frames."""
        spans = [(strip.frame_start, strip.frame_end) for strip in nla.playing_strips(self.channels.rig)]
        spans += filter(None, [self.working_action.curves.span()])
        baked = list(self._earlier.channels.values()) if self._earlier else []
        before, after = (
            any(low <= frame <= high for low, high in spans) and not any(entry.touches(frame, frame) for entry in baked)
            for frame in (first - 1, last + 1)
        )
        return before, after

    def key(
        self,
        frames: Frames,
        source: Table,
        motions: Motions,
        shape: Shape | None = None,
        cyclic: bool = False,
        final: bool = False,
    ) -> Job[None]:
        """Writes motions into the working action, and assigns it.

        Args:
            frames: (F,), consecutive.
            source: The source's tables (F, B, 17).
            motions: What the channels should show on those frames.
            shape: Makes the keys. By default there is one on every frame.
            cyclic: Whether the frames are a cycle. If the source has no others, the curves then end with it.
            final: Whether the source's pose must not come back around the frames. If it has no others, the curves
                then hold their ends.
        """
        first, last = int(frames[0]), int(frames[-1])
        self.working_action.require_room(first, last)
        whole = (cyclic or self._is_blank) and self.working_action.lies_within(first, last)
        final = final and not whole and self.working_action.lies_within(first - 1, last + 1)
        self.working_action.carry_over(first, last)
        motions = self._with_carried(motions, source, first, last)
        span, under = (yield from self._sample_strips(frames, motions)) if motions else (frames, None)
        held = {each: [Keyframes.linear([first - 1], [value]) for value in source[0][each.cells]] for each in motions}
        inside = {}
        if under is not None:
            for channel, (wanted, moved) in motions.items():
                strips = under[:, *channel.cells].astype(float)
                inside[channel] = below = strips[np.searchsorted(span, frames)]
                motions[channel] = ChannelCurve(self._unblended(channel, wanted, below), moved)
                held[channel] = self._neutral_keys(channel, source[0][channel.cells], below[0], span, strips, first - 1)
        keys = (yield from shape(motions, partial(self._played, inside))) if shape and motions else {}
        horizon = self.scene.frame_start, self.scene.frame_end
        for channel, (values, moved) in motions.items():
            parts = keys.get(channel) or [Keyframes.linear(frames, column) for column in values.T]
            if final:
                self.working_action.overwrite(channel, parts, moved)
            elif not (whole and self.working_action.replace(channel, parts, moved)):
                self.working_action.splice(channel, parts, moved, horizon, held[channel])
            yield 1.0
        self._play(self.working_action.assignment, self._unkeyed)

    def play(self, assignment: Assignment) -> None:
        """Plays another action over the source's pose, until the next `sample` or `key`."""
        self._play(assignment, self._unkeyed)

    def commit(self) -> None:
        """Keeps the working action as the rig's bake, and gives its source a fake user."""
        replaced = self.channels.rig.tether.baking.action
        remember_bake(self.channels, self.source, self.working_action.baked, self.purpose)
        self.committed = True
        if self._is_blank:
            self.channels.rig.tether.baking.steps_record = ""  # the footprints were those of another motion
        protect(self.source.action)
        if self._earlier and replaced:
            name = replaced.name
            if discard(replaced):
                self.working_action.assignment.action.name = name
        else:
            protect(replaced)

    def _play(self, assignment: Assignment, table: Table) -> None:
        assignment.apply(self.channels.rig)
        self.channels.write(table)
        if assignment.action:
            assignment.action.update_tag()

    def _played(self, under: dict[Channel, Floats], channel: Channel, values: Floats, times: Floats) -> Floats:
        if channel not in under:
            return values
        strips = ikcore.motion.between_frames(under[channel], times)
        return nla.blended(self.working_action.assignment, channel.name, values, strips)

    def _with_carried(self, motions: Motions, source: Table, first: int, last: int) -> Motions:
        """Adds the channels that an earlier bake keyed on these frames, so that they return to the source."""
        motions = dict(motions)
        for channel, baked in self.working_action.baked.items():
            if baked.touches(first, last):
                unmoved = ChannelCurve(source[:, *channel.cells].astype(float), np.array(baked.keyed))
                values, moved = motions.get(channel, unmoved)
                motions[channel] = ChannelCurve(values, moved | baked.keyed)
        return motions

    def _sample_strips(self, frames: Frames, channels: Iterable[Channel]) -> Job[tuple[Frames, Table | None]]:
        """Samples the NLA strips alone, on at least `frames`. The table is None if they have no effect."""
        assignment = self.working_action.assignment
        replaces = assignment.blend == "REPLACE"
        all_keyed = all(all(self.working_action.playing(channel)) for channel in channels)
        if not self.working_action.over_strips or (replaces and assignment.influence == 1 and all_keyed):
            return frames, None
        if replaces and not all_keyed:  # a new curve hides the strips on every frame, so it must take their motion over
            strips = nla.playing_strips(self.channels.rig)
            start, end = min(strip.frame_start for strip in strips), max(strip.frame_end for strip in strips)
            frames = np.union1d(frames, np.arange(int(np.floor(start)) - 1, int(np.ceil(end)) + 2))
        self._play(Assignment(), np.tile(nla.DEFAULTS, (len(self.channels.names), 1)))
        under, _ = yield from sample_channels(self.scene, self.channels, frames)
        return frames, under

    def _unblended(self, channel: Channel, wanted: Floats, under: Floats) -> Floats:
        assignment = self.working_action.assignment
        values = nla.unblended(assignment, channel.name, wanted, under)
        if not np.isfinite(values).all():
            bone = self.channels.names[channel.bone]
            raise SceneError(
                f'With its present blending over the NLA strips, the action cannot move bone "{bone}" far enough. '
                "Raise its Influence or change its Blending in the NLA editor, or push it down."
            )
        if (assignment.blend, assignment.influence, channel.name) == ("COMBINE", 1, "rotation_quaternion"):
            return from_quaternions(values, "QUATERNION", values[0])
        return values

    def _neutral_keys(
        self, channel: Channel, source: Floats, under: Floats, span: Frames, strips: Floats, guard: int
    ) -> list[Keyframes]:
        """For each component, keys that leave the blended pose as it was where the action had no curve."""
        assignment, curves = self.working_action.assignment, self.working_action.playing(channel)
        neutral = nla.unblended(assignment, channel.name, source[None].astype(float), under[None])[0]
        if any(curves) and (assignment.blend, channel.name) == ("COMBINE", "rotation_quaternion"):
            neutral = nla.DEFAULTS[COLUMNS[channel.name]]
        if not any(curves) and np.isfinite(self.working_action.window).any() and not np.allclose(source, under):
            self.working_action.warn(channel, "loses its unkeyed pose on the frames outside the action's range")
        held = [Keyframes.linear([guard], [value]) for value in neutral]
        for index, curve in enumerate(curves):
            if assignment.blend == "REPLACE" and curve is None and np.ptp(strips[:, index]) > 0:
                held[index] = Keyframes.linear(span, strips[:, index])
                self.working_action.warn(channel, "gets the NLA strips' motion as keys, as the action replaces them")
        return held


@contextmanager
def open_transaction(
    scene: bpy.types.Scene,
    layer: bpy.types.ViewLayer,
    rig: Rig,
    watched: Sequence[bpy.types.Object] = (),
    purpose: str = "bake",
) -> Iterator[Transaction]:
    """Opens a transaction. It restores frame and visibility on exit, and without a commit also pose and action.

    Args:
        scene: The rig's scene.
        layer: The view layer that is evaluated.
        rig: The armature object.
        watched: Other objects that must be evaluated.
        purpose: Names the job. It replaces an unedited result of the same name, and takes any other as its source.
    """
    nla.require_bakeable(rig)
    needed = [rig, *watched]
    with staging.revealed(scene, layer, needed), ExitStack() as on_failure:
        layer.update()
        channels = Channels(rig)
        shown = channels.read()
        on_failure.callback(channels.show, shown, layer)
        with staging.isolated(layer, needed):
            assigned = Assignment.of(rig) if rig.animation_data else None
            transaction = Transaction(scene, layer, channels, shown, watched, purpose)
            with staging.restoring_frame(scene):
                try:
                    yield transaction
                finally:
                    if transaction.committed:
                        on_failure.pop_all()
                    else:
                        _roll_back(rig, transaction.working_action, assigned)


def protect(action: bpy.types.Action | None) -> None:
    """Gives a local action a fake user, so that it is saved even if nothing plays it."""
    if action is not None and action.library is None:
        action.use_fake_user = True


def discard(action: bpy.types.Action | None) -> bool:
    """Deletes an action unless something else uses it, and says whether it did."""
    if action is None or action.users:
        return False
    bpy.data.actions.remove(action)
    return True


def _roll_back(rig: Rig, working_action: WorkingAction, assigned: Assignment | None) -> None:
    if assigned is None:
        rig.animation_data_clear()
    else:
        assigned.apply(rig)
    bpy.data.actions.remove(working_action.assignment.action)
