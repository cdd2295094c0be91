"""Solve: poses a rig on the current frame, and writes no key."""

import time
from contextlib import ExitStack
from functools import partial

import numpy as np

from ..core import Floats, ikcore
from ..properties.types import Context, Rig
from ..scene.animation.source import remember_solve, source_tables
from ..scene.problem.reader import ProblemReader
from ..scene.rig import staging
from ..scene.rig.channels import Channels
from ..scene.rig.numbers import require_numeric_settings
from ..scene.rig.sampling import read_world
from ..scene.rig.units import format_length
from .bake import default_range
from .check import Judge
from .misses import goal_reports, store_diagnoses, store_misses
from .report import Report


def solve(context: Context, rig: Rig, explain: bool = True) -> Report:
    """Solves the rig's goals on the current frame, starting from the source pose.

    With `explain`, the reason for each miss is stored too, which takes extra solves, and the pose is checked.

    Raises:
        TetherError: The rig or a goal is unusable. The scene is left unchanged.
    """
    started = time.perf_counter()
    scene, layer = context.scene, context.view_layer
    staging.require_posable(rig)
    if explain:  # too slow for live mode
        require_numeric_settings(rig)
    frames = np.array([scene.frame_current])
    reader = ProblemReader(rig, np.array([scene.frame_current_final]), default_range(scene, rig))
    with staging.revealed(scene, layer, [rig, *reader.watched]), ExitStack() as on_failure:
        layer.update()
        channels = Channels(rig)
        shown = channels.read()
        on_failure.callback(channels.show, shown, layer)
        unsolved, source = source_tables(channels, layer, scene.frame_current_final)
        channels.show(source, layer)  # a target may be parented to the rig
        reader.read_frame(0, layer.depsgraph)
        pose = channels.pose(source[None], np.array([rig.matrix_world], float), frames)
        fit = reader.rigging.fit(reader.problem(pose))

        def solve_problem(problem: ikcore.Problem, start: ikcore.Pose | None) -> ikcore.Result:
            solver = partial(ikcore.solve, start=start, method=reader.method)
            return ikcore.solve_softly(solver, reader.natural.posture(problem).problem, rig.tether.posing.softness)

        def evaluate(driven: ikcore.Result) -> Floats:
            channels.show(channels.posed(source, driven), layer)
            return read_world(channels)[None]

        with ikcore.kernels.job(1):
            result = fit.settle_now(solve_problem, evaluate)
        remember_solve(channels, unsolved, channels.posed(source, result))
        on_failure.pop_all()
    goals = goal_reports(reader.goals, result, frames, reader.skeleton.size)
    store_misses(rig, reader.goals, goals)
    store_diagnoses(reader.goals, fit.modelled(result), frames, explain)
    warnings = [*reader.warnings, *result.warnings_in(partial(format_length, scene))]
    findings = []
    if explain:
        model = fit.modelled(result).pose
        judge = Judge(scene, rig, reader.skeleton, model)
        findings = judge.findings(frames, model, result.world, reader.contacts.ground(), reader.solids.obstacles)
    seconds = time.perf_counter() - started
    return Report(scene.frame_current, scene.frame_current, goals, warnings, seconds, findings=findings)
