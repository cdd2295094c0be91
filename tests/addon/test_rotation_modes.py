"""Rotations become channels that Blender reads as the same rotations, with no flips."""

import numpy as np
import pytest
from mathutils import Euler, Quaternion

from ikcore.figure import rotations
from tether_ik.scene.rig.rotation_modes import from_quaternions, nearest_equivalent, to_quaternions

MODES = ["QUATERNION", "AXIS_ANGLE", *rotations.EULER_ORDERS]
RESTS = {"QUATERNION": [1.0, 0, 0, 0], "AXIS_ANGLE": [0.0, 0, 1, 0]}


def rest(mode):
    return np.array(RESTS.get(mode, [0.0, 0, 0]))


def as_blender_reads(values, mode):
    if mode == "QUATERNION":
        return np.array([Quaternion(row).normalized() for row in values])
    if mode == "AXIS_ANGLE":
        return np.array([Quaternion(row[1:], row[0]) for row in values])
    return np.array([Euler(row, mode).to_quaternion() for row in values])


def degrees_apart(a, b):
    return np.degrees(np.linalg.norm(rotations.to_vector(rotations.multiply(rotations.inverse(a), b)), axis=-1))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.6, 0, -0.8), (0.02, 1, 0.01)])
def test_two_turns_through_gimbal_lock_never_spin(mode, axis):
    angles = np.radians(np.arange(0, 720.1, 2.5))
    turns = rotations.from_vector(angles[:, None] * axis / np.linalg.norm(axis))
    signs = np.random.default_rng(0).choice([-1, 1], (len(angles), 1))
    values = from_quaternions((turns * signs)[::2], mode, rest(mode))
    assert degrees_apart(as_blender_reads(values, mode), turns[::2]).max() < 0.01
    assert degrees_apart(as_blender_reads((values[1:] + values[:-1]) / 2, mode), turns[1::2]).max() < 2.5
    np.testing.assert_allclose(values[0, 0], rest(mode)[0], atol=1e-9)


@pytest.mark.parametrize("order", rotations.EULER_ORDERS)
@pytest.mark.parametrize("pitch", [np.pi / 2, -np.pi / 2])
def test_a_turn_within_gimbal_lock_leaves_the_first_angle_alone(order, pitch):
    angles = np.zeros((20, 3))
    angles[:, ["XYZ".index(axis) for axis in order]] = [(0.3, pitch, turn) for turn in np.linspace(0, 5, 20)]
    np.testing.assert_allclose(from_quaternions(to_quaternions(angles, order), order, angles[0]), angles, atol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_the_nearest_equivalent_keeps_every_rotation(mode):
    random = np.random.default_rng(1)
    for _ in range(20):
        values = random.uniform(-9, 9, (5, len(rest(mode))))
        sign, shift = nearest_equivalent(values[0], mode, values[1])
        assert degrees_apart(as_blender_reads(sign * values + shift, mode), to_quaternions(values, mode)).max() < 0.01
