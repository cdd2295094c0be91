"""Groups, relations, the shoulder's two relations and the plane."""

from dataclasses import replace

import numpy as np
import pytest
from figures import chain, frames_of, heads, past_limits, random_turn
from test_model import assert_jacobian_is_right

from ikcore import Bone, Group, Joint, PositionGoal, Problem, Relation, Skeleton, SkeletonError, solve
from ikcore.arrays import affine, norm, unit
from ikcore.figure import rotations
from ikcore.figure.shoulders import direction_polygon, shoulder_complex
from ikcore.solver.model import Model
from ikcore.solver.parts import independent_parts

SQUARE = [(0.8, 0.5), (-0.4, 0.5), (-0.4, -0.6), (0.8, -0.6)]
DENTED = [(0.8, 0.5), (0.2, 0.5), (0.2, 0.1), (-0.4, 0.1), (-0.4, -0.6), (0.8, -0.6)]
ODD_JOINT = replace(Joint.euler("ZXY", *[(-3, 3)] * 3), neutral=(0.95, 0.2, 0.1, 0))


def directions(swings):
    return rotations.to_matrix(rotations.from_vector(np.insert(np.array(swings, float), 1, 0, 1)))[..., 1]


def angles(skeleton, pose, bone):
    return skeleton.bones[skeleton.index(bone)].joint.angles(pose.rotation[:, skeleton.index(bone)])


def shoulder(clavicle, roll=0.0):
    turn = rotations.to_matrix(rotations.from_vector(np.array([0, roll, 0.0])))
    return Skeleton(
        [
            Bone("clavicle", joint=clavicle),
            Bone("arm", "clavicle", affine(turn, np.array([0, 0.15, 0]))),
            Bone("elbow", "arm", (0, 0.3, 0), joint=Joint.slider("Y")),
        ]
    )


def test_a_group_bends_by_its_shares_and_a_relation_holds():
    skeleton, goal = chain(*[Joint.hinge("X")] * 4), PositionGoal("tip", (0, 1.4, 0.9))
    sum_of_two = Relation.linear({("b0", "X"): 1, ("b3", "X"): 1}, -np.inf, -0.2)
    result = solve(Problem(skeleton, [goal], groups=[Group({"b1": 1, "b2": 3})], relations=[sum_of_two]))
    b0, b1, b2, b3 = (angles(skeleton, result.pose, f"b{number}")[0, 0] for number in range(4))
    assert result.met
    assert b2 == pytest.approx(3 * b1)
    assert b0 + b3 < -0.2 + 1e-4


def test_a_coupling_joins_parts():
    skeleton = Skeleton([Bone("left", length=1), Bone("right", length=1)])
    pulls = [PositionGoal(bone, (0, 0, 1), offset=(0, 1, 0)) for bone in skeleton.names]
    assert len(independent_parts(Problem(skeleton, pulls), pulls)) == 2
    assert len(independent_parts(Problem(skeleton, pulls, groups=[Group({"left": 1, "right": 1})]), pulls)) == 1


@pytest.mark.parametrize("joint", [Joint(), ODD_JOINT])
@pytest.mark.parametrize("corners", [SQUARE, SQUARE[::-1], DENTED])
def test_a_bone_reaches_every_direction_in_its_polygon_and_none_outside(corners, joint):
    skeleton, wanted = chain(joint), np.random.default_rng(0).uniform(-1.2, 1.2, (16, 2))
    polygon = direction_polygon(skeleton, "b0", directions(corners))
    problem = Problem(skeleton, [PositionGoal("tip", 0.5 * directions(wanted))], relations=polygon)
    result = solve(problem)

    def inside(swings, slack):
        x, z = swings.T
        in_dent = (x < 0.2 - slack) & (z > 0.1 + slack) & (corners is DENTED)
        return (np.abs(x - 0.2) < 0.6 + slack) & (np.abs(z + 0.05) < 0.55 + slack) & ~in_dent

    assert inside(rotations.to_swing_twist(result.pose.rotation[:, 0])[:, ::2], 1e-4).all()
    assert np.array_equal(result.misses[0].met, inside(wanted, 0))
    assert_jacobian_is_right(Model(problem), np.random.default_rng(1).normal(size=(16, 3)) / 2)


@pytest.mark.parametrize(
    ("corners", "message"),
    [(SQUARE[:2], "encloses nothing"), (np.array(SQUARE)[[0, 2, 1, 3]], "crosses"), ([(3.14, 0), *SQUARE], "behind")],
)
def test_a_bad_polygon_is_named(corners, message):
    with pytest.raises(SkeletonError, match=f'"b0".*{message}'):
        direction_polygon(chain(Joint()), "b0", directions(corners))


@pytest.mark.parametrize("roll", [0, 1.0, np.pi])
def test_the_clavicle_rises_with_the_arm_whatever_their_rolls(roll):
    skeleton = shoulder(Joint.swing(), roll)
    follows = shoulder_complex(skeleton, "clavicle", "arm", 0.25)
    problem = Problem(skeleton, [PositionGoal("elbow", (0, 0.3, 0.3), chain_length=2)], relations=follows)
    result = solve(problem)
    clavicle, arm = (angles(skeleton, result.pose, bone)[0] for bone in ("clavicle", "arm"))
    assert result.met
    assert clavicle == pytest.approx([0.25 * norm(arm[::2]), 0, 0], abs=2e-3)
    assert_jacobian_is_right(Model(problem), np.random.default_rng(0).normal(size=(1, 6)) / 2)


def test_a_limited_clavicle_never_holds_the_arm_back_and_leaves_the_source_alone():
    skeleton = shoulder(Joint.swing((-0.1, 0.2), (-0.15, 0.15)))
    source, follows = skeleton.rest_pose(20), shoulder_complex(skeleton, "clavicle", "arm", 0.5)
    source.rotation[:, 0] = rotations.from_vector(np.outer(np.linspace(0, 1, 20), (0.2, 0, 0)))
    far = 0.6 * directions(np.random.default_rng(0).uniform(-1.5, 1.5, (20, 2)))
    problem = Problem(skeleton, [PositionGoal("elbow", far)], source, relations=follows)
    result = solve(problem)
    assert result.met
    assert past_limits(problem, result.pose) < 1e-5
    assert not solve(problem.with_targets([heads(skeleton, source, "elbow")])).turned.any()


@pytest.mark.parametrize("rolled", [False, True])
def test_a_flat_figure_stays_in_its_plane_and_within_its_limits(rolled):
    random = np.random.default_rng(0)
    bones = list(chain(Joint(), Joint.ball(*[(-0.7, 0.7)] * 3), Joint.euler("XYZ", *[(-1, 1)] * 3), Joint()).bones)
    for number in range(1, 4) if rolled else ():
        roll = rotations.to_matrix(rotations.from_vector(np.array([0, random.uniform(-3, 3), 0])))
        bones[number] = replace(bones[number], offset=affine(roll, np.array([0, 0.5, 0])))
    skeleton = Skeleton(bones)
    source = replace(skeleton.rest_pose(), placement=affine(rotations.to_matrix(random_turn(random, 1))))
    normal, lure = source.placement[0, :3, 2], source.placement[0, :3, :3] @ (0.9, 0.6, 0.4)
    held = PositionGoal("b0", 0.1 * source.placement[0, :3, 0], pin=True)
    problem = Problem(skeleton, [held, PositionGoal("tip", lure)], source, "b0", planar="Z")
    result = solve(problem)
    assert result.misses[1].distance[0] == pytest.approx(0.4, abs=1e-4)
    assert np.allclose(result.world[0, :, :3, 3] @ normal, 0, atol=1e-6)
    assert np.allclose(
        normal @ result.world[0, -1, :3, :3], normal @ frames_of(skeleton, source, "tip")[0, :3, :3], atol=1e-6
    )
    assert past_limits(problem, result.pose) < 1e-4


def test_a_slide_that_cannot_keep_to_the_plane_is_named():
    with pytest.raises(SkeletonError, match='"b0" cannot slide in the plane'):
        Problem(chain(Joint()), [], floating="b0", planar=unit(np.array([1.0, 0, 1])))
