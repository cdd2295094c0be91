"""Constrained whole-body inverse kinematics over many frames at once."""

from . import figure, motion
from .errors import GoalError, SkeletonError, SolverError, TetherError
from .figure.bone import Bone
from .figure.joints import Axis, Joint
from .figure.pose import Pose
from .figure.skeleton import Skeleton

__all__ = ["Axis", "Bone", "GoalError", "Joint", "Pose", "Skeleton", "SkeletonError", "SolverError", "TetherError", "figure", "motion"]
