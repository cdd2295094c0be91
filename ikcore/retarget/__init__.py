"""Retargeting: a clip of one character, played by another."""

from .character import Character as Character
from .motion import Retargeted as Retargeted
from .motion import retarget_motion as retarget_motion
from .motion import retarget_motion_steps as retarget_motion_steps
from .pairing import Pairing as Pairing
