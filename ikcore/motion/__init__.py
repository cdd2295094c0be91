"""Motion over time: paths, solving a clip as a whole, loops, contacts and few keys."""

from . import feet as feet
from . import gait as gait
from . import gaze as gaze
from . import strokes as strokes
from . import terrain as terrain
from . import travel as travel
from .clip import solve_clip as solve_clip
from .contacts import Contact, Spot, find_contacts
from .gait import ground_velocity
from .gait import has_lone_first_pose as has_lone_first_pose
from .ground import Ground
from .jitter import remove_jitter
from .loops import Cycle, close_loop
from .loops import is_cycle as is_cycle
from .paths import Path as Path
from .planting import Footing, plant
from .reduction import FittedKeys as FittedKeys
from .reduction import between_frames as between_frames
from .reduction import fit_keys as fit_keys
from .reduction import held_still as held_still
from .terrain import Mesh, Terrain

# What is imported "as" itself is left out: the add-on uses it, but it is no promise to anyone else.
__all__ = [
    "Contact",
    "Cycle",
    "Footing",
    "Ground",
    "Mesh",
    "Spot",
    "Terrain",
    "close_loop",
    "find_contacts",
    "ground_velocity",
    "plant",
    "remove_jitter",
]
