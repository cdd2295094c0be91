"""Creatures are recognised by shape alone, and their joints bend as theirs would."""

from dataclasses import replace

import creatures
import numpy as np
import pytest

from ikcore import Bone, Joint, Skeleton, SkeletonError, anatomy
from ikcore.figure import rotations

PEOPLE = {
    "t_pose": {},
    "a_pose": {"droop": 45, "knee": 0.02},
    "arms_down": {"droop": 85},
    "knees_locked_back": {"knee": -0.005},
    "bare": {"collar": False, "fingers": False},
    "split_limbs": {"twists": "chain"},
    "split_and_bare": {"twists": "chain", "collar": False, "fingers": False},
    "side_twists": {"twists": "beside", "droop": 40},
}
SEEDS = range(3)


def landmarks(figure, body):
    plain = {name: plain for plain, name in figure.names.items()} | {"": ""}
    limbs = [
        (limb.kind, limb.side, *(plain[name] for name in (limb.upper, limb.lower, limb.end))) for limb in body.limbs
    ]
    return plain[body.pelvis], plain[body.head], plain[body.tail], limbs


def four_limbs(front_kind):
    bones = (("LEG", "thigh", "shin", "foot"), (front_kind, "upper_arm", "forearm", "hand"))
    return [(kind, side, *(f"{n}.{side[0]}" for n in names)) for kind, *names in bones for side in ("LEFT", "RIGHT")]


def holds(joint, turns):
    """Whether rotations are inside a joint's ranges and its cone, by Blender's rule."""
    angles = joint.angles(turns)
    low, high = np.array([(axis.low, axis.high) if axis else (-np.inf, np.inf) for axis in joint.turn]).T
    inside = ((angles >= low) & (angles <= high)).all()
    if not (joint.turn[0] and joint.turn[2] and joint.turn[0].limited):
        return inside
    swing = rotations.from_vector(angles * [1, 0, 1])[:, 1::2]
    radii = np.sin(np.where(swing > 0, high[::2], low[::2]) / 2)
    return inside and (((swing / radii) ** 2).sum(1) <= 1 + 1e-9).all()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", PEOPLE)
def test_a_disguised_person_is_found_and_bends_naturally(build, seed):
    figure = creatures.disguised(creatures.person(**PEOPLE[build]), seed)
    stance = figure.stance()
    assert landmarks(figure, stance.body) == ("hips", "head", "", four_limbs("ARM"))
    assert stance.height / np.linalg.norm(figure.turn[0]) == pytest.approx(1.78, abs=0.05)
    joints = anatomy.natural_joints(stance)
    rest = figure.moved(joints, {})
    for side in "LR":
        bent = figure.moved(joints, {f"shin.{side}": (60, 0, 0), f"forearm.{side}": (60, 0, 0)})
        assert bent[f"foot.{side}"][1] > 0.3
        assert bent[f"hand.{side}"][1] < -0.2
        assert bent[f"foot.{side}"][0] == pytest.approx(rest[f"foot.{side}"][0])
    assert figure.moved(joints, {"waist": (30, 0, 0)})["head"][1] < -0.2


@pytest.mark.parametrize("twists", ["chain", "beside"])
def test_twist_bones_only_twist(twists):
    figure = creatures.disguised(creatures.person(twists=twists), 0)
    joints = anatomy.natural_joints(figure.stance())
    rest = figure.moved(joints, {})
    for bone, end in (("upper_arm_2.L", "forearm.L"), ("forearm_2.R", "hand.R"), ("thigh_2.L", "shin.L")):
        assert [axis is not None for axis in joints[figure.names[bone]].turn] == [False, True, False]
        assert figure.moved(joints, {bone: (0, 40, 0)})[end] == pytest.approx(rest[end])


def test_shoulders_have_one_cone_whatever_the_rest_pose():
    places = []
    for droop in (0, 45, 85):
        figure = creatures.disguised(creatures.person(droop), droop)
        moved = figure.moved(anatomy.natural_joints(figure.stance()), {"upper_arm.R": (70, 20, -40)})
        places.append(moved["hand.R"])
    assert np.ptp(places, axis=0).max() < 1e-6


def test_fingers_close_towards_the_palm():
    figure = creatures.disguised(creatures.person(), 1)
    joints = anatomy.natural_joints(figure.stance())
    for side in "LR":
        assert figure.moved(joints, {f"digit2_0.{side}": (80, 0, 0)})[f"digit2_2.{side}"][2] < 1.45 - 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_a_disguised_dog_stands_on_four_legs(seed):
    figure = creatures.disguised(creatures.dog(), seed)
    stance = figure.stance()
    assert landmarks(figure, stance.body) == ("hips", "head", "tail0", four_limbs("LEG"))
    assert [limb.sole for limb in stance.body.limbs[::2]] == [figure.names["toe.L"], figure.names["paw.L"]]
    bent = figure.moved(anatomy.natural_joints(stance), {"shin.L": (30, 0, 0), "forearm.L": (30, 0, 0)})
    assert bent["foot.L"][1] > 0.36
    assert bent["hand.L"][1] < -0.25


def test_trimmings_props_and_loose_controls_are_not_limbs():
    rows = creatures.person()
    rows += creatures.both_sides(creatures.line("head", *((f"ear{n}", (0.05, 0, 1.7 + 0.1 * n)) for n in range(3))))
    rows += creatures.both_sides(creatures.line("hips", *((f"s{n}", (0.2, 0.1, 0.95 - 0.15 * n)) for n in range(5))))
    rows += creatures.line("hand.R", ("sword", (-0.8, 0, 1.45)), ("point", (-0.8, -0.9, 1.45)))
    rows += creatures.both_sides(creatures.line("root", ("ik", (0.1, 0, 0.09))))
    figure = creatures.disguised(rows, 0)
    assert landmarks(figure, figure.stance().body) == ("hips", "head", "", four_limbs("ARM"))


def test_the_clip_overrules_the_toes():
    figure = creatures.disguised(creatures.person(), 2)
    joints, clip = anatomy.natural_joints(figure.stance()), figure.skeleton.rest_pose(5)
    shin = figure.names["shin.L"]
    clip.rotation[:, figure.skeleton.index(shin)] = joints[shin].rotation(np.outer(np.linspace(0, -1, 5), [1, 0, 0]))
    assert figure.moved(anatomy.natural_joints(figure.stance(clip)), {"shin.L": (60, 0, 0)})["foot.L"][1] < -0.3


def test_a_flipped_knee_folds_the_other_way_from_straight():
    figure = creatures.disguised(creatures.person(knee=0.02), 0)
    stance = figure.stance()
    body = replace(stance.body, limbs=(replace(stance.body.limbs[0], flipped=True), *stance.body.limbs[1:]))
    joints = anatomy.natural_joints(anatomy.Stance(stance.shape, body))
    assert figure.moved(joints, {"shin.L": (60, 0, 0)})["foot.L"][1] < -0.3
    assert joints[figure.names["shin.L"]].turn[0].low == pytest.approx(2 * np.arctan(0.02 / 0.43))


def test_a_rest_pose_that_does_not_stand_is_judged_by_its_clip():
    standing = creatures.disguised(creatures.person(30, 0.02), 3)
    rng = np.random.default_rng(0)
    turns = rotations.from_vector(1.5 * rotations.unit(rng.normal(size=(len(standing.skeleton), 3))))
    bones = [
        replace(bone, offset=bone.rest @ creatures.affine(rotations.to_matrix(turn)))
        for bone, turn in zip(standing.skeleton.bones, turns, strict=True)
    ]
    figure = replace(standing, skeleton=Skeleton(bones))
    clip = replace(figure.skeleton.rest_pose(), rotation=rotations.inverse(turns)[None])
    stance = figure.stance(clip)
    assert landmarks(figure, stance.body) == ("hips", "head", "", four_limbs("ARM"))
    joints = anatomy.natural_joints(stance)
    for name in ("waist", "thigh.L", "upper_arm.R", "foot.R", "shin.L", "forearm.L"):
        joint, turn = joints[figure.names[name]], clip.rotation[:, figure.skeleton.index(figure.names[name])]
        assert holds(anatomy.widened(joint, turn), turn)
        assert np.abs(joint.angles(turn)).max() < np.radians(20), name


def chain(*heads):
    return creatures.line(None, *((f"link{n}", head) for n, head in enumerate(heads)))


GRIPPER = creatures.both_sides(creatures.line("link3", *((f"f{n}", (0.03, 0, 1.05 + 0.04 * n)) for n in range(3))))
THINGS = {
    "one bone": chain((0, 0, 0)),
    "one point": chain(*[(0, 0, 0)] * 4),
    "tail": chain(*((0, 0.1 * n, 0) for n in range(9))),
    "curved tail": chain(*((0, np.sin(0.05 * n), np.cos(0.05 * n)) for n in range(7))),
    "robot": chain((0, 0, 0), (0, 0, 0.2), (0, 0.1, 0.6), (0, 0, 1)) + GRIPPER,
    "hand": [("hand.L", None, np.array([0.73, 0, 1.45]))]
    + [row for row in creatures.person() if row[0].startswith("digit") and row[0].endswith("L")],
}


@pytest.mark.parametrize("thing", THINGS)
def test_what_is_no_creature_stays_free(thing):
    stance = creatures.disguised(THINGS[thing], 0).stance()
    assert stance.body == anatomy.Body()
    assert anatomy.natural_joints(stance) == {}


def test_a_machine_gets_the_hinges_that_its_clip_shows():
    skeleton = Skeleton([Bone("a"), Bone("b", "a", (0, 1, 0)), Bone("c", "b", (0, 3, 0))])
    clip = skeleton.rest_pose(4)
    clip.rotation[:, 0] = rotations.from_vector(np.outer([0, 0.3, 1, 2], [0, 0.6, 0.8]))
    clip.rotation[:, 1] = rotations.from_vector(np.eye(4, 3))
    shape = anatomy.Shape(skeleton, clip)
    joints = anatomy.natural_joints(anatomy.Stance(shape, anatomy.find_body(shape)))
    assert list(joints) == ["a"]
    assert joints["a"].angles(clip.rotation[:, 0]) == pytest.approx(np.outer([0, 0.3, 1, 2], [1, 0, 0]), abs=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_any_tree_gives_legal_joints(seed):
    rng = np.random.default_rng(seed)
    half = [("n0", "trunk1", rng.normal(size=3))]
    for number in range(1, rng.integers(2, 14)):
        _, parent, head = (
            (half[-1][1], *half[-1][::2]) if rng.random() < 0.7 else (0, f"trunk{number % 3}", np.zeros(3))
        )
        half.append((f"n{number}", parent, head + rng.normal(size=3) * (rng.random() < 0.9)))
    trunk = creatures.line(None, *((f"trunk{n}", (0, 0, n)) for n in range(3)))
    stance = creatures.disguised(trunk + creatures.both_sides(half), seed).stance()
    assert np.isfinite(stance.height)
    for name, joint in anatomy.natural_joints(stance).items():
        joint.check(name)
        assert np.isfinite(joint.rotation(np.zeros(3))).all()


@pytest.mark.parametrize("spread", [0.1, 0.6, 2.0])
def test_widened_and_fitted_ranges_hold_their_clip(spread):
    turns = rotations.from_vector(np.random.default_rng(0).normal(size=(60, 3)) * spread)
    for joint in anatomy.natural_joints(creatures.disguised(creatures.person(fingers=False), 0).stance()).values():
        wide = anatomy.widened(joint, turns)
        assert holds(wide, turns)
        assert holds(anatomy.fitted(joint, turns), turns)
        assert anatomy.widened(wide, turns) == wide
        assert all(
            not old or (new.low <= old.low and new.high >= old.high)
            for old, new in zip(joint.turn, wide.turn, strict=True)
        )


def test_a_cone_opens_only_where_it_must():
    joint = Joint.ball((-1, 1), (-1, 1), (-0.5, 0.5))
    x, y, z = anatomy.widened(joint, joint.rotation(np.array([[0.9, 0, 0.45]]))).turn
    assert (x.low, y, z.low) == (-1, joint.turn[1], -0.5)
    assert 1.5 < x.high + z.high < 2


def test_a_mirrored_joint_makes_the_mirror_image():
    figure = creatures.disguised(creatures.person(30), 4)
    mirror = anatomy.Mirror(figure.stance())
    left = [name for name in figure.names if name.endswith(".L")]
    assert mirror.twins() == {figure.names[name]: figure.names[name[:-1] + "R"] for name in left}
    joint = replace(
        Joint.euler("ZXY", (0, 1), (0.1, 0.5), (-1, 0)), axes=(0.8, 0.6, 0, 0), neutral=(0.8, 0, 0.36, 0.48)
    )
    bone, twin = figure.names["upper_arm.L"], figure.names["upper_arm.R"]
    joints = {bone: joint, twin: mirror.joint(joint, bone, twin)}
    x, y, z = joints[twin].turn
    moved = figure.moved(
        joints, {"upper_arm.L": np.degrees([1, 0.5, -1]), "upper_arm.R": np.degrees([x.high, y.low, z.high])}
    )
    assert moved["digit0_2.R"] == pytest.approx(moved["digit0_2.L"] * (-1, 1, 1))


def test_bones_of_different_limbs_are_refused():
    figure = creatures.disguised(creatures.person(), 0)
    stance = figure.stance()
    wrong = replace(stance.body.limbs[0], lower=figure.names["shin.R"])
    with pytest.raises(SkeletonError, match=f'"{wrong.lower}" does not hang from "{wrong.upper}"'):
        anatomy.Stance(stance.shape, replace(stance.body, limbs=(wrong,)))


def test_the_halves_of_a_spine_that_pivots_midway_are_no_pair_of_limbs():
    bones = [Bone("torso", None, (0, 0, 1.2))]
    for half, way in (("rear", 1), ("fore", -1)):
        bones += [Bone(f"{half}1", "torso", (0, 0.05 * way, 0)), Bone(f"{half}2", f"{half}1", (0, 0.3 * way, 0))]
        for side in (1, -1):
            parent = f"{half}2"
            for part, offset in enumerate(
                [(0.2 * side, 0.2 * way, -0.1), (0, -0.1, -0.4), (0, 0.1, -0.4), (0, 0, -0.2)]
            ):
                bones.append(Bone(f"{half}{side}.{part}", parent, offset, length=0.1))
                parent = bones[-1].name
    body = anatomy.find_body(anatomy.Shape(Skeleton(bones)))
    assert body.pelvis == "torso"
    assert {limb.upper for limb in body.limbs} == {f"{half}{side}.0" for half in ("rear", "fore") for side in (1, -1)}
