"""Control rigs: the solver moves a model of the rig, and its answer is put on the controls and checked in Blender."""

from .fit import Fit
from .reader import Rigging, read_rigging, shown_matrix, shown_world

__all__ = ["Fit", "Rigging", "read_rigging", "shown_matrix", "shown_world"]
