"""The figure's size in the world, and the lever arms that make angles and lengths comparable.

A lever is a share of the figure's size: an angle of `a` radians weighs as much as a length of `a * lever * size`.
"""

import numpy as np

from ..arrays import Floats
from .rotations import even_scale
from .skeleton import Skeleton

GOAL_LEVER = 0.25
"""Weighs a goal's angular residual against its linear one, in the IK solver and wherever its misses are compared."""
SLIDE_LEVER = 0.15
"""Weighs a joint's rotation against its translation, in the posture cost and in the damping."""
PHYSICS_GOAL_LEVER = 0.15
"""As `GOAL_LEVER`, in the physics solvers. It is about the length of a foot."""
FORCE_LEVER = 0.25
"""Weighs a torque against a force, in the physics solvers."""
CONTROL_FIT_LEVER = 0.05
"""Weighs angles against lengths in fitting a control rig. It is about the ratio of the tolerances of a met goal."""


def world_scale(matrices: Floats) -> Floats:
    """The uniform scale (...) of transforms (..., 4, 4) or (..., 3, 3): |det|^(1/3) of their linear parts."""
    return np.abs(even_scale(matrices[..., :3, :3]))


def world_size(skeleton: Skeleton, matrices: Floats) -> float:
    """`Skeleton.size` in world units, under the largest scale among the world transforms `matrices` (..., 4, 4)."""
    return skeleton.size * float(world_scale(matrices).max())
