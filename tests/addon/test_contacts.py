"""Find Contacts, and what Bake and Solve make of the list."""

import baking
import bpy
import builders
import numpy as np
import pytest
import walking
from walking import FRAMES

from benchmarks import cleaning
from tether_ik.jobs.bake import bake
from tether_ik.jobs.clean import clean
from tether_ik.jobs.contacts import find_contacts
from tether_ik.progress import run

pytestmark = pytest.mark.one_blender

STANCES = [(1, 15), (25, 39), (49, 63)]


def find():
    assert bpy.ops.tether.find_contacts() == {"FINISHED"}


@pytest.mark.parametrize("rise", [0, 0.2])
def test_sliding_feet_are_planted_without_a_pop_on_level_ground_and_on_stairs(rise):
    rig = walking.walker(rise=rise)
    source = baking.curves(rig)
    find()
    assert walking.spans(rig) == walking.spans(rig, head_tail=1) == STANCES
    assert baking.curves(rig) == source
    before, slid = builders.play(rig, FRAMES), walking.slide(rig)

    report = run(bake(bpy.context, rig))

    after = builders.play(rig, FRAMES)
    assert report.slide_before == pytest.approx(slid, abs=1e-5)
    assert slid > 0.03
    assert report.slide_after == pytest.approx(walking.slide(rig), abs=1e-5)
    assert report.slide_after < builders.REACHED
    assert not report.missed
    assert not report.warnings
    assert walking.acceleration(after).max() < 1.25 * walking.acceleration(before).max()
    assert np.abs(after - before)[..., 3].max() < 0.04

    baking.bake()
    find()  # both look at the source again
    assert walking.spans(rig) == STANCES
    assert np.abs(builders.play(rig, FRAMES) - after).max() < baking.SAME


def test_a_cycle_in_place_keeps_its_treadmill_and_its_seam():
    rig = walking.walker(travel=0, frames=np.arange(1, 26))
    builders.key(
        rig.pose.bones["hips"], "location", {f: (0.02 * np.sin(np.pi * (f - 1) / 12), -0.12, 0) for f in range(1, 26)}
    )
    rig.tether.loop = True
    find()
    assert rig.tether.ground.velocity[:] == pytest.approx((0, walking.STRIDE / walking.PERIOD, 0), abs=2e-3)
    assert walking.slide(rig) > 0.01

    report = run(bake(bpy.context, rig))

    assert walking.slide(rig) < builders.REACHED
    assert not report.warnings
    world = builders.play(rig, range(1, 26))
    assert np.abs(world[0] - world[-1]).max() < 1e-3
    across_seam = walking.acceleration(np.concatenate([world[-2:-1], world[:2]]))
    assert across_seam < walking.acceleration(world).max()


def test_the_pelvis_gives_way_to_an_edited_contact_and_an_unticked_one_is_ignored():
    rig = walking.walker()
    find()
    for contact in rig.tether.contacts:
        contact.enabled = contact.bone == "foot.L" and contact.frame_start == 25
    right = builders.track(rig, "foot.R", FRAMES)
    baking.bake()
    assert np.ptp(builders.track(rig, "foot.L", range(25, 40)), axis=0).max() < builders.REACHED
    assert np.ptp(builders.track(rig, "foot.L", range(49, 64)), axis=0).max() > 0.03
    assert np.abs(builders.track(rig, "foot.R", FRAMES) - right).max() < 0.02

    for contact in rig.tether.contacts:
        if contact.enabled:
            contact.frame_end = 46
    baking.bake()
    assert np.ptp(builders.track(rig, "foot.L", range(25, 47)), axis=0).max() < builders.REACHED


def test_solve_and_a_short_bake_put_a_foot_where_the_whole_bake_does(scene):
    rig = walking.walker()
    find()
    baking.bake()
    place = builders.track(rig, "foot.L", [30])[0]
    bpy.ops.tether.back_to_source()

    scene.frame_set(38)
    assert np.linalg.norm(builders.head(rig, "foot.L") - place) > 0.01
    bpy.ops.tether.solve()
    assert np.linalg.norm(builders.head(rig, "foot.L") - place) < builders.REACHED
    baking.bake(36, 45)
    assert np.abs(builders.track(rig, "foot.L", range(36, 40)) - place).max() < builders.REACHED


def test_the_floor_keeps_the_soles_above_it():
    rig = walking.walker()
    find()
    rig.tether.ground.floor = builders.empty("Floor", (0, 0, 0.03))

    report = run(bake(bpy.context, rig))

    assert not report.missed
    assert walking.slide(rig) < builders.REACHED
    for foot in ("foot.L", "foot.R"):
        assert walking.points(rig, foot, 0, FRAMES)[:, 2].min() == pytest.approx(0.13, abs=1e-3)
        assert walking.points(rig, foot, 1, FRAMES)[:, 2].min() == pytest.approx(0.05, abs=1e-3)


def test_hands_are_planted_on_request():
    rig = builders.biped()
    builders.key(rig.pose.bones["hips"], "location", {1: (0, -0.1, 0), 30: (0.03, -0.1, 0.03)})
    find()
    assert not walking.spans(rig, "hand.L")
    assert walking.spans(rig) == [(1, 30)]
    rig.tether.ground.use_hands = True
    find()
    assert walking.spans(rig, "hand.L") == [(1, 30)]
    baking.bake()
    assert walking.slide(rig) < builders.REACHED


def test_the_list_can_be_edited_and_a_lost_bone_is_named(scene):
    rig = walking.walker()
    scene.frame_set(20)
    bpy.ops.tether.add_contact(bone="hand.L")
    contact = rig.tether.contacts[0]
    assert (contact.frame_start, contact.frame_end) == (20, 29)
    contact.frame_start = 70
    assert contact.frame_end == 70
    bpy.ops.tether.find_contacts(frame_start=1, frame_end=45)
    assert walking.spans(rig) == STANCES[:2]
    assert walking.spans(rig, "hand.L") == [(70, 70)]

    rig.tether.contacts[0].bone = "fin"
    before = baking.state(rig)
    with pytest.raises(RuntimeError, match="fin"):
        bpy.ops.tether.bake()
    assert baking.state(rig) == before
    bpy.ops.tether.remove_contact()
    baking.bake()
    bpy.ops.tether.clear_contacts()
    assert not rig.tether.contacts


def test_a_rig_without_legs_is_refused_but_cleaned_unchanged():
    rig = builders.armature(builders.TRUNK)
    baking.key_turns(rig.pose.bones["spine"], {1: (0, 0, 0), 10: (0.3, 0, 0)})
    source = baking.curves(rig)
    with pytest.raises(RuntimeError, match="no legs"):
        bpy.ops.tether.find_contacts()
    assert run(clean(bpy.context, rig, 1, 10, 30)).warnings == ["No legs were found."]
    assert baking.curves(rig) == source


def test_a_capture_as_imported_keeps_its_t_pose(data):
    bpy.ops.import_anim.bvh(filepath=str(data("mocap/cmu_09_01_run.bvh")))
    rig = bpy.context.active_object
    first = builders.play(rig, [1])
    frames = int(rig.animation_data.action.frame_range[1])

    report = run(clean(bpy.context, rig, 1, frames, 120))

    millimetre = rig.tether.character.scene_height() / 1800
    assert report.slide_after < millimetre < 10 * millimetre < report.slide_before
    assert min(contact.frame_start for contact in rig.tether.contacts) > 1
    assert not report.missed
    assert np.abs(builders.play(rig, [1]) - first).max() < 1e-4


def test_a_capture_whose_rate_was_not_set_still_gets_its_steps_and_a_warning(data):
    bpy.ops.import_anim.bvh(filepath=str(data("mocap/cmu_02_01_walk.bvh")))
    rig = bpy.context.active_object
    assert run(find_contacts(bpy.context, rig)).slow
    guessed = walking.spans(rig, "LeftToeBase")
    rig.tether.character.capture_rate = 120
    assert not run(find_contacts(bpy.context, rig)).slow
    assert np.abs(np.subtract(guessed, walking.spans(rig, "LeftToeBase"))).max() < 12


@pytest.mark.parametrize(
    ("name", "distortion"),
    [("cmu_02_01_walk", "legs"), ("cmu_09_01_run", "travel"), ("cmu_49_06_cartwheel_daz", "legs")],
)
def test_distorted_captures_are_cleaned(data, name, distortion):
    outcome = cleaning.measure(data(f"mocap/{name}.bvh"), distortion)
    assert outcome.drift < 0.001
    assert outcome.fall > 0.8
    assert outcome.acceleration < 1.25
    assert outcome.moved < 0.1


def test_a_foot_that_passes_from_its_tip_to_its_sole_holds_all_three_points(data):
    assert cleaning.measure(data("mocap/cmu_02_04_jump.bvh"), "legs").drift < 0.001
