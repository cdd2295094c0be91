"""Constrained whole-body inverse kinematics over many frames at once."""

from . import anatomy, arrays, errors, figure, goals, motion, physics
from .errors import GoalError, SkeletonError, SolverError, TetherError
from .figure.bone import Bone
from .figure.couplings import Group, Relation
from .figure.joints import Axis, Joint
from .figure.masses import Masses
from .figure.pose import Pose
from .figure.skeleton import Skeleton
from .goals import Goal, OrientationGoal, PoseGoal, PositionGoal
from .motion import Path, solve_clip
from .solve.follower import Follower
from .solve.frames import solve
from .solve.methods import SOLVERS
from .solve.problem import Problem
from .solve.result import Miss, Result

__all__ = [
    "SOLVERS",
    "Axis",
    "Bone",
    "Follower",
    "Goal",
    "GoalError",
    "Group",
    "Joint",
    "Masses",
    "Miss",
    "OrientationGoal",
    "Path",
    "Pose",
    "PoseGoal",
    "PositionGoal",
    "Problem",
    "Relation",
    "Result",
    "Skeleton",
    "SkeletonError",
    "SolverError",
    "TetherError",
    "anatomy",
    "arrays",
    "errors",
    "figure",
    "goals",
    "motion",
    "physics",
    "solve",
    "solve_clip",
]
