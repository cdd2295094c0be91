"""Capsules: their distances, and their fit to points."""

import numpy as np
import pytest

from ikcore.anatomy.surface.capsule_fit import Hull, PartFit, fit_capsules
from ikcore.arrays import norm, unit
from ikcore.figure.capsules import nearest_spheres


def test_the_distance_is_that_of_the_nearest_sphere_between_the_ends():
    rng = np.random.default_rng(1)
    points, ends, radii = rng.normal(size=(30, 3)), rng.normal(size=(12, 2, 3)) / 2, rng.uniform(0, 1.5, (12, 2))
    ends[0, 1] = ends[0, 0]
    shares = np.linspace(0, 1, 2001)[:, None]
    centres = ends[:, 0] + shares[..., None] * (ends[:, 1] - ends[:, 0])
    sampled = norm(points[:, None, None] - centres) - radii[:, 0] - shares * (radii[:, 1] - radii[:, 0])
    np.testing.assert_allclose(nearest_spheres(points, ends, radii)[0], sampled.min(1), atol=1e-5)


def test_the_fit_has_the_right_jacobian():
    rng = np.random.default_rng(2)
    hull = Hull(rng.normal(size=(200, 3)) * (0.02, 0.05, 0.1))
    fit, capsules = PartFit(hull, hull.points, rng.normal(size=(40, 3)) / 10), rng.normal(size=(2, 2, 4)) / 15
    steps = 1e-7 * np.eye(16).reshape(16, 2, 2, 4)
    slopes = [(fit.residuals(capsules + step)[0] - fit.residuals(capsules - step)[0]) / 2e-7 for step in steps]
    np.testing.assert_allclose(fit.residuals(capsules)[1], np.transpose(slopes), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_capsule_is_found_again_from_points_on_it(seed):
    rng = np.random.default_rng(seed)
    ends, radii = np.array([[(0, 0, 0), 0.2 * unit(rng.normal(size=3))]]), rng.uniform(0.02, 0.04, (1, 2))
    around = ends.mean(1) + rng.normal(size=(2000, 3)) / 10
    distances, _, offsets = nearest_spheres(around, ends, radii)
    [found] = fit_capsules([around - distances * unit(offsets[:, 0])])
    assert len(found) == 1
    in_order = found[0, np.argsort(norm(found[0, :, :3]))]
    np.testing.assert_allclose(in_order, np.column_stack([ends[0], radii[0]]), atol=0.004)
