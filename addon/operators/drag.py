"""`tether.drag` and `tether.record_path`, which the Drag tool runs."""

from __future__ import annotations

import time
from math import acos, ceil
from typing import TYPE_CHECKING, Any, cast

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty
from mathutils import Euler, Quaternion, Vector

from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone, active_rig, select_bones
from .gesture import CANCEL, PRECISE, GestureOperator, Hint, is_release, show_hints

if TYPE_CHECKING:
    from ..jobs.dragging import Drag
    from ..jobs.recording import Recording
    from ..scene.viewport.screen import Pointer, Screen

AXES = ("EVENT_X", "EVENT_Y", "EVENT_Z")
HINTS = [CANCEL, (AXES, "Axis"), (("EVENT_SHIFT", *AXES), "Plane"), PRECISE, (("MOUSE_MMB",), "Wheel: Chain")]
TURN_HINT: Hint = (("EVENT_R",), "Turn / Move")
WAITING_HINTS: list[Hint] = [(("MOUSE_LMB_DRAG",), "Drag a joint, or draw beside the rig for the active bone"), CANCEL]
CHAIN_KEYS = {"WHEELUPMOUSE": 1, "PAGE_UP": 1, "WHEELDOWNMOUSE": -1, "PAGE_DOWN": -1}
MOVE_SECONDS = 0.002  # the solver's time budget on each mouse move
IDLE_SECONDS = 0.01  # and on each timer tick while the mouse is still, to finish what is left
FINISH_SECONDS = 0.25  # and of each solve when the mouse is released
EXPLAIN_AFTER = 12  # timer ticks without a mouse move, before the header explains a miss
SCRIPTED_STEP = 0.02  # of the rig's size: a script's drag goes in steps, as the mouse would
SCRIPTED_TURN = 0.1  # and in radians


class TETHER_OT_drag(GestureOperator):
    """Drag a joint, and the body follows while the pins hold. Ctrl or R turns it. Click a joint to pin or unpin it."""

    bl_idname = "tether.drag"
    bl_label = "Drag Joint"

    bone: StringProperty(name="Bone", description="The bone to drag", options={"SKIP_SAVE"})
    head_tail: FloatProperty(
        name="Head/Tail", description="The point to drag, from 0 at the head to 1", min=0, max=1, options={"SKIP_SAVE"}
    )
    translation: FloatVectorProperty(
        name="Move", description="How far to drag it, in the world", subtype="TRANSLATION", options={"SKIP_SAVE"}
    )
    rotation: FloatVectorProperty(
        name="Turn",
        description="How far to turn the bone, about the world's axes",
        subtype="EULER",
        options={"SKIP_SAVE"},
    )
    chain_length: IntProperty(
        name="Chain",
        description="How many bones may turn; 0 is all, or for a finger that finger",
        min=0,
        options={"SKIP_SAVE"},
    )

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.dragging import Drag
        from ..scene.viewport.screen import Grip

        drag, translation = Drag(context, rig, Grip(self.bone, self.head_tail)), Vector(self.translation)
        drag.set_chain(self.chain_length)
        steps = ceil(min(translation.length / (SCRIPTED_STEP * (rig.dimensions.length or 1)), 50))
        rotation = Euler(self.rotation).to_quaternion()
        turns = ceil(2 * acos(min(abs(rotation.w), 1)) / SCRIPTED_TURN)
        try:
            for step in range(1, steps + 1):
                drag.move(drag.origin + translation * step / steps)
            for step in range(1, turns + 1):
                drag.turn(Quaternion().slerp(rotation, step / turns))
        except BaseException:
            drag.cancel()
            raise
        drag.finish(context)

    def invoke(self, context: Context, event: bpy.types.Event) -> set[Any]:
        from ..scene.viewport.screen import Dial, Pointer, Screen

        if self.bone or not _in_view(context):
            return self.execute(context)
        screen, rig = Screen(context), active_rig(context)
        self._press = screen.mouse(event)
        grip = screen.pick(rig, self._press)
        if grip is None or context.screen.is_animation_playing:  # during playback, Record Path handles the press
            return {"PASS_THROUGH"}
        self._grip, self._pointer = grip, Pointer(screen, grip.place(rig), self._press)
        self._drag: Drag | None = None
        self._dial = Dial(screen, grip.place(rig), self._press, Quaternion()) if event.ctrl else None
        self._ticks = 0  # since the mouse last moved
        return self.begin(context, [*HINTS, TURN_HINT])

    def respond(self, context: Context, event: bpy.types.Event) -> set[Any] | None:
        from ..jobs.dragging import Drag

        if self._drag is None:
            if is_release(event):
                return self._click(context)
            travel = (Vector(self.screen.mouse(event)) - Vector(self._press)).length
            if travel <= context.preferences.inputs.drag_threshold_mouse * self.screen.scale:
                return None
            self._drag = Drag.shown = Drag(context, active_rig(context), self._grip)
            self.cleanup.callback(setattr, Drag, "shown", None)
        drag = self._drag
        if is_release(event):
            drag.finish(context, FINISH_SECONDS)
            select_bones(drag.rig, [self._grip.bone])
            return {"FINISHED"}
        if (event.type, event.value) == ("R", "PRESS") and not event.is_repeat:
            self._switch(drag, self.screen.mouse(event))
            _update_header(context, self._dial or self._pointer, drag)
        elif _apply_input(self.screen, self._dial or self._pointer, drag, event):
            if self._dial:
                drag.turn(self._dial.rotation, MOVE_SECONDS)
            else:
                drag.move(self._pointer.point, MOVE_SECONDS)
            drag.settled, self._ticks = False, 0
            _update_header(context, self._dial or self._pointer, drag)
        elif event.type == "TIMER":
            self._on_idle(context, drag)
        return None

    def abort(self, _context: Context) -> None:
        if self._drag:
            self._drag.cancel()

    def _switch(self, drag: Drag, mouse: tuple[float, float]) -> None:
        """Goes from moving to turning, or back. The other keeps what it has reached."""
        from ..scene.viewport.screen import Dial, Pointer

        self._pointer = Pointer(self.screen, drag.point, mouse)
        self._dial = None if self._dial else Dial(self.screen, drag.point, mouse, drag.rotation)

    def _click(self, context: Context) -> set[Any]:
        from ..jobs.pins import toggle_pin

        rig, bone = active_rig(context), self._grip.bone
        if self._grip.is_joint:
            self.report({"INFO"}, f'{"Pinned" if toggle_pin(context, rig, self._grip) else "Unpinned"} "{bone}"')
        select_bones(rig, [bone])
        return {"FINISHED"}

    def _on_idle(self, context: Context, drag: Drag) -> None:
        self._ticks += 1
        if self._ticks == EXPLAIN_AFTER:
            drag.settled = True
            _update_header(context, self._dial or self._pointer, drag, drag.reason())
        elif not drag.settled:
            drag.move(drag.point, IDLE_SECONDS)


class TETHER_OT_record_path(GestureOperator):
    """Drag a joint while the timeline plays, or draw a stroke for the active bone, and get a curve with that timing."""

    bl_idname = "tether.record_path"
    bl_label = "Record Path"

    wait_for_input: BoolProperty(
        name="Wait for Input",
        description="Wait for the next press. When off, record at once, and only if the timeline is playing",
        default=True,
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def act(self, _context: Context, _rig: Rig) -> None:
        from ..errors import SceneError

        raise SceneError("Record Path follows the mouse. Start it from a 3D view.")

    def invoke(self, context: Context, event: bpy.types.Event) -> set[Any]:
        from ..scene.viewport.screen import Screen

        if not _in_view(context):
            return self.execute(context)
        if not self.wait_for_input:
            screen = Screen(context)
            if not (context.screen.is_animation_playing and screen.pick(active_rig(context), screen.mouse(event))):
                return {"PASS_THROUGH"}
        self._recording: Recording | None = None
        self._samples: dict[float, Vector] = {}
        self._ended = False
        status = self.begin(context, WAITING_HINTS)
        context.window.cursor_modal_set("PAINT_BRUSH")
        self.cleanup.callback(context.window.cursor_modal_restore)
        return status if self.wait_for_input else self.modal(context, event)

    def respond(self, context: Context, event: bpy.types.Event) -> set[Any] | None:
        if not self._samples:
            if (event.type, event.value) == ("LEFTMOUSE", "PRESS"):
                self._start(context, event)
        elif is_release(event) or self._ended:
            return self._finish(context)
        elif self._recording is None:
            self._draw(context, event)
        elif _apply_input(self.screen, self._pointer, self._recording.drag, event):
            self._recording.move(self._pointer.point, MOVE_SECONDS)
            _update_header(context, self._pointer, self._recording.drag)
        return None

    def abort(self, context: Context) -> None:
        if self._recording:
            self._recording.end(context)

    def _start(self, context: Context, event: bpy.types.Event) -> None:
        from ..errors import SceneError
        from ..jobs.recording import Recording
        from ..scene.viewport.screen import Grip, Pointer

        rig, mouse = active_rig(context), self.screen.mouse(event)
        grip, self._started = self.screen.pick(rig, mouse), time.monotonic()
        if grip:
            self._grip, self._recording = grip, Recording(context, rig, grip)
            self._pointer = Pointer(self.screen, self._recording.drag.origin, mouse)
            self._samples = self._recording.samples
            self._play(context, self._recording)
        elif bone := active_bone(rig):
            self._grip, self._first = Grip(bone.name), context.scene.frame_current
            self._samples = {self._first: self.screen.beside(mouse, self._grip.place(rig))}
        else:
            raise SceneError("There is no active bone to draw a path for. Select one, or start on a joint.")
        Recording.trail = self._samples
        self.cleanup.callback(setattr, Recording, "trail", {})

    def _play(self, context: Context, recording: Recording) -> None:
        from ..jobs.dragging import Drag

        def on_frame(*_: object) -> None:
            if not self._ended:
                self._ended = True  # and stays so if this fails
                self._ended = not recording.next_frame(cast(Context, bpy.context))
                Drag.shown = recording.drag

        if not context.screen.is_animation_playing:
            bpy.ops.screen.animation_play()
            self.cleanup.callback(bpy.ops.screen.animation_cancel, restore_frame=False)
        bpy.app.handlers.frame_change_post.append(on_frame)
        self.cleanup.callback(bpy.app.handlers.frame_change_post.remove, on_frame)
        self.cleanup.callback(setattr, Drag, "shown", None)
        show_hints(context, HINTS)

    def _draw(self, context: Context, event: bpy.types.Event) -> None:
        """A stroke takes as long on the timeline as it took to draw."""
        if event.type == "MOUSEMOVE":
            frames = (time.monotonic() - self._started) * context.scene.render.fps / context.scene.render.fps_base
            point = self.screen.beside(self.screen.mouse(event), self._samples[self._first])
            self._samples[self._first + max(1, round(frames))] = point
            context.area.tag_redraw()

    def _finish(self, context: Context) -> set[Any]:
        from ..jobs.recording import add_path

        self.abort(context)
        goal = add_path(context, active_rig(context), self._grip, list(self._samples), list(self._samples.values()))
        self.report({"INFO"}, f'Recorded "{cast(bpy.types.Object, goal.target).name}". Turn on Live to see it, or Bake')
        return {"FINISHED"}


def _in_view(context: Context) -> bool:
    return not bpy.app.background and context.area is not None and context.area.type == "VIEW_3D"


def _apply_input(screen: Screen, pointer: Pointer, drag: Drag, event: bpy.types.Event) -> bool:
    """Applies a mouse move or one of the keys, and returns whether the event was either."""
    if event.type == "MOUSEMOVE":
        pointer.move(screen.mouse(event), event.shift)
    elif event.value == "PRESS" and event.type in ("X", "Y", "Z") and not event.is_repeat:
        pointer.lock(event.type, event.shift)
    elif event.value == "PRESS" and event.type in CHAIN_KEYS:
        drag.set_chain(max(1, (drag.chain_length or drag.longest) + CHAIN_KEYS[event.type]))
    else:
        return False
    return True


def _update_header(context: Context, pointer: Pointer, drag: Drag, reason: str = "") -> None:
    parts = (drag.grip.bone, f"Chain: {drag.chain_length or 'All'}", pointer.status, reason)
    context.area.header_text_set("    ".join(filter(None, parts)))
    context.area.tag_redraw()
