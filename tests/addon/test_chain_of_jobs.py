"""All the jobs one after another, with Keep between them, as the manual leads a user through them."""

import json

import bpy
import builders
import control_rigs
import grounds
import numpy as np
import pytest
import walking

from tether_ik.demo import builder, clip, figure
from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint

T = bpy.ops.tether
STEPS = 4
FRAMES = np.arange(18, 33)  # from the middle of the walk


def joints(rig, frames=FRAMES):
    """The tracks (n, F, 3) of the pelvis, the head, and then the feet and the hands, as the skin follows them."""
    body = rig.tether.character
    names = [body.pelvis, body.head, *(limb.end for limb in body.limbs)]
    return grounds.heads(rig, frames, *(f"DEF-{name.replace('_fk', '')}" if "_fk" in name else name for name in names))


def apart(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def finish(rig, frames=FRAMES):
    """Keeps a job's result, which must be sound and have these frames, and returns its joints."""
    record = json.loads(rig.tether.baking.check_record)
    assert [each["message"] for each in record["findings"]] == []
    assert (record["frame_start"], record["frame_end"]) == (frames[0], frames[-1])
    assert not any(goal.missed for goal in rig.tether.goals if goal.enabled)
    T.keep_bake()
    return joints(rig, frames)


def bend():
    metres = np.linspace(0, 5, 40)
    return grounds.curve(np.column_stack([0.06 * metres**2, -metres, 0 * metres]))


def hero():
    return figure.add_figure(bpy.context, "Hero", builder.HERO)


@pytest.mark.parametrize("make", [hero, control_rigs.rigify])
def test_each_job_builds_on_the_last(make):
    rig = make()
    bpy.context.scene.render.fps = builder.RATE
    actor = figure.add_figure(bpy.context, "Actor", builder.ACTOR)
    clip.key_walk(actor, builder.ACTOR, STEPS, clip.START + (STEPS + 1) * clip.STEP)
    source = fingerprint(Curves(Assignment.of(actor)).motion())
    builders.activate(rig)
    T.retarget(source=actor.name, frame_start=FRAMES[0], frame_end=FRAMES[-1])
    retargeted = finish(rig)
    T.clean()
    assert apart(finish(rig), retargeted) < 0.03

    rig.tether.ground.floor = grounds.profile(lambda metres: 0.15 * metres)
    rig.tether.travel.path, rig.tether.travel.stride = bend(), 0.85
    T.bake()
    walked = finish(rig)
    assert walked[0, -1, 2] - walked[0, 0, 2] == pytest.approx(0.15 * (walked[0, 0, 1] - walked[0, -1, 1]), abs=0.04)

    last, hand = int(FRAMES[-1]), rig.tether.character.limbs[2].end
    cup = builders.empty("Cup", walked[0, -1] + (0.3, -0.25, 0.3))
    T.look_at(target=cup.name, frame_start=last - 3, frame_end=last)
    builders.add_goal(
        rig,
        hand,
        cup,
        use_frame_range=True,
        frame_start=last - 14,
        frame_end=last,
        fade_in=12,
        chain_length=0 if make is hero else 4,
    )
    T.bake()
    reached = finish(rig)
    assert apart(reached[2:4], walked[2:4]) < 0.02  # the stride is not shortened a second time
    assert apart(reached[4, -1], cup.location[:]) < 1e-3

    T.make_physical()
    physical = finish(rig)
    assert apart(physical, reached) < 0.06
    assert apart(physical[4, -1], cup.location[:]) < 0.01
    T.check()
    assert json.loads(rig.tether.baking.check_record)["findings"] == []
    assert fingerprint(Curves(Assignment.of(actor)).motion()) == source


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("keep", [False, True])
def test_a_repeated_cycle_has_its_own_contacts_in_the_next_job(in_place, keep):
    rig = walking.walker(1.0, frames=np.arange(1, walking.PERIOD + 2))
    if in_place:
        T.root_motion(mode="IN_PLACE")
        T.keep_bake()
    T.find_contacts()
    rig.tether.travel.path, rig.tether.loop, frames = bend(), True, np.arange(1, 73)
    T.bake(frame_start=1, frame_end=72)
    T.check()
    assert json.loads(rig.tether.baking.check_record)["findings"] == []
    walked = joints(rig, frames)
    if keep:
        T.keep_bake()
    T.make_physical()
    assert apart(joints(rig, frames), walked) < 0.05
    assert walking.slide(rig) < 0.01
    assert max(contact.frame_end for contact in rig.tether.contacts) == 72


@pytest.mark.parametrize("start", [0.4, -0.8])
def test_a_reach_leaves_the_feet_of_a_kept_walk_on_their_stairs(start):
    rig, frames = walking.walker(1.0), walking.FRAMES
    rig.tether.ground.floor = grounds.profile(lambda metres: grounds.stairs(metres + start, 0.12))
    T.bake()
    T.keep_bake()
    walked = joints(rig, frames)
    cup = builders.empty("Cup", walked[0, 39] + (0.45, -0.3, 0.3))
    builders.add_goal(rig, "hand.L", cup, use_frame_range=True, frame_start=26, frame_end=54, fade_in=13, fade_out=13)
    T.bake()
    reached = joints(rig, frames)
    assert apart(reached[2:4], walked[2:4]) < 0.005
    assert apart(reached[4, 39], cup.location[:]) < 1e-3


def test_a_cleaned_cycle_still_repeats_along_a_path():
    rig = walking.walker(1.2, frames=np.arange(1, walking.PERIOD + 2))
    T.clean()
    T.keep_bake()
    assert rig.tether.loop
    rig.tether.travel.path = grounds.curve([(0, 0, 0), (0, -3, 0)])
    assert grounds.bake(rig).frame_end > 3 * walking.PERIOD
