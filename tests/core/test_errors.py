import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from figures import KNEE, chain

import ikcore
from ikcore import Axis, Bone, Group, Joint, PoseGoal, PositionGoal, Problem, Relation, Skeleton

LEG = chain(Joint(), KNEE)
GOAL = PositionGoal("tip", (0.2, 0.5, 0), name="reach")


def solved(goal=GOAL, **options):
    return ikcore.solve(Problem(LEG, [goal], **options))


def posed(channel, value, bone=1):
    pose = LEG.rest_pose()
    getattr(pose, channel)[0, bone] = value
    return pose


CASES = {
    'Two bones are called "a"': lambda: Skeleton([Bone("a"), Bone("a")]),
    'no bone "hip".*"hips"': lambda: Skeleton([Bone("hips"), Bone("leg", "hip")]),
    '"a".*in a circle': lambda: Skeleton([Bone("a", "b"), Bone("b", "a")]),
    "has 0 bones": lambda: Skeleton([]),
    'offset of bone "a"': lambda: Skeleton([Bone("a", None, (0, np.nan, 0))]).rest,
    'X range of bone "a".*minimum below': lambda: Skeleton([Bone("a", joint=Joint.hinge("X", 1, -1))]),
    'Z stiffness of bone "a"': lambda: Skeleton([Bone("a", joint=Joint.ball(z=Axis(stiffness=1)))]),
    '"a" has the unknown order': lambda: Skeleton([Bone("a", joint=Joint.euler("XYX"))]),
    "cannot turn about": lambda: Joint.hinge((0, 0, 0)),
    '"b" is connected.*Turn off Connected': lambda: Problem(
        Skeleton([Bone("a"), Bone("b", "a", connected=True)]), [], floating="b"
    ),
    'Goal "reach".*no bone "toe".*"tip"': lambda: solved(replace(GOAL, bone="toe")),
    'target of goal "reach" is not a number': lambda: solved(replace(GOAL, target=(0, np.inf, 0))),
    'target of goal "reach" must be numbers': lambda: solved(replace(GOAL, target="Empty")),
    'influence of goal "reach"': lambda: solved(replace(GOAL, influence=1.5)),
    'weight.*of goal "reach"': lambda: solved(replace(GOAL, weight=-1)),
    '"reach" has 2 frames': lambda: solved(replace(GOAL, target=np.ones((2, 3))), source=LEG.rest_pose(3)),
    '"tip" has a scale of zero': lambda: solved(PoseGoal("tip", np.zeros((4, 4)))),
    '"b1" has a scale of zero': lambda: solved(source=posed("scale", 0)),
    'rotation of bone "b1" is not a number': lambda: solved(source=posed("rotation", np.nan)),
    '"b0" is in two groups': lambda: solved(groups=[Group({"b0": 1, "b1": 1}), Group({"b0": 1})]),
    'relation on "b0" must return': lambda: solved(relations=[Relation([("b0", "X")], lambda at: (at, at))]),
    'no solver "newton"': lambda: ikcore.solve(Problem(LEG, [GOAL]), method="newton"),
    "smoothness is -1": lambda: ikcore.solve_clip(Problem(LEG, [GOAL]), smoothness=-1),
    "The tolerance is 0": lambda: ikcore.solve_clip(Problem(LEG, [GOAL]), tolerance=0),
    "start has 2 frames": lambda: ikcore.solve(Problem(LEG, [GOAL]), LEG.rest_pose(2)),
}


@pytest.mark.parametrize("message", CASES)
def test_bad_input_is_named_in_a_typed_error(message):
    with pytest.raises(ikcore.TetherError, match=message):
        CASES[message]()


def test_bones_without_length_are_fine():
    skeleton = Skeleton([Bone("a"), Bone("b", "a"), Bone("c", "b", (0, 1, 0)), Bone("d", "c")])
    assert ikcore.solve(Problem(skeleton, [PositionGoal("d", (0.6, 0.8, 0))])).met


def test_the_core_loads_neither_blender_nor_a_part_of_scipy():
    code = (
        "import sys, ikcore; [getattr(ikcore, name) for name in ikcore.__all__];"
        "print([name for name in ('bpy', 'mathutils', 'scipy.linalg', 'scipy.sparse', 'scipy.optimize')"
        " if name in sys.modules])"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=True)
    assert run.stdout.strip() == "[]"
