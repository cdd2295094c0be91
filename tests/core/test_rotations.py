import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ikcore.figure import rotations

TURNS = Rotation.concatenate([Rotation.random(200, random_state=0), Rotation.from_rotvec(np.pi * np.eye(3))])
QUATERNIONS = np.roll(TURNS.as_quat(), 1, axis=1)


def same_turn(a, b):
    return np.allclose(np.abs((a * b).sum(-1)), 1, atol=1e-12, rtol=0)


def test_matrices_and_vectors_agree_with_scipy():
    assert np.allclose(rotations.to_matrix(QUATERNIONS), TURNS.as_matrix())
    assert same_turn(rotations.from_matrix(TURNS.as_matrix()), QUATERNIONS)
    assert same_turn(rotations.from_vector(TURNS.as_rotvec()), QUATERNIONS)
    assert np.allclose(rotations.to_vector(QUATERNIONS), TURNS.as_rotvec())
    for turns in (TURNS, TURNS[TURNS.magnitude() < 2]):
        assert same_turn(
            rotations.from_vector(rotations.matrix_to_vector(turns.as_matrix())), np.roll(turns.as_quat(), 1, 1)
        )
    product = rotations.multiply(QUATERNIONS, QUATERNIONS[::-1])
    assert np.allclose(rotations.to_matrix(product), (TURNS * TURNS[::-1]).as_matrix())


@pytest.mark.parametrize("order", rotations.EULER_ORDERS)
def test_both_euler_answers_give_the_turn_back_also_in_gimbal_lock(order):
    middle = np.array([axis == order[1] for axis in "XYZ"])
    locked = rotations.from_euler(np.where(middle, [[np.pi / 2], [-np.pi / 2]], 0.4), order)
    turns = np.concatenate([QUATERNIONS, locked])
    angles = rotations.to_euler(turns, order)
    assert same_turn(rotations.from_euler(angles, order), turns)
    assert same_turn(rotations.from_euler(rotations.other_euler(angles, order), order), turns)
    in_order = angles[:200, ["XYZ".index(axis) for axis in order]]
    assert np.allclose(in_order, TURNS[:200].as_euler(order.lower()))


def test_swing_and_twist_give_the_turn_back():
    assert same_turn(rotations.from_swing_twist(rotations.to_swing_twist(QUATERNIONS)), QUATERNIONS)


@pytest.mark.parametrize("size", [0, 1e-6, 1e-3, 1])
def test_rotation_vector_derivatives_match_finite_differences(size):
    vector, step = size * np.array([0.7, -1.9, 1.1]), 1e-6
    turn = Rotation.from_rotvec(vector)
    ahead, behind = (Rotation.from_rotvec(vector + sign * step * np.eye(3)) for sign in (1, -1))
    rates = ((turn.inv() * ahead).as_rotvec() - (turn.inv() * behind).as_rotvec()).T / (2 * step)
    assert np.allclose(rotations.vector_rates(vector), rates, atol=1e-8)
    ahead, behind = (Rotation.from_rotvec(sign * step * np.eye(3)) * turn for sign in (1, -1))
    derivative = (ahead.as_rotvec() - behind.as_rotvec()).T / (2 * step)
    assert np.allclose(rotations.vector_derivative(vector), derivative, atol=1e-8)


@pytest.mark.parametrize("stretch", [(2, 2, 2), (1, 3, 0.5), (-1, -2, -1)])
def test_rotation_part_removes_stretch_and_mirroring(stretch):
    assert np.allclose(rotations.rotation_part(TURNS.as_matrix() * stretch), TURNS.as_matrix())
