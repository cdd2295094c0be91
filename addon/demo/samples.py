"""The two figures with which the tutorials start."""

from typing import cast

from bpy.types import FCurve

from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment, Curves
from . import clip
from .builder import ACTOR, HERO
from .figure import add_figure

STEPS = 6
FRAMES = clip.START + (STEPS + 1) * clip.STEP
ACTOR_PLACE = (-1.5, 0, 0)
TRAVEL = 1.1  # the hips go this many times as far as the feet step, so the feet slide as in a poor capture


def add_samples(context: Context) -> Rig:
    """Adds Actor, who walks with sliding feet, and Hero, who stands still. Selects and returns Hero."""
    actor = add_figure(context, "Actor", ACTOR)
    clip.key_walk(actor, ACTOR, STEPS, FRAMES)
    actor.location, walk = ACTOR_PLACE, Assignment.of(actor)
    walk.action.name = "Walk"
    ahead = cast(FCurve, Curves(walk).playing('pose.bones["hips"].location', 2))
    for key in ahead.keyframe_points:
        key.co_ui.y *= TRAVEL
    hero = add_figure(context, "Hero", HERO)
    for obj in context.view_layer.objects:
        obj.select_set(obj == hero)
    return hero
