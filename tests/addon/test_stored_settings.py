"""What a file stores survives renames, list edits, saving and linking."""

import bpy
import builders
import numpy as np
import pytest

from tether_ik.scene.animation.goal_keys import keep_keys_with_goals
from tether_ik.scene.rig.selection import select_bones


def rename(rig, old, new, mode="OBJECT"):
    builders.activate(rig)
    bpy.ops.object.mode_set(mode=mode)
    (rig.data.edit_bones if mode == "EDIT" else rig.data.bones)[old].name = new
    bpy.ops.object.mode_set(mode="OBJECT")


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))


@pytest.mark.parametrize("mode", ["OBJECT", "EDIT"])
def test_names_follow_renamed_bones(mode, tmp_path):
    other, rig = builders.leg("Other"), builders.biped()
    builders.add_goal(rig, "hand.L", other, subtarget="foot")
    rig.tether.floating_bone = "hips"
    rename(rig, "hand.L", "paw", mode)
    rename(other, "foot", "hoof", mode)
    reopen(tmp_path / "renamed.blend")
    rig = bpy.data.objects["Rig"]
    rename(rig, "hips", "pelvis", mode)
    assert (rig.tether.goals[0].bone, rig.tether.goals[0].subtarget) == ("paw", "hoof")
    assert rig.tether.floating_bone == "pelvis"


def test_swapped_names_do_not_swap_goals():
    rig = builders.biped()
    goal = builders.add_goal(rig, "hand.L", builders.empty("Goal"))
    for old, new in [("hand.L", "spare"), ("hand.R", "hand.L"), ("spare", "hand.R")]:
        rename(rig, old, new)
    assert goal.bone == "hand.R"


def test_a_duplicated_bone_is_not_mistaken_for_its_original():
    rig, target = builders.leg(), builders.empty("Goal")
    builders.add_goal(rig, "foot", target)
    select_bones(rig, ["foot"])
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.armature.duplicate()
    bpy.ops.object.mode_set(mode="OBJECT")
    builders.add_goal(rig, "foot.001", target)
    rename(rig, "foot.001", "copy")
    rename(rig, "foot", "original")
    assert [goal.bone for goal in rig.tether.goals] == ["original", "copy"]


def test_a_rebuilt_bone_is_found_by_name():
    rig = builders.leg()
    goal = builders.add_goal(rig, "foot", builders.empty("Goal"))
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones["foot"])
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("foot").tail = (0, 1, 0)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert goal.bone == "foot"


@pytest.fixture
def keyed():
    """A rig whose three goals have the influences 0.1, 0.2 and 0.3 on frame 5, from keys or a driver."""
    rig, target = builders.leg(), builders.empty("Goal")
    for bone in ("thigh", "shin", "foot"):
        builders.add_goal(rig, bone, target)
    builders.key(rig.tether.goals[0], "influence", {5: 0.1, 9: 1})
    rig.tether.goals[1].driver_add("influence").driver.expression = "0.2"
    builders.key(rig.tether.goals[2], "influence", {5: 0.3, 9: 1})
    return rig


def influences(rig):
    for goal in rig.tether.goals:
        goal.influence = 1
    bpy.context.scene.frame_set(5)
    return {goal.bone: round(goal.influence, 3) for goal in rig.tether.goals}


@pytest.mark.parametrize("in_nla", [False, True])
def test_keys_stay_with_their_goal(keyed, in_nla):
    if in_nla:
        data = keyed.animation_data
        data.nla_tracks.new().strips.new("Fades", 5, data.action)
        data.action = None
    bpy.ops.tether.move_goal(index=2, direction="UP")
    assert list(influences(keyed).items()) == [("thigh", 0.1), ("foot", 0.3), ("shin", 0.2)]
    bpy.ops.tether.remove_goal(index=0)
    assert influences(keyed) == {"foot": 0.3, "shin": 0.2}
    bpy.ops.tether.remove_goal(index=1)
    bpy.ops.tether.add_goal(bone="thigh")
    assert influences(keyed) == {"foot": 0.3, "thigh": 1}


def test_keys_catch_up_with_a_list_edited_by_script(keyed):
    keyed.tether.goals.remove(0)
    keep_keys_with_goals(keyed)
    assert influences(keyed) == {"shin": 0.2, "foot": 0.3}


def test_a_rig_that_shares_the_action_keeps_its_keys(keyed, scene):
    twin = keyed.copy()
    scene.collection.objects.link(twin)
    bpy.ops.tether.remove_goal(index=0)
    assert influences(keyed) == {"shin": 0.2, "foot": 0.3}
    assert influences(twin) == {"thigh": 0.1, "shin": 0.2, "foot": 0.3}


def override_of_saved_scene(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(folder / "library.blend"), link=True) as (saved, linked):
        linked.objects = saved.objects
    for obj in linked.objects:
        bpy.context.scene.collection.objects.link(obj)
    return builders.activate(bpy.data.objects["Rig"].override_create(remap_local_usages=True))


def test_settings_persist_on_a_library_override(tmp_path):
    builders.biped()
    bpy.ops.tether.add_pin(bone="foot.L")
    rig = override_of_saved_scene(tmp_path)
    builders.add_goal(rig, "hand.R", builders.empty("Cup"), weight=3)
    builders.add_goal(rig, "hand.L", bpy.data.objects["Cup"])
    rig.tether.goals[0].bone, rig.tether.floating_bone = "foot.R", "hips"
    record = rig.pose.bones["spine"].tether
    record.joint, record.angle_max = "EULER", (0.5, 0.25, 0.125)
    with pytest.raises(RuntimeError, match="belongs to the linked file"):
        bpy.ops.tether.remove_goal(index=0)
    reopen(tmp_path / "shot.blend")
    rig = bpy.data.objects["Rig", None]
    goals, record = rig.tether.goals, rig.pose.bones["spine"].tether
    assert [(goal.bone, goal.weight) for goal in goals] == [("foot.R", 1), ("hand.R", 3), ("hand.L", 1)]
    assert (goals[1].target.name, rig.tether.floating_bone, record.joint) == ("Cup", "hips", "EULER")
    assert np.allclose(record.angle_max, (0.5, 0.25, 0.125))


def test_a_linked_rig_that_never_met_tether_keeps_its_override(tmp_path):
    builders.leg()
    rig = override_of_saved_scene(tmp_path)
    bpy.ops.tether.add_pin(bone="foot")
    rig.pose.bones["shin"].tether.leave_out = True
    rig.override_library.operations_update()  # as every undo step does
    reopen(tmp_path / "shot.blend")
    rig = bpy.data.objects["Rig", None]
    assert [(goal.bone, goal.pin) for goal in rig.tether.goals] == [("foot", True)]
    assert rig.pose.bones["shin"].tether.leave_out


def test_everything_has_a_tooltip():
    rig = builders.leg()
    groups = [rig.tether, rig.tether.goals.add(), rig.pose.bones[0].tether]
    operators = [getattr(bpy.ops.tether, name).get_rna_type() for name in dir(bpy.ops.tether)]
    assert all(operator.description for operator in operators)
    for rna in [group.bl_rna for group in groups] + operators:
        for prop in (prop for prop in rna.properties if prop.is_runtime):
            assert prop.description, prop.identifier
            assert all(item.description for item in getattr(prop, "enum_items", ())), prop.identifier


def test_the_add_on_can_be_turned_off_and_on(addon):
    rig = builders.leg()
    builders.add_goal(rig, "foot", builders.empty("Goal"))
    addon.unregister()
    left = hasattr(rig, "tether") or hasattr(bpy.types, "TETHER_PT_main")
    addon.register()
    assert not left
    assert rig.tether.goals[0].bone == "foot"
