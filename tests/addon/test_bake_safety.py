"""A bake copes with hidden objects and heavy meshes, and one that fails or is cancelled leaves no trace."""

import baking
import bpy
import builders
import numpy as np
import pytest
from baking import bake, hand_miss, reach, state, waving_biped
from builders import REACHED

import ikcore
from tether_ik.jobs import bake as jobs
from tether_ik.progress import run
from tether_ik.scene.animation.keys import Keyframes


def skin(rig):
    mesh = builders.link("Skin", bpy.data.meshes.new("Skin"))
    mesh.data.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
    mesh.modifiers.new("Armature", "ARMATURE").object = rig
    mesh.select_set(True)
    return mesh


def busy_scene(history):
    """A rig between two frames, with a selected skin and a pose that is not keyed."""
    rig = builders.biped() if history == "still" else waving_biped()
    reach(rig)
    skin(rig)
    bpy.context.scene.frame_set(7, subframe=0.25)
    if history == "baked":
        bake(1, 9)
    bpy.ops.tether.solve()
    rig.pose.bones["hips"].location.x = 0.04
    return rig


@pytest.mark.parametrize("history", ["still", "animated", "baked"])
def test_cancelling_at_any_step_leaves_the_scene_as_it_was(history):
    rig = busy_scene(history)
    before = state(rig)
    for share in (0, 0.1, 0.75, 0.81, 0.9):
        job = jobs.bake(bpy.context, rig, 3, 6)
        while next(job) < share:
            pass
        job.close()
        assert state(rig) == before


def test_progress_never_goes_back():
    shares = list(jobs.bake(bpy.context, busy_scene("animated"), 1, 10))
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 0.9 < shares[-1] <= 1


def test_a_key_that_is_not_a_number_is_named():
    rig = busy_scene("animated")
    Keyframes.linear([10, 11, 12], [0, np.nan, 0]).write(baking.curve(rig, "hips", "location", 1))
    bpy.context.scene.frame_set(7)
    before = str(state(rig))
    with pytest.raises(RuntimeError, match=r'location of bone "hips" is not a number on frame 1[01]'):
        bake(1, 20)
    assert str(state(rig)) == before


@pytest.mark.parametrize(
    ("first", "last", "message"), [(5, 4, "no frames"), (1, -9, "no frames"), (1, 10**9, "timeline")]
)
def test_a_bad_range_is_refused(first, last, message):
    rig = busy_scene("animated")
    before = state(rig)
    with pytest.raises(RuntimeError, match=message):
        bake(first, last)
    assert state(rig) == before


@pytest.mark.parametrize("operator", ["solve", "bake"])
def test_edit_mode_and_rest_position_are_refused(operator):
    rig = waving_biped()
    reach(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    with pytest.raises(RuntimeError, match="Edit Mode"):
        getattr(bpy.ops.tether, operator)()
    bpy.ops.object.mode_set(mode="POSE")
    rig.data.pose_position = "REST"
    with pytest.raises(RuntimeError, match="Rest Position"):
        getattr(bpy.ops.tether, operator)()


def test_a_linked_rig_is_refused(tmp_path):
    rig = waving_biped()
    reach(rig)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {rig})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Rig"]
    with pytest.raises(ikcore.TetherError, match="library override"):
        jobs.bake(bpy.context, linked.objects[0])


@pytest.mark.parametrize("how", ["eye", "disabled", "collection disabled", "excluded"])
def test_a_hidden_rig_and_target_are_baked_and_stay_hidden(scene, how):
    rig = waving_biped()
    target = reach(rig)
    points = np.linspace((0.45, -0.25, 1.35), (0.4, -0.2, 1.6), 6)
    builders.key(target, "location", dict(enumerate(points, 1)))
    collection = bpy.data.collections.new("Cast")
    scene.collection.children.link(collection)
    for obj in (rig, target):
        collection.objects.link(obj)
        scene.collection.objects.unlink(obj)

    def hide(hidden):
        collection.hide_viewport = hidden and how == "collection disabled"
        bpy.context.view_layer.layer_collection.children["Cast"].exclude = hidden and how == "excluded"
        for obj in (rig, target):
            obj.hide_viewport = hidden and how == "disabled"
            if how == "eye":
                obj.hide_set(hidden)

    hide(True)
    report = run(jobs.bake(bpy.context, rig, 1, 6))
    assert report.goals[0].met
    assert not rig.visible_get()
    assert not target.visible_get()
    assert not scene.collection.objects
    hide(False)
    np.testing.assert_allclose(builders.track(rig, "hand.L", range(1, 7)), points, atol=REACHED)


def test_the_skin_is_not_evaluated_on_every_frame():
    rig = waving_biped()
    reach(rig)
    mesh = skin(rig)
    evaluated = []

    def note(scene, depsgraph):
        evaluated.extend(update.id.name for update in depsgraph.updates)

    bpy.app.handlers.frame_change_post.append(note)
    try:
        bake(1, 20)
    finally:
        bpy.app.handlers.frame_change_post.remove(note)
    assert evaluated.count("Rig") > 20
    assert evaluated.count("Skin") == 0
    assert mesh.visible_get()
    assert mesh.select_get()


def test_a_target_that_rides_on_a_deformed_mesh_is_followed():
    rig = waving_biped()
    target = reach(rig)
    carrier = builders.armature([("bone", None, (0, 0, 0), (0, 1, 0))], "Carrier")
    builders.key(carrier.pose.bones["bone"], "location", {1: (0, 0, 0), 6: (0, 0, 0.2)})
    mesh = skin(carrier)
    mesh.vertex_groups.new(name="bone").add([0, 1, 2], 1, "REPLACE")
    target.parent, target.parent_type = mesh, "VERTEX"
    builders.activate(rig)
    bake(1, 6)
    np.testing.assert_allclose(builders.track(rig, "hand.L", [6])[0], (0.45, -0.25, 1.55), atol=REACHED)


@pytest.mark.parametrize("tie", ["parent", "constraint", "bone"])
def test_a_target_that_follows_an_untouched_bone_of_the_rig_is_followed(tie):
    rig = waving_biped()
    target = reach(rig, (0.3, -0.1, 0.1))
    baking.key_turns(rig.pose.bones["head"], {1: (0, 0, 0), 6: (0.3, 0.2, 0)})
    goal = rig.tether.goals[0]
    if tie == "parent":
        target.parent, target.parent_type, target.parent_bone = rig, "BONE", "head"
    elif tie == "constraint":
        follow = target.constraints.new("COPY_LOCATION")
        follow.target, follow.subtarget, follow.head_tail = rig, "head", 1
    else:
        goal.target, goal.subtarget = rig, "head"
    bake(1, 6)
    for frame in (1, 6):
        hand = builders.track(rig, "hand.L", [frame])[0]
        wanted = builders.head(rig, "head") if tie == "bone" else target.matrix_world.translation
        np.testing.assert_allclose(hand, wanted, atol=REACHED)


def test_time_stretching_does_not_shift_the_keys(scene):
    rig = waving_biped()
    target = reach(rig)
    scene.render.frame_map_new = 200
    bake(10, 20)
    assert scene.render.frame_map_new == 200
    assert hand_miss(rig, target, range(20, 41, 2)) < REACHED


@pytest.mark.parametrize("operator", ["solve", "bake", "back_to_source", "keep_bake"])
def test_each_operator_is_one_undo_step(operator):
    rig = builders.biped()
    reach(rig)
    if operator != "solve":  # Blender's undo plays keyed channels again
        bake(1, 3)
    rig.tether.goals[0].target.location.z += 0.1

    def snapshot():
        rig = bpy.data.objects["Rig"]
        return baking.curves(rig), baking.pose(rig).tolist(), rig.tether.baking.bake_record

    before = snapshot()
    bpy.ops.ed.undo_push(message="Before")
    getattr(bpy.ops.tether, operator)("EXEC_DEFAULT", True)
    after = snapshot()
    assert after != before
    bpy.ops.ed.undo()
    assert snapshot() == before
    bpy.ops.ed.redo()
    assert snapshot() == after
