"""What dragging and live mode share: a rig that keeps up with moving targets, each pose going on from the last."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import ikcore
from ..scene.problem.reader import ProblemReader
from ..scene.rig.channels import Channels, Table
from ..scene.rig.sampling import read_world


class InteractiveSolver:
    """Reads the rig once. Blender must show the source pose and have evaluated the reader's targets.

    Attributes:
        source: The channels from which the rig is solved.
        table: The channels as last written.
        solved: The last answer, on the solver's model of the rig.
    """

    def __init__(self, context: Any, channels: Channels, reader: ProblemReader) -> None:
        rig: Any = channels.rig
        self.channels, self._reader, self._layer = channels, reader, context.view_layer
        self.source = self.table = channels.read()
        frames = np.array([context.scene.frame_current])
        self._pose = channels.pose(self.source[None], np.array([rig.matrix_world], float), frames)
        self._softness = rig.tether.posing.softness
        problem = self.read()
        self._fit = reader.rigging.fit(problem)
        self._has_controls = self._fit.problem is not problem
        self._unseen: ikcore.Result | None = None
        self.solved = ikcore.Result(self._fit.problem, self._fit.problem.source_pose)

    @property
    def free(self) -> set[int]:
        """The bones that may move for the present goals."""
        return set().union(*map(self.solved.problem.chain, self.solved.problem.goals))

    def read(self) -> ikcore.Problem:
        """The rig's problem, with the targets as they stand now."""
        self._reader.read_frame(0, self._layer.depsgraph)
        return self._reader.problem(self._pose)

    def aim(self, goals: Sequence[ikcore.Goal], start: ikcore.Pose | None) -> None:
        """Chooses the goals, and the pose to go on from if that is not the source."""
        problem = replace(self._fit.problem, goals=goals)
        self._follower = ikcore.SoftFollower(problem, self._softness, start)
        self.solved = ikcore.Result(problem, start or problem.source_pose)

    def follow(self, targets: Sequence[Any], seconds: float) -> None:
        """Poses the rig for new targets; None keeps one. Blender evaluates the rig when it next draws."""
        if self._unseen:  # the controls of IK limbs are steered by what their last pose did
            self._layer.update()
            self._fit.observe(self._unseen, read_world(self.channels)[None])
        self.solved = self._follower.follow(targets, seconds)
        driven = self._fit.drive(self.solved)
        self.write(self.channels.posed(self.source, driven))
        self._unseen = driven if self._has_controls else None

    def settle(self, seconds: float) -> ikcore.Result:
        """Finishes the pose, with `seconds` for each solve, and measures it on Blender's evaluated pose."""

        def solve(problem: ikcore.Problem, start: ikcore.Pose | None) -> ikcore.Result:
            self.aim(problem.goals, start or self.solved.pose)
            self.solved = self._follower.follow([None] * len(problem.goals), seconds)
            return self.solved

        def show(driven: ikcore.Result) -> ikcore.arrays.Floats:
            self.write(self.channels.posed(self.source, driven))
            self._layer.update()
            return read_world(self.channels)[None]

        self._fit.problem = self.solved.problem
        return self._fit.modelled(self._fit.settle_now(solve, show))

    def write(self, table: Table) -> None:
        """Gives the rig these channels."""
        self.table, self._unseen = table, None
        self.channels.write(table)
