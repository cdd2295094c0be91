"""Constrained whole-body inverse kinematics over many frames at once."""

from . import anatomy, arrays, capacity, check, collision, errors, figure, goals, motion, physics, retarget, walking  # noqa: F401
from .check import Finding, check_motion
from .collision import Collision, Obstacle
from .errors import GoalError, SkeletonError, SolverError, TetherError
from .figure.bone import Bone
from .figure.capsules import Capsules
from .figure.couplings import Group, Relation
from .figure.effectors import CentreOfMass, Effector, EffectorPose
from .figure.joints import Axis, Joint
from .figure.masses import Masses
from .figure.pose import Pose
from .figure.shoulders import direction_polygon, shoulder_complex
from .figure.skeleton import Skeleton
from .goals import (
    AboveGoal,
    AimGoal,
    AnyOfGoal,
    BalanceGoal,
    Footprint,
    Goal,
    KeepOutGoal,
    LineGoal,
    MatrixGoal,
    OnCurveGoal,
    OrientationGoal,
    PlaneGoal,
    PoleGoal,
    PoseGoal,
    PositionGoal,
    RootGoal,
    SupportGoal,
)
from .goals.base import Residual, Row
from .kernels import wait_for_kernels
from .motion import Path, solve_clip
from .retarget import Character, Retargeted, retarget_motion
from .solver.classic import SOLVERS
from .solver.follower import Follower
from .solver.frames import solve
from .solver.problem import Problem
from .solver.reasons import why_missed
from .solver.result import MET_ANGLE, MET_DISTANCE, Miss, Result
from .solver.soft_reach import SoftFollower, solve_softly

# The public API. Other modules are internal to Tether and may change.
__all__ = [
    "MET_ANGLE",
    "MET_DISTANCE",
    "SOLVERS",
    "AboveGoal",
    "AimGoal",
    "AnyOfGoal",
    "Axis",
    "BalanceGoal",
    "Bone",
    "Capsules",
    "CentreOfMass",
    "Character",
    "Collision",
    "Effector",
    "EffectorPose",
    "Finding",
    "Follower",
    "Footprint",
    "Goal",
    "GoalError",
    "Group",
    "Joint",
    "KeepOutGoal",
    "LineGoal",
    "Masses",
    "MatrixGoal",
    "Miss",
    "Obstacle",
    "OnCurveGoal",
    "OrientationGoal",
    "Path",
    "PlaneGoal",
    "PoleGoal",
    "Pose",
    "PoseGoal",
    "PositionGoal",
    "Problem",
    "Relation",
    "Residual",
    "Result",
    "Retargeted",
    "RootGoal",
    "Row",
    "Skeleton",
    "SkeletonError",
    "SoftFollower",
    "SolverError",
    "SupportGoal",
    "TetherError",
    "anatomy",
    "check_motion",
    "direction_polygon",
    "motion",
    "physics",
    "retarget_motion",
    "shoulder_complex",
    "solve",
    "solve_clip",
    "solve_softly",
    "wait_for_kernels",
    "walking",
    "why_missed",
]
