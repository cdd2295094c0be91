"""New keys in an F-curve change nothing beyond their guard keys, whatever the curve is like."""

import bpy
import builders
import numpy as np
import pytest

from tether_ik.scene.animation import splicing
from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint, writable_copy
from tether_ik.scene.animation.keys import Keyframes

TIMES = np.arange(-30, 120, 0.25)
RANGES = [(20, 30), (-10, 2), (70, 80), (-5, 90), (11, 39), (33, 33)]


def new_curve(values=None, interpolation="BEZIER", extrapolation="CONSTANT"):
    obj = builders.empty("Thing")
    for frame, value in (values or {10: 0.0, 25: 1.0, 40: 0.7, 60: -0.5}).items():
        obj.location.x = value
        obj.keyframe_insert("location", index=0, frame=frame)
    curve = Curves(Assignment.of(obj)).playing("location", 0)
    curve.extrapolation = extrapolation
    for key in curve.keyframe_points:
        key.interpolation = interpolation
    curve.update()
    return curve


def evaluate(curve, times):
    return np.array([curve.evaluate(time) for time in times])


def change_outside(curve, first, last, times=TIMES):
    """Keys the value 5 from `first` to `last`, and returns the largest change beyond the guards."""
    times = times[(times <= first - 1) | (times >= last + 1)]
    expected = evaluate(curve, times)
    frames = np.arange(first, last + 1)
    splicing.flatten(curve, min(-30, first - 1), max(120, last + 1))
    before, after = splicing.outside(curve, first - 1, last + 1)
    splicing.spliced(before, Keyframes.linear(frames, 5 + 0 * frames), after).write(curve)
    np.testing.assert_allclose(evaluate(curve, frames), 5)
    return np.abs(evaluate(curve, times) - expected).max()


@pytest.mark.parametrize("extrapolation", ["CONSTANT", "LINEAR"])
@pytest.mark.parametrize("interpolation", ["CONSTANT", "LINEAR", "BEZIER", "CUBIC"])
def test_the_rest_of_the_curve_stays(interpolation, extrapolation):
    for first, last in RANGES:
        assert change_outside(new_curve(None, interpolation, extrapolation), first, last) < 2e-5
        assert change_outside(new_curve({25: 1.0}, interpolation, extrapolation), first, last) < 2e-5


@pytest.mark.parametrize("interpolation", ["BOUNCE", "ELASTIC", "BACK"])
def test_a_cut_easing_stays_on_every_frame(interpolation):
    assert change_outside(new_curve(None, interpolation), 20, 30, TIMES[::4]) < 1e-5


def test_random_handles_stay():
    random = np.random.default_rng(2)
    for _ in range(40):
        curve = new_curve()
        for key in curve.keyframe_points:
            key.handle_left_type = key.handle_right_type = "FREE"
            key.handle_left = np.array(key.co) + random.uniform((-25, -1), (-0.1, 1))
            key.handle_right = np.array(key.co) + random.uniform((0.1, -1), (25, 1))
        first = int(random.integers(12, 50))
        assert change_outside(curve, first, first + 4, TIMES[::4]) < 1e-4


def test_a_cut_adds_only_the_guard_keys():
    curve = new_curve()
    change_outside(curve, 14, 16)
    assert Keyframes.read(curve).frames.tolist() == [10, 13, 14, 15, 16, 17, 25, 40, 60]


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("mode", ["REPEAT", "REPEAT_OFFSET", "MIRROR"])
def test_a_cycle_goes_on_outside_the_new_keys(mode, count):
    for first, last in RANGES:
        curve = new_curve({1: 0.0, 9: 1.0, 25: 0.0 if mode == "REPEAT" else 0.4})
        cycles = curve.modifiers.new("CYCLES")
        cycles.mode_before = cycles.mode_after = mode
        cycles.cycles_after = count
        curve.update()
        jumps = count and mode == "REPEAT_OFFSET"  # back to the last key, just after a frame
        assert change_outside(curve, first, last, TIMES[::4] if jumps else TIMES) < 2e-5


@pytest.mark.parametrize("kind", ["NOISE", "GENERATOR", "FNGENERATOR", "STEPPED"])
def test_other_modifiers_are_not_applied_to_the_new_keys(kind):
    curve = new_curve()
    curve.modifiers.new(kind)
    assert change_outside(curve, 20, 30, TIMES[::4]) < 1e-5


def test_a_curve_of_samples_becomes_keys():
    curve = new_curve()
    curve.convert_to_samples(10, 60)
    assert change_outside(curve, 20, 30, TIMES[::4]) < 1e-5


def test_an_adopted_curve_plays_alike_and_any_edit_changes_its_fingerprint():
    original = new_curve(None, "BACK", "LINEAR")
    for kind in ("CYCLES", "NOISE", "ENVELOPE", "GENERATOR"):
        modifier = original.modifiers.new(kind)
    modifier.use_additive, modifier.poly_order = True, 2
    modifier.coefficients = (0.1, 0.2, 0.01)
    original.modifiers[2].control_points.add(20).max = 2
    curves = Curves(Assignment(*writable_copy(Assignment(), bpy.data.objects["Thing"], "Copy")))
    curves.adopt(original)
    (copy,) = curves
    np.testing.assert_array_equal(evaluate(copy, TIMES), evaluate(original, TIMES))
    copy.keyframe_points[0].select_control_point = False
    seen = {fingerprint([original]), fingerprint([copy])}
    assert len(seen) == 1
    for owner, name, value in [
        (copy, "mute", True),
        (copy.modifiers[1], "strength", 2),
        (copy.keyframe_points[1], "back", 3),
    ]:
        setattr(owner, name, value)
        seen.add(fingerprint([copy]))
    assert len(seen) == 4
