"""The part of a bake that sends a walk along its path, over its ground and at its stride."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import Floats, ikcore
from ..progress import Job
from ..properties.types import Rig
from ..scene.animation.transaction import open_transaction
from ..scene.problem.contacts import ContactReader, ease_frames, spot_of
from ..scene.problem.reader import ProblemReader
from ..scene.problem.travel import TravelReader, has_travel
from ..scene.rig.armature import read_skeleton
from ..scene.rig.sampling import Frames, reading
from .gait import Gait, can_walk, contact_points, find_gait, read_walker, require_walker

NATURAL = 0.7, 1.3  # strides
MAX_NAMED = 5  # stretches of frames in one message


class SourceCycle(NamedTuple):
    """A source that repeats along a path.

    Attributes:
        first: The frame on which it starts.
        cycle: Its channels, with the seam closed.
        world: (F, B, 4, 4).
        gait: Its contacts.
        last: If the path decides where the bake ends, that frame.
    """

    first: int
    cycle: ikcore.motion.Cycle
    world: Floats
    gait: Gait
    last: int | None

    def over(self, frames: Frames, placement: Floats) -> ikcore.Pose:
        """Its channels on any frames (F,), with no travel between laps, under the object's matrices (F, 4, 4)."""
        return replace(self.cycle.pose[(frames - self.first) % self.cycle.period], placement=placement)


def read_cycle(
    scene: Scene, layer: ViewLayer, rig: Rig, span: tuple[int, int], start: int | None
) -> Job[SourceCycle | None]:
    """The source on the frames of its `span`, if it is a cycle. Given a `start` frame, also when it ends the path."""
    require_walker(rig, "A path")
    frames, settings = np.arange(span[0], span[1] + 1), rig.tether
    reader, travel = ProblemReader(rig, frames, span), TravelReader(rig, frames)
    skeleton, read_frame = read_skeleton(rig, joints=False), reading(cast(Depsgraph, layer.depsgraph), reader, travel)
    with open_transaction(scene, layer, rig, reader.watched + travel.watched) as transaction:
        tables, placement = yield from transaction.sample(frames, read_frame)
        source = transaction.channels.pose(tables, placement, frames)
        if not (settings.loop or ikcore.motion.is_cycle(reader.rigging.forward_pose(source))):
            return None
        cycle = ikcore.motion.close_loop(skeleton, source, settings.floating_bone or None)
        changes = transaction.channels.motions(tables, ikcore.Result(ikcore.Problem(skeleton, [], source), cycle.pose))
        if reader.rigging.watched and changes:  # a control rig's pose is what Blender makes of its channels
            yield from transaction.key(frames, tables, changes)
            yield from transaction.sample(frames, read_frame)
        world = reader.contacts.without_ride(reader.rigging.world(cycle.pose))

    gait = Gait(reader.contacts.contacts, reader.contacts.velocity)
    # Contacts that were looked for beyond the cycle are those of a held pose.
    if not gait.contacts or any(each.first < 0 or each.last >= len(frames) for each in gait.contacts):
        gait = find_gait(rig, reader.skeleton, world)
    if start is None:
        return SourceCycle(span[0], cycle, world, gait, None)
    count = ikcore.walking.frames_to_walk(
        read_walker(rig, reader.skeleton, world),
        cycle.pose,
        gait.contacts,
        replace(travel.travel(), stride=travel.keyed_strides(start)),
        replace(reader.contacts.ground(), velocity=gait.velocity),
        period=cycle.period,
        world=world,
    )
    return SourceCycle(span[0], cycle, world, gait, start + count - 1)


class WalkWork:
    """Plans the walk of one bake, if its settings or its ground ask for one.

    Attributes:
        reader: Must read each frame.
        cycle: The source, if it has to repeat.
        walk: The plan, once it has been made.
    """

    def __init__(self, rig: Rig, frames: Frames, cycle: SourceCycle | None) -> None:
        self._rig, self._frames, self._asked = rig, frames, has_travel(rig)
        if self._asked:
            require_walker(rig, "A path, a stride or a footprint")
        self.reader, self.cycle = TravelReader(rig, frames), cycle
        self.walk: ikcore.walking.Walk | None = None

    @property
    def travel(self) -> ikcore.walking.Travel:
        """The settings. One lap of a closed path always ends where it began."""
        path = self.reader.travel().path
        return self.reader.travel(fit=bool(path and path.cyclic and self.cycle and self.cycle.last is not None))

    @property
    def can_loop(self) -> bool:
        """Whether the walk may end as it starts."""
        return self.travel.path is None or (self.travel.path.cyclic and self.travel.fit)

    def is_needed(self, contacts: ContactReader, skeleton: ikcore.Skeleton, read_world: Callable[[], Floats]) -> bool:
        """Whether a source needs a plan. If so, and it has no contacts, they are found for this bake."""
        rig = self._rig
        if not (self._asked or (contacts.watched and can_walk(rig) and rig.tether.ground.use_contacts)):
            return False
        world = read_world()
        if not self._asked and ikcore.walking.fits_ground(read_walker(rig, skeleton, world), world, contacts.ground()):
            return False
        if self.cycle is None and not contacts.contacts:
            contacts.contacts, contacts.velocity = find_gait(rig, skeleton, contacts.without_ride(world))
        planted = any(each.last >= 0 and each.first < len(world) for each in contacts.contacts)
        return self._asked or (planted and len(world) > 2)

    def plan(self, contacts: ContactReader, skeleton: ikcore.Skeleton, pose: ikcore.Pose, world: Floats) -> list[str]:
        """Plans the walk of a source, or of the cycle if there is one, and returns warnings."""
        gait, period, rows = Gait(contacts.contacts, contacts.velocity), contacts.period, None
        world = contacts.without_ride(world)
        if self.cycle:
            first, cycle, world, gait, _ = self.cycle
            pose, period, rows = cycle.pose, cycle.period, range(self._frames[0] - first, self._frames[-1] + 1 - first)
        walker = read_walker(self._rig, skeleton, world)
        self.walk = contacts.walk = ikcore.walking.plan_walk(
            walker,
            pose,
            gait.contacts,
            self.travel,
            replace(contacts.ground(), velocity=gait.velocity),
            placed=self.reader.placed(),
            period=period,
            rows=rows,
            ease=ease_frames(self._rig) / walker.frame_rate,
            world=world,
        )
        return [*self.reader.warnings, *self._warnings(self.walk)]

    def contact_rows(self) -> list[tuple[Any, ...]] | None:
        """The contacts of the plan, if there is one, as `store_contacts` takes them."""
        if self.walk is None:
            return None
        rig, skeleton, origin = self._rig, self.walk.walker.skeleton, int(self._frames[0])
        stored = [(each.bone, each.head_tail) for each in rig.tether.contacts if each.bone in rig.pose.bones]
        points = contact_points(rig, skeleton) | {spot_of(rig, skeleton, *each, "A contact"): each for each in stored}
        return [
            (*points[spot], origin + int(first), origin + int(last), places[first].tolist(), True)
            for spot, places in self.walk.planted.items()
            if spot in points
            for first, last in ikcore.arrays.runs(np.isfinite(places[:, 0]))
        ]

    def repeated(self, placement: Floats) -> tuple[ikcore.Pose, Floats] | None:
        """The cycle on the bake's frames, if there is one: its pose and its world matrices (F, B, 4, 4)."""
        if self.cycle is None or self.walk is None:
            return None
        first, cycle, world, *_ = self.cycle
        world = ikcore.walking.trajectory.repeated(self.walk.walker, world, cycle.period, self._frames - first)
        return self.cycle.over(self._frames, placement), world

    def _warnings(self, walk: ikcore.walking.Walk) -> list[str]:
        warnings = []
        for reason in dict.fromkeys(each.reason for each in walk.unwalkable):
            spans = [self._frames[[each.first, each.last]] for each in walk.unwalkable if each.reason == reason]
            named = [f"{first}" if first == last else f"{first} to {last}" for first, last in spans]
            when = ", ".join(named[:MAX_NAMED]) + " and later" * (len(named) > MAX_NAMED)
            frames = "frame" if when.isdigit() else "frames"
            warnings.append(f"The ground can't be walked on {frames} {when}: {reason}. Move the path or the ground.")
        stride = walk.fitted * float(self.travel.strides(len(self._frames)).mean())
        if walk.fitted != 1 and not NATURAL[0] <= stride <= NATURAL[1]:
            least, most = ikcore.walking.route.STRIDES
            result = "looks unnatural" if least < stride < most else "is out of range, so the walk misses the end"
            warnings.append(
                f"To end on the path takes a stride of {stride:.2f}, which {result}. Change the path or the frames."
            )
        if lost := len(self.reader.placed()) - sum(step.placed for step in walk.steps):
            warnings.append(f"No step falls on the frames of {lost} of the moved footprints, so they were ignored.")
        return warnings
