"""The panel's logic without a window: the next step of each job, the Clean button, and which rig the panel shows."""

import bpy
import builders
import grounds
import numpy as np
import pytest
import walking

from tether_ik.jobs.bake import default_range
from tether_ik.jobs.clean import clean_rig
from tether_ik.jobs.findings import stored_findings
from tether_ik.jobs.footprints import baked_steps
from tether_ik.scene.rig.selection import active_rig, selected_bones
from tether_ik.ui.main import JOBS
from tether_ik.ui.next_step import next_step

T = bpy.ops.tether
FRAMES = np.arange(1, 38)


def advice(rig, job):
    return next_step(bpy.context, rig, job)[0]


def test_a_still_rig_is_told_how_to_start_each_job():
    rig = builders.biped()
    starts = [
        "Press Set Up",
        "Import a clip",
        "This rig has no motion",
        "This rig has no walk",
        "This rig has no motion",
    ]
    for (job, *_), start in zip(JOBS, starts, strict=True):
        assert advice(rig, job).startswith(start)
    T.set_up_character()
    assert advice(rig, "POSE").startswith("Press Drag")
    T.add_goal(bone="hand.L")
    assert advice(rig, "POSE").startswith("Press Live")
    rig.tether.goals[-1].target.location.z = 9
    T.solve()
    assert "Out of reach" in advice(rig, "POSE")
    with pytest.raises(RuntimeError, match="no motion to clean"):
        T.clean()


def test_each_job_goes_on_from_the_frames_of_the_one_before(scene):
    source = walking.walker(1.0, frames=FRAMES[: walking.PERIOD + 1])
    rig = builders.biped("Hero")
    builders.key(rig.pose.bones["hips"], "location", {100: (0, 0, 0), 103: (0, 0.01, 0)})
    assert f'"{source.name}" on "Hero"' in advice(rig, "RETARGET")
    T.retarget(source=source.name)
    assert advice(rig, "RETARGET").startswith("Play")
    assert default_range(scene, rig) == (1, walking.PERIOD + 1)

    assert advice(rig, "WALK").startswith("Choose a curve")
    rig.tether.travel.path, scene.frame_end = grounds.curve([(0, 0, 0), (1.5, 0, 0)]), 30
    assert advice(rig, "WALK") == "Press Walk."
    last = grounds.bake(rig).frame_end
    assert last > 45
    assert f"End to {last}" in advice(rig, "WALK")
    T.check()
    assert stored_findings(rig).frame_end >= last

    T.retarget(source=source.name)
    assert not baked_steps(rig)
    assert advice(rig, "WALK") == "Press Walk."


def test_clean_plants_the_feet_and_twice_is_once():
    rig = walking.walker(frames=FRAMES)
    source = rig.animation_data.action
    assert advice(rig, "CLEAN").startswith("Press Clean")
    T.clean()
    once = builders.play(rig, FRAMES)
    assert rig.tether.contacts
    assert walking.slide(rig) < 0.002
    assert advice(rig, "CLEAN") == "Play the result."
    T.clean()
    np.testing.assert_allclose(builders.play(rig, FRAMES), once, atol=1e-4)
    T.back_to_source()
    assert rig.animation_data.action == source
    assert walking.slide(rig) > 0.02


def test_a_cancelled_clean_keeps_the_contacts_and_the_smoothness():
    rig = walking.walker(frames=FRAMES)
    T.add_contact(bone="hand.L")
    rig.tether.character.capture_rate, source = 60, rig.animation_data.action
    job = clean_rig(bpy.context, rig)
    while next(job) < 0.35:
        pass
    assert len(rig.tether.contacts) > 1
    job.close()
    assert [contact.bone for contact in rig.tether.contacts] == ["hand.L"]
    assert not rig.tether.is_property_set("smoothness")
    assert rig.animation_data.action == source


def test_the_samples_are_a_still_figure_and_one_whose_feet_slide():
    T.add_samples()
    hero, actor = bpy.context.object, bpy.data.objects["Actor"]
    assert (hero.name, hero.animation_data, bpy.context.selected_objects) == ("Hero", None, [hero])
    builders.activate(actor)
    T.check()
    assert "SKATE" in {finding.kind for finding in stored_findings(actor).findings}


def test_the_skin_the_path_and_the_floor_lead_to_the_rig():
    rig, skin = builders.biped(), builders.link("Skin", bpy.data.meshes.new("Skin"))
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    rig.tether.travel.path, rig.tether.ground.floor = grounds.circle(1), builders.empty("Floor")
    for obj in (rig.tether.travel.path, rig.tether.ground.floor, skin):
        builders.activate(obj)
        assert active_rig(bpy.context) == rig
    T.start_dragging()
    assert (bpy.context.object, bpy.context.mode, selected_bones(rig)) == (rig, "POSE", [])
