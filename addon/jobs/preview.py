"""One rig in live mode: decides which scene changes affect it, and solves it again for each."""

from contextlib import ExitStack
from math import inf
from typing import Any

import numpy as np

from ..core import ikcore
from ..properties.types import Context, Rig
from ..scene.animation.source import remember_solve, source_tables
from ..scene.problem.collision import collides, obstacles_of
from ..scene.problem.reader import ProblemReader
from ..scene.rig.channels import Channels
from . import keying
from .bake import default_range
from .interactive_solver import InteractiveSolver
from .misses import goal_reports, store_diagnoses, store_misses
from .solve import solve

MOVE_SECONDS = 0.008  # the solver's time budget on each move of a target
FIRST_SECONDS = 0.25  # and on the first


class Preview:
    """Keeps a rig solved. Only `tracker` refers to Blender's data, and it is dropped before an undo.

    Attributes:
        bake: The rig's last bake when live mode began.
        fault: Why the rig can't be solved, or "".
        solves: How many times it has been solved.
        has_new_keys: Whether it has inserted keys that no undo step holds yet.
    """

    def __init__(self, rig: Rig) -> None:
        self.bake, self.fault, self.solves = rig.tether.baking.bake_record, "", 0
        self.tracker: TargetTracker | None = None
        self.has_new_keys = self._unexplained = self._undone = False
        self._targets = _targets(rig)
        self._last_placements: list[object] = []  # where the targets were before the user's move

    def on_change(self, context: Context, rig: Rig, changed: set[int], interactive: bool) -> bool:
        """Solves again if the datablocks whose `session_uid`s are `changed` affect the rig. Returns whether they do."""
        own = {rig.session_uid, rig.data.session_uid, *_surroundings(rig)}
        if self._undone or own & changed or _targets(rig) != self._targets:
            self.solve(context, rig)
        elif changed.intersection(self._targets):
            self._track(context, rig, MOVE_SECONDS if interactive else inf)
        else:
            return False
        return True

    def on_undo(self) -> None:
        """Before an undo or a redo. The targets that it moves are not the user's move, and get no keys."""
        self.tracker, self._undone = None, True

    def solve(self, context: Context, rig: Rig) -> None:
        """Solves as the Solve button does, but leaves explaining the misses to `on_idle`."""
        self.tracker, self._targets, self.fault, self._undone = None, _targets(rig), "", False
        try:
            self._unexplained = bool(solve(context, rig, explain=False).missed)
            self.solves += 1
        except ikcore.TetherError as error:
            self.fault, self._unexplained = str(error), False
        self._last_placements = _placements(context, rig)

    def on_idle(self, context: Context, rig: Rig) -> None:
        """Finishes the solve, explains the misses, and inserts keys if Auto Keying is on."""
        if self._undone:
            self.solve(context, rig)
        if self.tracker is not None:
            self.tracker.finish(context, rig)
            free, self.tracker = self.tracker.solver.free, None
            before, self._last_placements = self._last_placements, _placements(context, rig)
            if before != self._last_placements:  # else the move was cancelled
                self.has_new_keys = keying.auto_key(context, rig, free=free)
        elif self._unexplained:
            solve(context, rig)
        self._unexplained = False

    def _track(self, context: Context, rig: Rig, seconds: float) -> None:
        try:
            self.tracker = self.tracker or TargetTracker(context, rig)
            self.tracker.move(seconds)
            self.solves, self.fault = self.solves + 1, ""
        except ikcore.TetherError:
            self.solve(context, rig)


class TargetTracker:
    """Tracks targets while the user moves them, starting from the pose that Solve would give."""

    def __init__(self, context: Context, rig: Rig) -> None:
        scene, layer, channels = context.scene, context.view_layer, Channels(rig)
        self._reader = ProblemReader(rig, np.array([scene.frame_current_final]), default_range(scene, rig))
        with ExitStack() as afterwards:
            afterwards.callback(channels.write, channels.read())
            self._unsolved, source = source_tables(channels, layer, scene.frame_current_final)
            channels.show(source, layer)
            self.solver = InteractiveSolver(context, channels, self._reader)
        problem = self._reader.natural.posture(self.solver.problem).problem
        self.solver.solved = ikcore.solve(problem, seconds=FIRST_SECONDS)

    def move(self, seconds: float) -> None:
        """Solves for the current targets, for at most about `seconds`."""
        solver = self.solver
        problem = solver.read()
        solver.set_comfort(problem)
        solver.set_goals(problem.goals, solver.solved.pose)
        solver.follow([None] * len(problem.goals), seconds)
        remember_solve(solver.channels, self._unsolved, solver.table)

    def finish(self, context: Context, rig: Rig) -> None:
        """Completes the pose, and stores the misses with their reasons."""
        solver, goals, frames = self.solver, self._reader.goals, np.array([context.scene.frame_current])
        result = solver.settle(inf)
        remember_solve(solver.channels, self._unsolved, solver.table)
        store_misses(rig, goals, goal_reports(goals, result, frames, result.problem.skeleton.size))
        store_diagnoses(goals, result, frames)


def _targets(rig: Rig) -> list[int]:
    """The `session_uid` of each goal's target, or 0 if it has none or it was deleted."""
    targets = (goal.target for goal in rig.tether.goals)
    return [target.session_uid if target and target.users_collection else 0 for target in targets]


def _surroundings(rig: Rig) -> list[int]:
    """The `session_uid` of each object that the rig collides with."""
    ground = rig.tether.ground
    floors = [ground.floor, *(ground.floor_collection.all_objects if ground.floor_collection else ())]
    return [obj.session_uid for obj in (*obstacles_of(rig), *floors) if obj] if collides(rig) else []


def _placements(context: Context, rig: Rig) -> list[object]:
    """The targets' transforms and curve points, for telling whether any has moved."""
    found: list[object] = []
    for goal in rig.tether.goals:
        if goal.target:
            target: Any = goal.target.evaluated_get(context.view_layer.depsgraph)
            bone = target.pose and target.pose.bones.get(goal.subtarget)
            found += [target.matrix_world.copy(), bone and bone.matrix.copy()]
            for spline in target.data.splines if target.type == "CURVE" else ():
                found += [point.co[:] for point in spline.points]
                found += [(*point.co, *point.handle_left, *point.handle_right) for point in spline.bezier_points]
    return found
