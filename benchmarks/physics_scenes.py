"""The scenes of the physics benchmarks, tests and pictures. The humanoid stands on Z = 0 and faces -Y."""

from dataclasses import dataclass, replace

import numpy as np

import ikcore
from ikcore import Bone, Joint, Masses, PoseGoal, Problem, Skeleton
from ikcore.arrays import affine, unit
from ikcore.figure import rotations
from ikcore.physics import Expression, Keys, Physics, Throw, Velocity

FPS = 24
HIPS = "spine"
FEET = ("foot.L", "foot.R")


def ball(x, y, z):
    """A ball joint from ranges in degrees."""
    return Joint.ball(*(None if ends is None else tuple(np.radians(ends)) for ends in (x, y, z)))


def humanoid():
    """A figure of 1.75 m with 41 degrees of freedom. Every bone's X is the world's, so X angles are pitch."""
    rows = [
        (HIPS, None, (0, 0, 0.95), (0, 0, 1.08), Joint()),
        ("spine.001", HIPS, (0, 0, 1.08), (0, 0, 1.25), ball((-25, 45), (-35, 35), (-25, 25))),
        ("spine.003", "spine.001", (0, 0, 1.25), (0, 0, 1.5), ball((-20, 30), (-35, 35), (-20, 20))),
        ("spine.006", "spine.003", (0, 0, 1.5), (0, 0, 1.75), ball((-40, 40), (-60, 60), (-30, 30))),
    ]
    for side, x in (("L", 1), ("R", -1)):
        leg = [(0.1 * x, y, z) for y, z in ((0, 0.95), (0, 0.52), (0, 0.08), (-0.19, 0.02))]
        arm = [(0.22 * x, 0, z) for z in (1.44, 1.15, 0.89, 0.77)]
        outward = sorted((-10 * x, 100 * x))
        limbs = [
            (
                HIPS,
                leg,
                ("thigh", "shin", "foot"),
                [((-125, 45), (-40, 40), (-40, 40)), ((0, 150), None, None), ((-45, 55), (-25, 25), (-25, 25))],
            ),
            (
                "spine.003",
                arm,
                ("upper_arm", "forearm", "hand"),
                [((-170, 75), (-80, 80), outward), ((-145, 0), None, None), ((-50, 50), None, (-30, 30))],
            ),
        ]
        for parent, points, parts, ranges in limbs:
            names = [parent, *(f"{part}.{side}" for part in parts)]
            rows += [(names[n + 1], names[n], points[n], points[n + 1], ball(*ranges[n])) for n in range(3)]
    bones, rests = [], {None: np.eye(4)}
    for name, parent, head, tail, joint in rows:
        along = np.subtract(tail, head)
        axes = np.column_stack([(1, 0, 0), unit(along), np.cross((1, 0, 0), unit(along))])
        rests[name] = affine(axes, np.array(head, float))
        bones.append(Bone(name, parent, np.linalg.inv(rests[parent]) @ rests[name], np.linalg.norm(along), joint))
    return Skeleton(bones)


def posed(skeleton, hips=(0, 0, 0), **degrees):
    """A pose from the hips' shift in the world, and pitches or angles by bone; a name without a side means both."""
    pose = skeleton.rest_pose()
    pose.location[0, 0] = skeleton.rest[0, :3, :3].T @ hips
    for index, bone in enumerate(skeleton.bones):
        angles = degrees.get(
            bone.name.replace(".", "_"), degrees.get(bone.name.removesuffix(".L").removesuffix(".R"), 0)
        )
        pose.rotation[0, index] = bone.joint.rotation(np.radians(angles if np.ndim(angles) else (angles, 0, 0)))
    return pose


def pins(skeleton, feet, influence=1.0):
    """Keeps these feet where they rest."""
    return [PoseGoal(foot, skeleton.rest[skeleton.index(foot)], pin=True, influence=influence) for foot in feet]


def planted(skeleton, feet, poses):
    """Single poses as one clip, with the legs alone bent so that these feet are planted."""
    clip = ikcore.Pose(*(np.concatenate([vars(pose)[part] for pose in poses]) for part in vars(poses[0])))
    legs = [replace(pin, chain_length=3) for pin in pins(skeleton, feet)]
    return ikcore.solve(Problem(skeleton, legs, clip)).pose


@dataclass(frozen=True)
class KeyedScene:
    """The arguments of `optimize_keys`."""

    problem: Problem
    physics: Physics
    keys: Keys
    demands: list


def keyed(feet, poses, demand):
    """A scene from key poses by frame, each given as the arguments of `posed`."""
    skeleton = humanoid()
    keys = Keys.of_poses(list(poses), planted(skeleton, feet, [posed(skeleton, **pose) for pose in poses.values()]))
    problem = Problem(skeleton, pins(skeleton, feet), floating=HIPS)
    return KeyedScene(problem, Physics(Masses.from_bones(skeleton), FPS), keys, [demand])


STANDING = {"hips": (0, 0, -0.02), "thigh": -12, "shin": 24, "foot": -12, "forearm": -12}
CROUCHED = {"hips": (0, 0.14, -0.3), "spine": 35, "spine_001": 10, "spine_006": -25, "thigh": -90, "shin": 90}


def kick():
    """Stand, draw the right leg back, strike at 6 m/s, stand."""
    over = STANDING | {"hips": (0.07, 0, -0.03)}
    back = over | {"spine": 10, "thigh_R": 25, "shin_R": 85, "foot_R": 25, "upper_arm_L": 30, "upper_arm_R": -30}
    strike = over | {"spine": -5, "thigh_R": -25, "shin_R": 35, "foot_R": 25, "upper_arm_L": -30, "upper_arm_R": 25}
    poses = {0: STANDING, 20: back, 25: strike, 48: STANDING}
    return keyed(FEET[:1], poses, Velocity(25, (0, -5.6, 2.1), bone="foot.R", offset=(0, 0.12, 0)))


def throw():
    """Stand, wind up, let go of a ball that lands 5 m away, follow through."""
    wound = STANDING | {
        "spine": (-5, -20, 0),
        "spine_001": (-10, -20, 0),
        "upper_arm_R": (-140, 0, -35),
        "forearm_R": -115,
        "upper_arm_L": -60,
    }
    release = STANDING | {
        "hips": (0, -0.02, -0.04),
        "spine": (8, 5, 0),
        "upper_arm_R": (-130, 0, -15),
        "forearm_R": -45,
        "upper_arm_L": -15,
    }
    after = STANDING | {
        "hips": (0, 0.04, -0.05),
        "spine": (15, 15, 0),
        "spine_001": 15,
        "upper_arm_R": -40,
        "upper_arm_L": 15,
    }
    poses = {0: STANDING, 22: wound, 27: release, 48: after}
    return keyed(FEET, poses, Throw(27, (-0.3, -5, 0.1), 0.9, 0.4, bone="hand.R", offset=(0, 0.1, 0)))


def jump():
    """Stand, swing back, swing forward, take off at 2.2 m/s."""
    back = CROUCHED | {"hips": (0, 0.1, -0.14), "upper_arm": 50, "forearm": -10}
    forward = CROUCHED | {"upper_arm": -30, "forearm": -30}
    off = STANDING | {"hips": (0, -0.03, -0.05), "spine": 10, "upper_arm": -120, "forearm": -30}
    return keyed(FEET, {0: STANDING, 16: back, 28: forward, 36: off}, Velocity(36, (0, -0.4, 2.2)))


def landing():
    """Touch down at 2 m/s, sink, stand up."""
    down = STANDING | {"hips": (0, 0.05, -0.05), "spine": 10, "upper_arm": -70, "forearm": -20}
    sunk = CROUCHED | {"upper_arm": -60, "forearm": -30}
    scene = keyed(FEET, {0: down, 8: sunk, 36: STANDING}, Velocity(0, (0, 0, -2.0)))
    slopes = np.zeros_like(scene.keys.values)  # the source falls at that speed too, or its effort would be no measure
    drop = scene.keys.values[1] - scene.keys.values[0]
    slopes[0] = drop * 2.0 / FPS / -drop[0, 1]
    return replace(scene, keys=replace(scene.keys, slopes=slopes))


KEYED = {"kick": kick, "throw": throw, "jump": jump, "landing": landing}
TAKE_OFF, TOUCH_DOWN = 17, 30


def floaty_jump(spin=False):
    """Two seconds in which the figure drifts up, hangs and drifts down: a problem and its physics.

    With `spin` it also turns once about the vertical on the way.
    """
    skeleton, rows = humanoid(), np.arange(2 * FPS + 1)
    reach = STANDING | {"hips": (0, 0, -0.04), "upper_arm": -100}
    top = {"hips": (0, 0, 0.25), "thigh": -35, "shin": 60, "foot": 10, "upper_arm": -140, "forearm": -20}
    dip = CROUCHED | {"hips": (0, 0.1, -0.2), "spine": 25, "upper_arm": 30, "forearm": -15}
    poses = {0: STANDING, 10: dip, TAKE_OFF: reach, 21: top, 27: top, TOUCH_DOWN: reach, 37: dip, 48: STANDING}
    each = [posed(skeleton, **pose) for pose in poses.values()]
    each = [pose if pose.location[0, 0, 1] > 0 else planted(skeleton, FEET, [pose]) for pose in each]
    segment = np.interp(rows, list(poses), range(len(poses)))
    before, share = segment.astype(int).clip(0, len(poses) - 2), segment - segment.astype(int).clip(0, len(poses) - 2)
    eased = (share**2 * (3 - 2 * share))[:, None, None]
    clip = skeleton.rest_pose(len(rows))
    for part in ("location", "rotation"):
        values = np.concatenate([vars(pose)[part] for pose in each])
        vars(clip)[part][:] = values[before] * (1 - eased) + values[before + 1] * eased
    goals = pins(skeleton, FEET, (rows <= TAKE_OFF) | (rows >= TOUCH_DOWN))
    if spin:
        turn = 2 * np.pi * ((rows - TAKE_OFF) / (TOUCH_DOWN - TAKE_OFF)).clip(0, 1)
        clip.rotation[:, 0] = rotations.multiply(rotations.from_vector(np.outer(turn, (0, 1, 0))), clip.rotation[:, 0])
    return Problem(skeleton, goals, clip, HIPS), Physics(Masses.from_bones(skeleton), FPS)


def rods(lengths, masses, joints):
    """Thin rods that hang from the origin and swing about X, and their masses."""
    down = affine(np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]))
    names = ("upper", "fore", "hand")[: len(lengths)]
    offsets = [down, *((0, length, 0) for length in lengths)]
    skeleton = Skeleton(
        Bone(name, names[n - 1] if n else None, offsets[n], lengths[n], joints[n]) for n, name in enumerate(names)
    )
    weightless = Masses(np.zeros(len(names)), np.zeros((len(names), 3)), np.zeros((len(names), 3, 3)))
    return skeleton, weightless.with_mass(skeleton, dict(zip(names, masses, strict=True)))


def one_link(seconds=(0.5, 0.5)):
    """Section 4.2.2: a rod of 2 m leaves rest, passes 45 degrees at 4 radians a second, and comes back to rest."""
    skeleton, masses = rods([2.0], [1.0], [Joint.hinge("X")])
    values = np.tile([0.0] * 7 + [1.0] * 3, (3, 1, 1))
    values[1, 0, 3] = np.pi / 4
    keys = Keys(np.cumsum([0, *seconds]) * FPS, values, modes=["XYZ"])
    demand = Velocity(keys.frames[1], (0, 8 * 0.5**0.5, 8 * 0.5**0.5), bone="upper", offset=(0, 2, 0))
    return KeyedScene(Problem(skeleton, []), Physics(masses, FPS, gravity=(0, 0, -9.8)), keys, [demand])


BASKET, RELEASE, FLIGHT, LAST = (0, 3.0, 1.0), 24, 1.0, 48
GUESSES = {
    "underhand": [(0, 0, 0), (-40, 10, 0), (50, 30, 10), (40, 20, 0), (0, 0, 0)],
    "overhand": [(0, 0, 0), (80, 140, 50), (125, 85, 10), (110, 15, -40), (0, 0, 0)],
}


def basketball(guess):
    """Section 5.5: a three-link arm at rest throws a ball into a basket and comes back to rest.

    Args:
        guess: The arm's angles in degrees at five even times.

    Returns:
        The problem, its physics, and the task as expressions.
    """
    skeleton, masses = rods(
        [0.33, 0.28, 0.15],
        [2.0, 1.3, 0.5],
        [Joint.hinge("X", *np.radians(ends)) for ends in ((-70, 180), (0, 150), (-70, 70))],
    )
    share = np.linspace(0, 4, LAST + 1)
    eased = share - np.sin(2 * np.pi * share) / (2 * np.pi)
    angles = np.column_stack([np.interp(eased, range(5), column) for column in np.radians(guess).T])
    clip = replace(skeleton.rest_pose(LAST + 1), rotation=rotations.from_vector(angles[..., None] * (1, 0, 0)))
    texts = [
        "integral(sum(torque(b).x ** 2 for b in joints))",
        f'at({RELEASE}, tail("hand") + tail("hand", d=1) * {FLIGHT}) + gravity * {FLIGHT} ** 2 / 2 == {list(BASKET)}',
    ]
    rest = '[angle("upper", d={d}).x, angle("fore", d={d}).x, angle("hand", d={d}).x]'
    texts += [f"at({end}, {rest.format(d=d)}) == 0" for end in ("start", "end") for d in (0, 1)]
    return Problem(skeleton, [], clip), Physics(masses, FPS), [Expression(text) for text in texts]
