"""Dynamics, and the optimisation of keys and of whole motions, after Liu's thesis on spacetime animation (1996)."""

from .body import Body
from .demands import Catch, Demand, Throw, Velocity
from .expressions import Expression, ExpressionError
from .figures import Figures
from .keyframes import Keys
from .keys import OptimizedKeys, optimize_keys
from .methods import METHODS
from .motion import OptimizedMotion, optimize_motion
from .movement import Movement
from .outcome import DemandMiss
from .outcome import Outcome as Outcome
from .setting import Physics, PhysicsError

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
    "Physics",
    "PhysicsError",
    "Throw",
    "Velocity",
    "optimize_keys",
    "optimize_motion",
]
