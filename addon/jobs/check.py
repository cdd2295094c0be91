"""Check: measures the motion that a rig plays, alone or at the end of another job."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import degrees
from typing import NamedTuple, cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import Floats, ikcore
from ..errors import SceneError
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.control_rig import read_rigging, shown_world
from ..scene.problem.character import read_body
from ..scene.problem.collision import ObstacleReader, in_scene, obstacles_of, read_collision
from ..scene.problem.ground import GroundReader
from ..scene.problem.masses import read_masses
from ..scene.problem.physics import EARTH, gravity
from ..scene.problem.surface import has_user_surface
from ..scene.rig import staging
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import Channels
from ..scene.rig.sampling import Frames, read_world, sample_channels
from ..scene.rig.skin import parented_meshes, skinned_meshes
from ..scene.rig.units import format_length
from .findings import store_findings
from .footprints import is_planned, plays_loop
from .physics_trace import keep_trace
from .report import FindingReport, Report
from .set_up import present_stance, real_height
from .timing import free_fall_warnings, gait_rate, imported_rate

WORSE = 1.25  # a fault has got worse if it has grown by this factor
SHAPE_SAMPLES = 60  # frames on which the body of a rig that was never set up is looked for
CHANGES = {"NEW": ", which is new", "WORSE": ", which is worse than in the source", "REMAINS": ", as in the source"}


class Played(NamedTuple):
    """A motion as Blender plays it: its pose, its world matrices (F, B, 4, 4), its ground and its obstacles."""

    pose: ikcore.Pose
    world: Floats
    ground: ikcore.motion.Ground
    obstacles: Sequence[ikcore.Obstacle] = ()


def check(context: Context, rig: Rig, first: int, last: int) -> Job[Report]:
    """The job that checks what a rig plays on some frames. It changes nothing but the stored findings.

    Raises:
        TetherError: The rig is unusable.
    """
    staging.require_posable(rig)
    return _check(context, rig, np.arange(first, last + 1))


def sample_played(scene: Scene, layer: ViewLayer, rig: Rig, frames: Frames) -> Job[Played]:
    """Steps through the frames, and leaves the scene on the last. The caller stages the scene."""
    channels, rigging, floor = Channels(rig), read_rigging(rig, read_skeleton(rig)), GroundReader(rig, len(frames))
    world, depsgraph = np.empty((len(frames), len(channels.names), 4, 4)), cast(Depsgraph, layer.depsgraph)
    solids = ObstacleReader(rig, len(frames))

    def read_frame(row: int) -> None:
        world[row] = read_world(channels)
        rigging.read_frame(row, depsgraph)
        floor.read_frame(row, depsgraph)
        solids.read_frame(row, depsgraph)

    tables, placement = yield from sample_channels(scene, channels, frames, read_frame)
    ground = replace(floor.ground(), velocity=np.zeros(3)) if is_planned(rig) else floor.ground()
    pose = rigging.forward_pose(channels.pose(tables, placement, frames))
    return Played(pose, shown_world(rig, world), ground, solids.obstacles)


class Judge:
    """Checks motions of one rig. If the rig was never set up, its body is looked for in `pose`, and is not stored.

    Attributes:
        bones: Those whose world matrices it reads.
        masses: The rig's, once they have been read. A job that has them already may set them.
    """

    def __init__(
        self,
        scene: Scene,
        rig: Rig,
        skeleton: ikcore.Skeleton,
        pose: ikcore.Pose,
        rate: float = 0.0,
        stance: ikcore.anatomy.Stance | None = None,
    ) -> None:
        character, self._scene, self._skeleton = rig.tether.character, scene, skeleton
        scale = float(ikcore.figure.scales.world_scale(pose.placement).max())
        if not scale:
            raise SceneError(f'"{rig.name}" has a scale of zero, so it has no motion. Give it some scale.')
        self._body, self._height = ikcore.anatomy.Body(), scale * skeleton.size
        with suppress(ikcore.TetherError):  # a job that needs no body must not fail for a bad one
            if character.is_set_up:
                self._body, self._height = read_body(rig), scale * character.proportion * character.rest_size()
            else:
                stance = stance or present_stance(rig, pose[:: len(pose) // SHAPE_SAMPLES + 1])
                self._body, self._height = stance.body, scale * stance.height
        metres = character.height or real_height(scene, self._body.kind, self._height)
        self._metres_per_unit = metres / self._height or scene.unit_settings.scale_length
        self._rate = rate or character.frame_rate(scene)
        self._rig, self._collision = rig, read_collision(rig, skeleton)
        if self._collision and not (skinned_meshes(rig) or parented_meshes(rig) or has_user_surface(rig)):
            self._collision = replace(self._collision, self_collision=False)  # guessed shapes overlap in good captures
        self.masses: ikcore.Masses | None = None
        self._gravity = float(-gravity(scene)[2] / EARTH)
        self._joints = ikcore.check.judged_bones(skeleton, self._body)
        self.bones = self._joints + (self._collision.capsules.indices(skeleton).tolist() if self._collision else [])

    @property
    def gait_rate(self) -> float:
        """The frames in a real second, at a person's size."""
        return gait_rate(self._rate, self._height * self._metres_per_unit)

    def findings(
        self,
        frames: Frames,
        pose: ikcore.Pose,
        world: Floats,
        ground: ikcore.motion.Ground,
        obstacles: Sequence[ikcore.Obstacle] = (),
        loop: bool = False,
        before: list[FindingReport] | None = None,
    ) -> list[FindingReport]:
        """A motion's faults. Given those from `before` a job, the new and the worse come first."""
        look = partial(
            ikcore.check_motion,
            self._skeleton,
            pose,
            self._body,
            frame_rate=self.gait_rate,
            height=self._height,
            ground=ground,
            loop=loop,
            world=world,
            collision=in_scene(self._rig, self._collision, ground, obstacles),
            gravity=self._gravity,
        )
        # Weighing a skin is slow, so it is done only to confirm what the usual masses suggest. A job that has weighed
        # it already does the same, or it would disagree with Check.
        is_weighed = any(bone.tether.mass.use_own for bone in self._rig.pose.bones)
        found = look(masses=self._own_masses() if is_weighed else None)
        if not is_weighed and _has_impossible(found) and self._own_masses():
            found = look(masses=self.masses)
        if self._rig.tether.physics.show_physics and len(frames) > 1:
            figure = self._skeleton, pose, world, self._body, self._height, self.gait_rate
            subject = ikcore.check.Subject(*figure, ground, loop, None, self._own_masses(), self._gravity)
            dynamics, never = ikcore.check.measure_dynamics(subject), np.zeros(len(frames), bool)
            if dynamics and not _has_impossible(found):
                dynamics = dynamics._replace(impossible=never, tipping=never)
            keep_trace(self._rig, int(frames[0]), dynamics, self._height)
        reports = [self._report(finding, frames, before) for finding in found]
        return sorted(reports, key=lambda report: report.change == "REMAINS")

    def warnings(self, world: Floats) -> list[str]:
        """What keeps a motion (F, B, 4, 4) from being judged well."""
        if not any(limb.kind == "LEG" for limb in self._body.limbs):
            return ["No legs were found, so the feet are not checked."]
        return free_fall_warnings(world[..., :3, 3][:, self._joints], self._height, self._metres_per_unit, self._rate)

    def _own_masses(self) -> ikcore.Masses | None:
        with suppress(ikcore.TetherError):
            self.masses = self.masses or read_masses(self._rig, self._skeleton)
        return self.masses

    def _report(self, finding: ikcore.Finding, frames: Frames, before: list[FindingReport] | None) -> FindingReport:
        kind = ikcore.check.KINDS[finding.kind]
        first, last, frame = (int(frames[row]) for row in (finding.first, finding.last, finding.frame))
        change = ""
        if before is not None:
            earlier = [
                each.amount
                for each in before
                if each.kind == kind.name and each.frame_start <= last + 1 and each.frame_end >= first - 1
                if each.bone == finding.bone or not kind.angular
            ]
            change = "NEW" if not earlier else "WORSE" if finding.amount > WORSE * kind.total(earlier) else "REMAINS"
        real = finding.amount * self._metres_per_unit / self._scene.unit_settings.scale_length
        size = f"{degrees(finding.amount):.0f}°" if kind.angular else format_length(self._scene, real)
        size = f"{finding.amount:.1f} body weights" if kind.force else size
        when = f"on frame {frame}" if last - first < 2 else f"on frames {first} to {last}"
        message = f'"{finding.bone}" {kind.verb.format(size)} {when}{CHANGES.get(change, "")}.'
        label = f"{kind.title} {size}"
        return FindingReport(kind.name, finding.bone, frame, first, last, finding.amount, change, label, message)


def _has_impossible(findings: Sequence[ikcore.Finding]) -> bool:
    return any(each.kind == "IMPOSSIBLE" for each in findings)


def sample_rig(context: Context, rig: Rig, frames: Frames) -> Job[tuple[ikcore.Skeleton, Played]]:
    """A rig's skeleton as the solver sees it, and what it plays. The scene is left as it was."""
    scene, layer = context.scene, context.view_layer
    rigging = read_rigging(rig, read_skeleton(rig))
    needed = [rig, *rigging.watched, *GroundReader(rig, 0).watched, *obstacles_of(rig)]
    with staging.revealed(scene, layer, needed):
        layer.update()
        channels = Channels(rig)
        shown = channels.read()
        try:
            with staging.isolated(layer, needed), staging.restoring_frame(scene):
                played = yield from sample_played(scene, layer, rig, frames)
        finally:
            channels.show(shown, layer)  # a pose without keys is kept
    return rigging.skeleton, played


def _check(context: Context, rig: Rig, frames: Frames) -> Job[Report]:
    started, scene = time.perf_counter(), context.scene
    skeleton, played = yield from sample_rig(context, rig, frames)
    rate = rig.tether.character.capture_rate or imported_rate(context, rig)
    judge = Judge(scene, rig, skeleton, played.pose, rate)
    findings, first, last = judge.findings(frames, *played, plays_loop(rig)), int(frames[0]), int(frames[-1])
    store_findings(rig, first, last, findings)
    return Report(first, last, [], judge.warnings(played.world), time.perf_counter() - started, findings=findings)
