"""Natural posing: preferences for balance, arms, head and heels, which act only on what an edit changes."""

from .edit import Anatomy as Anatomy
from .feet import FootSwing as FootSwing
from .feet import hinged_at_ball as hinged_at_ball
from .posture import NaturalPosture as NaturalPosture
from .posture import PostureOptions as PostureOptions
from .posture import is_flat_pin as is_flat_pin
