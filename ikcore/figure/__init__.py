"""Skeletons, joints, limits and poses; forward kinematics and the chain rule."""

from . import scales as scales
