"""Motion over time: paths, solving a clip as a whole, loops, contacts and few keys."""

from . import strokes as strokes
from .clip import solve_clip as solve_clip
from .contacts import (
    Contact,
    Spot,
    find_contacts,
    ground_velocity,
)
from .contacts import has_lone_first_pose as has_lone_first_pose
from .contacts import slowness as slowness
from .loops import Cycle, close_loop
from .paths import Path as Path
from .planting import Footing, Ground, plant
from .reduction import FittedKeys as FittedKeys
from .reduction import between_frames as between_frames
from .reduction import fit_keys as fit_keys
from .reduction import held_still as held_still

# What is imported "as" itself is left out: the add-on uses it, but it is no promise to anyone else.
__all__ = [
    "Contact",
    "Cycle",
    "Footing",
    "Ground",
    "Spot",
    "close_loop",
    "find_contacts",
    "ground_velocity",
    "plant",
]
