"""The compiled inner loop against its numpy reference, on seeded random problems."""

import numpy as np
import pytest
from figures import legal_pose, random_skeleton, random_turn, scaled

import ikcore as ik
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.solver import packing
from ikcore.solver.batch import FrameBatch
from ikcore.solver.levenberg_marquardt import solve_lm
from ikcore.solver.model import Model
from ikcore.solver.proximal import max_forces, proximal_step

pytest.importorskip("numba")
FRAMES = 4


def goals_met_by(random, skeleton, pose):
    """One of each kind that the kernels cover, with targets near those of a pose."""
    world, size = skeleton.world(pose), skeleton.size * abs(np.linalg.det(pose.placement[0])) ** (1 / 3)
    near = world @ affine(
        rotations.to_matrix(rotations.from_vector(0.1 * random.normal(size=3))), 0.02 * random.normal(size=3)
    )
    tip, anywhere = near[:, -1], affine(rotations.to_matrix(random_turn(random)), size * random.normal(size=3))
    masses = ik.Masses(
        random.uniform(1, 2, len(skeleton)),
        0.1 * random.normal(size=(len(skeleton), 3)),
        np.tile(np.eye(3), (len(skeleton), 1, 1)),
    )
    centre, cloud = ik.CentreOfMass.of(skeleton, masses), size * random.normal(size=(12, 3))
    return [
        ik.PositionGoal("b7", tip, offset=(0, 0.01, 0)),
        ik.PositionGoal("b7", 0.3 * size * random.normal(size=3), relative_to="b3"),
        ik.OrientationGoal("b7", tip),
        ik.OrientationGoal("b7", anywhere, free_axis=random.normal(size=3), relative_to="b2"),
        ik.PoseGoal("b7", tip, pin=True),
        ik.RootGoal("b7", tip),
        ik.AimGoal("b7", anywhere, axis="-Z"),
        ik.PoleGoal("b5", anywhere, start="b2", end="b7", chain_length=8),
        *(kind("b7", tip) for kind in (ik.LineGoal, ik.PlaneGoal, ik.AboveGoal)),
        ik.BalanceGoal("b0", world[:, 3], centre=centre, up=random.normal(size=3)),
        ik.SupportGoal(
            "b0", centre=centre, footprints=[ik.Footprint(world[:1, 3, None, :3, 3] + 0.1 * cloud, np.ones(1, bool))]
        ),
        ik.KeepOutGoal("b7", tip, points=0.1 * cloud, sides=np.eye(3)[:1]),
    ]


def twins(seed, monkeypatch):
    """A problem's batch on each path, and a legal start."""
    random = np.random.default_rng(seed)
    skeleton = random_skeleton(random)
    source = scaled(random, legal_pose(random, skeleton, FRAMES), evenly=True)
    goals = goals_met_by(random, skeleton, source)
    chosen = [goals[seed % len(goals)], ik.PositionGoal("b4", skeleton.world(source)[:, 4] + 0.01, weight=2)]
    groups = [ik.Group({"b1": 1, "b2": 0.5})] * (seed % 3 == 0)
    wishes = [ik.OrientationGoal("b3", np.eye(4), weight=30)] * (seed % 4 == 1)
    problem = ik.Problem(
        skeleton, chosen, source, floating="b0" if seed % 2 else None, groups=groups, preferences=wishes
    )
    compiled = FrameBatch.of(Model(problem, chosen + wishes))
    monkeypatch.setenv("TETHER_KERNELS", "off")
    reference = FrameBatch.of(Model(problem, chosen + wishes))
    assert compiled.model.compiled
    assert not reference.model.compiled
    return compiled, reference, reference.legal(0.1 * random.normal(size=reference.low.shape)), random


def test_every_kind_that_the_kernels_cover_is_compared():
    random = np.random.default_rng(0)
    skeleton = random_skeleton(random)
    assert set(map(type, goals_met_by(random, skeleton, skeleton.rest_pose()))) == set(packing._ENTRIES)


@pytest.mark.parametrize("seed", range(42))
def test_both_paths_give_the_same_residual_pose_and_step(seed, monkeypatch):
    *batches, start, random = twins(seed, monkeypatch)
    drift, stiffness = 0.05 * random.normal(size=start.shape), random.uniform(5, 50, FRAMES)
    forces, found = max_forces(batches[0], random.random(FRAMES) < 0.5), []
    multipliers = random.uniform(0, 2, forces.shape)
    for batch in batches:
        pose = batch.model.problem.source_pose.spread(FRAMES)
        batch.model.write(pose, start, batch.frames)
        moved = proximal_step(batch, start, drift, stiffness, forces, multipliers)[:2]
        found.append((batch.violation(start), pose.location, pose.rotation, *moved))
    for tolerance, ours, reference in zip((1e-9, 1e-12, 1e-12, 2e-3, 2e-3), *found, strict=True):
        np.testing.assert_allclose(ours, reference, atol=tolerance)


@pytest.mark.parametrize("seed", range(14))
def test_both_paths_meet_the_same_frames_with_nearly_the_same_pose(seed, monkeypatch):
    *batches, start, _ = twins(seed, monkeypatch)
    (ours, met), (reference, met_too) = (solve_lm(batch, 0.3 * start) for batch in batches)
    assert (met == met_too).mean() >= 0.75  # a frame that crawls may be given up by one of them
    np.testing.assert_allclose(ours[met & met_too], reference[met & met_too], atol=0.03)


@pytest.mark.parametrize("loop", [False, True])
def test_both_paths_give_the_same_clip(loop, monkeypatch):
    skeleton = random_skeleton(np.random.default_rng(5))
    source = legal_pose(np.random.default_rng(6), skeleton)
    phase = np.linspace(0, 2 * np.pi, 30)[:, None]
    path = skeleton.world(source)[:, -1, :3, 3] + 0.05 * np.sin(phase * (1, 2, 1) + (0, 1, 2))
    problem = ik.Problem(skeleton, [ik.PositionGoal("b7", path)], source)
    ours = ik.solve_clip(problem, loop=loop)
    monkeypatch.setenv("TETHER_KERNELS", "off")
    assert ours.met
    np.testing.assert_allclose(ours.world, ik.solve_clip(problem, loop=loop).world, atol=2e-3)
