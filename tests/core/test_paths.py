"""Paths against geometry that is known exactly. tests/addon/test_curves.py compares them with Blender's."""

import numpy as np
import pytest

from ikcore import GoalError
from ikcore.motion import Path

SHARES = np.linspace(0, 1, 401)
SQUARE = [(1, 0, 0), (1, 1, 0), (0, 1, 0), (-1, 1, 0), (-1, 0, 0), (-1, -1, 0), (0, -1, 0), (1, -1, 0)]


def circle(radius=1.0, **options):
    weights = [1, 0.5**0.5] * 4
    points = radius * np.array(SQUARE)
    return Path.nurbs(points, order=3, weights=weights, cyclic=True, bezier=True, endpoint=True, **options)


def largest_turn(frames):
    steps = frames[:-1, :3, :3].swapaxes(1, 2) @ frames[1:, :3, :3]
    return np.degrees(np.arccos(((np.trace(steps, axis1=1, axis2=2) - 1) / 2).clip(-1, 1)).max())


@pytest.mark.parametrize("radius", [0.01, 1, 200])
def test_a_rational_circle_is_run_at_even_speed(radius):
    path, angles = circle(radius), 2 * np.pi * SHARES
    assert path.length == pytest.approx(2 * np.pi * radius, rel=1e-5)
    expected = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    assert np.allclose(path.points(SHARES) / radius, expected, atol=1e-5)
    assert np.allclose(path.frames(SHARES)[:, :3, 1], np.cross([0, 0, 1], expected), atol=1e-4)
    assert np.allclose(path.frames(SHARES)[:, :3, 2], [0, 0, 1])


def test_timing_by_length_and_by_point():
    path = Path.poly([(0, 0, 0), (1, 0, 0), (4, 0, 0)])
    assert path.points(0.5) == pytest.approx([2, 0, 0])
    assert path.points(path.by_point(0.5)) == pytest.approx([1, 0, 0])


def test_an_open_path_stops_and_a_cyclic_one_goes_round():
    assert np.allclose(Path.poly([(0, 0, 0), (2, 0, 0)]).points([-1, 3]), [(0, 0, 0), (2, 0, 0)])
    assert np.allclose(circle().points([-0.25, 2.25]), [(0, -1, 0), (0, 1, 0)], atol=1e-5)


def test_frames_do_not_flip_through_a_vertical_loop():
    path = Path.nurbs(np.array(SQUARE)[:, [0, 2, 1]], cyclic=True)
    frames = path.frames(SHARES)
    assert largest_turn(frames) < 5
    assert np.allclose(np.linalg.det(frames), 1)


@pytest.mark.parametrize("seed", range(5))
def test_frames_join_up_round_a_knotted_loop(seed):
    random = np.random.default_rng(seed)
    path = Path.nurbs(random.normal(size=(7, 3)), tilts=random.normal(size=7), cyclic=True)
    assert np.allclose(path.frames(0), path.frames(1), atol=1e-6)
    shares = random.random(50)
    heading = (path.points(shares + 1e-6) - path.points(shares - 1e-6)) / (2e-6 * path.length)
    assert np.allclose(path.frames(shares)[:, :3, 1], heading, atol=0.02)


def test_tilt_rolls_about_the_tangent():
    frames = Path.poly([(0, 0, 0), (0, 1, 0)], tilts=[0, np.pi]).frames([0, 0.5, 1])
    assert np.allclose(frames[:, :3, 2], [(0, 0, 1), (1, 0, 0), (0, 0, -1)])


@pytest.mark.parametrize(
    "points",
    [
        [(0, 0, 0), (0, 0, 0), (1, 0, 0), (1, 0, 0), (1, 1, 0)],
        [(0, 0, 0), (1, 0, 0), (0, 0, 0)],
        [(0, 0, 0), (0, 0, 1)],
    ],
    ids=["doubled points", "there and back", "vertical"],
)
def test_awkward_paths_have_proper_frames(points):
    for path in (Path.poly(points), Path.bezier(points, points, points), Path.poly(points, cyclic=True)):
        frames = path.frames(SHARES)
        assert np.allclose(frames[:, :3, :3] @ frames[:, :3, :3].swapaxes(1, 2), np.eye(3))
        assert np.allclose(frames[0, :3, 3], points[0])


def test_nearest_finds_the_closest_place():
    random = np.random.default_rng(0)
    for path in (Path.nurbs(random.normal(size=(6, 3))), Path.poly(random.normal(size=(5, 3)), cyclic=True)):
        queries, dense = random.normal(size=(2, 100, 3)), path.points(np.linspace(0, 1, 3000))
        found = np.linalg.norm(path.points(path.nearest(queries)) - queries, axis=-1)
        assert (found <= np.linalg.norm(queries[..., None, :] - dense, axis=-1).min(-1) + 1e-4).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Path.poly([(1, 2, 3)]), "at least two points"),
        (lambda: Path.poly([(1, 2), (3, 4)]), "three numbers"),
        (lambda: Path.nurbs([(1, 2, 3)] * 4), "no length"),
        (lambda: Path.poly([(0, 0, 0)] * 2), "no length"),
        (lambda: Path.poly([(0, 0, 0), (np.nan, 0, 0)]), "not a number"),
        (lambda: Path.nurbs(SQUARE, weights=0), "no weight"),
        (lambda: Path.poly(SQUARE, tilts=[0, 1]), "one tilt for each"),
    ],
)
def test_bad_curves_are_refused(make, message):
    with pytest.raises(GoalError, match=message):
        make()
