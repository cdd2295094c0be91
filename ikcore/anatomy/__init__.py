"""Recognises people and animals in skeletons, and gives their bones natural joints.

shape = Shape(skeleton, clip)
stance = Stance(shape, find_body(shape))
joints, bones = natural_joints(stance), map_bones(stance)
"""

from . import grasp as grasp
from . import names as names
from . import natural as natural
from . import surface as surface
from .body import Body, Limb
from .body import loose_links as loose_links
from .bone_map import BoneMap, LimbMap, map_bones
from .detection import find_body
from .fitting import fitted, widened
from .joints import floating_bone as floating_bone
from .joints import natural_joints
from .joints import pelvis_stiffness as pelvis_stiffness
from .mirror import Mirror as Mirror
from .roles import Role as Role
from .roles import find_roles as find_roles
from .shape import Outline as Outline
from .shape import Shape
from .stance import Stance

# What is imported "as" itself is left out: the add-on uses it, but it is no promise to anyone else.
__all__ = [
    "Body",
    "BoneMap",
    "Limb",
    "LimbMap",
    "Shape",
    "Stance",
    "find_body",
    "fitted",
    "map_bones",
    "natural_joints",
    "widened",
]
