"""Live mode: rigs are solved again whenever their targets, their settings or the frame change.

It is not saved in the file. Its handlers are registered only while some rig is live.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, cast

import bpy

from ..core import ikcore
from ..properties.types import Context, Rig
from .preview import Preview

IDLE_SECONDS = 0.15  # how long after the last change the user counts as idle
LIVE_OPERATORS = {"TETHER_OT_drag_limit"}  # all of Tether's other modal operators pose the rig themselves


@dataclass
class _State:
    previews: dict[int, Preview] = field(default_factory=dict)  # by `session_uid`, which survives undo and renaming
    busy: bool = False
    rendering: bool = False


_state = _State()


def preview_of(rig: Rig) -> Preview | None:
    """The rig's live preview, or None if it is not live."""
    return _state.previews.get(rig.session_uid)


def start(rig: Rig) -> None:
    """Makes a rig live, and solves it."""
    with paused():
        _state.previews[rig.session_uid] = Preview(rig)
        for handlers, handler in _handlers():
            if handler not in handlers:
                handlers.append(handler)


def stop(rig: Rig | None = None) -> None:
    """Ends live mode for a rig, or for all. The pose stays, as after a Solve."""
    for uid in [rig.session_uid] if rig else list(_state.previews):
        _state.previews.pop(uid, None)
    if not _state.previews:
        _state.rendering = False
        for handlers, handler in _handlers():
            if handler in handlers:
                handlers.remove(handler)
        if bpy.app.timers.is_registered(_on_timer):
            bpy.app.timers.unregister(_on_timer)


@contextmanager
def paused() -> Iterator[None]:
    """Suspends live solving inside the block, and solves the live rigs after it."""
    try:
        with _working():
            yield
    finally:
        _for_live_rigs(Preview.solve)


def on_idle() -> None:
    """Does the slower work that waits until the user is idle. See `Preview.on_idle`."""
    context = cast(Context, bpy.context)
    context.view_layer.update()  # handle pending changes now, since the handlers ignore those made while we work
    with suppress(ikcore.TetherError):  # the next solve reports it
        _for_live_rigs(Preview.on_idle, schedule_idle=False)
    _store_new_keys(context)
    ikcore.kernels.catch_up()


def _store_new_keys(context: Context) -> None:
    """Blender made the move's undo step before the keys came, so a redo would lose them. Makes that step again."""
    keyed = [preview for preview in _state.previews.values() if preview.has_new_keys]
    for preview in keyed:
        preview.has_new_keys = False
    manager, tether = context.window_manager, cast(Any, bpy.ops).tether
    if keyed and not bpy.app.background and context.mode in ("OBJECT", "POSE"):  # Edit Mode's steps hold no keys
        has_turned = bool(manager.operators) and manager.operators[-1].bl_idname == "TRANSFORM_OT_rotate"
        with _working(), cast(Any, context).temp_override(window=manager.windows[0]):
            (tether.store_turn if has_turned else tether.store_move)("EXEC_DEFAULT", True)


@contextmanager
def _working() -> Iterator[None]:
    before, _state.busy = _state.busy, True
    try:
        yield
    finally:
        _state.busy = before


def _for_live_rigs(work: Callable[[Preview, Context, Rig], bool | None], schedule_idle: bool = True) -> None:
    """Calls `work` on each live rig, unless Blender is busy. `work` returns False if it had nothing to do."""
    if not _state.previews or _state.busy or _is_rendering():
        return
    if _is_tether_modal():
        _schedule_idle()
        return
    context = cast(Context, bpy.context)
    with _working():
        done = [work(preview, context, rig) for preview, rig in _live_rigs(context)]
        if any(each is not False for each in done):
            context.view_layer.update()  # while busy, so that our own writes trigger no new solve
            if schedule_idle:
                _schedule_idle()


def _live_rigs(context: Context) -> Iterator[tuple[Preview, Rig]]:
    for rig in [cast(Rig, obj) for obj in context.scene.objects if obj.session_uid in _state.previews]:
        preview, bake = _state.previews[rig.session_uid], rig.tether.baking.bake_record
        if bake and bake != preview.bake:  # the preview would hide the new bake
            del _state.previews[rig.session_uid]
            _schedule_idle()
        else:
            yield preview, rig


def _schedule_idle() -> None:
    if bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.unregister(_on_timer)
    bpy.app.timers.register(_on_timer, first_interval=IDLE_SECONDS)


def _modal_operators() -> list[str]:
    manager = cast(Context, bpy.context).window_manager
    return [operator.bl_idname for window in manager.windows for operator in window.modal_operators if operator]


def _is_tether_modal() -> bool:
    return any(name.startswith("TETHER_OT") and name not in LIVE_OPERATORS for name in _modal_operators())


def _is_transforming() -> bool:
    return any(name.startswith("TRANSFORM_OT") for name in _modal_operators())


def _is_rendering() -> bool:
    app: Any = bpy.app
    return _state.rendering or app.is_job_running("RENDER")


def _is_viewport(depsgraph: bpy.types.Depsgraph) -> bool:
    """Renders and exports evaluate the scene on their own, maybe in another thread."""
    return not _state.rendering and depsgraph.mode == "VIEWPORT" and depsgraph.view_layer == bpy.context.view_layer


def _on_change(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if not _state.busy and _is_viewport(depsgraph):
        updates = (update for update in depsgraph.updates if update.is_updated_transform or update.is_updated_geometry)
        changed = {update.id.original.session_uid for update in updates if update.id and update.id.original}
        _for_live_rigs(lambda preview, context, rig: preview.on_change(context, rig, changed, _is_transforming()))


def _on_frame(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if _is_viewport(depsgraph):
        _for_live_rigs(Preview.solve)


def _on_timer() -> float | None:
    if _is_transforming() or _is_rendering() or _is_tether_modal():
        return IDLE_SECONDS
    on_idle()
    if not _state.previews.keys() & {obj.session_uid for obj in bpy.data.objects}:
        stop()  # in a timer, since removing a handler from within one makes Blender skip the next
    return None


def _on_undo(*_: object) -> None:
    for preview in _state.previews.values():
        preview.on_undo()
    _schedule_idle()


def _on_load(*_: object) -> None:
    _state.previews.clear()  # Blender drops the handlers


def _on_render_start(*_: object) -> None:
    _state.rendering = True


def _on_render_end(*_: object) -> None:
    _state.rendering = False


def _handlers() -> list[tuple[Any, Any]]:
    handlers = bpy.app.handlers
    return [
        (handlers.depsgraph_update_post, _on_change),
        (handlers.frame_change_post, _on_frame),
        (handlers.undo_pre, _on_undo),
        (handlers.redo_pre, _on_undo),
        (handlers.load_pre, _on_load),
        (handlers.render_init, _on_render_start),
        (handlers.render_complete, _on_render_end),
        (handlers.render_cancel, _on_render_end),
    ]
