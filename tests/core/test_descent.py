"""The shared line search, and the physics optimisers as generators."""

from dataclasses import replace

import numpy as np
import pytest

import ikcore
from benchmarks import physics_scenes as scenes
from ikcore import physics
from ikcore.optimize.line_search import Trial, armijo, halvings, interpolated
from ikcore.solver.classic import projection
from ikcore.steps import run


def test_armijo_takes_the_first_step_with_sufficient_decrease():
    trials = (Trial(length, None, (1 - length) ** 2, -2 * length) for length in halvings(8))
    assert armijo(1.0, trials).length == 1  # 2 leaves the cost as it was


def test_interpolation_finds_a_parabolas_minimum_and_never_goes_uphill():
    assert armijo(1.0, interpolated(lambda x: (1 - x) ** 2, 1.0, -2.0, 10.0)).length == pytest.approx(1)
    assert armijo(1.0, interpolated(lambda x: (1 + x) ** 2, 1.0, 2.0, 10.0)) is None


def test_a_failed_qp_of_a_classic_method_is_logged(monkeypatch):
    failures = []
    monkeypatch.setattr(projection, "solve_qp", lambda *arguments, **settings: None)
    monkeypatch.setattr(ikcore.solver.log.SolveLog, "qp_failed", lambda log: failures.append(True))
    arm = ikcore.Skeleton([ikcore.Bone("shoulder"), ikcore.Bone("wrist", "shoulder", (0, 0.5, 0))])
    assert not ikcore.solve(ikcore.Problem(arm, [ikcore.PositionGoal("wrist", (0.3, 0.4, 0))]), method="hessian").met
    assert failures


def arm_throw():
    problem, setting, expressions = scenes.basketball(scenes.GUESSES["underhand"])
    return {"problem": problem, "physics": setting, "expressions": expressions, "effort": None, "iterations": 1}


@pytest.mark.parametrize(
    ("steps", "arguments"),
    [(physics.optimize_keys_steps, lambda: vars(scenes.one_link())), (physics.optimize_motion_steps, arm_throw)],
)
def test_an_optimiser_pauses_within_each_iteration_and_reports_progress_after_it(steps, arguments):
    iterations, pauses = [], []
    run(steps(**arguments(), progress=iterations.append), pauses.append)
    assert len(pauses) >= 3 * len(iterations) > 0
    assert (np.diff(iterations) > 0).all()
    assert (np.diff([0, *pauses, 1]) >= 0).all()


def test_a_missed_demand_is_reported_with_its_unit():
    scene = arm_throw() | {"expressions": [], "demands": [physics.Velocity(10, (2, 0, 0))]}  # the arm swings about X
    assert "missed by 2 units/s" in physics.optimize_motion(**scene).warnings[0]
    scene["physics"] = replace(scene["physics"], format_length=lambda length: f"{100 * length:.0f} cm")
    assert "missed by 200 cm/s" in physics.optimize_motion(**scene).warnings[0]
