"""Reads a rig's stored goals and settings over some frames, and converts them to an `ikcore.Problem`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph

from ...core import ikcore
from ...errors import SceneError
from ...properties.types import Rig
from ..animation.goal_keys import keep_keys_with_goals
from ..control_rig import read_rigging
from ..rig.armature import read_skeleton
from ..rig.joints import read_comfort, read_couplings, read_plane
from ..rig.limits import limit_warnings
from ..rig.staging import require_posable
from .collision import ObstacleReader, in_scene, read_collision
from .contacts import ContactReader
from .goals import GoalReader
from .natural import NaturalReader


class ProblemReader:
    """Checks a rig's goals at once, then gathers their targets while the caller steps through the frames.

    Args:
        rig: The armature object.
        frames: (F,), the frames to read.
        span: The first and last frame of the bake, over which goals with no range of their own travel and fade.
        extra: Goals that the rig does not store, such as a drag's. They come last in the problem.

    Attributes:
        rigging: How the rig's controls drive its bones.
        contacts: The stored contacts, whose goals follow the rig's own.
        solids: The obstacles that the body stays out of.
        skeleton: The rig's bones, in the order of `rig.pose.bones`.
        goals: The enabled items of `rig.tether.goals`, in the order of the problem's goals. An any-of group is one
            goal, represented by its first member.
        natural: Adds the natural terms to a problem that is about to be solved.
        method: The name of the chosen solver.
        watched: The objects that must be evaluated on each frame.
        warnings: Messages about settings that the solve ignores, or that may not work as expected.
    """

    def __init__(
        self, rig: Rig, frames: np.ndarray, span: tuple[float, float], extra: Sequence[ikcore.Goal] = ()
    ) -> None:
        require_posable(rig)
        ikcore.capacity.require_clip_fits(len(frames), len(rig.pose.bones), len(rig.tether.goals))
        keep_keys_with_goals(rig)
        self._rig, self._extra, self.method = rig, list(extra), rig.tether.solver
        self.rigging = read_rigging(rig, read_skeleton(rig))
        self.skeleton = self.rigging.skeleton
        self.contacts = ContactReader(rig, frames, self.skeleton)
        self.solids, self._collision = ObstacleReader(rig, len(frames)), read_collision(rig, self.skeleton)
        fixes = self._collision and self._collision.fix_source
        enabled = [index for index, goal in enumerate(rig.tether.goals) if goal.enabled]
        if not (enabled or extra or fixes or self.contacts or rig.tether.remove_jitter):
            raise SceneError(f'"{rig.name}" has no goal that is turned on. Add a goal, or tick one in the list.')
        self._readers = [GoalReader(rig, index, frames, span, self.skeleton) for index in enabled]
        self._alternatives = _alternatives(self._readers)
        self.goals = [readers[0].goal for readers in self._alternatives]
        self.watched = list(dict.fromkeys(reader.target.obj for reader in self._readers))
        self.watched += [*self.rigging.watched, *self.contacts.watched, *self.solids.watched]
        self.natural = NaturalReader(rig, self.skeleton, [goal.label for goal in extra])
        groups, relations = read_couplings(rig, self.skeleton)
        floating, planar = rig.tether.floating_bone or None, read_plane(rig)
        self._figure = ikcore.Problem(
            self.skeleton, [], None, floating, groups=groups, relations=relations, planar=planar
        )
        self.warnings = list(dict.fromkeys(self._warnings(self._relate_goals())))

    def read_frame(self, row: int, depsgraph: Depsgraph) -> None:
        """Samples the scene, whose current frame must be `frames[row]`."""
        self.rigging.read_frame(row, depsgraph)
        self.contacts.read_frame(row, depsgraph)
        self.solids.read_frame(row, depsgraph)
        for reader in self._readers:
            reader.read_frame(row, depsgraph)

    def problem(self, source: ikcore.Pose) -> ikcore.Problem:
        """The problem of moving `source` to the goals, once every frame has been read."""
        built = {reader: reader.core_goal() for reader in self._readers if not reader.adapter.needs_footprints}
        unstored = [*self.contacts.goals(source, self.rigging, list(built.values())), *self._extra]
        if balancing := [reader for reader in self._readers if reader not in built]:
            bearing = [goal for reader, goal in built.items() if reader.goal.bears_weight and not reader.goal.any_of]
            footprints = ikcore.Footprint.of_pins(bearing + unstored, self.skeleton, source)
            for reader in balancing:
                built[reader] = support = reader.core_goal(footprints=footprints)
                self.warnings += [text for text in _support_warnings(reader, support) if text not in self.warnings]
        comfort = read_comfort(self._rig, self.skeleton, source)
        for reader in self._readers:
            (built[reader], *others), posture, lapses = reader.adapter.expand(built[reader], comfort or source)
            unstored, comfort = others + unstored, None if posture is source else posture
            self.warnings += [text for text in _lapse_warnings(reader, lapses) if text not in self.warnings]
        goals = [_one_of([built[reader] for reader in readers]) for readers in self._alternatives]
        return replace(self.problem_of(goals + unstored, source), comfort=comfort)

    def problem_of(self, goals: list[ikcore.Goal], source: ikcore.Pose) -> ikcore.Problem:
        """The problem of moving `source` to some other goals than the rig's, in its scene."""
        collision = in_scene(self._rig, self._collision, self.contacts.ground(), self.solids.obstacles)
        return replace(self._figure, goals=goals, source=source, collision=collision)

    def _relate_goals(self) -> set[int]:
        """Finds which targets are attached to moving bones, and returns the bones that the solve may move."""
        moving: set[int] = set()
        # A relative goal also frees the chain of its target's bone, to which further targets may be attached.
        while found := self._chains([*(reader.placeholder() for reader in self._readers), *self._extra]) - moving:
            moving |= found
            carried = {self.skeleton.names[bone] for bone in self.skeleton.carried_by(moving)}
            for reader in self._readers:
                reader.relate(carried)
        return moving

    def _chains(self, goals: Sequence[ikcore.Goal]) -> set[int]:
        return set().union(*map(self._figure.chain, goals))

    def _warnings(self, moving: set[int]) -> Iterator[str]:
        for name in (self.skeleton.names[bone] for bone in sorted(moving)):
            yield from limit_warnings(self._rig.pose.bones[name], name == self._figure.floating)
        for reader in self._readers:
            yield from reader.warnings()


def _alternatives(readers: Sequence[GoalReader]) -> list[list[GoalReader]]:
    """The readers, grouped by any-of group, in the order of each group's first member."""
    groups: dict[str | int, list[GoalReader]] = {}
    for reader in readers:
        groups.setdefault(reader.goal.any_of or reader.index, []).append(reader)
    return list(groups.values())


def _support_warnings(reader: GoalReader, support: ikcore.Goal) -> Iterator[str]:
    """Warns if double support is too short for the weight to move smoothly from one foot to the other."""
    if isinstance(support, ikcore.SupportGoal) and support.hurried.any():
        yield (
            f"{reader.title}: around frame {reader.frames[support.hurried.argmax()]:g} the feet share the weight too "
            "briefly, so the body is thrown from one to the other. Keep both planted for longer, or use Balance "
            "only where the figure moves slowly."
        )


def _lapse_warnings(reader: GoalReader, rows: Sequence[int]) -> Iterator[str]:
    if rows:
        first, last = reader.frames[[rows[0], rows[-1]]]
        frames = f"frame {first:g}" if first == last else f"{len(rows)} frames from {first:g} to {last:g}"
        yield (
            f"{reader.title}: on {frames} its target is behind, too high or low, or moves too fast to follow. "
            "Turn the body to see it."
        )


def _one_of(members: list[ikcore.Goal]) -> ikcore.Goal:
    first = members[0]
    if len(members) == 1:
        return first
    return ikcore.goals.AnyOfGoal(members, pin=any(each.pin for each in members), weight=first.weight, name=first.name)
