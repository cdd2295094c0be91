"""Motion over time: paths, solving a clip as a whole, loops, contacts and few keys."""

from . import strokes
from .clip import solve_clip
from .contacts import Contact, Spot, find_contacts, ground_velocity, has_lone_first_pose, slowness
from .loops import Cycle, close_loop
from .paths import Path
from .planting import Footing, Ground, plant
from .reduction import FittedKeys, between_frames, fit_keys, held_still

__all__ = [
    "Contact",
    "Cycle",
    "FittedKeys",
    "Footing",
    "Ground",
    "Path",
    "Spot",
    "between_frames",
    "close_loop",
    "find_contacts",
    "fit_keys",
    "ground_velocity",
    "has_lone_first_pose",
    "held_still",
    "plant",
    "slowness",
    "solve_clip",
    "strokes",
]
