"""Four scenes after Zhao and Badler's and Bawa's figures, for the tests and for the pictures in the docs."""

from dataclasses import replace

import numpy as np

import ikcore
from ikcore import Axis, Bone, Joint, Problem
from ikcore.arrays import affine, unit
from ikcore.figure import rotations
from ikcore.figure.directions import basis_along

VERTEBRAE = [f"spine.{number}" for number in range(17)]
VERTEBRA_STIFFNESS = 0.85  # with which all 17 together give way about as readily as one free joint
SPINE = ikcore.Group(dict.fromkeys(VERTEBRAE, 1))
TUBE_BOTTOM, TUBE_TOP, TUBE_RADIUS = np.array([0.1, 0.58, 0.75]), np.array([0.07, 0.46, 1.25]), 0.07
EYES = (0, 0.1, -0.09)  # in the head's axes, of which -Z faces forwards
PALM = (0, 0.07, 0)
SHELF = np.array([0.25, 0.62, 1.05])


def figure(rigidity=0.0):
    """A figure 1.8 tall that faces +Y, with a spine of 17 joints. `rigidity` stiffens its twist and side bend."""
    stiffer = Axis(-0.12, 0.12, 1 - (1 - VERTEBRA_STIFFNESS) * (1 - rigidity))
    vertebra = Joint.ball(Axis(-0.2, 0.1, VERTEBRA_STIFFNESS), stiffer, stiffer)
    neck = Joint.ball((-0.7, 0.6), (-0.7, 0.7), (-0.5, 0.5))
    rows = [("hips", None, (0, 0, 0.95), (0, 0, 1.0), Joint.fixed())]
    for number, name in enumerate(VERTEBRAE):
        rows.append((name, rows[-1][0], rows[-1][3], (0, 0, 1.0 + 0.5 * (number + 1) / 17), vertebra))
    rows += [("neck", VERTEBRAE[-1], (0, 0, 1.5), (0, 0, 1.6), neck), ("head", "neck", (0, 0, 1.6), (0, 0, 1.8), neck)]
    for side, x in (("L", -1), ("R", 1)):
        arm = [
            (0.02 * x, 0, 1.47),
            (0.18 * x, 0, 1.47),
            (0.2 * x, 0, 1.17),
            (0.21 * x, 0.02, 0.91),
            (0.21 * x, 0.03, 0.77),
        ]
        joints = [Joint.swing(*[(-0.4, 0.4)] * 2), Joint(), Joint.hinge("X", 0, 2.5), Joint.ball(*[(-1.3, 1.3)] * 3)]
        rows += _limb(["clavicle", "arm", "forearm", "hand"], side, VERTEBRAE[-1], arm, joints)
        leg = [(0.1 * x, 0, 0.95), (0.1 * x, 0.02, 0.5), (0.1 * x, 0, 0.06), (0.1 * x, 0.18, 0)]
        joints = [Joint.ball(*[(-1.5, 1.5)] * 3), Joint.hinge("X", -2.5, 0), Joint.ball(*[(-0.7, 0.7)] * 3)]
        rows += _limb(["thigh", "shin", "foot"], side, "hips", leg, joints)
    rest, bones = {None: np.eye(4)}, []
    for name, parent, head, tail, joint in rows:
        along = np.subtract(tail, head)
        y, across = unit(along), (0, 1.0, 0) if name.startswith("clavicle") else (1.0, 0, 0)
        z = unit(np.cross(across, y))
        rest[name] = affine(np.stack([np.cross(y, z), y, z], 1), np.array(head, float))
        bones.append(Bone(name, parent, np.linalg.inv(rest[parent]) @ rest[name], np.linalg.norm(along), joint))
    return ikcore.Skeleton(bones)


def _limb(parts, side, parent, points, joints):
    names = [f"{part}.{side}" for part in parts]
    return list(zip(names, [parent, *names], points, points[1:], joints, strict=False))


def _shoulders(skeleton):
    return [tie for side in "LR" for tie in ikcore.shoulder_complex(skeleton, f"clavicle.{side}", f"arm.{side}")]


def spine_angles(result):
    """Each vertebra's bend forwards, twist and bend sideways (17, 3), in degrees, on the first frame."""
    bones = [result.problem.skeleton.index(name) for name in VERTEBRAE]
    return np.degrees(rotations.to_swing_twist(result.pose.rotation[0, bones])) * (-1, 1, 1)


def looking_down_a_tube(grouped):
    """Six goals: two palms on the tube, two elbows on side planes, the eyes on its axis and aimed at its bottom."""
    skeleton, tube = figure(), affine(basis_along(TUBE_TOP - TUBE_BOTTOM), TUBE_TOP)
    goals = [ikcore.LineGoal("head", tube, offset=EYES), ikcore.AimGoal("head", TUBE_BOTTOM, offset=EYES, axis="-Z")]
    for side, x in (("L", -1), ("R", 1)):
        grip = TUBE_TOP + 0.25 * (TUBE_BOTTOM - TUBE_TOP) + (x * TUBE_RADIUS, 0, 0)
        goals += [
            ikcore.PoseGoal(f"hand.{side}", grip, offset=PALM, free_axis="X"),
            ikcore.PlaneGoal(f"forearm.{side}", affine(basis_along("X"), np.array([0.07 + 0.3 * x, 0, 0]))),
        ]
    return ikcore.solve(Problem(skeleton, goals, groups=[SPINE] * grouped, relations=_shoulders(skeleton)))


def reaching(rigidity=0.0, chain_length=0):
    """The left palm goes to the face of a box that the arm alone cannot reach."""
    skeleton = figure(rigidity)
    goal = ikcore.PoseGoal("hand.L", SHELF, offset=PALM, free_axis="X", chain_length=chain_length)
    return ikcore.solve(Problem(skeleton, [goal], groups=[] if chain_length else [SPINE]))


def dragging_an_elbow(frames=25):
    """The right hand is pinned, and the elbow is drawn outwards and up, further than it can go."""
    skeleton = figure()
    start = ikcore.solve(Problem(skeleton, [ikcore.PositionGoal("hand.R", (0.2, 0.38, 1.25), chain_length=2)]))
    hand, elbow = (start.world[0, skeleton.index(bone)] for bone in ("hand.R", "forearm.R"))
    drag = elbow[:3, 3] + np.outer(np.linspace(0, 1, frames), (0.4, 0, 0.3))
    goals = [
        ikcore.PoseGoal("hand.R", hand, pin=True, chain_length=3),
        ikcore.PositionGoal("forearm.R", drag, chain_length=1),
    ]
    return ikcore.solve_clip(Problem(skeleton, goals, start.pose))


def on_one_foot(balanced):
    """The right foot is pinned, and the left leg is posed out to the side. Gives the result and the masses."""
    standing = figure()
    skeleton = ikcore.Skeleton([replace(standing.bones[0], joint=Joint()), *standing.bones[1:]])
    masses, source = ikcore.Masses.from_bones(skeleton), skeleton.rest_pose()
    source.rotation[0, skeleton.index("thigh.L")] = rotations.from_vector(np.array([0, 0, 0.9]))
    goals = [ikcore.PoseGoal("foot.R", skeleton.rest[skeleton.index("foot.R")], pin=True)]
    if balanced:
        centre, footprints = ikcore.CentreOfMass.of(skeleton, masses), ikcore.Footprint.of_pins(goals, skeleton)
        goals.append(ikcore.SupportGoal("hips", centre=centre, footprints=footprints, name="balance"))
    return ikcore.solve(Problem(skeleton, goals, source, "hips", groups=[SPINE])), masses
