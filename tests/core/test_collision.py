"""Collision: its distances against brute force, its derivatives, its compiled twin, and what solves make of it."""

from dataclasses import replace

import numpy as np
import pytest
from figures import biped, legal_pose
from test_model import differences

from ikcore import (
    Capsules,
    Collision,
    Follower,
    Obstacle,
    PoseGoal,
    PositionGoal,
    Problem,
    SolverError,
    solve,
    solve_clip,
)
from ikcore.arrays import affine, norm
from ikcore.collision import Pairs
from ikcore.collision.distances import capsule_contacts, hull_contacts
from ikcore.figure import rotations
from ikcore.motion import Mesh, Terrain
from ikcore.options import Colliding
from ikcore.solver.batch import FrameBatch
from ikcore.solver.model import Model
from ikcore.solver.proximal import max_forces, proximal_step

BODY = biped()
CUBE = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
NEAR = 2e-4


def shape(thickness=1.0):
    rows = [("hips", (0, 0, 0.1), 0.13, 0.12), ("spine", (0, 0, 0.2), 0.12, 0.14), ("chest", (0, 0, 0.1), 0.14, 0.13)]
    rows.append(("head", (0, 0, 0.08), 0.08, 0.09))
    for side, sign in (("L", -1), ("R", 1)):
        rows += [
            (f"thigh.{side}", (0, 0, -0.5), 0.08, 0.05),
            (f"shin.{side}", (0, 0, -0.42), 0.05, 0.04),
            (f"foot.{side}", (0, 0.15, -0.02), 0.05, 0.03),
            (f"arm.{side}", (0.3 * sign, 0, 0), 0.05, 0.04),
            (f"forearm.{side}", (0.28 * sign, 0, 0), 0.04, 0.03),
            (f"hand.{side}", (0.14 * sign, 0, 0), 0.03, 0.02),
        ]
    ends = np.array([((0, 0, 0), end) for _, end, *_ in rows], float)
    return Capsules(tuple(row[0] for row in rows), ends, thickness * np.array([row[2:] for row in rows]))


def spheres(capsules, world, *bones):
    """Many spheres (F, n, 4) along the capsules of some bones."""
    ends, radii = capsules.placed(world[:, capsules.indices(BODY)])
    own = np.concatenate([ends, radii[..., None]], -1)[:, [capsules.bones.index(bone) for bone in bones]]
    return np.linspace(own[:, :, 0], own[:, :, 1], 40, axis=1).reshape(len(world), -1, 4)


def gap(world, some, others):
    a, b = spheres(shape(), world, *some)[:, :, None], spheres(shape(), world, *others)[:, None]
    return (norm((a - b)[..., :3]) - a[..., 3] - b[..., 3]).min((1, 2))


def gap_to_box(world, bones, centres, half):
    own = spheres(shape(), world, *bones)
    beyond = np.abs(own[..., :3] - np.reshape(centres, (-1, 1, 3))) - half
    return (norm(beyond.clip(0)) + beyond.max(2).clip(None, 0) - own[..., 3]).min(1)


def feet():
    return [PoseGoal(name, BODY.rest[BODY.index(name)], pin=True) for name in ("foot.L", "foot.R")]


def place(result, bone):
    return result.world[:, BODY.index(bone), :3, 3]


ARM, TRUNK = ("forearm.R", "hand.R"), ("hips", "spine", "chest", "head")


def test_distances_are_those_of_the_nearest_spheres():
    random = np.random.default_rng(0)
    first, second = np.concatenate([random.normal(size=(2, 300, 2, 3)), random.uniform(0, 1, (2, 300, 2, 1))], 3)
    second[:20, 1], second[20:40] = second[:20, 0], np.add(first[20:40], (0.3, 0.2, 0.1, 0))  # spheres; parallel
    a, b = (np.linspace(each[:, 0], each[:, 1], 80, axis=1) for each in (first, second))
    brute = (norm(a[:, :, None, :3] - b[:, None, :, :3]) - a[:, :, None, 3] - b[:, None, :, 3]).min((1, 2))
    excess = brute - capsule_contacts(first, second).distance
    assert excess.min() > -1e-6
    assert excess.max() < 0.02
    assert np.median(excess) < 1e-4

    planes = Obstacle(random.normal(size=(30, 3)) / 2).planes
    excess = ((a[..., :3] @ planes[:, :3].T + planes[:, 3]).max(2) - a[..., 3]).min(1)
    excess -= hull_contacts(first, np.tile(planes, (300, 1, 1))).distance
    assert excess.min() > -1e-9
    assert excess.max() < 0.02


def tangle(seed, thickness):
    """Random poses among a tilted floor and an obstacle that turns and grows."""
    random = np.random.default_rng(seed)
    turns = rotations.to_matrix(rotations.from_vector(random.normal(size=(2, 5, 3)) / 3))
    moving = Obstacle(0.2 * CUBE, affine(turns[0] * random.uniform(0.7, 1.3, (5, 1, 3)), np.array([0.1, 0.2, 1.2])))
    collision = Collision(shape(thickness), affine(turns[1], np.array([0, 0, 0.3])), [moving], fix_source=seed % 2 == 0)
    source = replace(legal_pose(random, BODY, 5), placement=np.tile(np.diag([1.2, 1.2, 1.2, 1]), (5, 1, 1)))
    model = Model(Problem(BODY, [PositionGoal("hand.R", (0, 0, 1))], source, "hips", collision=collision))
    batch = FrameBatch.of(model)
    return batch, batch.legal(random.normal(size=batch.low.shape) / 4 * ~model.coordinates.sliding)


@pytest.mark.parametrize(("seed", "thickness"), [(0, 1), (1, 1), (2, 2)])
def test_the_jacobian_is_right_and_the_squares_sum_over_all_pairs(seed, thickness):
    batch, parameters = tangle(seed, thickness)
    model, term = batch.model, batch.model.collision
    here = model.evaluate(parameters, batch.frames)
    measured = differences(model, parameters, lambda at: model.evaluate(at, batch.frames).residual)
    assert np.allclose(here.jacobian(), measured, atol=1e-5)
    depths = term.pairs.depths(term.scene(here.state, batch.frames), term.clearances)
    assert np.allclose(norm(here.residual[:, term.place].clip(0)), norm(depths) / model.size)
    assert (depths > 0).sum(1).max() > (Colliding.ROWS if thickness > 1 else 3)


@pytest.mark.parametrize(("seed", "thickness"), [(0, 1), (1, 1), (2, 2)])
def test_the_kernel_agrees_with_numpy(seed, thickness):
    batch, parameters = tangle(seed, thickness)
    if not batch.model.compiled:
        pytest.skip("The kernels are off")
    forces = np.minimum(max_forces(batch, np.ones(5, bool)), np.where(batch.model.priority > 0, 10, np.inf))

    def measured():
        step = proximal_step(batch, parameters, 0 * parameters, np.full(5, 30.0), forces, 0 * batch.offset)[1]
        return batch.violation(parameters), step

    compiled, batch.model.compiled = measured(), None
    assert np.allclose(compiled[0], measured()[0], atol=1e-9)
    assert np.allclose(compiled[1], measured()[1], atol=1e-3)


def test_a_hand_stops_on_the_chest_unless_it_is_pinned():
    goal = PositionGoal("hand.R", (0, 0.05, 1.4), chain_length=2)
    problem = Problem(BODY, [goal], collision=Collision(shape()))
    result = solve(problem)
    assert abs(gap(result.world, ARM, TRUNK)[0]) < NEAR
    assert result.misses[0].distance[0] < 0.15
    assert solve(replace(problem, goals=[replace(goal, pin=True)])).met


def test_a_free_hand_gives_way_to_the_floor_unless_it_is_rigid():
    source = BODY.rest_pose()
    source.rotation[0, BODY.index("hand.R")] = rotations.from_vector(np.array([0, 1.2, 0]))
    collision = Collision(shape(), affine(translation=np.array([0, 0, 1.3]))[None])
    problem = Problem(BODY, [PositionGoal("hand.R", (0.7, 0.1, 1.35), chain_length=2)], source, collision=collision)
    for rigid in ((), ("hand.R",)):
        result = solve(replace(problem, collision=replace(collision, rigid=rigid)))
        hand = spheres(shape(), result.world, "hand.R")
        assert (hand[..., 2] - hand[..., 3]).min() > 1.3 - NEAR
        assert result.turned[BODY.index("hand.R")] == (not rigid)


def test_an_overlap_of_the_source_is_corrected_only_on_request():
    centres = np.linspace((0.7, 0.4, 1.44), (0.7, -0.4, 1.44), 30)
    collision = Collision(shape(), obstacles=[Obstacle(0.05 * CUBE, affine(translation=centres))])
    problem = Problem(BODY, feet(), floating="hips", collision=collision)
    assert not solve_clip(problem).turned.any()
    for goals in (feet(), []):
        result = solve_clip(replace(problem, goals=goals, collision=replace(collision, fix_source=True)))
        assert result.met
        assert gap_to_box(result.world, ARM, centres, 0.05).min() > -0.003
        assert norm(np.diff(place(result, "hand.R"), axis=0)).max() < 0.05


def test_pins_that_force_an_overlap_hold_throughout_a_clip():
    path = np.linspace((0.3, 0.3, 1.4), (0, 0.05, 1.4), 20)
    goals = [PositionGoal("hand.R", path, chain_length=2, pin=True), PositionGoal("hand.L", path - (0.5, -0.1, 0))]
    problem = Problem(BODY, [goals[0], replace(goals[1], chain_length=2)], collision=Collision(shape()))
    result = solve_clip(problem)
    assert result.misses[0].met.all()
    assert result.misses[1].distance.max() < 0.002


@pytest.mark.parametrize("solver", ["clip", "follower"])
def test_a_hand_does_not_tunnel_through_a_thin_wall(solver):
    path, centre, half = np.linspace((0.55, 0.3, 1.5), (0.55, -0.3, 1.5), 9), (0.8, 0, 1.5), np.array([0.35, 0.01, 1])
    goal = PositionGoal("hand.R", path, chain_length=2)
    source = solve(Problem(BODY, [replace(goal, target=path[0])])).pose
    wall = Obstacle(CUBE * half + centre)
    problem = Problem(BODY, [goal], source, collision=Collision(shape(), obstacles=[wall], fix_source=True))
    if solver == "clip":
        world = solve_clip(problem).world
    else:
        follower = Follower(replace(problem, goals=[replace(goal, target=path[0])]))
        world = np.concatenate([follower.follow([point]).world for point in path])
    hand = world[:, BODY.index("hand.R"), :3, 3]
    assert gap_to_box(world, ARM, centre, half).min() > -0.003
    assert (hand[hand[:, 0] > 0.45, 1] > 0).all()
    assert hand[-1, 1] < 0.06


@pytest.mark.parametrize("solver", [solve, solve_clip, lambda problem: Follower(problem).follow([None])])
def test_a_hand_stops_on_a_raised_part_of_the_ground(solver):
    table = Mesh([(0, 0.15, 1.3), (1, 0.15, 1.3), (1, 1, 1.3), (0, 1, 1.3)], [(0, 1, 2), (0, 2, 3)])
    floor = Mesh([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], [(0, 1, 2)])
    collision = Collision(shape(), Terrain([table, floor], 0.5))
    result = solver(Problem(BODY, [PositionGoal("hand.R", (0.4, 0.4, 1.25), chain_length=2)], collision=collision))
    assert place(result, "hand.R")[0] == pytest.approx((0.4, 0.4, 1.33), abs=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Collision(shape(-1)),
        lambda: Collision(shape(), margin=np.nan),
        lambda: Collision(shape(), np.tile(np.eye(4), (2, 1, 1))),
        lambda: Collision(shape(), obstacles=[Obstacle([])]),
        lambda: Collision(shape(), obstacles=[Obstacle(CUBE)] * 200),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(SolverError):
        Problem(BODY, [], BODY.rest_pose(3), collision=make())


def test_a_thigh_folds_into_the_belly_at_a_crease_but_a_hand_does_not():
    def collide(one, other, **options):
        pairs = Pairs(Collision(shape(0.8), **options), BODY)
        return {*map(BODY.index, (one, other))} in map(set, pairs.bones[np.c_[pairs.first[:, 0] // 2, pairs.other]])

    assert collide("thigh.L", "spine")
    assert not collide("thigh.L", "spine", creases=["thigh.L"])
    assert collide("thigh.L", "chest", creases=["thigh.L"])
    assert collide("hand.L", "spine", creases=["thigh.L"])
