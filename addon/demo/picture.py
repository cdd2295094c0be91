"""Renders the demo's picture: several poses of the baked motion side by side."""

from math import radians
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..errors import SceneError
from ..properties.types import Context, Rig
from .mannequin import material

POSES = 5
SPACING = 1.35  # metres between the figures
SIZE = (1120, 440)
TURN = Matrix.Rotation(radians(32), 4, "Z")  # a three-quarter view shows both the reach and the squat


def render(context: Context, rig: Rig, path: Path) -> None:
    """Renders a PNG in a scene of its own. Cycles on the CPU needs no display and no graphics driver."""
    scene = context.scene
    stage = bpy.data.scenes.new("Picture")
    pins = [goal.target for goal in rig.tether.goals if goal.pin and goal.target]
    shown = [obj for obj in scene.objects if obj.type in {"MESH", "CURVE"}]
    marker = _disc("Pin", 0.13, (0.02, 0.25, 0.9))
    for column, frame in enumerate(np.linspace(scene.frame_start, scene.frame_end, POSES, endpoint=False)):
        scene.frame_set(round(frame))
        place = Matrix.Translation(((column - (POSES - 1) / 2) * SPACING, 0, 0)) @ TURN
        for obj in shown:
            frozen = bpy.data.meshes.new_from_object(obj.evaluated_get(context.evaluated_depsgraph_get()))
            _add_object(stage, frozen, place @ obj.matrix_world)
        for pin in pins:
            _add_object(stage, marker, place @ Matrix.Translation((pin.location.x, pin.location.y - 0.07, 0.001)))
    _add_object(stage, _disc("Floor", 200, (0.8, 0.8, 0.8)), Matrix())
    _light(stage)
    _aim_camera(stage)
    _configure(stage, path)
    try:
        bpy.ops.render.render(write_still=True, scene=stage.name)
    except RuntimeError as error:
        raise SceneError(f"The picture could not be rendered. {error}") from error


def _add_object(stage: bpy.types.Scene, data: bpy.types.ID, matrix: Matrix) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    obj.matrix_world = matrix
    stage.collection.objects.link(obj)
    return obj


def _disc(name: str, radius: float, colour: tuple[float, float, float]) -> bpy.types.Mesh:
    data, mesh = bpy.data.meshes.new(name), bmesh.new()
    bmesh.ops.create_circle(mesh, cap_ends=True, segments=48, radius=radius)
    mesh.to_mesh(data)
    mesh.free()
    data.materials.append(material(name, colour))
    return data


def _facing(direction: tuple[float, float, float]) -> Matrix:
    """The rotation of a camera or light that stands in this direction from what it looks at."""
    return Vector(direction).to_track_quat("Z", "Y").to_matrix().to_4x4()


def _light(stage: Any) -> None:
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.2, radians(25)
    _add_object(stage, sun, _facing((-0.5, -0.7, 1)))
    stage.world = bpy.data.worlds.new("Sky")
    if bpy.app.version < (5, 0):
        stage.world.use_nodes = True
    sky = next(node for node in stage.world.node_tree.nodes if node.type == "BACKGROUND")
    sky.inputs["Color"].default_value = (0.55, 0.57, 0.62, 1)


def _aim_camera(stage: bpy.types.Scene) -> None:
    camera = bpy.data.cameras.new("Camera")
    camera.type, camera.ortho_scale = "ORTHO", POSES * SPACING
    back = Matrix.Translation((0, 0, 20))
    stage.camera = _add_object(stage, camera, Matrix.Translation((0, 0, 1.03)) @ _facing((0, -1, 0.25)) @ back)


def _configure(stage: Any, path: Path) -> None:
    """Sets the scene's render options. Blender's type stubs lack those of Cycles."""
    import _cycles  # type: ignore[import-not-found]

    settings = stage.render
    settings.engine, settings.filepath, settings.dither_intensity = "CYCLES", str(path), 0
    settings.resolution_x, settings.resolution_y = SIZE
    settings.image_settings.color_mode, settings.image_settings.compression = "RGB", 60
    settings.use_stamp_filename = False
    stage.view_settings.view_transform = "Standard"
    stage.cycles.use_denoising = _cycles.with_openimagedenoise  # some Linux distributions build without it
    stage.cycles.denoising_prefilter, stage.cycles.denoising_quality = "NONE", "FAST"
    stage.cycles.samples, stage.cycles.max_bounces = 8 if stage.cycles.use_denoising else 24, 1
