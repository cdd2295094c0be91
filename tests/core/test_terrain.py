"""Ground made of meshes: heights and normals, what lies beyond the edge or overhead, and parts that move."""

import numpy as np
import pytest

import ikcore
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.motion import Mesh, Terrain


def grid(height, xs, ys, matrices=np.eye(4)):  # noqa: B008
    x, y = np.meshgrid(xs, ys, indexing="ij")
    index = np.arange(x.size).reshape(x.shape)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], -1).reshape(-1, 4)
    return Mesh(np.stack([x, y, height(x, y) + 0 * x], -1), np.r_[quads[:, :3], quads[:, [0, 2, 3]]], matrices)


def turn(*vector):
    return rotations.to_matrix(rotations.from_vector(np.array(vector, float)))


@pytest.mark.parametrize("seed", range(4))
def test_heights_are_those_of_the_faces_whatever_their_size_order_and_winding(seed):
    random = np.random.default_rng(seed)
    xs, ys = (np.sort(np.r_[-5, 5, random.uniform(-1, 1, count) ** 5 * 5]) for count in (200, 3 + 30 * seed))
    placement = affine(turn(0, 0, random.uniform(0, 6)), random.normal(size=3) * 10.0**seed)
    vertices, triangles, _ = grid(lambda x, y: 0.3 * np.abs(x - xs[90]) + 0.1 * y, xs, ys)
    shuffled = random.permuted(random.permutation(triangles), axis=1)
    terrain = Terrain([Mesh(vertices, shuffled, placement)], 0.5)
    local = random.uniform(-7, 7, (500, 3))
    x, y = local[:, :2].clip(-5, 5).T  # beyond the edge it is level
    levels, normals, _ = terrain.probe(local @ placement[:3, :3].T + placement[:3, 3])
    assert levels - placement[2, 3] == pytest.approx(0.3 * np.abs(x - xs[90]) + 0.1 * y, abs=1e-3)
    inside = np.abs(local[:, :2]).max(1) < 5
    assert normals[:, 2] == pytest.approx(np.where(inside, 1.1**-0.5, 1), abs=1e-6)


def test_a_bridge_is_the_ground_only_of_what_is_on_it():
    terrain = Terrain([grid(lambda x, y: 0, [-9, 9], [-9, 9]), grid(lambda x, y: 2.5, [-1, 1], [-9, 9])], 0.5)
    points = np.array([[[0, 0, z] for z in (-3, 0.1, 1.8, 2.45, 4)]])
    assert terrain.under(points)[0][0] == pytest.approx([-3, 0.1, 1.8, -0.05, 1.5])
    assert terrain.under(np.array([[[0, 0, 0.1], [0, 0, 2.3]]]))[0][0] == pytest.approx([0.1, 2.3])  # a head under it
    heads = np.array([[0, 0, 2.0], [0, 0, 3], [2, 0, 3]])
    assert terrain.crossed(heads * (1, 1, 0.3), heads, np.zeros(3, int)).tolist() == [False, True, False]


def test_a_platform_moves_and_tilts_over_ground_that_stands_still():
    matrices = np.array([affine(turn(0.1 * n, 0, 0), np.array([n, 0, 0.3])) for n in range(3)])
    terrain = Terrain([grid(lambda x, y: 0, [-9, 9], [-9, 9]), grid(lambda x, y: 0, [-1, 1], [-1, 1], matrices)], 0.5)
    points = np.tile([1.5, 0.5, 0.3], (3, 1, 1))
    levels = terrain.probe(points, np.arange(3)[:, None]).levels
    assert levels[:, 0] == pytest.approx([0, 0.3 + 0.5 * np.tan(0.1), 0.3 + 0.5 * np.tan(0.2)])
    assert terrain.velocities(points)[:, 0, 0] == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (Mesh(np.eye(3), []), "no faces"),
        (Mesh(np.eye(3), [[0, 1, 3]]), "0 to 2"),
        (Mesh(np.full((3, 3), np.nan), [[0, 1, 2]]), "not a number"),
    ],
)
def test_an_unusable_mesh_is_refused(mesh, message):
    with pytest.raises(ikcore.SolverError, match=message):
        Terrain([mesh], 0.5)
