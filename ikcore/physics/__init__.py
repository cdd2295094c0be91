"""Dynamics, Make Physical, and the optimisers of keys and motions from Liu's thesis on spacetime animation (1996)."""

from . import trailing as trailing
from .dynamics.body import Body
from .dynamics.demands import Catch, Demand, Throw, Velocity
from .dynamics.figures import Figures
from .dynamics.movement import Movement
from .dynamics.outcome import DemandMiss
from .dynamics.outcome import Outcome as Outcome
from .dynamics.setting import Physics, PhysicsError
from .keyframe.keyframes import Keys
from .keyframe.keyframes import require_keys_fit as require_keys_fit
from .keyframe.keys import OptimizedKeys, optimize_keys
from .keyframe.keys import optimize_keys_steps as optimize_keys_steps
from .physical.flights import Flight as Flight
from .physical.motion import PhysicalMotion, make_physical
from .physical.motion import make_physical_steps as make_physical_steps
from .spacetime.expressions import Expression, ExpressionError
from .spacetime.methods import METHODS
from .spacetime.motion import OptimizedMotion, optimize_motion
from .spacetime.motion import optimize_motion_steps as optimize_motion_steps
from .spacetime.motion import require_motion_fits as require_motion_fits
from .trailing import Strand, follow_through

__all__ = [
    "METHODS",
    "Body",
    "Catch",
    "Demand",
    "DemandMiss",
    "Expression",
    "ExpressionError",
    "Figures",
    "Keys",
    "Movement",
    "OptimizedKeys",
    "OptimizedMotion",
    "PhysicalMotion",
    "Physics",
    "PhysicsError",
    "Strand",
    "Throw",
    "Velocity",
    "follow_through",
    "make_physical",
    "optimize_keys",
    "optimize_motion",
]
