"""Makes the pictures of docs/physics.md: each scene before (grey) and after, at even steps of time.

python -m tools.physics_pictures [FOLDER]
"""

import os
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector
from PIL import Image, ImageDraw

import tether_ik
from benchmarks import physics_plays as plays
from benchmarks import physics_scenes as scenes
from benchmarks import physics_stage as stage
from tools import mannequin
from tools.sheets import Sheet

COLUMNS, SPACING, ROW = 15, 0.95, 2.35  # metres
WIDTH = 1300
SIDE_VIEW = Matrix.Rotation(np.radians(72), 4, "Z")


def _add_object(stage: bpy.types.Scene, data: bpy.types.ID, matrix: Matrix) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    obj.matrix_world = matrix
    stage.collection.objects.link(obj)
    return obj


def _facing(direction: tuple[float, float, float]) -> Matrix:
    """The rotation of a camera or light that stands in this direction from what it looks at."""
    return Vector(direction).to_track_quat("Z", "Y").to_matrix().to_4x4()


def _light(stage) -> None:
    sun = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.2, np.radians(25)
    _add_object(stage, sun, _facing((-0.5, -0.7, 1)))
    stage.world = bpy.data.worlds.new("Sky")
    if bpy.app.version < (5, 0):
        stage.world.use_nodes = True
    sky = next(node for node in stage.world.node_tree.nodes if node.type == "BACKGROUND")
    sky.inputs["Color"].default_value = (0.55, 0.57, 0.62, 1)


def _configure(stage, path: Path) -> None:
    """Sets the scene's render options."""
    settings = stage.render
    settings.engine, settings.filepath, settings.dither_intensity = "CYCLES", str(path), 0
    settings.image_settings.color_mode, settings.image_settings.compression = "RGB", 60
    settings.use_stamp_filename = False
    stage.view_settings.view_transform = "Standard"
    stage.cycles.max_bounces = 1


def add_row(picture, body, frames, height, grey):
    """Freezes the body, and the ball if there is one, on each frame."""
    for column, frame in enumerate(frames):
        bpy.context.scene.frame_set(int(frame))
        place = Matrix.Translation(((column - (COLUMNS - 1) / 2) * SPACING, 0, height)) @ SIDE_VIEW
        mesh = bpy.data.meshes.new_from_object(body.evaluated_get(bpy.context.evaluated_depsgraph_get()))
        if grey:
            mesh.materials[0] = mannequin.material("Before", (0.35, 0.36, 0.38))
        _add_object(picture, mesh, place)


def render(rig, optimize, frames, path):
    """Two rows of the figure, before and after `optimize`."""
    body, picture = mannequin.add(bpy.context, rig), bpy.data.scenes.new("Picture")
    rig.tether.masses.source = "BONES"
    add_row(picture, body, frames, ROW, grey=True)
    optimize()
    add_row(picture, body, frames, 0, grey=False)
    _light(picture)
    camera = bpy.data.cameras.new("Camera")
    camera.type, camera.ortho_scale = "ORTHO", (COLUMNS + 0.5) * SPACING
    picture.camera = _add_object(picture, camera, Matrix.Translation((0, -20, ROW)) @ _facing((0, -1, 0)))
    _configure(picture, path)
    picture.render.film_transparent, picture.render.image_settings.color_mode = True, "RGBA"
    picture.cycles.use_denoising, picture.cycles.samples = False, 8
    picture.render.resolution_x, picture.render.resolution_y = WIDTH, round(WIDTH * 2.06 * ROW / camera.ortho_scale)
    bpy.ops.render.render(write_still=True, scene=picture.name)
    drawn = Image.open(path)
    white = Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn)
    for column, frame in enumerate(frames):
        ImageDraw.Draw(white).text((WIDTH * (column + 0.4) / (COLUMNS + 0.5), 2), str(frame), "black")
    white.convert("RGB").quantize(64).save(path, optimize=True)


def render_plays(folder):
    """Contact sheets of the walk, run and kick, and of the give-and-go."""
    bpy.ops.wm.read_homefile(use_empty=True)
    rig, sheet = plays.footballer(), Sheet(("right",), size=162, columns=8)
    list(plays.walk_run_kick(rig))
    mannequin.add(bpy.context, rig)
    for frame in (1, 11, 17, 21, 26, 31, 36, 40, 44, 47, 50, 53, 56, 60, 65, 80):
        bpy.context.scene.frame_set(frame)
        sheet.add(str(frame), rig, centre=(0, rig.pose.bones[0].head.y, 0.9), width=2.1)
    sheet.save(folder / "physics-walk-run-kick.png")

    bpy.ops.wm.read_homefile(use_empty=True)
    passer, wing, ball = plays.players()
    list(plays.give_and_go(passer, wing, ball))
    mannequin.add(bpy.context, passer)
    extras, sheet = [mannequin.add(bpy.context, wing)], Sheet([(-1, 0.25, 0.15)], size=260, columns=5)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.12)
    bpy.context.object.parent = ball
    extras.append(bpy.context.object)
    bpy.ops.mesh.primitive_torus_add(location=plays.BASKET, major_radius=0.23, minor_radius=0.02)
    frames, view = (8, 15, 22, 29, 45, 52, 59, 70, 79, 101), {"centre": (-0.7, -1.9, 1.7), "width": 5.2}
    sheet.add_frames(passer, frames, extras=[*extras, bpy.context.object], **view)
    sheet.save(folder / "physics-give-and-go.png")
    for name in ("walk-run-kick", "give-and-go"):
        Image.open(folder / f"physics-{name}.png").quantize(64).save(folder / f"physics-{name}.png", optimize=True)


def main():
    """Renders all seven."""
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "images").resolve()
    tether_ik.register()
    for name, step in {"kick": 3, "throw": 4, "jump": 2.5, "landing": 2}.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        frames = 1 + (step * np.arange(COLUMNS)).astype(int)
        render(stage.keyed(scenes.KEYED[name]()), bpy.ops.tether.optimize_keys, frames, folder / f"physics-{name}.png")
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = stage.animated(scenes.floaty_jump()[0])
    render(rig, bpy.ops.tether.optimize_motion, 10 + 2 * np.arange(COLUMNS), folder / "physics-ballistic.png")
    render_plays(folder)
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown


if __name__ == "__main__":
    main()
