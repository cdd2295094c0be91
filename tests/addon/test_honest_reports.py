"""What a solve ignored or could not keep is never reported as met."""

import bpy
import builders
import pytest

from tether_ik.jobs.bake import bake
from tether_ik.jobs.solve import solve
from tether_ik.progress import run

JOBS = pytest.mark.parametrize("job", [solve, lambda context, rig: run(bake(context, rig, 1, 5))])


def reaching():
    rig = builders.biped()
    builders.add_goal(rig, "hand.L", builders.empty("Cup", (0.4, -0.3, 1.3)))
    return rig


def relate(rig, bone, value):
    bpy.ops.tether.add_coupling(kind="RELATION", bone=bone)
    rig.tether.joints.couplings[-1].value = value


@JOBS
@pytest.mark.parametrize("obstacle", ["relation", "limit", "lock", None])
@pytest.mark.parametrize("constrained", [False, True])
def test_a_relation_that_cannot_hold_is_named(job, obstacle, constrained):
    rig = reaching()
    relate(rig, "spine", 0.3)
    relate(rig, "shin.R", -1.0)  # no goal reaches it
    if obstacle == "relation":
        relate(rig, "spine", -0.3)
    if obstacle == "limit":
        builders.hinge(rig.pose.bones["spine"], -5, 5)
    rig.pose.bones["spine"].lock_ik_x = obstacle == "lock"
    if constrained:
        copy = rig.pose.bones["head"].constraints.new("COPY_ROTATION")
        copy.target, copy.subtarget = rig, "spine"
    said = [warning for warning in job(bpy.context, rig).warnings if "relation" in warning]
    assert bool(said) == bool(obstacle)
    assert all('"spine" cannot hold' in warning for warning in said)


@JOBS
@pytest.mark.parametrize("setting", ["weight", "influence"])
def test_an_inactive_goal_gets_no_tick(job, setting):
    rig = reaching()
    setattr(rig.tether.goals[0], setting, 0)
    report = job(bpy.context, rig)
    assert not (rig.tether.goals[0].measured)
    assert not (report.goals[0].active)
    assert not (report.missed)
    assert any("Weight of 0" in warning for warning in report.warnings) == (setting == "weight")
