"""Bones that follow others through constraints: derivatives, chains and solving. Blender is the oracle elsewhere."""

from dataclasses import replace

import figures
import numpy as np
import pytest

from ikcore import Bone, Joint, PoseGoal, PositionGoal, Problem, Skeleton, SkeletonError, solve
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.figure.constraints import (
    Carry,
    CopyLocation,
    CopyRotation,
    CopyTransforms,
    DampedTrack,
    RiggedPose,
    blended,
)
from ikcore.solver.model import Model

LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}
CONSTRAINTS = [
    *(CopyTransforms("lead", mix=mix, **LOCAL) for mix in CopyTransforms.mixes),
    CopyTransforms("lead", along=0.2),
    CopyLocation("lead", along=0.3),
    CopyLocation("lead", axes=(True, False, True), inverted=(True, False, False), mix="ADD", **LOCAL),
    CopyRotation("lead"),
    *(CopyRotation("lead", axes=(True, False, True), order="ZXY", mix=mix, **LOCAL) for mix in CopyRotation.mixes),
    CopyRotation("lead", inverted=(False, True, False), owner_space="POSE"),
    DampedTrack("lead", along=0.3),
    Carry("lead", rest=affine(translation=np.array([0.5, 0, 0]))),
]


def figure(*constraints, connected=False):
    return Skeleton(
        [
            Bone("root", None, (0, 0, 1)),
            Bone("lead", "root", (0.5, 0, 0), 0.3),
            Bone("arm", "root", (0, 0.4, 0), 0.4),
            Bone("owner", "arm", (0, 0.4, 0), 0.4, connected=connected, constraints=constraints),
            Bone("tip", "owner", (0, 0.4, 0.1)),
        ]
    )


def random_pose(random, skeleton, frames, stretch):
    pose = skeleton.rest_pose(frames)
    pose.rotation[:] = rotations.from_vector(random.normal(0, 0.4, pose.location.shape))
    pose.location[:] = random.normal(0, 0.1, pose.location.shape)
    pose.scale[:] += random.uniform(-stretch, stretch, pose.scale.shape)
    pose.placement[:, :3, :3] = 2 * rotations.to_matrix(figures.random_turn(random, frames))
    return pose


def jacobian_error(skeleton, pose, at):
    model = Model(Problem(skeleton, [PoseGoal("tip", np.eye(4))], pose, "root"))
    frames, count = np.arange(len(pose)), len(model.coordinates)
    parameters = at((len(pose), count))

    def residual(step):
        return model.evaluate(model.coordinates.added(parameters, np.tile(step, (len(pose), 1))), frames).residual

    numeric = np.stack([(residual(step) - residual(-step)) / 2e-6 for step in 1e-6 * np.eye(count)], -1)
    return np.abs(model.evaluate(parameters, frames).jacobian() - numeric).max()


@pytest.mark.parametrize("number", range(len(CONSTRAINTS)))
@pytest.mark.parametrize("stretch", [0, 0.3])
def test_derivatives_match_finite_differences(number, stretch):
    random, constraint = np.random.default_rng(number), CONSTRAINTS[number]
    skeleton = figure(constraint, connected=number % 3 == 0)
    pose = RiggedPose.of(random_pose(random, skeleton, 4, stretch))
    pose = replace(pose, influences={constraint: np.array([0, 0.3, 0.8, 1])})
    assert jacobian_error(skeleton, pose, lambda shape: random.normal(0, 0.1, shape)) < 1e-6


def test_a_blend_of_equal_rotations_has_its_derivative():
    skeleton = figure(CopyTransforms("lead", influence=0.5, **LOCAL))
    assert jacobian_error(skeleton, skeleton.rest_pose(), np.zeros) < 1e-6


def test_a_solve_turns_the_bone_that_steers():
    steered = Bone("steered", "root", (0, 1, 0), 1, Joint.fixed(), constraints=(CopyRotation("wheel", influence=0.5),))
    skeleton = Skeleton(
        [Bone("root", joint=Joint.fixed()), Bone("wheel", "root"), steered, Bone("tip", "steered", (0, 1, 0))]
    )
    result = solve(Problem(skeleton, [PositionGoal("tip", (np.sin(0.5), 1 + np.cos(0.5), 0))]))
    assert result.met
    assert np.allclose(rotations.to_vector(result.pose.rotation[0, 1]), (0, 0, -1), atol=1e-3)


def test_a_chain_counts_joints_and_takes_in_what_steers_them():
    bones = list(figure(CopyRotation("lead", influence=0.5)).bones)
    bones[3] = replace(bones[3], counted=False)
    skeleton = Skeleton(bones)
    assert {skeleton.names[bone] for bone in skeleton.chain(4, 1, itself=False)} == {"arm", "lead"}


def test_outside_targets_and_corrections_follow_their_frames():
    constraint = CopyLocation(None)
    skeleton, places = figure(constraint), np.array([[1.0, 2, 3], [2, 0, 1]])
    moves = affine(translation=np.array([[0, 0, 0.1], [0, 0, 0.2]]))
    pose = replace(
        RiggedPose.of(skeleton.rest_pose(2)), targets={constraint: affine(None, places)}, corrections={3: moves}
    )
    world = skeleton.world(pose[1])[0]
    assert np.allclose(world[3:, :3, 3], [(2, 0, 1.2), (2, 0.4, 1.1)])  # children do not follow a correction
    reached = np.add(places, [[0.1, 0, 0], [0, 0.1, np.sqrt(0.03)]])  # as far from the head as each correction is long
    assert solve(Problem(skeleton, [PositionGoal("owner", reached)], pose)).met


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (CopyRotation("leed"), 'no bone "leed"'),
        (CopyRotation("tip"), "in a circle"),
        (CopyRotation("lead", influence=2), 'bone "owner" has an influence'),
        (CopyLocation("lead", mix="AFTER"), 'unknown setting "AFTER"'),
    ],
)
def test_a_senseless_constraint_is_refused(constraint, message):
    with pytest.raises(SkeletonError, match=message):
        figure(constraint)


@pytest.mark.parametrize("angle", [0, 1e-9, 0.4, 2.6, 2.8, np.pi - 1e-7])
def test_a_blend_turns_its_share_of_the_way_at_any_angle(angle):
    axis, share = np.array([2.0, -1, 2]) / 3, np.array([0.3])

    def turned(by):
        return affine(rotations.to_matrix(rotations.from_vector(axis[None] * by)))

    np.testing.assert_allclose(blended(turned(0), turned(angle), share), turned(0.3 * angle), atol=1e-8)
    stepped = turned(angle) + 1e-20j * (turned(angle + 1e-6) - turned(angle - 1e-6)) / 2e-6
    rate = (turned(0.3 * angle + 3e-7) - turned(0.3 * angle - 3e-7)) / 2e-6
    np.testing.assert_allclose(blended(turned(0), stepped, share).imag * 1e20, rate, atol=1e-6)
