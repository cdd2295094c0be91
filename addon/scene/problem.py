"""A rig's stored goals and settings, followed through some frames, as a `Problem`."""

from typing import Any

import numpy as np

from ..core import ikcore
from ..errors import SceneError
from .armature import read_skeleton
from .goal_keys import keep_keys_with_goals
from .goals import GoalReader
from .limits import limit_warnings
from .staging import require_posable


class ProblemReader:
    """Checks a rig's goals at once, then gathers their targets while the caller steps through the frames.

    Args:
        rig: The armature object.
        frames: (F,), the frames to read.
        span: The first and last frame of the bake, over which goals with no range of their own travel and fade.

    Attributes:
        skeleton: The rig's bones, in the order of `rig.pose.bones`.
        goals: The enabled items of `rig.tether.goals`, in the order of the problem's goals.
        watched: The objects that must be evaluated on each frame.
        warnings: What the solve will not honour.
    """

    def __init__(self, rig: Any, frames: np.ndarray, span: tuple[float, float]) -> None:
        require_posable(rig)
        keep_keys_with_goals(rig)
        enabled = {index: goal for index, goal in enumerate(rig.tether.goals) if goal.enabled}
        if not enabled:
            raise SceneError(f'"{rig.name}" has no goal that is turned on. Add a goal, or tick one in the list.')
        self.goals = list(enabled.values())
        self.skeleton = read_skeleton(rig)
        self._floating = rig.tether.floating_bone or None
        self._readers = [GoalReader(rig, index, frames, span) for index in enabled]
        self.watched = list(dict.fromkeys(goal.target for goal in self.goals))
        moving = [rig.pose.bones[name] for name in self._relate_goals(rig)]
        warnings = [text for bone in moving for text in limit_warnings(bone, bone.name == self._floating)]
        warnings += [text for reader in self._readers for text in reader.warnings()]
        self.warnings = list(dict.fromkeys(warnings))

    def read_frame(self, row: int, depsgraph: Any) -> None:
        """Reads the scene, which stands at `frames[row]`."""
        for reader in self._readers:
            reader.read_frame(row, depsgraph)

    def problem(self, source: ikcore.Pose) -> ikcore.Problem:
        """The problem of moving `source` to the goals, once every frame has been read."""
        goals = [reader.core_goal() for reader in self._readers]
        return ikcore.Problem(self.skeleton, goals, source=source, floating=self._floating)

    def _relate_goals(self, rig: Any) -> list[str]:
        """Finds which targets ride on bones that move, and returns the names of the bones that the solve may move."""
        figure = ikcore.Problem(self.skeleton, [], floating=self._floating)
        moving: set[int] = set()
        # A relation lets the bones at its other end move too, and further targets may ride on those.
        while found := set().union(*(figure.chain(reader.draft()) for reader in self._readers)) - moving:
            moving |= found
            carried = _with_descendants(rig, {self.skeleton.names[bone] for bone in moving})
            for reader in self._readers:
                reader.relate(carried)
        return [self.skeleton.names[bone] for bone in sorted(moving)]


def _with_descendants(rig: Any, names: set[str]) -> set[str]:
    found = set(names)
    for bone in rig.data.bones:  # parents come first
        if bone.parent and bone.parent.name in found:
            found.add(bone.name)
    return found
