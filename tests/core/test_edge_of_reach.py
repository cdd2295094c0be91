"""No pop and no flip when targets leave reach, and no stuck stretch on captures."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from figures import biped, frames_of, heads, past_limits

from benchmarks import captures, speed
from ikcore import Follower, PoleGoal, Pose, PoseGoal, PositionGoal, Problem, Result, Skeleton, solve, solve_clip
from ikcore.arrays import affine, norm, unit
from ikcore.figure import rotations
from ikcore.motion import tracking
from ikcore.steps import single

HARD = ["cmu_01_04", "cmu_01_12", "cmu_02_06", "cmu_05_09", "cmu_05_10", "mass_balance"]
MOCAP = ["accad_male1_b3_walk", "cmu_02_01_walk", "cmu_02_04_jump", "cmu_05_02_dance", "cmu_09_01_run"]
MOCAP += ["cmu_49_06_cartwheel_daz", "rokoko_mixamo_names_dance"]


def wandering_hands(seed, frames=200):
    """A biped of random proportions, size and heading. Its hands go out of reach and back, at most 14 mm a frame."""
    random = np.random.default_rng(seed)
    lengths = {part: random.uniform(0.85, 1.15) for part in ("spine", "chest", "shin", "foot", "forearm", "hand")}
    skeleton = Skeleton(
        replace(b, offset=np.multiply(b.offset, lengths.get(b.name.split(".")[0], 1))) for b in biped().bones
    )
    scale, turn = (
        10 ** random.uniform(-1, 1),
        rotations.to_matrix(rotations.from_vector(np.array([0, 0, random.uniform(0, 6)]))),
    )
    source = replace(skeleton.rest_pose(), placement=affine(scale * turn)[None])
    goals = [PoseGoal(foot, frames_of(skeleton, source, foot), pin=True) for foot in ("foot.L", "foot.R")]
    for hand in ("hand.R", "hand.L")[: 1 + seed % 2]:
        outward = unit(heads(skeleton, source, hand)[0] / scale - (0, 0, 1) + 0.5 * random.normal(size=3))
        bend = scipy.ndimage.gaussian_filter1d(random.normal(size=(frames, 3)), 25, axis=0) * 5
        velocity = bend + outward * np.sin(2 * np.pi * np.arange(frames) / frames)[:, None] * 2
        path = np.cumsum(0.014 * velocity / norm(velocity).max(), 0)
        goals.append(PositionGoal(hand, heads(skeleton, source, hand) + scale * path))
    return Problem(skeleton, goals, source, floating="hips"), scale


def largest_move(result, scale):
    return norm(np.diff(result.world[..., :3, 3], axis=0)).max() / scale


@pytest.mark.parametrize("seed", range(10))
def test_no_joint_jumps_on_a_smooth_path_that_leaves_reach(seed):
    problem, scale = wandering_hands(seed)
    result = solve_clip(problem)
    assert largest_move(result, scale) < 0.08
    assert all(pin.met.all() for pin in result.misses[:2])
    assert past_limits(problem, result.pose) < 1e-9
    worst = [int(result.misses[-1].distance.argmax())]
    frame = replace(
        problem, goals=[*problem.goals[:2], *(replace(g, target=g.target[worst]) for g in problem.goals[2:])]
    )
    ours, least = (
        norm(np.array([m.distance[at] for m in r.misses]))
        for r, at in ((result, worst[0]), (solve(frame, result.pose[worst[0]]), 0))
    )
    assert ours < least + 0.02 * scale  # it gives only a little


@pytest.mark.parametrize("seed", range(4))
def test_a_drag_along_such_a_path_does_not_flip(seed):
    problem, scale = wandering_hands(seed)
    targets = [[None, None, *(goal.target[frame] for goal in problem.goals[2:])] for frame in range(problem.frames)]
    follower = Follower(
        replace(problem, goals=[*problem.goals[:2], *(replace(g, target=g.target[0]) for g in problem.goals[2:])])
    )
    poses = [follower.follow(each).pose for each in targets]
    parts = (
        np.concatenate([getattr(pose, part) for pose in poses])
        for part in ("location", "rotation", "scale", "placement")
    )
    result = Result(problem, Pose(*parts))
    assert largest_move(result, scale) < 0.12
    assert all(pin.met.all() for pin in result.misses[:2])


def test_the_body_eases_into_its_full_lean_because_it_sees_the_edge_coming():
    skeleton = biped()
    feet = [PoseGoal(foot, frames_of(skeleton, skeleton.rest_pose(), foot), pin=True) for foot in ("foot.L", "foot.R")]
    path = heads(skeleton, skeleton.rest_pose(), "hand.R") + np.linspace(0, 1.5, 110)[:, None] * (1, 0, 0)
    problem = Problem(skeleton, [*feet, PositionGoal("hand.R", path)], floating="hips")
    ahead, blind = solve_clip(problem), solve_clip(problem, smoothness=0)
    jolts = [norm(np.diff(heads(skeleton, result.pose, "head"), 2, axis=0)).max() for result in (ahead, blind)]
    assert jolts[0] < 0.2 * jolts[1]


def test_poles_cost_few_more_steps_when_a_goal_is_out_of_reach():
    problem, _ = wandering_hands(0, 60)
    far = replace(problem.goals[2], target=problem.goals[2].target * (4, 4, 1))
    poles = [PoleGoal(f"shin.{s}", (0, 50, 0), start=f"thigh.{s}", end=f"foot.{s}") for s in "LR"]
    poles.append(PoleGoal("forearm.R", (0, -50, 0), start="arm.R", end="hand.R"))
    plain, with_poles = (solve_clip(replace(problem, goals=[*problem.goals[:2], far, *more])) for more in ([], poles))
    assert not plain.misses[2].met.any()
    assert with_poles.iterations < 3 * plain.iterations


@pytest.mark.parametrize("name", [*(f"mocap/{name}" for name in MOCAP), *(f"hard/{name}" for name in HARD)])
def test_a_capture_is_rebuilt_from_six_points(name, data):
    capture = captures.load(data(f"{name}.bvh"))
    within, _, past, acceleration = speed.quality(capture, solve_clip(capture.problem()).pose)
    assert within >= 0.99
    assert past < 1e-6
    assert acceleration <= 1.5


def test_a_hard_capture_needs_the_relinking(data, monkeypatch):
    capture = captures.load(data("hard/cmu_02_06.bvh"))
    monkeypatch.setattr(tracking, "relink", single(lambda _batch, *found: found))
    assert speed.quality(capture, solve_clip(capture.problem()).pose)[0] < 0.99
