"""Ground and paths to walk on, and what to measure of a walk. Use it as `import grounds`."""

import bpy
import builders
import numpy as np

from tether_ik.jobs.bake import bake as bake_job
from tether_ik.progress import run

AHEAD = np.array([0.0, -1.0, 0.0])


def profile(rise, start=(0, 0, 0), way=AHEAD, metres=(-2, 9), name="Ground"):
    """A mesh whose height is `rise` of the metres walked."""
    along, across, mesh = np.arange(*metres, 0.01), np.cross(way, (0, 0, 3)), bpy.data.meshes.new(name)
    points = [start + m * way + side * across + (0, 0, rise(m)) for m in along for side in (-1, 1)]
    mesh.from_pydata(points, [], [(i, i + 2, i + 3, i + 1) for i in range(0, len(points) - 2, 2)])
    return builders.link(name, mesh)


def stairs(metres, rise=0.17):
    return rise * np.floor(np.clip(metres - 0.5, 0, 2.5) / 0.3)


def curve(points, cyclic=False):
    data = bpy.data.curves.new("Path", "CURVE")
    data.dimensions, spline = "3D", data.splines.new("POLY")
    spline.points.add(len(points) - 1)
    spline.points.foreach_set("co", np.column_stack([points, np.ones(len(points))]).ravel())
    spline.use_cyclic_u = cyclic
    return builders.link("Path", data)


def circle(radius):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    return curve(radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), cyclic=True)


def bake(rig, first=None, last=None):
    """The report of a bake."""
    return run(bake_job(bpy.context, rig, first, last))


def faults(report):
    """All that a report has to complain of."""
    return [*report.warnings, *(each.message for each in report.findings), *(goal.name for goal in report.missed)]


def heads(rig, frames, *bones):
    """The tracks (n, F, 3) of some bones' heads."""
    return builders.play(rig, frames)[:, [rig.pose.bones.find(bone) for bone in bones], :3, 3]
