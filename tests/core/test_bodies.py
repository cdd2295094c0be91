"""Bodies are found by names and by shape, every bone gets its role, and doubts are reported."""

from dataclasses import replace

import creatures
import numpy as np
import pytest
import random_bodies
from creatures import both_sides, line

import ikcore
from ikcore import Bone, Skeleton, anatomy
from ikcore.figure import rotations


def stance_of(rows, renamed=None, connected=()):
    """The stance of rows as they are, with `renamed` mapping a name without its side to a template for {s} or {S}."""

    def name(plain):
        stem, _, side = plain.partition(".")
        words = {"s": side, "l": side.lower(), "S": {"L": "Left", "R": "Right"}.get(side)}
        return (renamed or {}).get(stem, plain).format(**words)

    heads = {plain: head for plain, _, head in rows} | {None: 0}
    bones = [
        Bone(name(plain), parent and name(parent), head - heads[parent], connected=plain in connected)
        for plain, parent, head in rows
    ]
    shape = anatomy.Shape(Skeleton(bones))
    return anatomy.Stance(shape, anatomy.find_body(shape))


def moved(rows, name, head):
    return [
        (each, parent, np.array(head) * (-1 if each.endswith("R") else 1, 1, 1) if each[:-2] == name else at)
        for each, parent, at in rows
    ]


def left_limbs(stance):
    return [(limb.kind, limb.upper, limb.lower, limb.end) for limb in stance.body.limbs if limb.side == "LEFT"]


LIMBS = [("LEG", "thigh.L", "shin.L", "foot.L"), ("ARM", "upper_arm.L", "forearm.L", "hand.L")]


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_every_role_of_a_random_body_is_found_without_a_warning(first):
    for seed in range(first, first + 20):
        assert random_bodies.misreadings(random_bodies.sample(seed)) == ({}, ()), f"seed {seed}"


# The thigh, shin, foot, toe, clavicle, upper arm, forearm and hand.
SPELLINGS = {
    "HumanIK": "Character1_{S}|UpLeg Leg Foot ToeBase Shoulder Arm ForeArm Hand",
    "Unreal": "|thigh_{l} calf_{l} foot_{l} ball_{l} clavicle_{l} upperarm_{l} lowerarm_{l} hand_{l}",
    "Character Creator": "CC_Base_{s}_|Thigh Calf Foot ToeBase Clavicle Upperarm Forearm Hand",
    "Biped": "ValveBiped.Bip01_{s}_|Thigh Calf Foot Toe0 Clavicle UpperArm Forearm Hand",
    "VRM": "{S}|UpperLeg LowerLeg Foot Toes Shoulder UpperArm LowerArm Hand",
    "SMPL": "{S}_|hip knee ankle foot collar shoulder elbow wrist",
    "Genesis 8": "{l}|ThighBend Shin Foot Toe Collar ShldrBend ForearmBend Hand",
    "Genesis 9": "{l}_|thigh shin foot toes shoulder upperarm forearm hand",
    "Rigify": "DEF-|thigh.{s} shin.{s} foot.{s} toe.{s} shoulder.{s} upper_arm.{s} forearm.{s} hand.{s}",
    "Acclaim": "{l}|femur tibia foot toes clavicle humerus radius hand",
    "a namespace": "Arm_Rig:{S}|UpLeg Leg Foot ToeBase Shoulder Arm ForeArm Hand",
}


@pytest.mark.parametrize("scheme", SPELLINGS)
def test_names_decide_where_the_proportions_mislead(scheme):
    prefix, names = SPELLINGS[scheme].split("|")
    names = [prefix + name for name in names.split()]
    renamed = dict(zip(["thigh", "shin", "foot", "toe", "collar", "upper_arm", "forearm", "hand"], names, strict=True))
    rows = moved(creatures.person(fingers=False), "forearm", (0.33, 0.03, 1.45))
    rows = moved(
        moved(rows, "hand", (0.46, 0, 1.45)), "collar", (0.02, 0.05, 1.42)
    )  # the arm is as short as its collar
    rows = moved(rows, "shin", (0.1, -0.03, 0.7))
    own = [name.format(s="L", l="l", S="Left") for name in names]
    stance = stance_of(rows, renamed)
    assert left_limbs(stance) == [("LEG", *own[:3]), ("ARM", *own[5:])]
    assert stance.body.limbs[0].toe == own[3]


def test_names_that_disagree_with_the_shape_win_with_a_warning():
    stance = stance_of(
        creatures.person(), {"collar": "Arm.{s}", "upper_arm": "ForeArm.{s}", "forearm": "Hand.{s}", "hand": "x.{s}"}
    )
    assert left_limbs(stance)[1] == ("ARM", "Arm.L", "ForeArm.L", "Hand.L")
    [warning] = stance.body.warnings
    assert 'the shape suggests "ForeArm.' in warning


def test_names_that_break_the_hierarchy_are_ignored():
    stance = stance_of(creatures.person(), {"thigh": "shin.{s}", "shin": "thigh.{s}"})
    assert left_limbs(stance)[0] == ("LEG", "shin.L", "thigh.L", "foot.L")


def test_swapped_sides_follow_the_toes_with_a_warning():
    stance = stance_of([(name, parent, head * (-1, 1, 1)) for name, parent, head in creatures.person()])
    assert stance.forward == pytest.approx((0, -1, 0))
    assert stance.body.warnings == ('"thigh.R" is on the left of the body, against its name. It was taken as left.',)


def test_a_body_that_shows_no_front_is_doubted():
    rows = [row for row in creatures.person(fingers=False) if not row[0].startswith("toe")]
    figure = creatures.disguised(rows, 0)
    skeleton = Skeleton(replace(bone, length=0) for bone in figure.skeleton.bones)
    assert "left and right are guesses" in anatomy.find_body(anatomy.Shape(skeleton)).warnings[0]


def test_a_folded_rest_pose_with_no_clip_is_a_doubted_person():
    sample = random_bodies.sample(0, kind="person", scheme="Character Creator", rest="folded", feet="attached")
    body = anatomy.find_body(anatomy.Shape(sample.skeleton))
    assert [limb.kind for limb in body.limbs] == ["LEG", "LEG", "ARM", "ARM"]
    assert "Neither the rest pose nor the animation stands" in body.warnings[0]


@pytest.mark.parametrize("rises", [False, True])
def test_a_capture_that_sits_is_upright(rises):
    sample = random_bodies.sample(1, kind="person", scheme="Mixamo", rest="folded", feet="attached", tail=0)
    skeleton, clip = sample.skeleton, sample.clip
    world = skeleton.world(clip)[0]
    for side in "LR":
        thigh = skeleton.index(sample.names[f"thigh.{side}"])
        forwards = rotations.from_vector(-1.5 * sample.turn[:, 0] @ world[thigh, :3, :3])
        clip.rotation[int(rises) :, thigh] = rotations.multiply(clip.rotation[int(rises) :, thigh], forwards)
    stance = sample.stance()
    assert (stance.body.kind, stance.upright, stance.body.warnings) == ("BIPED", True, ())
    assert stance.up @ sample.turn == pytest.approx((0, 0, 1), abs=0.2)
    standing = skeleton.world(anatomy.map_bones(stance).standing)[0, :, :3, 3]
    assert standing == pytest.approx(stance.heads)


def test_a_connected_pelvis_stays_the_pelvis_and_its_root_floats():
    stance = stance_of(creatures.person(), connected={"hips"})
    assert (stance.body.pelvis, anatomy.floating_bone(stance)) == ("hips", "root")
    assert not any(anatomy.natural_joints(stance)["root"].turn)


def test_legs_that_hang_from_a_floor_root_are_doubted():
    rows = [(name, "root" if name.startswith("thigh") else parent, head) for name, parent, head in creatures.person()]
    assert 'The pelvis "root" is far from the hips' in stance_of(rows).body.warnings[0]


@pytest.mark.parametrize(("ankle", "on_toes"), [((0.1, 0, 0.17), False), ((0.1, 0.05, 0.27), True)])
def test_a_high_ankle_is_a_heel_and_a_hock_is_not(ankle, on_toes):
    rows = moved(moved(creatures.person(), "shin", (0.1, -0.1, 0.55)), "foot", ankle)
    rows = moved(rows, "toe", (0.1, -0.14 * (not on_toes), 0.02))
    assert stance_of(rows).body.limbs[0].on_toes == on_toes


def test_a_long_skirt_is_not_more_legs():
    rows = creatures.person()
    for panel, y in enumerate((-0.15, 0.02, 0.15)):
        joints = [(f"panel{panel}_{n}", (0.17 + 0.03 * n, y * (1 + 0.3 * n), 0.95 - 0.31 * n)) for n in range(4)]
        rows += both_sides(line("hips", *joints))
    assert left_limbs(stance_of(rows)) == LIMBS


def test_a_named_arm_with_no_twin_is_kept():
    lost = {f"{name}.R" for name in ("collar", "upper_arm", "forearm", "hand")}
    stance = stance_of([row for row in creatures.person(fingers=False) if row[0] not in lost])
    assert (left_limbs(stance), len(stance.body.limbs), stance.body.head) == (LIMBS, 3, "head")
    assert stance.up == pytest.approx((0, 0, 1))
    assert anatomy.map_bones(stance).limb("LEFT", front=True).clavicle == "collar.L"


def test_a_centaur_has_four_legs_and_two_arms():
    rows = [row for row in creatures.dog() if row[0] not in ("neck", "head")]
    rows += line("chest", ("torso", (0, -0.3, 0.8)), ("neck", (0, -0.3, 1.1)), ("head", (0, -0.3, 1.2)))
    rows += both_sides(line("torso", ("a", (0.12, -0.3, 1.05)), ("b", (0.32, -0.28, 1.05)), ("c", (0.5, -0.3, 1.05))))
    renamed = {"upper_arm": "front_thigh.{s}", "forearm": "front_shin.{s}", "hand": "front_foot.{s}"}
    stance = stance_of(rows, renamed | {"a": "upper_arm.{s}", "b": "forearm.{s}", "c": "hand.{s}"})
    assert left_limbs(stance) == [LIMBS[0], ("LEG", "front_thigh.L", "front_shin.L", "front_foot.L"), LIMBS[1]]


def test_a_second_figure_in_the_armature_is_reported_and_not_mixed_in():
    rows = creatures.person(fingers=False)
    other = [(f"two_{name}", parent and f"two_{parent}", 0.95 * head + (2, 0, 0)) for name, parent, head in rows]
    stance = stance_of(rows + other)
    assert (left_limbs(stance), stance.body.pelvis, stance.body.head) == (LIMBS, "hips", "head")
    assert "look like another limb" in stance.body.warnings[0]


def test_a_loose_foot_turns_against_its_shin_and_keeps_its_place():
    sample = random_bodies.sample(2, kind="person", feet="loose")
    shape, foot = sample.stance().shape, sample.skeleton.index(sample.names["foot.L"])
    assert shape.skeleton.bones[foot].parent == sample.names["shin.L"]
    assert shape.skeleton.world(shape.clip) == pytest.approx(sample.skeleton.world(sample.clip))


def test_an_animal_keeps_its_loose_paws():
    rows = [
        (name, "root" if name[:3] in ("toe", "paw") or not parent else parent, head)
        for name, parent, head in creatures.dog()
    ]
    figure = creatures.disguised(line(None, ("root", (0, 0, 0))) + rows, 0)
    stance = figure.stance()
    assert [limb.sole for limb in stance.body.limbs] == [figure.names[n] for n in ("toe.L", "toe.R", "paw.L", "paw.R")]
    assert (stance.body.pelvis, stance.body.warnings) == (figure.names["hips"], ())


@pytest.mark.parametrize("template", ["finger0{}_{}", "finger{}-{}"])
def test_fingers_that_are_numbered_from_one_are_told_by_their_places(template):
    renamed = {f"digit{n}_{joint}": template.format(n + 1, joint) + ".{s}" for n in range(5) for joint in range(3)}
    fingers = anatomy.map_bones(stance_of(creatures.person(), renamed)).limb("LEFT", front=True).fingers
    assert list(fingers) == list(random_bodies.FINGERS)
    assert [chain[0] for chain in fingers.values()] == [template.format(n + 1, 0) + ".L" for n in range(5)]


def test_a_leg_with_odd_names_is_found_beside_a_named_one():
    bones = [ikcore.Bone("Hips", None, (0, 0, 1)), ikcore.Bone("Spine", "Hips", (0, 0, 0.2))]
    bones += [ikcore.Bone("Neck", "Spine", (0, 0, 0.35)), ikcore.Bone("Head", "Neck", (0, 0, 0.1), length=0.15)]
    for x, *leg in ((0.1, "LeftUpLeg", "LeftLeg", "LeftFoot", "LeftToeBase"), (-0.1, "RightUpLeg", "a", "b", "c")):
        offsets = (x, 0, -0.05), (0, -0.01, -0.44), (0, 0.01, -0.43), (0, -0.14, -0.06)
        bones += map(ikcore.Bone, leg, ["Hips", *leg], offsets)
    skeleton = ikcore.Skeleton(bones)
    body = ikcore.anatomy.find_body(ikcore.anatomy.Shape(skeleton, skeleton.rest_pose()))
    assert [(limb.kind, limb.end) for limb in body.limbs] == [("LEG", "LeftFoot"), ("LEG", "b")]
