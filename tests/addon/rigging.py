"""Curves, and what the add-on reads from a scene, for the tests of goals and limits."""

import bpy
import builders
import numpy as np

from tether_ik.scene.problem.reader import ProblemReader


def curve(kind, points, name="Path", **options):
    """A 3D curve object of one spline."""
    obj = builders.link(name, bpy.data.curves.new(name, "CURVE"))
    obj.data.dimensions = "3D"
    add_spline(obj, kind, points, **options)
    return obj


def add_spline(obj, kind, points, **options):
    spline = obj.data.splines.new(kind)
    knots = spline.bezier_points if kind == "BEZIER" else spline.points
    knots.add(len(points) - 1)
    for knot, point in zip(knots, points, strict=True):
        knot.co = (*point, 1)[: len(knot.co)]
    for knot in spline.bezier_points:
        knot.handle_left_type = knot.handle_right_type = "AUTO"
    for option, value in options.items():
        setattr(spline, option, value)
    return spline


def warnings(rig):
    return ProblemReader(rig, np.array([1]), (1, 1)).warnings


def solve(rig):
    builders.activate(rig)
    assert bpy.ops.tether.solve() == {"FINISHED"}
    bpy.context.view_layer.update()


def bake(rig, first, last):
    builders.activate(rig)
    assert bpy.ops.tether.bake(frame_start=first, frame_end=last) == {"FINISHED"}


def pose(rig):
    """Every bone's world matrix now, (bones, 4, 4)."""
    bpy.context.view_layer.update()
    return np.array([rig.matrix_world @ bone.matrix for bone in rig.pose.bones])


def probe(name="Probe"):
    """A rig of one floating bone, "tip", which can meet any goal and so shows where its mark is."""
    rig = builders.armature([("tip", None, (0, 0, 0), (0, 1, 0))], name)
    rig.tether.floating_bone = "tip"
    return rig


def parent_to_bone(obj, rig, bone):
    """Parents an object without moving it."""
    bpy.context.view_layer.update()
    place = obj.matrix_world.copy()
    obj.parent, obj.parent_type, obj.parent_bone = rig, "BONE", bone
    bpy.context.view_layer.update()
    obj.matrix_world = place
    return obj
