"""Makes the pictures of docs/physics.md: each scene before (grey) and after, at even steps of time.

python -m tools.physics_pictures [FOLDER]
"""

import os
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix
from PIL import Image, ImageDraw

import tether_ik
from benchmarks import physics_scenes as scenes
from benchmarks import physics_stage as stage
from tether_ik.demo import mannequin
from tether_ik.demo import picture as demo_picture

COLUMNS, SPACING, ROW = 15, 0.95, 2.35  # metres
WIDTH = 1300
SIDE_VIEW = Matrix.Rotation(np.radians(72), 4, "Z")


def add_row(picture, body, frames, height, grey):
    """Freezes the body, and the ball if there is one, on each frame."""
    for column, frame in enumerate(frames):
        bpy.context.scene.frame_set(int(frame))
        place = Matrix.Translation(((column - (COLUMNS - 1) / 2) * SPACING, 0, height)) @ SIDE_VIEW
        mesh = bpy.data.meshes.new_from_object(body.evaluated_get(bpy.context.evaluated_depsgraph_get()))
        if grey:
            mesh.materials[0] = mannequin.material("Before", (0.35, 0.36, 0.38))
        demo_picture._put(picture, mesh, place)


def render(rig, optimize, frames, path):
    """Two rows of the figure, before and after `optimize`."""
    body, picture = mannequin.add(bpy.context, rig), bpy.data.scenes.new("Picture")
    rig.tether.masses.source = "BONES"
    add_row(picture, body, frames, ROW, grey=True)
    optimize()
    add_row(picture, body, frames, 0, grey=False)
    demo_picture._light(picture)
    camera = bpy.data.cameras.new("Camera")
    camera.type, camera.ortho_scale = "ORTHO", (COLUMNS + 0.5) * SPACING
    picture.camera = demo_picture._put(
        picture, camera, Matrix.Translation((0, -20, ROW)) @ demo_picture._facing((0, -1, 0))
    )
    demo_picture._configure(picture, path)
    picture.render.film_transparent, picture.render.image_settings.color_mode = True, "RGBA"
    picture.cycles.use_denoising, picture.cycles.samples = False, 8
    picture.render.resolution_x, picture.render.resolution_y = WIDTH, round(WIDTH * 2.06 * ROW / camera.ortho_scale)
    bpy.ops.render.render(write_still=True, scene=picture.name)
    drawn = Image.open(path)
    white = Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn)
    for column, frame in enumerate(frames):
        ImageDraw.Draw(white).text((WIDTH * (column + 0.4) / (COLUMNS + 0.5), 2), str(frame), "black")
    white.convert("RGB").quantize(64).save(path, optimize=True)


def main():
    """Renders all five."""
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent.parent / "docs" / "images").resolve()
    tether_ik.register()
    for name, step in {"kick": 3, "throw": 4, "jump": 2.5, "landing": 2}.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        frames = 1 + (step * np.arange(COLUMNS)).astype(int)
        render(stage.keyed(scenes.KEYED[name]()), bpy.ops.tether.optimize_keys, frames, folder / f"physics-{name}.png")
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = stage.animated(scenes.floaty_jump()[0])
    render(rig, bpy.ops.tether.optimize_motion, 10 + 2 * np.arange(COLUMNS), folder / "physics-ballistic.png")
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown


if __name__ == "__main__":
    main()
