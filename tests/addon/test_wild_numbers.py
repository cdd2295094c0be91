"""NaN and huge values, which Blender accepts, get a result or a refusal that names them. None gets a traceback."""

import bpy
import builders
import pytest

pytestmark = pytest.mark.one_blender

NAN = float("nan")


@pytest.fixture
def rig():
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    builders.add_goal(rig, "hand.L", builders.empty("Cup", (0.4, -0.3, 1.3)), "POSE")
    bpy.context.scene.frame_end = 3
    return rig


@pytest.mark.parametrize(
    ("owner", "name", "value", "operator", "named"),
    [
        ("tether.character", "height", NAN, "find_contacts", "character.height"),
        ("tether.character", "height", 1e30, "solve", "Height"),
        ("tether.character", "capture_rate", 1e30, "find_contacts", "Capture Rate"),
        ("tether.character", "capture_rate", 1e9, "check", "Capture Rate"),
        ("tether.ground", "velocity", (NAN, 0, 0), "bake", "ground.velocity"),
        ("tether.goals[2]", "margin", NAN, "solve", 'margin of goal "hand.L"'),
        ('pose.bones["hips"].tether', "slide_min", (NAN, 0, 0), "bake", 'slide_min of bone "hips"'),
        ('pose.bones["forearm.L"]', "scale", (1e30, 1, 1), "bake", "forearm.L"),
        ('pose.bones["forearm.L"]', "scale", (1e9, 1, 1), "solve", "forearm.L"),
    ],
)
def test_a_wild_setting_is_named(rig, owner, name, value, operator, named):
    setattr(rig.path_resolve(owner), name, value)
    with pytest.raises(RuntimeError, match=named) as refusal:
        getattr(bpy.ops.tether, operator)()
    assert "Traceback" not in str(refusal.value)


@pytest.mark.parametrize("value", [float("inf"), 1e30])
def test_a_huge_drag_gives_no_traceback(rig, value):
    try:
        bpy.ops.tether.drag(bone="hand.R", translation=(value, 0, 0))
    except RuntimeError as refusal:
        if "Traceback" in str(refusal):
            raise
    assert builders.head(rig, "hand.R")[0] < 2


def test_a_drag_by_nan_is_refused_and_moves_nothing(rig):
    before = builders.head(rig, "hand.R")
    with pytest.raises(RuntimeError, match="not a number") as refusal:
        bpy.ops.tether.drag(bone="hand.R", translation=(NAN, 0, 0))
    assert "Traceback" not in str(refusal.value)
    assert (builders.head(rig, "hand.R") == before).all()


def test_a_target_a_million_units_away_is_missed(rig):
    rig.tether.goals[2].target.location = (1e6, 0, 0)
    bpy.ops.tether.solve()
    assert [goal.missed for goal in rig.tether.goals] == [False, False, True]
