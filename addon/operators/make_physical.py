"""The Make Physical operator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..progress import Job
from ..properties.types import Context, Rig
from .base import announce, given_range
from .physics import PhysicsOperator

if TYPE_CHECKING:
    from ..jobs.physics_report import PhysicsReport


class TETHER_OT_make_physical(PhysicsOperator):
    """Makes the active rig's motion obey the laws of motion."""

    bl_idname = "tether.make_physical"
    bl_label = "Make Physical"
    bl_description = (
        "Give the motion weight: correct the body's path and spin, and keep your poses and timing. "
        "It needs no pins. The original action is kept"
    )

    def job(self, context: Context, rig: Rig) -> Job[PhysicsReport]:
        from ..jobs.make_physical import make_physical

        return self.shown(context, make_physical(context, rig, **given_range(self)))

    def finish(self, context: Context, result: PhysicsReport) -> None:
        announce(self, result, f"Corrected frames {result.frame_start} to {result.frame_end}")
