"""Recognises people and animals in skeletons, and gives their bones natural joints.

shape = Shape(skeleton, clip)
stance = Stance(shape, find_body(shape))
joints = natural_joints(stance)
"""

from .body import Body, Limb
from .detection import find_body
from .fitting import fitted, widened
from .joints import natural_joints, pelvis_stiffness
from .mirror import Mirror
from .roles import Role, find_roles
from .shape import Outline, Shape
from .stance import Stance

__all__ = [
    "Body",
    "Limb",
    "Mirror",
    "Outline",
    "Role",
    "Shape",
    "Stance",
    "find_body",
    "find_roles",
    "fitted",
    "natural_joints",
    "pelvis_stiffness",
    "widened",
]
