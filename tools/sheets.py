"""Contact sheets of skinned characters, rendered with Workbench.

    sheet = Sheet(views=("front", "side"))
    sheet.add("squat", rig)            # the pose as it is now; `extras=[...]` shows other meshes too
    sheet.add_frames(rig, range(1, 60, 10))
    sheet.save("poses.png")

From the command line, for the frames of a file: python tools/sheets.py FILE.blend OUT.png [--frames 1 10 20]
"""

import argparse
import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector
from PIL import Image, ImageDraw

# Where the camera stands, for a character that faces -Y.
VIEWS = {
    "front": (0, -1, 0.1),
    "side": (1, 0, 0.1),
    "right": (-1, 0, 0.1),
    "back": (0, 1, 0.1),
    "quarter": (0.7, -1, 0.35),
    "top": (0, -0.01, 1),
}
SKIN, EXTRA, FLOOR = (0.85, 0.68, 0.52, 1), (0.35, 0.55, 0.85, 1), (0.55, 0.57, 0.6, 1)


class Sheet:
    """Labelled pictures in a grid. Each is rendered as it is added, so the scene may change or be replaced after it.

    Args:
        views: Names from `VIEWS`, or directions from the subject to the camera. Each pose is shown from all of them.
        size: The side of one picture, in pixels.
        columns: Pictures in a row.
    """

    def __init__(self, views=("quarter",), size=260, columns=6):
        self.views, self.size, self.columns, self.pictures = views, size, columns, []

    def add(self, label, rig, extras=(), floor=0.0, centre=None, width=None):
        """Renders the meshes that a rig moves, as they are now.

        Args:
            label: Written in the corner.
            rig: An armature object.
            extras: Other mesh objects, which are shown in blue.
            floor: The height of a floor, or None for none.
            centre: The world point to look at. By default the middle of the skin.
            width: How much of the world the picture spans. By default enough for the skin.
        """
        meshes = [o for o in bpy.context.scene.objects if o.type == "MESH" and rig in (o.find_armature(), o.parent)]
        stage, graph = _stage(self.size), bpy.context.evaluated_depsgraph_get()
        points = [np.array([rig.matrix_world @ bone.head for bone in rig.pose.bones])] * (not meshes)
        for obj in dict.fromkeys([*meshes, *extras]):
            mesh = bpy.data.meshes.new_from_object(obj.evaluated_get(graph))
            mesh.transform(obj.evaluated_get(graph).matrix_world)
            _link(stage, mesh).color = EXTRA if obj in extras else SKIN
            if obj not in extras:
                points.append(np.empty((len(mesh.vertices), 3)))
                mesh.vertices.foreach_get("co", points[-1].ravel())
        low, high = np.concatenate(points).min(0), np.concatenate(points).max(0)
        centre, width = Vector((low + high) / 2 if centre is None else centre), width or 1.2 * (high - low).max()
        if floor is not None:
            square = [(centre.x + x * width / 2, centre.y + y * width / 2, floor) for x in (-1, 1) for y in (-1, 1)]
            mesh = bpy.data.meshes.new("Floor")
            mesh.from_pydata(square, [], [(0, 2, 3, 1)])
            _link(stage, mesh).color = FLOOR
        lens = bpy.data.cameras.new("Camera")
        lens.type, lens.ortho_scale, lens.clip_start, lens.clip_end = "ORTHO", width, width, 20 * width
        stage.camera = _link(stage, lens)
        for view in self.views:
            turn = Vector(VIEWS.get(view, view)).to_track_quat("Z", "Y").to_matrix().to_4x4()
            stage.camera.matrix_world = Matrix.Translation(centre) @ turn @ Matrix.Translation((0, 0, 10 * width))
            self.pictures.append(_rendered(stage, label))
        bpy.data.batch_remove([stage, stage.world, *stage.objects, *(obj.data for obj in stage.objects)])

    def add_frames(self, rig, frames, label="", **options):
        """Renders these frames of the scene, with the options of `add`."""
        for frame in frames:
            bpy.context.scene.frame_set(frame)
            self.add(f"{label} {frame}".strip(), rig, **options)

    def save(self, path):
        """Writes the sheet as an image."""
        columns = min(self.columns, len(self.pictures))
        sheet = Image.new("RGB", (columns * self.size, -(-len(self.pictures) // columns) * self.size), "white")
        for index, picture in enumerate(self.pictures):
            sheet.paste(picture, (index % columns * self.size, index // columns * self.size))
        sheet.save(path)


def _stage(size):
    stage = bpy.data.scenes.new("Sheet")
    stage.render.engine, stage.render.resolution_x, stage.render.resolution_y = "BLENDER_WORKBENCH", size, size
    stage.display.render_aa, stage.view_settings.view_transform = "FXAA", "Standard"
    stage.display.shading.color_type, stage.display.shading.show_object_outline = "OBJECT", True
    stage.world = bpy.data.worlds.new("Sheet")
    stage.world.color = (0.9, 0.9, 0.9)
    return stage


def _link(stage, data):
    obj = bpy.data.objects.new(data.name, data)
    stage.collection.objects.link(obj)
    return obj


def _rendered(stage, label):
    with tempfile.TemporaryDirectory() as folder:
        stage.render.filepath = str(Path(folder) / "picture.png")
        bpy.ops.render.render(write_still=True, scene=stage.name)
        picture = Image.open(stage.render.filepath).convert("RGB")
    ImageDraw.Draw(picture).text((4, 2), label, "black", font_size=13)
    return picture


def main():
    """Renders frames of the largest armature in a `.blend` file."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("blend")
    parser.add_argument("image")
    parser.add_argument("--frames", type=int, nargs="+", help="by default, twelve across the scene's range")
    parser.add_argument("--views", choices=VIEWS, nargs="+", default=["quarter"])
    arguments = parser.parse_args()
    bpy.ops.wm.open_mainfile(filepath=arguments.blend)
    scene, sheet = bpy.context.scene, Sheet(arguments.views)
    rig = max((obj for obj in scene.objects if obj.type == "ARMATURE"), key=lambda obj: len(obj.data.bones))
    sheet.add_frames(rig, arguments.frames or np.linspace(scene.frame_start, scene.frame_end, 12, dtype=int).tolist())
    sheet.save(arguments.image)


if __name__ == "__main__":
    main()
