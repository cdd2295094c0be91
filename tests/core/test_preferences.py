import numpy as np
import pytest
from figures import biped, frames_of, heads

from ikcore import (
    Bone,
    Follower,
    Joint,
    OrientationGoal,
    PlaneGoal,
    PoseGoal,
    PositionGoal,
    Problem,
    Skeleton,
    solve,
    solve_clip,
)
from ikcore.figure.scales import SLIDE_LEVER

BIPED = biped()
REST = BIPED.rest_pose()
FEET = [PoseGoal(foot, frames_of(BIPED, REST, foot), pin=True) for foot in ("foot.L", "foot.R")]
LEVEL_HEAD = OrientationGoal("head", frames_of(BIPED, REST, "head"), weight=2000, chain_length=1)
PATH = np.linspace(heads(BIPED, REST, "hand.R")[0], (0.4, 0.7, 1.0), 40)


def followed(problem):
    follower = Follower(problem.with_targets([None, None, PATH[0]]))
    return [follower.follow([None, None, point]) for point in PATH][-1]


@pytest.mark.parametrize(("solver", "target"), [(solve, PATH[-1]), (followed, PATH[-1]), (solve_clip, PATH)])
def test_a_preference_takes_the_spare_freedom_and_costs_no_goal_anything(solver, target):
    goals = [*FEET, PositionGoal("hand.R", target)]
    plain, level = (solver(Problem(BIPED, goals, floating="hips", preferences=each)) for each in ([], [LEVEL_HEAD]))
    tilts = [np.abs(result.world[-1, BIPED.index("head"), :3, :3] - np.eye(3)).max() for result in (plain, level)]
    assert level.met
    assert len(level.misses) == len(goals)
    assert tilts[1] < 0.1 * tilts[0]


def test_a_preference_is_weighed_against_the_posture_cost():
    slider = Skeleton([Bone("point", joint=Joint.floating(), length=1)])
    wish = PositionGoal("point", (0, 0, 0.004), weight=2 / SLIDE_LEVER**2, influence=0.5)
    across = np.array([[0, 0, 1, 0.001], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])
    result = solve(Problem(slider, [PlaneGoal("point", across)], preferences=[wish]))
    assert result.pose.location[0, 0] == pytest.approx((0.001, 0, 0.002), abs=2e-5)


def test_a_preference_that_no_goal_disturbs_moves_nothing():
    tilt = OrientationGoal("head", frames_of(BIPED, REST, "head")[0] @ np.diag([1, -1, -1, 1]), chain_length=1)
    hand = PositionGoal("hand.R", (0.6, 0.2, 1.4), chain_length=2)
    assert not solve(Problem(BIPED, [hand], preferences=[tilt])).turned[BIPED.index("head")]
