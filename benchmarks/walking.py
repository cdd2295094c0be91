"""The processor time of a capture's bake: with contacts alone, and along a path over a small mesh and a large one.

python -m benchmarks.walking CAPTURE.bvh
"""

import sys
import time

import bpy
import numpy as np

import ikcore
import tether_ik

REPEATS = 3


def bake_seconds(frames):
    """The least time of some bakes."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        bpy.ops.tether.bake(**frames)
        times.append(time.process_time() - started)
    return min(times)


def hills(size, side):
    """Rolling ground `size` wide, with `side` faces along each edge."""
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=side, y_subdivisions=side, size=size)
    ground = bpy.context.object
    points = np.empty((len(ground.data.vertices), 3), np.float32)
    ground.data.vertices.foreach_get("co", points.ravel())
    points[:, 2] = size / 100 * np.sin(20 * points[:, :2] / size).sum(1)
    ground.data.vertices.foreach_set("co", points.ravel())
    return ground


def main():
    """Prints the three times."""
    tether_ik.register()
    ikcore.wait_for_kernels()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_anim.bvh(filepath=sys.argv[1])
    rig = bpy.context.object
    frames = {"frame_start": 2, "frame_end": int(rig.animation_data.action.frame_range[1])}
    bpy.ops.tether.find_contacts(**frames)
    seconds, height = {"contacts alone": bake_seconds(frames)}, rig.tether.character.scene_height()
    bpy.ops.curve.primitive_bezier_circle_add(radius=1.5 * height)
    rig.tether.travel.path = bpy.context.object
    for side in (30, 1000):
        rig.tether.ground.floor = hills(6 * height, side)
        bpy.context.view_layer.objects.active = rig
        seconds[f"a path over {side**2:,} faces"] = bake_seconds(frames)
    for name, value in seconds.items():
        print(f"{name}: {value:.2f} s", flush=True)


if __name__ == "__main__":
    main()
