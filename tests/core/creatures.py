"""Skeletons of people and animals from the places of their joints. Use it as `import creatures`."""

from dataclasses import dataclass

import numpy as np

from ikcore import Bone, Skeleton, anatomy
from ikcore.arrays import affine
from ikcore.figure import rotations


def line(parent, *joints):
    """Rows of (name, parent, head) for (name, head) pairs that hang from each other."""
    parents = [parent, *(name for name, _ in joints)]
    return [(name, above, np.array(head, float)) for (name, head), above in zip(joints, parents, strict=False)]


def both_sides(rows):
    own = {name for name, _, _ in rows}
    return [
        (name + side, parent + side if parent in own else parent, head * (x, 1, 1))
        for side, x in ((".L", 1), (".R", -1))
        for name, parent, head in rows
    ]


def split(rows, name, child, share=0.5):
    """The rows with a twist bone put into the chain between two bones."""
    heads = {row[0]: row[2] for row in rows}
    middle = (f"{name}_2", name, heads[name] + share * (heads[child] - heads[name]))
    return [*((each, middle[0] if each == child else parent, head) for each, parent, head in rows), middle]


def person(droop=0, knee=0.0, collar=True, fingers=True, twists=None):
    """Faces -Y with arms `droop` degrees below a T-pose and knees `knee` metres forward.

    `twists` is None, "chain" or "beside".
    """
    out = np.array([np.cos(np.radians(droop)), 0, -np.sin(np.radians(droop))])
    shoulder = np.array([0.18, 0, 1.45])
    arm = line("chest", *[("collar", (0.03, 0, 1.44))] * collar, ("upper_arm", shoulder))
    arm += line("upper_arm", ("forearm", shoulder + 0.29 * out), ("hand", shoulder + 0.55 * out))
    for digit, (y, start) in enumerate([(-0.05, 0.58), (-0.03, 0.64), (-0.01, 0.645), (0.01, 0.64), (0.03, 0.635)]):
        joints = [(f"digit{digit}_{n}", shoulder + (start + 0.03 * n) * out + (0, y, 0)) for n in range(3)]
        arm += line("hand", *joints) * fingers
    leg = line("hips", ("thigh", (0.1, 0, 0.95)), ("shin", (0.1, -knee, 0.52)), ("foot", (0.1, 0, 0.09)))
    limbs = arm + leg + line("foot", ("toe", (0.1, -0.14, 0.02)))
    for bone, child in (("upper_arm", "forearm"), ("forearm", "hand"), ("thigh", "shin")) if twists else ():
        limbs = split(limbs, bone, child) if twists == "chain" else [*limbs, split(limbs, bone, child)[-1]]
    trunk = line(None, ("root", (0, 0, 0)), ("hips", (0, 0, 1)), ("waist", (0, 0, 1.12)), ("chest", (0, 0, 1.28)))
    return trunk + line("chest", ("neck", (0, 0, 1.5)), ("head", (0, 0, 1.6))) + both_sides(limbs)


def dog():
    """Faces -Y and stands on its toes."""
    rows = line(None, ("hips", (0, 0.3, 0.6)), ("waist", (0, 0.1, 0.62)), ("chest", (0, -0.1, 0.6)))
    rows += line("chest", ("neck", (0, -0.3, 0.63)), ("head", (0, -0.42, 0.74)))
    rows += line("hips", *((f"tail{n}", (0, 0.38 + 0.12 * n, 0.6)) for n in range(4)))
    hind = [("thigh", (0.3, 0.55)), ("shin", (0.22, 0.35)), ("foot", (0.36, 0.18)), ("toe", (0.32, 0.02))]
    front = [("upper_arm", (-0.25, 0.5)), ("forearm", (-0.19, 0.32)), ("hand", (-0.2, 0.11)), ("paw", (-0.22, 0.02))]
    for parent, limb in (("hips", hind), ("chest", front)):
        rows += both_sides(line(parent, *((name, (0.08, *place)) for name, place in limb)))
    return rows


@dataclass
class Figure:
    """A skeleton that hides what it is: `names` maps to its bones' names, and `turn` to its directions."""

    skeleton: Skeleton
    names: dict
    turn: np.ndarray

    def stance(self, clip=None):
        shape = anatomy.Shape(self.skeleton, clip)
        return anatomy.Stance(shape, anatomy.find_body(shape))

    def moved(self, joints, angles):
        """The joints' places by their plain names, in plain axes, with some bones turned by angles in degrees."""
        pose = self.skeleton.rest_pose()
        for name, values in angles.items():
            bone = self.names[name]
            pose.rotation[0, self.skeleton.index(bone)] = joints[bone].rotation(np.radians(values))
        heads = self.skeleton.world(pose)[0, :, :3, 3] @ np.linalg.inv(self.turn).T
        return {plain: heads[self.skeleton.index(name)] for plain, name in self.names.items()}


def disguised(rows, seed):
    """With meaningless names, in any order, at any size and orientation, and with bones that point anywhere."""
    rng = np.random.default_rng(seed)

    def any_turn():
        quaternion = rng.normal(size=4)
        return rotations.to_matrix(quaternion / np.linalg.norm(quaternion))

    scale, turn = 10 ** rng.uniform(-2, 2), any_turn()
    names = {row[0]: f"b{number}" for row, number in zip(rows, rng.permutation(len(rows)), strict=True)}
    rest = {None: np.eye(4)} | {name: affine(any_turn(), scale * turn @ head) for name, _, head in rows}
    bones = [
        Bone(names[name], names.get(parent), np.linalg.inv(rest[parent]) @ rest[name], scale * rng.uniform(0.02, 0.2))
        for name, parent, _ in rows
    ]
    return Figure(Skeleton(sorted(bones, key=lambda bone: bone.name)), names, scale * turn)
