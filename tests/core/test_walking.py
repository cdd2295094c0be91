"""The mathematics of walking, on a figure that is built here."""

import numpy as np
import pytest

import ikcore
from ikcore.anatomy import Body, Limb
from ikcore.arrays import affine, norm
from ikcore.motion import Contact, Ground, Mesh, Spot, Terrain
from ikcore.optimize.smoothing import smoothed_above
from ikcore.walking import GaitClip, Travel, Walker, join_clips, move_root_motion, plan_walk
from ikcore.walking.trajectory import about_z

PERIOD, STANCE, STRIDE = 20, 12, 0.8


def walk(frames=61, placement=np.eye(4)):  # noqa: B008
    """A walker that goes along -Y with its feet exactly planted, its clip and its contacts."""
    bones = [ikcore.Bone("root"), ikcore.Bone("hips", "root", affine(None, np.array([0, 0, 0.9])))]
    time, limbs, goals, contacts = np.arange(frames), [], [], []
    for side, x, lag in (("LEFT", 0.1, 0), ("RIGHT", -0.1, PERIOD // 2)):
        names = [part + side for part in ("thigh", "shin", "foot", "toe")]
        offsets = (x, 0, 0), (0, -0.05, -0.42), (0, 0.05, -0.42), (0, -0.13, -0.06)
        for name, parent, offset in zip(names, ["hips", *names], offsets, strict=False):
            bones.append(ikcore.Bone(name, parent, affine(None, np.array(offset, float))))
        limbs.append(Limb("LEG", side, *names))
        laps, phase = np.divmod(time - lag, PERIOD)
        swing = ((phase - STANCE) / (PERIOD - STANCE)).clip(0)
        ahead = STRIDE * (laps + lag / PERIOD + swing**2 * (3 - 2 * swing))
        ankles = np.column_stack([x + 0 * ahead, -ahead, 0.06 + 0.08 * np.sin(np.pi * swing) ** 2])
        goals.append(ikcore.PoseGoal(names[2], placement @ affine(None, ankles), pin=True, chain_length=3))
        starts = range(lag - PERIOD, frames, PERIOD)
        contacts += [
            Contact(Spot(name, carrier=names[2]), start, start + STANCE) for name in names[2:] for start in starts
        ]
    skeleton = ikcore.Skeleton(bones)
    clip = skeleton.rest_pose(frames)
    clip.location[:, 1, 1], clip.location[:, 1, 2] = -STRIDE * (time - STANCE / 2) / PERIOD, -0.05
    clip.placement[:] = placement
    walker = Walker(skeleton, Body("hips", limbs=tuple(limbs)), height=1.7 * norm(placement[:3, 0]), frame_rate=20)
    return walker, ikcore.solve_clip(ikcore.Problem(skeleton, goals, clip)).pose, contacts


@pytest.mark.parametrize(("scale", "heading"), [(1.0, 0.0), (37.0, 2.1)])
def test_stairs_are_taken_one_tread_a_step_at_any_size_and_heading(scale, heading):
    placement = affine(scale * about_z(np.array(heading)), np.array([5.0, -3.0, 0.0]))
    walker, clip, contacts = walk(placement=placement)
    profile = [(0.55 + 0.3 * n, 0.17 * (n + top)) for n in range(9) for top in (0, 1)]
    vertices = [(x, -ahead, z) for ahead, z in [(-2, 0), *profile] for x in (-1, 1)]
    stairs = Terrain([Mesh(vertices, np.arange(len(vertices) - 2)[:, None] + np.arange(3), placement)], 0.5 * scale)
    plan = plan_walk(walker, clip, contacts, ground=Ground(floor=stairs))
    result = plan.solve(clip)
    assert result.met
    assert not plan.unwalkable
    assert plan.slide(result.world) < 1e-4 * scale
    assert np.diff([step.matrix[2, 3] for step in plan.steps[-5:]]) == pytest.approx(0.17 * scale)
    options = {"frame_rate": 20, "height": walker.height, "ground": Ground(floor=stairs)}
    assert not ikcore.check_motion(walker.skeleton, result.pose, walker.body, **options)


def test_a_plan_with_nothing_to_change_keeps_the_source():
    walker, clip, contacts = walk()
    assert plan_walk(walker, clip, contacts).solve(clip).world == pytest.approx(walker.skeleton.world(clip), abs=3e-3)
    with pytest.raises(ikcore.GoalError, match="The stride is 0"):
        plan_walk(walker, clip, contacts, Travel(stride=0))


@pytest.mark.parametrize("mode", ["TO_ROOT", "TO_OBJECT"])
def test_root_motion_keeps_the_pose_in_the_world(mode):
    walker, clip, _ = walk(placement=affine(2 * about_z(np.array(1.0)), np.ones(3)))
    before, moved = walker.skeleton.world(clip), move_root_motion(walker, clip, mode)
    after, back = (walker.skeleton.world(each) for each in (moved, move_root_motion(walker, moved, "FROM_ROOT")))
    assert after[:, 1:] == pytest.approx(before[:, 1:], abs=1e-9)
    assert after[:, 0, :2, 3] == pytest.approx(before[:, 1, :2, 3], abs=1e-6)
    assert back[:, 1:] == pytest.approx(before[:, 1:], abs=1e-9)
    assert np.ptp(back[:, 0], axis=0).max() < 1e-9


def test_a_walk_joined_to_itself_elsewhere_just_goes_on():
    walker, first, contacts = walk(36)
    second = walk(36, affine(about_z(np.array(2.5)), np.array([4.0, 4.0, 1.0])))[1]
    joined = join_clips(walker, GaitClip(first, contacts), GaitClip(second, contacts)).world
    assert len(joined) == 56
    assert joined[..., :3, 3] == pytest.approx(walker.skeleton.world(walk(56)[1])[..., :3, 3], abs=5e-3)


def test_the_smoothest_curve_over_an_obstacle_only_touches_it():
    floor = np.where(np.abs(np.arange(60) - 30) < 4, 1.0, -1.0)
    curve = smoothed_above(floor, np.zeros(60), 3.0)
    assert (curve - floor).min() == pytest.approx(0, abs=1e-3)
    assert np.abs(np.diff(curve, 2)).max() < 0.15
