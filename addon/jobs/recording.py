"""Record Path: turns a mouse movement into a curve, and a goal that follows it with the same timing."""

from collections.abc import Sequence
from typing import Any, ClassVar

import bpy
from mathutils import Vector

from ..core import ikcore
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment, Curves
from ..scene.animation.source import remember_solve, without_solve
from ..scene.problem.adapters import adapter_for
from ..scene.rig.channels import Channels
from ..scene.viewport.screen import Grip
from .dragging import Drag
from .goals import add_goal

TOLERANCE = 0.006  # of the rig's size: a centimetre on a person, which smooths out hand tremor
FADE_SECONDS = 0.4  # the new goal's fade in and out
CATCH_UP_SECONDS = 0.025  # the solver's time budget on each new frame


class Recording:
    """A drag during playback, which records the mouse's position on each frame.

    Attributes:
        trail: The samples that the overlay draws.
        drag: The drag of the current frame.
        samples: The mouse's world position on each frame.
    """

    trail: ClassVar[dict[float, Vector]] = {}

    def __init__(self, context: Context, rig: Rig, grip: Grip) -> None:
        self._rig = rig
        self.end(context)
        self.drag = Drag(context, rig, grip, carry=False)
        self.samples: dict[float, Vector] = {context.scene.frame_current: self.drag.origin}

    def move(self, point: Vector, seconds: float) -> None:
        """Poses the rig as a preview, which does not change its source pose."""
        self.drag.move(point, seconds)
        remember_solve(self.drag.solver.channels, self.drag.solver.source, self.drag.solver.table)

    def next_frame(self, context: Context) -> bool:
        """Records a sample on the scene's frame. Returns False instead once playback has looped."""
        last, frame = self.drag, context.scene.frame_current
        if frame < max(self.samples):
            return False
        self.samples[frame] = last.point
        self.end(context)
        self.drag = Drag(context, self._rig, last.grip, carry=False)
        self.drag.set_chain(last.chain_length or last.longest, last.solver.solved.pose)
        self.move(last.point, CATCH_UP_SECONDS)
        return True

    def end(self, context: Context) -> None:
        """Removes the preview, and restores the source pose."""
        channels = Channels(self._rig)
        channels.write(without_solve(channels, channels.read(), context.scene.frame_current_final))


def add_path(context: Context, rig: Rig, grip: Grip, frames: Sequence[float], points: Sequence[Vector]) -> TetherGoal:
    """Adds a curve through `points`, and returns a new goal that reaches each point on its frame.

    The goal fades in before the first frame and out after the last. Other goals that position the same bone on those
    frames are turned off.
    """
    size = rig.tether.character.rest_size() * rig.matrix_world.median_scale
    stroke = ikcore.motion.strokes.fit(frames, [point[:] for point in points], TOLERANCE * size)
    first, last = round(frames[0]), round(frames[-1])
    for other in rig.tether.goals:
        overlaps = not other.use_frame_range or (other.frame_start < last and first < other.frame_end)
        if other.bone == grip.bone and adapter_for(other).holds_point and overlaps:
            other.enabled = False
    goal = add_goal(context, rig, grip.bone, _curve(context, f"{grip.bone} Path", stroke))
    fade = round(FADE_SECONDS * context.scene.render.fps / context.scene.render.fps_base)
    goal.head_tail, goal.timing, goal.use_frame_range = grip.head_tail, "PROGRESS", True
    goal.frame_start, goal.frame_end, goal.fade_in, goal.fade_out = first - fade, last + fade, fade, fade
    _key_progress(rig, goal, stroke)
    return goal


def _curve(context: Context, name: str, stroke: ikcore.motion.strokes.Stroke) -> bpy.types.Object:
    data: Any = bpy.data.curves.new(name, "CURVE")
    data.dimensions, data.resolution_u = "3D", 24
    knots = data.splines.new("BEZIER").bezier_points
    knots.add(len(stroke.points) - 1)
    for knot, *places in zip(knots, stroke.points, stroke.left_handles, stroke.right_handles, strict=True):
        knot.co, knot.handle_left, knot.handle_right = (place - stroke.points[0] for place in places)
        knot.handle_left_type = knot.handle_right_type = "ALIGNED"
    curve = bpy.data.objects.new(name, data)
    curve.location, curve.show_in_front = stroke.points[0], True
    context.scene.collection.objects.link(curve)
    return curve


def _key_progress(rig: Rig, goal: TetherGoal, stroke: ikcore.motion.strokes.Stroke) -> None:
    for frame, progress in zip(stroke.frames, stroke.progress, strict=True):
        goal.progress = progress
        goal.keyframe_insert("progress", frame=frame)
    curve: Any = Curves(Assignment.of(rig)).playing(goal.path_from_id("progress"), 0)
    keys = curve.keyframe_points
    for number, (key, slope) in enumerate(zip(keys, stroke.slopes, strict=False)):
        before, after = (keys[index].co.x - key.co.x for index in (max(number - 1, 0), min(number + 1, len(keys) - 1)))
        key.interpolation, key.handle_left_type, key.handle_right_type = "BEZIER", "FREE", "FREE"
        key.handle_left, key.handle_right = (key.co + Vector((1, slope)) * run / 3 for run in (before, after))
    curve.update()
