"""Walks: along a path, over any ground and at any stride; root motion; and joining two clips. Z is up."""

from . import route as route
from . import walker as walker
from .foot import Step
from .foot import steps_of as steps_of
from .joining import GaitClip, join_clips
from .joining import find_transition as find_transition
from .root_motion import move_root_motion, root_track
from .root_motion import root_targets as root_targets
from .route import Travel
from .unwalkable import Unwalkable
from .walk import Walk, frames_to_walk, plan_walk
from .walk import fits_ground as fits_ground
from .walker import Walker

# What is imported "as" itself is left out: the add-on uses it, but it is no promise to anyone else.
__all__ = [
    "GaitClip",
    "Step",
    "Travel",
    "Unwalkable",
    "Walk",
    "Walker",
    "frames_to_walk",
    "join_clips",
    "move_root_motion",
    "plan_walk",
    "root_track",
]
