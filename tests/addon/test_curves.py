"""Paths read from curve objects lie where Blender evaluates them."""

import itertools

import bpy
import builders
import numpy as np
import pytest
import rigging

from ikcore.motion import Path
from tether_ik.scene.problem import curves

POINTS = np.random.default_rng(3).normal(size=(7, 3))
SHARES = np.linspace(0, 1, 41)


def ride(obj, shares, by_point=False):
    depsgraph = bpy.context.evaluated_depsgraph_get()
    shapes = [curves.read_shape(obj, 0, depsgraph)] * len(shares)
    return curves.frames_along(shapes, np.array([obj.matrix_world] * len(shares)), shares, by_point)


def drawn(obj):
    """The line that Blender draws, in the world."""
    spline = obj.data.splines[0]
    spline.resolution_u = 300
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = [evaluated.matrix_world @ vertex.co for vertex in evaluated.to_mesh().vertices]
    return Path.poly(points, cyclic=spline.use_cyclic_u)


def assert_on_drawn_curve(obj):
    expected = drawn(obj)
    assert np.abs(ride(obj, SHARES)[:, :3, 3] - expected.points(SHARES)).max() < 5e-5 * expected.length


@pytest.mark.parametrize("kind", ["POLY", "BEZIER", "NURBS"])
@pytest.mark.parametrize("cyclic", [False, True])
@pytest.mark.parametrize("scale", [(1, 1, 1), (-0.5, 3, 1)])
def test_each_type_is_run_at_even_speed_in_the_world(kind, cyclic, scale):
    obj = rigging.curve(kind, POINTS, use_cyclic_u=cyclic)
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0.3, 2, 1), scale
    assert_on_drawn_curve(obj)


@pytest.mark.parametrize("order", [2, 3, 4, 5])
def test_nurbs_knots_and_weights(order):
    for cyclic, endpoint, bezier in itertools.product([False, True], repeat=3):
        count = 3 * (order - 1) + (not cyclic) if bezier else 7
        random = np.random.default_rng(order)
        options = {"use_cyclic_u": cyclic, "use_endpoint_u": endpoint, "use_bezier_u": bezier, "order_u": order}
        obj = rigging.curve("NURBS", random.normal(size=(count, 3)), **options)
        for point in obj.data.splines[0].points:
            point.co.w = random.uniform(0.5, 2)
        expected = drawn(obj)  # at order 2 it cuts the corners
        assert np.abs(ride(obj, SHARES)[:, :3, 3] - expected.points(SHARES)).max() < 1e-3 * expected.length, options


@pytest.mark.parametrize("kind", ["BEZIER", "NURBS"])
def test_frames_match_the_follow_path_constraint(kind):
    obj = rigging.curve(kind, [(0, 0, 0), (1, 1, 0.3), (2, 0, 1), (3, 1, 1), (3, 3, 0)], resolution_u=200)
    spline = obj.data.splines[0]
    spline.use_endpoint_u = True  # else Blender starts along the control polygon, not along the curve
    for point, tilt in zip(spline.bezier_points or spline.points, [0.3, 1, -0.5, 0, 2], strict=True):
        point.tilt = tilt
    obj.rotation_euler, obj.data.use_path = (0.5, 0.2, 1), True
    rider = builders.empty("Rider")
    follow = rider.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_curve_follow, follow.use_fixed_location = obj, True, True
    for share, frame in zip(SHARES, ride(obj, SHARES), strict=True):
        follow.offset_factor = share
        bpy.context.view_layer.update()
        assert np.allclose(frame, rider.matrix_world, atol=0.01)


def key_a_point(obj):
    spline = obj.data.splines[0]
    point = (spline.bezier_points or spline.points)[2]
    point.keyframe_insert("co", frame=1)
    point.co[:3] = (5, 5, 5)
    point.keyframe_insert("co", frame=9)


def key_a_shape(obj):
    obj.shape_key_add()
    shape = obj.shape_key_add()
    shape.data[2].co = (5, 5, 5)
    builders.key(shape, "value", {1: 0, 9: 1})


def hook_a_point(obj):
    hook = obj.modifiers.new("Hook", "HOOK")
    hook.object = builders.key(builders.empty("Hook"), "location", {1: (0, 0, 0), 9: (4, 4, 4)})
    hook.vertex_indices_set([3, 4, 5])


def key_the_scale(obj):
    builders.key(obj, "scale", {1: (1, 1, 1), 9: (4, 1, 1)})


@pytest.mark.parametrize("kind", ["BEZIER", "NURBS"])
@pytest.mark.parametrize("animate", [key_a_point, key_a_shape, hook_a_point, key_the_scale])
def test_an_animated_curve_is_followed_as_it_is_on_each_frame(scene, kind, animate):
    obj, rig = rigging.curve(kind, POINTS), rigging.probe()
    animate(obj)
    builders.add_goal(rig, "tip", obj)
    rigging.bake(rig, 1, 9)
    lengths = []
    for frame in range(1, 10):
        scene.frame_set(frame)
        expected = drawn(obj)
        lengths.append(expected.length)
        assert builders.head(rig, "tip") == pytest.approx(expected.points((frame - 1) / 8), abs=1e-3)
    assert np.ptp(lengths) > 1


def test_a_modifier_that_leaves_the_points_alone_is_named():
    obj, rig = rigging.curve("BEZIER", POINTS), rigging.probe()
    builders.add_goal(rig, "tip", obj)
    modifier = obj.modifiers.new("Bend", "SIMPLE_DEFORM")
    modifier.use_apply_on_spline = False
    assert 'Modifier "Bend" of curve "Path"' in rigging.warnings(rig)[0]
    modifier.use_apply_on_spline = True
    assert not rigging.warnings(rig)
    assert_on_drawn_curve(obj)
