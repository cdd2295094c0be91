import numpy as np
import pytest

from ikcore import Bone, Skeleton, SkeletonError
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.figure.masses import Masses

FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def boxes(*ranges):
    """Vertices, triangles and weights of boxes (low, high, bone) on two bones."""
    corners = np.array(list(np.ndindex(2, 2, 2)))
    triangles = np.concatenate([FACES[:, :3], FACES[:, [0, 2, 3]]])
    return (
        np.concatenate([np.where(corners, high, low) for low, high, _ in ranges]).astype(float),
        np.concatenate([triangles + 8 * box for box in range(len(ranges))]),
        np.repeat(np.eye(2)[[bone for *_, bone in ranges]], 8, 0),
    )


def pair():
    return Skeleton([Bone("a", length=1), Bone("b", "a", (0, 2, 0), length=1)])


def test_a_box_has_its_textbook_inertia():
    masses = Masses.from_mesh(pair(), *boxes(((-0.2, 0, -0.3), (0.2, 1, 0.3), 0), ((0, 2, 0), (0.4, 2.5, 0.4), 1)), 8)
    assert masses.mass == pytest.approx([6, 2], rel=0.06)
    assert masses.centre == pytest.approx(np.array([[0, 0.5, 0], [0.2, 0.25, 0.2]]), abs=0.01)
    assert np.diag(masses.inertia[0]) == pytest.approx(np.array([1.36, 0.52, 1.16]) * 6 / 12, rel=0.06)


def test_overlapping_shells_count_once_and_a_hole_is_forgiven():
    body, other = ((0, 0, 0), (1, 1, 1), 0), ((0, 2, 0), (1, 3, 1), 1)
    vertices, triangles, weights = boxes(body, other, ((0.05, 0.05, 0.05), (0.95, 0.95, 0.95), 0))
    masses = Masses.from_mesh(pair(), vertices, np.delete(triangles, 12, 0), weights, 2)
    assert masses.mass == pytest.approx([1, 1], rel=0.03)


def test_a_flat_skin_is_refused():
    with pytest.raises(SkeletonError, match="no volume"):
        Masses.from_mesh(pair(), *boxes(((0, 0, 0), (1, 1, 0), 0)))


def test_unreliable_tails_do_not_move_the_flesh():
    sideways = affine(rotations.to_matrix(rotations.from_vector(np.array([0, 0, np.pi / 2]))))
    links = [Bone(name, parent, (1, 0, 0), 0.03) for name, parent in ("ba", "cb")]
    skeleton = Skeleton([Bone("a", None, sideways, 0.03), *links])
    masses = Masses.from_bones(skeleton, 10)
    assert masses.centre[:2] == pytest.approx(np.array([[0.5, 0, 0]] * 2))
    assert masses.mass[0] > masses.mass[1] > masses.mass[2] > 0
    assert masses.total == pytest.approx(10)


def test_bones_above_the_body_weigh_nothing():
    bones = [Bone("Root", length=1), Bone("mover", "Root", (0, 1, 0), 1), Bone("hips", "mover", (0, 1, 0), 1)]
    assert (Masses.from_bones(Skeleton(bones)).mass > 0).tolist() == [False, True, True]
    assert (Masses.from_bones(Skeleton(bones), root="hips").mass > 0).tolist() == [False, False, True]


def test_an_edited_mass_moves_the_centre_of_mass():
    skeleton = pair()
    masses = Masses.from_bones(skeleton, bones=["a"]).with_mass(skeleton, {"a": 1, "b": 3})
    assert masses.centre_of_mass(skeleton.world(skeleton.rest_pose()))[0] == pytest.approx([0, 2, 0])
    with pytest.raises(SkeletonError, match='"b"'):
        masses.with_mass(skeleton, {"b": -1})
