"""The demo's motion is a good example: every goal holds, inside the limits, with no jump."""

import bpy
import builders
import numpy as np

from tether_ik.demo import builder
from tether_ik.jobs.bake import bake
from tether_ik.progress import run


def test_the_demo_holds_its_feet_and_follows_its_curve():
    enabled = set(bpy.context.preferences.addons.keys())
    rig = builder.build(bpy.context)
    feet = [rig.pose.bones.find(name) for name in ("foot.L", "foot.R")]
    standing = builders.play(rig, [1])[0, feet]
    report = run(bake(bpy.context, rig))

    assert [goal.met for goal in report.goals] == [True] * 3
    assert report.warnings == []
    world = builders.play(rig, range(1, builder.FRAMES + 1))
    assert np.abs(world[:, feet] - standing).max() < 1e-3
    assert np.ptp(world[:, rig.pose.bones.find("hand.R"), 2, 3]) > 1.5
    assert np.ptp(world[:, rig.pose.bones.find("spine"), 2, 3]) > 0.1  # it has to squat
    assert np.linalg.norm(np.diff(world[..., :3, 3], axis=0), axis=-1).max() < 0.15
    assert set(bpy.context.preferences.addons.keys()) == enabled
