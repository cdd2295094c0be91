"""The demo: a clip is retargeted onto a shorter figure, who walks a curve, climbs stairs and picks up a bottle."""

from typing import Any

import bpy
from bpy.types import Object
from mathutils import Vector

from ..jobs.bake import bake
from ..jobs.grasp import grasp
from ..jobs.look_at import look_at
from ..jobs.report import Report
from ..jobs.retarget import retarget
from ..jobs.root_motion import root_motion
from ..progress import run
from ..properties.types import Context, Rig
from . import clip
from .figure import Build, add_figure
from .meshes import Ring, Shapes, material

RATE, STEPS, FRAMES = 20, 12, 194
ARRIVES = clip.START + STEPS * clip.STEP
TAKES = ARRIVES + 6
VIEW = Vector((0.3, -1, 0.42))  # from the scene to the viewer

GREYS = (0.62, 0.62, 0.64), (0.5, 0.51, 0.55), (0.4, 0.41, 0.45), (0.2, 0.2, 0.23)
COLOURS = (0.9, 0.55, 0.36), (0.9, 0.2, 0.04), (0.04, 0.13, 0.32), (0.07, 0.035, 0.02)
ACTOR = Build(
    leg=0.86, trunk=0.54, arm=0.56, hand=0.18, foot=0.26, head=0.105, chest=0.15, limb=0.044, droop=0, colours=GREYS
)
HERO = Build(
    leg=0.62, trunk=0.46, arm=0.46, hand=0.18, foot=0.24, head=0.17, chest=0.18, limb=0.055, droop=0.7, colours=COLOURS
)

RISERS, RISE, TREAD = 4, 0.13, 0.29  # the stairs start at the origin, and climb along +X
TOP = RISERS * RISE
PATH = [(-1.95, 1.05, 0), (-1.55, 0.2, 0), (-0.45, -0.02, 0), (0.95, 0.1, TOP), (1.5, -0.02, TOP)]
BOTTLE = Vector((1.88, -0.4, TOP + 0.92))


def build(context: Context) -> tuple[Rig, Report]:
    """Adds everything to an empty scene, and runs the jobs in the order in which a user would.

    Returns:
        The figure that walks, and the report of its last bake.
    """
    scene = context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = RATE, 1, FRAMES
    actor = add_figure(context, "Actor", ACTOR)
    clip.key_walk(actor, ACTOR, STEPS, FRAMES)
    hero, bottle = add_figure(context, "Hero", HERO), _add_bottle(context)
    run(retarget(context, hero, actor))

    travel = hero.tether.travel
    hero.tether.ground.floor, travel.path, travel.fit = _add_ground(context), _add_path(context), True
    run(bake(context, hero))
    look_at(context, hero, bottle, (ARRIVES - 3 * clip.STEP, FRAMES))
    scene.frame_set(TAKES)
    grip = run(grasp(context, hero, "hand.R", bottle, (TAKES, FRAMES)))
    assert grip.report is not None
    grip.report.warnings.extend(grip.warnings)

    run(root_motion(context, actor, "IN_PLACE"))  # so that it stays in view
    actor.location, actor.rotation_euler.z = (-2.75, -0.35, 0), 1.1
    scene.frame_set(1)
    _face_the_viewports()
    return hero, grip.report


def _add_ground(context: Context) -> Object:
    ground, stand = Shapes(), Shapes()
    ground.box((-3.35, -0.95, -0.12), (2.35, 1.4, 0), (0.72, 0.74, 0.7))
    for step in range(RISERS):
        ground.box((step * TREAD, -0.75, step * RISE), (2.2, 0.7, (step + 1) * RISE), (0.36, 0.56, 0.58))
    for radius, low, high in (
        (0.13, TOP, TOP + 0.03),
        (0.025, TOP, BOTTLE.z - 0.13),
        (0.075, BOTTLE.z - 0.13, BOTTLE.z - 0.1),
    ):
        rings = [Ring(Vector((BOTTLE.x, BOTTLE.y, z)), radius, radius, (0.42, 0.24, 0.1)) for z in (low, high)]
        stand.tube(rings, caps=0, sides=24)
    stand.link(context, "Stand")
    return ground.link(context, "Ground")


def _add_path(context: Context) -> Object:
    curve = bpy.data.curves.new("Path", "CURVE")
    curve.dimensions, curve.resolution_u, curve.bevel_depth = "3D", 24, 0.012
    curve.materials.append(material("Path", (0.95, 0.45, 0.05)))
    points = curve.splines.new("BEZIER").bezier_points
    points.add(len(PATH) - 1)
    for point, place in zip(points, PATH, strict=True):
        point.co = place
        point.handle_left_type = point.handle_right_type = "AUTO"
    for point in points:  # level, or the curve would dip into the ground
        point.handle_left_type = point.handle_right_type = "FREE"
        point.handle_left.z = point.handle_right.z = point.co.z
    path = bpy.data.objects.new("Path", curve)
    context.collection.objects.link(path)
    return path


def _add_bottle(context: Context) -> Object:
    """The bottle is keyed like any prop: it stands, and is then raised. Grasp makes the hand follow it."""
    shapes, glass, cork = Shapes(), (0.02, 0.45, 0.16), (0.9, 0.6, 0.1)
    profile = (
        (-0.1, 0.036, glass),
        (0.07, 0.036, glass),
        (0.115, 0.015, glass),
        (0.16, 0.015, cork),
        (0.185, 0.017, cork),
    )
    shapes.tube([Ring(Vector((0, 0, z)), radius, radius, colour) for z, radius, colour in profile], caps=0)
    bottle = shapes.link(context, "Bottle")
    keys = [
        (4, (0, 0, 0), (0, 0, 0)),
        (16, (-0.02, 0.05, 0.2), (-0.1, -0.2, 0.15)),
        (25, (-0.02, 0.05, 0.19), (0.2, -0.25, 0.15)),
        (36, (-0.03, 0, 0.46), (-0.2, -0.4, 0)),
    ]
    for delay, shift, turn in keys:
        bottle.location, bottle.rotation_euler = BOTTLE + Vector(shift), turn
        for channel in ("location", "rotation_euler"):
            bottle.keyframe_insert(channel, frame=TAKES + delay)
    return bottle


def _face_the_viewports() -> None:
    """Points every 3D view at the scene, so that the saved file opens on it."""
    screens: Any = bpy.data.screens
    for space in (area.spaces.active for screen in screens for area in screen.areas if area.type == "VIEW_3D"):
        view = space.region_3d
        view.view_location, view.view_distance, view.view_rotation = (-0.6, 0, 0.9), 8, VIEW.to_track_quat("Z", "Y")
