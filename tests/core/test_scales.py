"""The figure's size in the world."""

import numpy as np
import pytest

from ikcore import Bone, Skeleton
from ikcore.figure.scales import world_scale, world_size


def test_the_world_size_follows_the_largest_scale_and_ignores_mirroring():
    matrices = np.array([np.diag([1.0, 2, 4, 1]), np.diag([-3.0, 3, 3, 1])])
    assert world_scale(matrices) == pytest.approx([2, 3])
    assert world_size(Skeleton([Bone("a", length=0.5)]), matrices) == pytest.approx(1.5)
