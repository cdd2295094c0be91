"""Collision geometry: a body's capsules against each other, the floor and convex obstacles."""

from .obstacle import Obstacle
from .pairs import Pairs, Scene
from .settings import Collision

__all__ = ["Collision", "Obstacle", "Pairs", "Scene"]
