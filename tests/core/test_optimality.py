from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from optimality import Programme, constrained_problem

from ikcore import solve
from ikcore.options import TOLERANCE

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")

SEEDS = range(12)
FEASIBLE = 2 * TOLERANCE


@cache
def solved(seed):
    problem = constrained_problem(seed)
    programme = Programme(problem)
    return programme, programme.of_pose(solve(problem).pose)


def assert_no_worse(programme, ours, theirs):
    if programme.infeasibility(theirs) <= FEASIBLE:  # a pose that breaks a constraint is no rival
        assert programme.miss(ours) <= 1.001 * programme.miss(theirs) + 4 * TOLERANCE


@pytest.mark.parametrize("seed", SEEDS)
def test_the_default_solver_ends_on_a_kuhn_tucker_point(seed):
    programme, answer = solved(seed)
    assert programme.infeasibility(answer) <= FEASIBLE
    assert programme.unbalanced(answer) <= 5e-3 * programme.miss(answer) + TOLERANCE


@pytest.mark.parametrize("seed", SEEDS)
def test_slsqp_gains_nothing_by_going_on_from_the_answer(seed):
    programme, answer = solved(seed)
    assert_no_worse(programme, answer, programme.slsqp(answer))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_answer_is_as_good_as_slsqp_from_the_same_start(seed):
    programme, answer = solved(seed)
    assert_no_worse(programme, answer, programme.slsqp(np.zeros_like(answer)))


def test_the_judges_tell_an_optimum_from_a_pose_that_only_meets_the_constraints():
    programme, answer = solved(2)
    problem = programme.task.model.problem
    optimum = programme.slsqp(np.zeros_like(answer))
    pinned = programme.of_pose(solve(replace(problem, goals=problem.goals[:1])).pose)
    assert max(programme.infeasibility(optimum), programme.infeasibility(pinned)) <= FEASIBLE
    assert programme.unbalanced(optimum) < 1e-4 * programme.miss(optimum)
    assert programme.unbalanced(pinned) > 0.05 * programme.miss(pinned)
