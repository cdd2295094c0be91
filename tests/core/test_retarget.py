from dataclasses import replace
from functools import cache

import creatures
import numpy as np
import pytest

import ikcore
from ikcore import Bone, Character, Skeleton, retarget_motion
from ikcore.arrays import affine, norm, unit
from ikcore.collision.distances import capsule_contacts
from ikcore.figure import rotations
from ikcore.figure.capsules import nearest_spheres
from ikcore.figure.rotations import vector_to_matrix
from ikcore.retarget.transfer import posed

RATE, PERIOD, STANCE = 30, 24, 14
OFF = {"contacts": False, "touch": False, "collision": False}
SEGMENTS = [("thigh", "shin"), ("shin", "foot"), ("upper_arm", "forearm"), ("forearm", "hand")]


def plain(rows):
    heads = {None: np.zeros(3)} | {name: head for name, _, head in rows}
    return Skeleton(Bone(name, parent, head - heads[parent], 0.05) for name, parent, head in rows)


def heads(skeleton, pose, *names):
    return skeleton.world(pose)[..., :3, 3][:, [skeleton.index(name) for name in names]].swapaxes(0, 1)


def stretched(rows, legs=1.0, arms=1.0):
    """A person with legs and T-posed arms of other lengths."""

    def moved(x, y, z):
        return np.array([x + np.sign(x) * max(abs(x) - 0.18, 0) * (arms - 1), y, z + min(z, 0.95) * (legs - 1)])

    return [(name, parent, moved(*head)) for name, parent, head in rows]


def disguise(rows, seed):
    """The figure under other names, rolls, units and axes, placed upright at its plain size, and its names."""
    figure = creatures.disguised(rows, seed)
    pose = replace(figure.skeleton.rest_pose(), placement=affine(np.linalg.inv(figure.turn))[None])
    return Character(figure.skeleton, pose), figure.names


def reaching(skeleton, start, places):
    """`start` with some bones' heads at `places`. Only their limbs move, and feet stay level."""
    shape = ikcore.anatomy.Shape(skeleton)
    joints = ikcore.anatomy.natural_joints(ikcore.anatomy.Stance(shape, ikcore.anatomy.find_body(shape)))
    jointed = Skeleton(replace(bone, joint=joints.get(bone.name, bone.joint)) for bone in skeleton.bones)
    goals = [
        ikcore.PoseGoal(name, affine(None, path), chain_length=3, pin=True)
        if name.startswith("foot")
        else ikcore.PositionGoal(name, path, chain_length=2, pin=True)
        for name, path in places.items()
    ]
    return ikcore.solve_clip(ikcore.Problem(jointed, goals, start)).pose


def footfalls(time, lag):
    lap, phase = np.divmod(time - lag, PERIOD)
    swing = ((phase - STANCE) / (PERIOD - STANCE)).clip(0)
    ahead = 0.7 * (lap + lag / PERIOD + swing**2 * (3 - 2 * swing))
    return np.column_stack([0 * time, -ahead, 0.1 * np.sin(np.pi * swing) ** 2]), phase <= STANCE


@cache
def walk(width=0.1):
    """Two strides, of which the last frame repeats the first."""
    skeleton, time = plain(creatures.person(70, 0.02)), np.arange(2 * PERIOD + 1)
    start, hips = skeleton.rest_pose(len(time)), skeleton.index("hips")
    start.location[:, hips] = np.column_stack([0 * time, -0.7 * (time - STANCE / 2) / PERIOD, 0 * time - 0.07])
    for name, axis in (("upper_arm.L", (0.4, 0, 0)), ("forearm.R", (-0.2, 0, 0)), ("waist", (0, 0, 0.15))):
        angles = np.sin(2 * np.pi * time / PERIOD) + (name == "forearm.R")
        start.rotation[:, skeleton.index(name)] = rotations.from_vector(np.outer(angles, axis))
    feet = {f"foot.{s}": footfalls(time, lag)[0] + (x, 0, 0.09) for s, x, lag in (("L", width, 0), ("R", -width, 12))}
    pose = reaching(skeleton, start, feet)
    return Character(skeleton, replace(pose[np.append(time[:-1] % PERIOD, 0)], location=pose.location))


def standing(wrists):
    skeleton = plain(creatures.person(0, 0.02))
    return Character(skeleton, reaching(skeleton, skeleton.rest_pose(30), wrists))


def degrees_between(a, b):
    return np.degrees(np.arccos((unit(a) * unit(b)).sum(-1).clip(-1, 1)))


def test_a_clip_comes_back_on_its_own_skeleton():
    source = walk()
    result = retarget_motion(source, Character(source.skeleton), frame_rate=RATE, **OFF)
    assert np.abs(source.skeleton.world(result.pose) - source.world).max() < 1e-9


@pytest.mark.parametrize(("seed", "twists"), [(0, None), (1, "chain"), (2, "beside")])
def test_limbs_point_as_in_the_source_whatever_the_names_rolls_and_rest_pose(seed, twists):
    source, (target, names) = walk(), disguise(stretched(creatures.person(0, 0.01, twists=twists), 1.2, 0.8), seed)
    result = retarget_motion(source, target, frame_rate=RATE, **OFF)
    for ends in ([name + side for name in pair] for pair in SEGMENTS for side in (".L", ".R")):
        theirs, ours = (
            heads(source.skeleton, source.pose, *ends),
            heads(target.skeleton, result.pose, *map(names.get, ends)),
        )
        assert degrees_between(ours[1] - ours[0], theirs[1] - theirs[0]).max() < 0.1
    [hips] = heads(target.skeleton, result.pose, names["hips"])
    assert result.scale == pytest.approx(1.2, abs=0.01)
    assert hips[-1] - hips[0] == pytest.approx([0, -1.4 * result.scale, 0], abs=1e-6)


@pytest.mark.parametrize("scale_travel", [True, False])
def test_soles_stay_planted_on_the_floor_and_the_loop_stays_closed(scale_travel):
    source, (target, names) = walk(), disguise(stretched(creatures.person(30, 0.01), 0.85), 3)
    target.floor = 0.5
    result = retarget_motion(source, target, frame_rate=RATE, scale_travel=scale_travel)
    world = target.skeleton.world(result.pose)
    for sole in target.surface.soles:
        points = sole.placed(target.skeleton, world).reshape(len(world), -1, 3)
        down = footfalls(np.arange(len(world)), 0 if sole.leg == names["thigh.L"] else 12)[1]
        assert norm(np.diff(points, axis=0))[down[1:] & down[:-1]].max() < 1e-3
        assert np.abs(points[down, :, 2] - 0.5).max() < 2e-3
        assert points[..., 2].min() > 0.498
    assert result.loop
    travel = world[-1, :, :3, 3] - world[0, :, :3, 3]
    expected = [0, -1.4 * (result.scale if scale_travel else 1), 0]
    assert np.abs(np.delete(travel, target.skeleton.index(names["root"]), 0) - expected).max() < 1e-3


def test_a_jump_keeps_its_timing_and_its_parabola():
    source, time = standing({}), np.arange(45)
    pose = source.pose[np.zeros(45, int)]
    pose.location[:, 1, 2] = (0.3 * (1 - ((time - 22) / 8) ** 2)).clip(0)
    target = Character(plain(stretched(creatures.person(40, 0.02), 0.7)))
    result = retarget_motion(Character(source.skeleton, pose), target, frame_rate=RATE)
    rise = heads(target.skeleton, result.pose, "hips")[0, :, 2]
    assert rise - rise[0] == pytest.approx(result.scale * pose.location[:, 1, 2], abs=3e-3)


def test_twist_bones_take_their_share():
    source, skeleton = standing({}), plain(creatures.person(0, 0.02, twists="beside"))
    hand = source.skeleton.index("hand.L")
    pose = posed(source.skeleton, source.pose, {hand: vector_to_matrix(np.outer(np.linspace(0, 1.2, 30), (1, 0, 0)))})
    result = retarget_motion(Character(source.skeleton, pose), Character(skeleton), frame_rate=RATE, **OFF)
    turns = rotations.matrix_to_vector(skeleton.world(result.pose)[-1, :, :3, :3])
    assert turns[[skeleton.index(name) for name in ("forearm.L", "forearm_2.L", "hand.L")], 0] == pytest.approx(
        [0, 0.6, 1.2], abs=1e-6
    )


def palms(character, pose):
    joints = heads(character.skeleton, pose, "hand.L", "digit2_0.L", "hand.R", "digit2_0.R")
    return 0.35 * joints[::2] + 0.65 * joints[1::2]


def skin_gap(character, pose, other):
    """On the last frame, from the left hand's capsules to those of the trunk, or of all that a bone carries."""
    skeleton, capsules = character.skeleton, character.surface.capsules
    bones = capsules.indices(skeleton)
    ends, radii = capsules.placed(skeleton.world(pose)[-1, bones])
    spheres = np.concatenate([ends, radii[..., None]], 2)
    hand, rest = (
        np.isin(character.capsule_kinds, name)
        if name == "trunk"
        else np.isin(bones, list(skeleton.carried_by([skeleton.index(name)])))
        for name in ("hand.L", other)
    )
    first, second = np.nonzero(hand[:, None] & rest)
    return capsule_contacts(spheres[first], spheres[second]).distance.min()


def test_hands_that_meet_do_so_on_shorter_arms():
    source = standing({"hand.L": [0.055, -0.3, 1.3], "hand.R": [-0.055, -0.3, 1.3]})
    target = Character(plain(stretched(creatures.person(0, 0.02), arms=0.7)))
    gaps = [
        norm(np.subtract(*palms(target, retarget_motion(source, target, frame_rate=RATE, **OFF | {"touch": on}).pose)))
        for on in (False, True)
    ]
    own = norm(np.subtract(*palms(source, source.pose))).max()
    assert gaps[0].min() > own + 0.03
    assert gaps[1].max() < own + 0.01
    assert abs(skin_gap(target, retarget_motion(source, target, frame_rate=RATE).pose, "hand.R")) < 0.005


def test_a_prop_is_held_at_one_width():
    arc = np.outer(np.linspace(-1, 1, 30), (0.15, 0, 0.1))
    wrists = {"hand.L": arc + np.array([0.12, -0.33, 1.3]), "hand.R": arc + np.array([-0.12, -0.33, 1.3])}
    skeleton = plain(creatures.person(0, 0.02))
    ahead = {
        skeleton.index(n): vector_to_matrix(np.tile((0, 0, z * np.pi / 2), (30, 1)))
        for n, z in zip(wrists, (-1, 1), strict=True)
    }
    source = Character(skeleton, posed(skeleton, standing(wrists).pose, ahead))
    target = Character(plain(stretched(creatures.person(0, 0.02), arms=1.25)))
    result = retarget_motion(source, target, frame_rate=RATE, collision=False)
    assert norm(np.subtract(*palms(target, result.pose))) == pytest.approx(0.29, abs=0.02)


def gap_to_trunk(character, pose):
    ends, radii = character.spheres(lambda part: part.kind == "trunk")
    return nearest_spheres(palms(character, pose)[0], ends, radii)[0].min(1)


def hand_on_belly():
    source = standing({"hand.L": [0.11, -0.13, 1.1]})
    across = {source.skeleton.index("hand.L"): vector_to_matrix(np.tile((0, 0, np.pi), (30, 1)))}
    return Character(source.skeleton, posed(source.skeleton, source.pose, across))


def stout(factor):
    slim = Character(plain(creatures.person(20, 0.02)))
    capsules = slim.surface.capsules
    radii = capsules.radii * np.where(np.isin(slim.capsule_kinds, "trunk"), factor, 1)[:, None]
    return Character(slim.skeleton, surface=replace(slim.surface, capsules=replace(capsules, radii=radii)))


def test_a_hand_on_the_belly_rests_on_a_stouter_one():
    source, target = hand_on_belly(), stout(1.5)
    plain_copy = retarget_motion(source, target, frame_rate=RATE, **OFF)
    touching = retarget_motion(source, target, frame_rate=RATE, collision=False)
    assert gap_to_trunk(target, plain_copy.pose).max() < gap_to_trunk(source, source.pose).min() - 0.02
    assert gap_to_trunk(target, touching.pose) == pytest.approx(gap_to_trunk(source, source.pose), abs=0.015)
    assert abs(skin_gap(target, retarget_motion(source, target, frame_rate=RATE).pose, "trunk")) < 0.007


def test_collision_takes_a_hand_out_of_the_body():
    source, target = hand_on_belly(), stout(1.5)
    assert gap_to_trunk(target, retarget_motion(source, target, frame_rate=RATE, **OFF).pose).max() < 0
    assert gap_to_trunk(target, retarget_motion(source, target, frame_rate=RATE, touch=False).pose).min() > 0.01


def faults(target, result, rate=RATE):
    """The kinds of what Check finds in a retarget, with its floor and its capsules."""
    floor = affine(None, np.array([0, 0, result.floor]))[None]
    findings = ikcore.check_motion(
        target.skeleton,
        result.pose,
        target.stance.body,
        frame_rate=rate,
        height=target.height,
        ground=ikcore.motion.Ground(result.velocity, floor),
        loop=result.loop,
        collision=ikcore.Collision(target.surface.capsules, floor, margin=0.005, creases=["thigh.L", "thigh.R"]),
    )
    return {finding.kind for finding in findings} - {"IMPOSSIBLE"}  # the test's walk is not physical


def test_a_stout_walker_keeps_its_arms_near_and_its_legs_apart():
    source, target = walk(0.02), stout(1.9)
    assert "PENETRATION" in faults(target, retarget_motion(source, target, frame_rate=RATE, collision=False))
    result = retarget_motion(source, target, frame_rate=RATE)
    assert not faults(target, result)
    for ends in ([name + ".L" for name in pair] for pair in SEGMENTS):
        theirs, ours = heads(source.skeleton, source.pose, *ends), heads(target.skeleton, result.pose, *ends)
        assert degrees_between(ours[1] - ours[0], theirs[1] - theirs[0]).mean() < 15


def laps(count, finer=1):
    """The walk, repeated and interpolated."""
    source = walk()
    time = np.arange(count * PERIOD * finer + 1) / finer
    rows, share = time.astype(int) % PERIOD, (time % 1)[:, None, None]
    pose = source.pose[rows]
    location = pose.location.copy()
    location[:, source.skeleton.index("hips"), 1] -= 0.7 * (time - rows) / PERIOD
    rotation = unit((1 - share) * pose.rotation + share * source.pose.rotation[rows + 1])
    return Character(source.skeleton, replace(pose, location=location, rotation=rotation))


@pytest.mark.parametrize(("loop", "finer"), [(True, 1), (False, 1), (True, 3)])
def test_windows_join_without_a_trace(loop, finer, monkeypatch):
    source, target = laps(9, finer), Character(plain(stretched(creatures.person(30, 0.01), 0.8)))
    options = {"frame_rate": RATE * finer, "scale_travel": False, "loop": loop, "collision": False}
    whole = retarget_motion(source, target, **options)
    monkeypatch.setattr(ikcore.options.Admm, "WINDOW", 10)
    monkeypatch.setattr(ikcore.options.Admm, "LOOK_AHEAD", 7)
    parts = retarget_motion(source, target, **options)
    gaps = norm((target.skeleton.world(whole.pose) - target.skeleton.world(parts.pose))[..., :3, 3])
    assert 0 < gaps.max() < 0.005


@pytest.mark.parametrize("frames", [1, 2, 3, 5])
@pytest.mark.parametrize(("rate", "loop"), [(RATE, False), (RATE, True), (120, True)])
def test_a_few_frames_are_enough(frames, rate, loop):
    target = stout(1.2)
    result = retarget_motion(walk()[:frames], target, frame_rate=rate, loop=loop)
    assert len(result.pose) == frames
    assert abs(heads(target.skeleton, result.pose, "foot.L")[0, :, 2] - result.floor - 0.09).max() < 0.03


def test_a_markers_jump_in_a_fast_capture_is_spread():
    source, target = laps(1, 4), Character(plain(stretched(creatures.person(0, 0.02), arms=1.2)))
    turns = source.pose.rotation[50:, source.skeleton.index("upper_arm.R")]
    turns[:] = rotations.multiply(turns, rotations.from_vector(np.array([-0.15, 0, 0])))
    source = Character(source.skeleton, source.pose)
    result = retarget_motion(source, target, frame_rate=120, loop=False)
    theirs, ours = heads(source.skeleton, source.pose, "hand.R"), heads(target.skeleton, result.pose, "hand.R")
    assert norm(np.diff(ours[0], 2, axis=0)).max() < norm(np.diff(theirs[0], 2, axis=0)).max() / 5


@pytest.mark.parametrize(("rise", "kept"), [(0.13, 0.0), (0.4, 0.4)])
def test_a_drifting_capture_is_put_on_the_floor_but_a_high_platform_stays(rise, kept):
    source, time = standing({}), np.arange(70)
    pose, flight = source.pose[0 * time], ((time - 25) / 14).clip(0, 1)
    pose.location[:, 1, 2] = rise * flight + 1.1 * flight * (1 - flight)
    target = Character(plain(creatures.person(40, 0.02)))
    result = retarget_motion(Character(source.skeleton, pose), target, frame_rate=RATE)
    [foot] = heads(target.skeleton, result.pose, "foot.L")
    assert foot[-1, 2] - foot[0, 2] == pytest.approx(kept, abs=0.005)


def test_a_source_whose_rest_pose_is_in_mid_stride_gives_the_same_motion():
    source, target = walk(), Character(plain(creatures.person(20, 0.02)))
    local = np.linalg.inv(source.world[19, source.skeleton.parents]) @ source.world[19]
    local[source.skeleton.parents < 0] = np.eye(4)
    pairs = zip(source.skeleton.bones, local, strict=True)
    frozen = Skeleton(Bone(bone.name, bone.parent, rest, bone.length) for bone, rest in pairs)
    turns = dict(enumerate(source.world[..., :3, :3].swapaxes(0, 1)))
    clip = posed(frozen, frozen.rest_pose(len(source.pose)), turns, {1: source.world[:, 1, :3, 3]})
    results = [retarget_motion(each, target, frame_rate=RATE).pose for each in (source, Character(frozen, clip))]
    worlds = [target.skeleton.world(pose)[..., :3, 3] for pose in results]
    assert norm(np.subtract(*(world - world[:1, 1:2] * (1, 1, 0) for world in worlds))[:, 1:]).max() < 0.08


def test_the_hands_of_a_handstand_lie_on_the_floor():
    source = standing({})
    rows, arms = np.arange(70), {"upper_arm.L": (0, -1.5, 0), "upper_arm.R": (0, 1.5, 0)}
    pose, share = source.pose[0 * rows], ((rows - 20) / 15).clip(0, 1)
    for name, vector in (arms | {"hips": (np.pi, 0, 0)}).items():
        pose.rotation[:, source.skeleton.index(name)] = rotations.from_vector(np.outer(share, vector))
    pose.location[:, 1, 2] = share * (0.05 - heads(source.skeleton, pose, "hand.L")[0, -1, 2]) + share * (1 - share)
    target = Character(plain(stretched(creatures.person(20, 0.02), arms=1.15)))
    result = retarget_motion(Character(source.skeleton, pose), target, frame_rate=RATE)
    joints = heads(target.skeleton, result.pose, "hand.L", "digit2_0.L", "hand.R", "digit2_0.R")[:, 45:]
    assert np.ptp(joints, axis=1).max() < 1e-3
    assert joints[..., 2] - result.floor == pytest.approx(0.025, abs=0.02)


def test_a_quadruped_follows_a_quadruped():
    skeleton = plain(creatures.dog())
    pose = skeleton.rest_pose(10)
    for name in ("tail0", "upper_arm.L", "neck"):
        pose.rotation[:, skeleton.index(name)] = rotations.from_vector(np.outer(np.linspace(0, -0.6, 10), (1, 0, 0)))
    target, names = disguise([(name, parent, head * (1.3, 1.5, 1.5)) for name, parent, head in creatures.dog()], 4)
    result = retarget_motion(Character(skeleton, pose), target, frame_rate=RATE)
    for ends in (("tail0", "tail3"), ("upper_arm.L", "forearm.L"), ("neck", "head"), ("thigh.R", "shin.R")):
        theirs, ours = heads(skeleton, pose, *ends), heads(target.skeleton, result.pose, *map(names.get, ends))
        assert degrees_between(ours[1] - ours[0], theirs[1] - theirs[0]).max() < 6


def test_corrections_replace_a_pair_or_leave_a_bone_alone():
    source, target = walk(), Character(plain(creatures.person(0, 0.02)))
    result = retarget_motion(source, target, frame_rate=RATE, pairs={"forearm.R": "", "head": "hips"}, **OFF)
    assert "forearm.R" not in result.pairs
    assert result.pairs["head"] == "hips"
    assert (result.pose.rotation[:, target.skeleton.index("forearm.R")] == rotations.IDENTITY).all()
    assert np.abs(target.skeleton.world(result.pose)[:, target.skeleton.index("head"), :3, :3] - np.eye(3)).max() < 1e-9
    with pytest.raises(ikcore.SkeletonError, match='no bone "skull"'):
        retarget_motion(source, target, frame_rate=RATE, pairs={"head": "skull"})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (creatures.dog(), "source has no forelegs"),
        (creatures.line(None, *((f"link{n}", (0, 0, n)) for n in range(5))), "target has no pelvis and no legs"),
    ],
)
def test_bodies_that_cannot_be_paired_say_what_is_missing(rows, message):
    with pytest.raises(ikcore.SkeletonError, match=message):
        retarget_motion(walk(), Character(plain(rows)), frame_rate=RATE)
