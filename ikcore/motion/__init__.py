"""Motion over time: paths, and solving a clip as a whole."""

from .clip import solve_clip
from .paths import Path

__all__ = ["Path", "solve_clip"]
