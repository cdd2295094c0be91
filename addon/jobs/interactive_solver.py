"""The interactive solver of dragging and live mode: it tracks moving targets, warm-starting from the last pose."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..core import Floats, ikcore
from ..properties.types import Context
from ..scene.control_rig.fit import comfort_on
from ..scene.control_rig.unconstrained import RigFollower
from ..scene.problem.reader import ProblemReader
from ..scene.rig.channels import Channels, Table
from ..scene.rig.sampling import read_world


class InteractiveSolver:
    """Keeps a rig posed for moving targets. At construction, Blender must have evaluated the source pose and targets.

    Attributes:
        source: The channel values of the source pose.
        table: The channel values last written.
        problem: The present goals, on the solver's own skeleton.
        solved: The last result, of that problem with its natural terms.
    """

    def __init__(self, context: Context, channels: Channels, reader: ProblemReader, *, is_drag: bool = False) -> None:
        rig = channels.rig
        self.channels, self._reader, self._layer = channels, reader, context.view_layer
        self.source = self.table = channels.read()
        frames = np.array([context.scene.frame_current])
        self._pose = channels.pose(self.source[None], np.array([rig.matrix_world], float), frames)
        self._softness = rig.tether.posing.softness
        problem = self.read()
        self._fit = reader.rigging.fit(problem)
        self._has_controls = self._fit.problem is not problem
        self._may_freeze = is_drag and self._has_controls
        self._unevaluated: ikcore.Result | None = None
        self.problem = self._fit.problem
        self.solved = ikcore.Result(self.problem, self.problem.source_pose)

    @property
    def free(self) -> set[int]:
        """The bones that may move for the present goals."""
        problem = self.solved.problem
        return problem.free([*problem.goals, *problem.preferences])

    def read(self) -> ikcore.Problem:
        """Reads the rig's problem with the current targets."""
        self._reader.read_frame(0, self._layer.depsgraph)
        return self._reader.problem(self._pose)

    def set_comfort(self, problem: ikcore.Problem) -> None:
        """Takes the posture of a problem that was read again, for the next `set_goals`. Look At changes it."""
        if problem.comfort is not None:
            self._fit.problem = replace(self._fit.problem, comfort=comfort_on(problem, self._fit.problem.source_pose))

    def set_goals(self, goals: Sequence[ikcore.Goal], start: ikcore.Pose | None) -> None:
        """Sets the goals, and the pose to warm-start from; None is the source pose."""
        self.problem = replace(self._fit.problem, goals=goals)
        self._natural = self._reader.natural.posture(self.problem)
        problem = self._natural.problem
        # With neither natural terms nor collision, the constraints are quick enough, and all controls take part.
        follower = (
            RigFollower if self._may_freeze and (problem.preferences or problem.collision) else ikcore.SoftFollower
        )
        self._follower = follower(problem, self._softness, start)
        self.solved = ikcore.Result(problem, start or problem.source_pose)

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float) -> None:
        """Solves for one new target per goal, None keeping the old one. Blender evaluates the pose when it redraws."""
        if self._unevaluated:  # correct the controls of IK limbs by how Blender evaluated their last pose
            self._layer.update()
            self._fit.observe(self._unevaluated, read_world(self.channels)[None])
        started = time.perf_counter()
        if any(target is not None for target in targets):
            self.problem = self.problem.with_targets(targets)
            self._follower.prefer(self._natural.targets(self.problem.goals))
        self._solve(targets, seconds - (time.perf_counter() - started))
        driven = self._fit.drive(self.solved)
        self.write(self.channels.posed(self.source, driven))
        self._unevaluated = driven if self._has_controls else None

    def settle(self, seconds: float) -> ikcore.Result:
        """Solves to convergence, with at most `seconds` per solve, and checks against Blender's evaluated pose."""

        def solve(problem: ikcore.Problem, start: ikcore.Pose | None) -> ikcore.Result:
            self.set_goals(problem.goals, start or self.solved.pose)
            self._solve([], seconds)
            return self.solved

        def evaluate(driven: ikcore.Result) -> Floats:
            self.write(self.channels.posed(self.source, driven))
            self._layer.update()
            return read_world(self.channels)[None]

        self._fit.problem = self.problem
        return self._fit.modelled(self._fit.settle_now(solve, evaluate))

    def _solve(self, targets: Sequence[ArrayLike | None], seconds: float) -> None:
        others = [None] * (len(self._natural.problem.goals) - len(targets))
        self.solved = self._follower.follow([*targets, *others], seconds)

    def write(self, table: Table) -> None:
        """Writes channel values to the rig."""
        self.table, self._unevaluated = table, None
        self.channels.write(table)
