"""`tether.drag_limit`, which runs when a handle of the limit gizmo is dragged."""

from math import degrees, radians
from typing import Any

import numpy as np
from bpy.props import BoolProperty, IntProperty
from bpy.types import Event

from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone, active_rig
from .gesture import CANCEL, PRECISE, GestureOperator, is_release

SEARCH = np.radians(np.linspace(-60, 60, 1201))  # stays near the last angle, as an edge-on arc overlaps itself
SNAP = radians(5)


class TETHER_OT_drag_limit(GestureOperator):
    """Drag this end of the bone's range."""

    bl_idname = "tether.drag_limit"
    bl_label = "Drag Limit"
    bl_options = {"UNDO", "BLOCKING", "INTERNAL"}

    axis: IntProperty(name="Axis", description="The joint's axis: 0 is X, 1 is Y and 2 is Z", min=0, max=2)
    is_max: BoolProperty(name="Maximum", description="Drag the upper end, not the lower")

    def act(self, _context: Context, _rig: Rig) -> None:
        from ..errors import SceneError

        raise SceneError("Drag Limit follows the mouse. Drag a handle of the active bone's range.")

    def invoke(self, context: Context, event: Event) -> set[Any]:
        from ..scene.viewport.limit_gizmo import LimitGizmo
        from ..scene.viewport.screen import Pointer, Screen

        bone = active_bone(active_rig(context))
        if bone is None or context.region_data is None or self.axis not in LimitGizmo(bone).limited:
            return self.execute(context)
        self._gizmo, screen = LimitGizmo(bone), Screen(context)
        self._field = self._gizmo.field(self.axis, self.is_max)
        self._before = self._angle = self._field.get()
        handle = self._gizmo.arc(self.axis, np.array([self._angle]))[0]
        self._pointer = Pointer(screen, handle.tolist(), screen.mouse(event))
        return self.begin(context, [CANCEL, PRECISE, (("EVENT_CTRL",), "Snap")])

    def respond(self, context: Context, event: Event) -> set[Any] | None:
        if is_release(event):
            return {"FINISHED"}
        if event.type == "MOUSEMOVE":
            self._pointer.move(self.screen.mouse(event), event.shift)
            angles = (self._angle + SEARCH).clip(min(-np.pi, self._before), max(np.pi, self._before))
            offsets = self.screen.pixels(self._gizmo.arc(self.axis, angles)) - self._pointer.pixel[:]
            self._angle = angles[np.nan_to_num(np.hypot(*offsets.T), nan=np.inf).argmin()]
            angle = SNAP * round(self._angle / SNAP) if event.ctrl else self._angle
            low, high = self._gizmo.ends(self.axis)
            self._field.set(max(angle, low) if self.is_max else min(angle, high))
            name = f"{'XYZ'[self.axis]} {'Max' if self.is_max else 'Min'}"
            context.area.header_text_set(f"{name}: {degrees(self._field.get()):.1f}°")
            context.area.tag_redraw()
        return None

    def abort(self, _context: Context) -> None:
        self._field.set(self._before)
