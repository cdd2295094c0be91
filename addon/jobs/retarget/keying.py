"""Solves one clip for a rig, keys it in a new action, and checks what Blender then plays."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import cast

import bpy
import numpy as np

from ...core import Floats, ikcore
from ...progress import Job, stage
from ...properties.types import Context, Rig
from ...scene.animation import nla
from ...scene.animation.actions import Assignment, Curves, fingerprint
from ...scene.animation.transaction import Transaction, open_transaction, protect
from ...scene.control_rig import read_rigging
from ...scene.problem.character import has_set_up_limits, write_set_up_limits
from ...scene.problem.collision import ObstacleReader
from ...scene.problem.ground import GroundReader
from ...scene.rig import staging
from ...scene.rig.armature import read_skeleton
from ...scene.rig.channels import COLUMNS, REST, Channel, Channels
from ...scene.rig.limits import read_joint
from ...scene.rig.units import format_length
from ..check import Judge
from ..contact_rows import store_contacts
from ..findings import store_findings
from ..misses import store_misses
from ..report import Report
from ..set_up import BALL_MARGIN
from .clips import MADE_BY_RETARGET, Clip, surface_of

PURPOSE = "retarget"
NOTICEABLE = 0.005  # of the height: a control rig that leaves a hand or foot further from the solution is reported


def key_clip(
    context: Context, rig: Rig, stance: ikcore.anatomy.Stance, clip: Clip, corrections: Mapping[str, str]
) -> Job[Report]:
    """The job that retargets a clip onto a rig that is set up, with the body `stance` and corrections to the pairing.

    The rig gets the clip's contacts, loop and rate, and the limits that Set Up Character gave it widen to the motion.
    """
    started, name, earlier = time.perf_counter(), f"{clip.name} ({rig.name})", Assignment.of(rig).action
    with ExitStack() as on_failure:
        muted = _mute_strips(context, on_failure, rig)
        work = _Work(context, rig, stance, clip)
        with open_transaction(context.scene, context.view_layer, rig, work.watched, PURPOSE) as transaction:
            transaction.start_blank()
            yield from work.run(transaction, corrections)
            if earlier and not earlier.name.startswith(name[:59]):
                protect(earlier)  # it may hold another clip
            transaction.commit()
            on_failure.pop_all()
    action, frames, motion = _named(rig, name), clip.frames, work.motion
    first, last = int(frames[0]), int(frames[-1])
    _adopt(rig, clip, motion, work.result)
    skeleton = read_rigging(rig, read_skeleton(rig)).skeleton
    ground = replace(work.floor.ground(), velocity=motion.velocity)
    before = [
        replace(each, amount=each.amount * (motion.scale if each.kind not in ("LIMIT", "IMPOSSIBLE") else 1))
        for each in clip.findings
    ]
    judge = Judge(context.scene, rig, skeleton, work.result.pose)
    findings = judge.findings(
        frames, work.result.pose, work.result.world, ground, work.solids.obstacles, rig.tether.loop, before
    )
    store_findings(rig, first, last, findings)
    warnings = [*clip.warnings, *motion.warnings, *work.warnings, *muted]
    report = Report(first, last, [], warnings, time.perf_counter() - started, action=action.name)
    return replace(report, slide_after=_slide(motion, work.result), findings=findings, findings_before=clip.findings)


def posable_skeleton(rig: Rig) -> ikcore.Skeleton:
    """The rig's skeleton with only the user's own limits. A retarget replaces the others by ones that hold its clip."""
    return _without_set_up_limits(rig, read_rigging(rig, read_skeleton(rig)).skeleton)


def _mute_strips(context: Context, stack: ExitStack, rig: Rig) -> list[str]:
    """Mutes the NLA tracks that play, and rests what they moved, until `stack` closes. Returns warnings.

    Over strips the new action would be a layer that cancels them, which is of no use alone or in an export.
    """
    nla.require_bakeable(rig)
    if not nla.playing_strips(rig):
        return []
    channels, paths = Channels(rig), {curve.data_path for curves in nla.strip_curves(rig) for curve in curves}
    table = channels.read()
    stack.callback(channels.show, table.copy(), context.view_layer)
    data = rig.animation_data_create()
    stack.callback(setattr, data, "action", data.action)  # rebuilds the depsgraph, which unmuting a track does not
    tracks = [track for track in data.nla_tracks if track.strips and not track.mute]
    for track in tracks:
        staging.swap(stack, track, "mute", True)
    for channel in (Channel(bone, name) for bone in range(len(table)) for name in COLUMNS):
        if channels.path(channel) in paths:
            table[channel.cells] = REST[COLUMNS[channel.name]]
    channels.show(table, context.view_layer)
    return [f'The NLA track "{track.name}" was muted, since it would mix with this motion.' for track in tracks]


def _without_set_up_limits(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Skeleton:
    return ikcore.Skeleton(
        replace(bone, joint=ikcore.Joint()) if bone.counted and has_set_up_limits(stored) else bone
        for bone, stored in zip(skeleton.bones, rig.pose.bones, strict=True)
    )


class _Work:
    """The stages inside the transaction. `motion`, `result` and `warnings` are set once `run` has finished."""

    def __init__(self, context: Context, rig: Rig, stance: ikcore.anatomy.Stance, clip: Clip) -> None:
        self._context, self._rig, self._stance, self._clip = context, rig, stance, clip
        self._rigging, self.floor = read_rigging(rig, read_skeleton(rig)), GroundReader(rig, 1)
        self.solids = ObstacleReader(rig, len(clip.frames))
        self.watched = [*self._rigging.watched, *self.floor.watched, *self.solids.watched]
        self._ends = [limb.sole for limb in stance.body.limbs]

    def run(self, transaction: Transaction, corrections: Mapping[str, str]) -> Job[None]:
        self._transaction, frames, settings = transaction, self._clip.frames, self._rig.tether.retarget
        yield from stage(self._sample(), 0.0, 0.1)
        # A control rig's model covers the bones that goals read, so each control and shape gets one for the time being.
        skeleton = self._rigging.skeleton
        surface = surface_of(self._rig)
        read = [
            bone.name for bone in skeleton.bones if bone.counted and bone.name in self._stance.shape.outline.parents
        ]
        self._carriers = surface.capsules.bones if surface else ()
        read += [*self._ends, *self._carriers]
        controls = [ikcore.OrientationGoal(name, np.eye(4)) for name in dict.fromkeys(read)]
        floating = self._rig.tether.floating_bone or None
        fit = self._rigging.fit(
            ikcore.Problem(skeleton, controls if self._rigging.watched else [], self._start, floating)
        )
        self._skeleton = _without_set_up_limits(self._rig, fit.problem.skeleton)
        target = ikcore.Character(
            self._skeleton,
            fit.problem.source_pose,
            stance=self._stance,
            surface=surface,
            floating=floating,
            floor=self._floor_height(),
        )
        steps = ikcore.retarget.retarget_motion_steps(
            self._clip.character,
            target,
            frame_rate=self._clip.gait_rate,
            pairs=corrections,
            scale_travel=settings.scale_travel,
            contacts=settings.use_contacts,
            touch=settings.use_touch,
            collision=settings.use_collision,
            loop=self._clip.loop,
        )
        self.motion = yield from stage(steps, 0.1, 0.7)
        world = self._skeleton.world(self.motion.pose)
        self._pins = [ikcore.PoseGoal(end, world[:, skeleton.index(end)], pin=True) for end in self._ends]
        self.result = fit.modelled(
            (yield from stage(fit.settle(ikcore.steps.single(self._solve), self._show), 0.7, 1.0))
        )
        self.warnings = [*transaction.working_action.warnings]
        for miss in (miss for miss in self.result.misses if miss.distance.max() > NOTICEABLE * target.height):
            gap, frame = format_length(self._context.scene, miss.distance.max()), frames[miss.distance.argmax()]
            remedy = "Look for constraints or locks on its controls."
            self.warnings.append(f'The rig leaves "{miss.goal}" {gap} from its place on frame {frame}. {remedy}')

    def _sample(self) -> Job[None]:
        """Reads the pose from which the rig starts. With nothing that moves over time, one frame serves."""
        transaction, frames, depsgraph = self._transaction, self._clip.frames, self._context.view_layer.depsgraph
        varies = self._rigging.watched or self.solids.watched

        def read_frame(row: int) -> None:
            self._rigging.read_frame(row, depsgraph)
            self.solids.read_frame(row, depsgraph)
            if not row:
                self.floor.read_frame(row, depsgraph)

        sampled = yield from transaction.sample(frames if varies else frames[:1], read_frame)
        self._tables, placement = (np.repeat(each, len(frames) // len(each), 0) for each in sampled)
        self._start = transaction.channels.pose(self._tables, placement, frames)

    def _floor_height(self) -> float | None:
        """The height of the rig's Floor under its origin, if it has one."""
        surface, origin = self.floor.ground().surface, self._start.placement[:1, None, :3, 3]
        if surface is None:
            return None
        heights, normals = surface.under(origin)
        height = float(origin[0, 0, 2] - heights[0, 0] / (normals[0, 0, 2] or np.inf))
        return height if np.isfinite(height) else None

    def _solve(self, problem: ikcore.Problem, _previous: ikcore.Pose | None) -> ikcore.Result:
        """The retargeted pose, with pins by which the fit measures whether the rig's hands and feet follow it."""
        return ikcore.Result(replace(problem, goals=self._pins), self.motion.pose)

    def _show(self, driven: ikcore.Result) -> Job[Floats]:
        """Keys a result, and returns the world matrices (F, B, 4, 4) that Blender evaluates from the keys."""
        transaction, frames = self._transaction, self._clip.frames
        yield from stage(
            transaction.key(frames, self._tables, transaction.channels.motions(self._tables, driven)), 0, 0.5
        )
        judged = ikcore.check.judged_bones(self._skeleton, self._stance.body)
        judged = self._skeleton.needed_for([*judged, *map(self._skeleton.index, self._carriers)])
        bones = set(range(len(self._skeleton))) if self._rigging.watched else judged
        return (yield from stage(transaction.measure(frames, bones), 0.5, 1.0))


def _slide(motion: ikcore.Retargeted, result: ikcore.Result) -> float:
    """The furthest that a contact gets over the floor from where it landed. A joint rises as its foot rolls."""
    drift = np.arange(len(result.world))[:, None] * motion.velocity
    tracks = [
        (contact.spot.track(result.problem.skeleton, result.world) - drift)[contact.first : contact.last + 1]
        for contact in motion.contacts
    ]
    return max((float(ikcore.arrays.norm((track - track[0])[:, :2]).max()) for track in tracks), default=0.0)


def _named(rig: Rig, name: str) -> bpy.types.Action:
    """Names the rig's new action. An earlier result of that name goes, unless it was edited or is in use."""
    action, keys = cast(bpy.types.Action, Assignment.of(rig).action), Assignment.of(rig)
    action.name = name
    old = bpy.data.actions.get(name)
    if old and old != action and not old.library and old.users <= old.use_fake_user:
        kept = Curves(
            replace(keys, action=old, slot=old.slots[-1].handle if hasattr(old, "slots") and old.slots else 0)
        )
        if old.get(MADE_BY_RETARGET) == fingerprint(kept.motion()):
            action.use_fake_user = old.use_fake_user
            bpy.data.actions.remove(old)
            action.name = name
    action[MADE_BY_RETARGET] = fingerprint(Curves(keys).motion())
    return action


def _adopt(rig: Rig, clip: Clip, motion: ikcore.Retargeted, result: ikcore.Result) -> None:
    """Gives the rig the settings with which Bake and Check go on from the new action."""
    settings, skeleton, first = rig.tether, result.problem.skeleton, int(clip.frames[0])
    for bone, turns in zip(rig.pose.bones, result.pose.rotation.swapaxes(0, 1), strict=True):
        joint = read_joint(bone)
        if joint.has_turn_limits and has_set_up_limits(bone):
            wider = ikcore.anatomy.widened(joint, turns, BALL_MARGIN if joint.turn[2] else 0)
            if wider != joint:
                write_set_up_limits(bone, wider)
    settings.loop, settings.ground.velocity = motion.loop, motion.velocity
    settings.character.capture_rate = clip.capture_rate
    rows = [
        (
            contact.spot.bone,
            float(any(contact.spot.offset)),
            first + contact.first,
            first + contact.last,
            contact.spot.track(skeleton, result.world[contact.first : contact.first + 1])[0],
            True,
        )
        for contact in motion.contacts
    ]
    store_contacts(rig, rows, -np.inf, np.inf)
    store_misses(rig)
