"""Control rigs: the solver poses a proxy skeleton, and the pose is put on the controls and checked in Blender."""

from .fit import Fit
from .reader import Rigging, ik_driven, read_controls, read_rigging, shown_matrix, shown_world

__all__ = ["Fit", "Rigging", "ik_driven", "read_controls", "read_rigging", "shown_matrix", "shown_world"]
