"""`tether.solve`."""

from ..properties.types import Context, Rig
from .base import announce
from .rig_operator import RigOperator


class TETHER_OT_solve(RigOperator):
    """Solves the active rig."""

    bl_idname = "tether.solve"
    bl_label = "Solve"
    bl_description = "Pose the rig so that it meets its goals on this frame. No key is written"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.solve import solve

        announce(self, solve(context, rig), "Solved")
