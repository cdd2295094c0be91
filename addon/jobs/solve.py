"""Solve: poses a rig on the current frame, and writes no key."""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..core import ikcore
from ..scene import staging
from ..scene.channels import Channels
from ..scene.problem import ProblemReader
from ..scene.sampling import read_world
from ..scene.source import find_bake, remember_solve, without_bake, without_solve
from .bake import default_range
from .misses import goal_reports, store_misses
from .report import Report


def solve(context: Any, rig: Any) -> Report:
    """Moves the rig from the current frame's source pose to its goals.

    Raises:
        TetherError: The rig or a goal is unusable. The scene is left as it was.
    """
    started = time.perf_counter()
    scene, layer = context.scene, context.view_layer
    staging.require_posable(rig)
    frames = np.array([scene.frame_current])
    reader = ProblemReader(rig, np.array([scene.frame_current_final]), default_range(scene, rig))
    with staging.revealed(scene, layer, [rig, *reader.watched]), ExitStack() as on_failure:
        layer.update()
        channels = Channels(rig)
        shown = channels.read()
        on_failure.callback(channels.show, shown, layer)
        source = unsolved = without_solve(channels, shown, scene.frame_current_final)
        if (bake := find_bake(channels)) and not bake.edited:
            source = without_bake(channels, layer, unsolved, bake)
        channels.show(source, layer)  # a target may hang from the rig
        reader.read_frame(0, layer.depsgraph)
        result = ikcore.solve(reader.problem(channels.pose(source[None], np.array([rig.matrix_world], float), frames)))
        posed = channels.posed(source, result)
        channels.show(posed, layer)
        result = result.measured_on(read_world(channels)[None])
        remember_solve(channels, unsolved, posed)
        on_failure.pop_all()
    goals = goal_reports(reader.goals, result, frames, reader.skeleton.size)
    store_misses(rig, reader.goals, goals)
    warnings = [*reader.warnings, *result.warnings]
    return Report(scene.frame_current, scene.frame_current, goals, warnings, time.perf_counter() - started)
