"""Dragging: one point of a bone follows the mouse, or the bone turns about it, while the rig's pins and goals hold."""

from dataclasses import replace
from math import inf
from typing import ClassVar, NamedTuple, cast

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Quaternion, Vector

from ..core import Floats, ikcore
from ..errors import SceneError
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.animation.source import forget_solve
from ..scene.control_rig import shown_matrix
from ..scene.problem.reader import ProblemReader
from ..scene.rig import staging
from ..scene.rig.armature import find_bone, without_stretch
from ..scene.rig.channels import UNMOVED, Channels, rotation_property
from ..scene.viewport.screen import Grip
from . import keying
from .bake import default_range
from .interactive_solver import InteractiveSolver
from .misses import store_misses

STILL = 100 * UNMOVED  # the largest change in a channel that counts as none
TURN_WEIGHT = 0.05  # beside the dragged point's 1, so that a bone turned past its limits stays in place
NO_TURN = Quaternion().freeze()


class CarriedEmpty(NamedTuple):
    """A target empty that moves with the dragged bone, with its goal and its transforms at the start of the drag."""

    empty: Object
    goal: ikcore.Goal
    world: Matrix
    basis: Matrix


class Drag:
    """One drag. The rig's pose at its start is the source pose throughout.

    The drag overrides the bone's own Position and Pose goals. Their empties move with the bone unless `carry` is off.
    A bone with a Pose goal keeps its orientation, except that a lifted foot turns with its shin.

    Attributes:
        shown: The drag that the overlay draws, if any.
        origin, point: The world position of the dragged point at the start, and its present target.
        rotation: By how much the bone is turned in the world.
        longest: The number of bones in the longest possible chain.
        chain_length: How many of them may move, or 0 for all.
        chain: The names of those, parents first.
        settled: Whether the last move left the pose visibly unchanged.
    """

    shown: ClassVar["Drag | None"] = None

    def __init__(self, context: Context, rig: Rig, grip: Grip, *, carry: bool = True) -> None:
        staging.require_posable(rig)
        scene, layer, length = context.scene, context.view_layer, find_bone(rig, grip.bone, "Can't drag").bone.length
        layer.update()
        self.rig, self.grip, self.rotation = rig, grip, NO_TURN
        self.origin = self.point = grip.place(rig)
        offset = (0, grip.head_tail * length, 0)
        self._drag_goal = ikcore.PositionGoal(grip.bone, self.origin[:], offset=offset, name="Drag")
        self._turn_goal = ikcore.OrientationGoal(grip.bone, np.eye(4), name="Drag")
        frames, span = np.array([scene.frame_current_final]), default_range(scene, rig)
        reader = ProblemReader(rig, frames, span, extra=[self._turn_goal, self._drag_goal])
        with staging.revealed(scene, layer, reader.watched):
            layer.update()
            self.solver = InteractiveSolver(context, Channels(rig), reader, is_drag=True)
        problem = self.solver.problem
        self.longest = len(problem.chain(self._drag_goal))
        stored = dict(zip(problem.goals, reader.goals, strict=False))
        own = [goal for goal in stored if goal.bone == grip.bone and _holds_position(goal)]
        self._others = [goal for goal in problem.goals[:-2] if goal not in own and goal.presence[0]]
        self._others += [_orientation_of(goal) for goal in own if goal.turns and goal.relative_to]
        held = [goal for goal in own if goal.turns and not goal.relative_to]
        # The bone's rotation before the drag, if it has to keep one.
        self._facing: Floats | None = held[0].target_rotations[0] if held else None
        self._swing = _foot_swing(rig, problem.skeleton, grip.bone) if held else None
        empties = {stored[goal].target: goal for goal in own if carry and _has_own_empty(stored[goal])}
        self._carried = [
            CarriedEmpty(obj, goal, obj.matrix_world.copy(), obj.matrix_basis.copy())
            for obj, goal in empties.items()
            if obj
        ]
        self._usual_chain = _finger_chain(reader, problem, self._drag_goal)
        self.set_chain(0)

    def set_chain(self, length: int, start: ikcore.Pose | None = None) -> None:
        """Sets the chain length. 0 is the usual one: a finger alone, and for any other bone all.

        The next move starts from `start`, or else from the source pose.
        """
        length, problem = length or self._usual_chain, self.solver.problem
        self.chain_length = length if 0 < length < self.longest else 0
        goals: list[ikcore.Goal] = [replace(self._drag_goal, chain_length=self.chain_length)]
        if self._facing is not None:
            turning = self.chain_length and self.chain_length + (not self.grip.head_tail)
            weight = TURN_WEIGHT if self.rotation != NO_TURN else 1
            goals.insert(0, replace(self._turn_goal, chain_length=turning, weight=weight))
        goals = [replace(goal, target=to) for goal, to in zip(goals, self._targets(), strict=True)]
        chain, skeleton = set().union(*map(problem.chain, goals)), problem.skeleton
        self.chain = [skeleton.names[bone] for bone in skeleton.needed_for(chain) if bone in chain]
        self._held = _affected_goals(problem, self._others, chain)
        self.solver.set_goals([*self._held, *goals], start)
        self.settled = True

    def move(self, point: Vector, seconds: float = inf) -> None:
        """Moves the target to `point` and solves, for at most about `seconds`."""
        if not self.longest and point != self.origin:
            bone = self.grip.bone
            raise SceneError(f'No bone may move "{bone}". Unlock a bone above it, or make it the floating bone.')
        solver, last = self.solver, self.solver.table
        self.point = point
        if self._is_at_start:
            self.cancel()
            self.set_chain(self.chain_length or self.longest)
        else:
            with ikcore.kernels.job(1, hurried=True):
                solver.follow([*[None] * len(self._held), *self._targets()], seconds)
            for carried in self._carried:
                carried.empty.matrix_world = self._carrying() @ carried.world
        self.settled = bool(np.abs(solver.table - last).max() < STILL)

    def turn(self, rotation: Quaternion, seconds: float = inf) -> None:
        """Turns the bone about the dragged point, by a `rotation` in the world, and solves as `move` does."""
        is_first, self.rotation = self.rotation == NO_TURN, rotation
        if is_first and rotation != NO_TURN:
            if self._facing is None:
                self._facing = without_stretch(shown_matrix(self.rig, self.grip.bone))[:3, :3]
            self.set_chain(self.chain_length or self.longest, self.solver.solved.pose)
        self.move(self.point, seconds)

    def reason(self) -> str:
        """Why the dragged point misses its target, or an empty string if it doesn't."""
        last = len(self.solver.problem.goals) - 1
        turned = self.rotation != NO_TURN and ikcore.why_missed(self.solver.solved, last - 1)
        return turned or ikcore.why_missed(self.solver.solved, last)

    def stopped(self) -> list[str]:
        """The bones of the chain that are at a limit."""
        problem, pose = self.solver.solved.problem, self.solver.solved.pose
        joints = ((name, problem.skeleton.index(name)) for name in self.chain)
        at_ends = ikcore.figure.range_shapes.at_ends
        return [name for name, bone in joints if at_ends(problem.joint(bone), pose.rotation[0, bone]).any()]

    def cancel(self) -> None:
        """Restores the pose and the empties."""
        self.solver.write(self.solver.source)
        for carried in self._carried:
            carried.empty.matrix_basis = carried.basis

    def finish(self, context: Context, seconds: float = inf) -> None:
        """Makes the pose the rig's source, and keys it if Auto Keying is on. Each solve takes at most `seconds`."""
        if self._is_at_start:
            return
        result = self.solver.settle(seconds)
        for empty, goal, world, _ in self._carried:
            bone = result.world[0, result.problem.skeleton.index(goal.bone)]
            place = Vector(bone[:3] @ (*goal.effectors[0].offset, 1))
            turn = Matrix(without_stretch(bone).tolist()) if goal.turns else world
            empty.matrix_world = Matrix.LocRotScale(place, turn.to_quaternion(), world.to_scale())
            fields = ["location", rotation_property(empty.rotation_mode)]
            keying.auto_key_object(context, empty, fields[: 1 + goal.turns])
        keying.auto_key(context, self.rig, self.solver.source, self.solver.free)
        forget_solve(self.rig)
        store_misses(self.rig)
        ikcore.kernels.catch_up()

    @property
    def _is_at_start(self) -> bool:
        return self.point == self.origin and self.rotation == NO_TURN

    def _carrying(self) -> Matrix:
        return Matrix.LocRotScale(self.point, self.rotation, None) @ Matrix.Translation(-self.origin)

    def _targets(self) -> list[Floats]:
        """The target of the bone's orientation, if it has one, and that of the dragged point."""
        point = np.array(self.point)
        if self._facing is None:
            return [point]
        facing = self._swing.turn(point - self.origin) @ self._facing if self._swing else self._facing
        return [ikcore.arrays.affine(np.array(self.rotation.to_matrix()) @ facing), point]


def _holds_position(goal: ikcore.Goal) -> bool:
    return isinstance(goal, ikcore.PositionGoal | ikcore.PoseGoal) and bool(goal.presence[0])


def _orientation_of(goal: ikcore.Goal) -> ikcore.Goal:
    return ikcore.OrientationGoal(goal.bone, goal.target, relative_to=goal.relative_to, name=goal.label)


def _foot_swing(rig: Rig, skeleton: ikcore.Skeleton, bone: str) -> ikcore.anatomy.natural.FootSwing | None:
    """How `bone` turns as it is lifted, if it is the foot or the toe of a leg."""
    for leg in rig.tether.character.legs:
        if bone in (leg.end, leg.toe) and leg.upper in rig.pose.bones and leg.lower in rig.pose.bones:
            hip, knee, ankle = (shown_matrix(rig, name) for name in (leg.upper, leg.lower, bone))
            axis = ikcore.figure.joints.bend_axis(skeleton.bones[skeleton.index(leg.lower)].joint)
            hinge = without_stretch(knee)[:3, :3] @ axis
            return ikcore.anatomy.natural.FootSwing(hip[:3, 3], knee[:3, 3], ankle[:3, 3], hinge)
    return None


def _finger_chain(reader: ProblemReader, problem: ikcore.Problem, goal: ikcore.Goal) -> int:
    """How many bones of a finger move the goal's point. 0 if it is on no finger, or at the knuckle."""
    anatomy, chain = reader.natural.anatomy, {problem.skeleton.names[bone] for bone in problem.chain(goal)}
    if anatomy is None:
        return 0
    palm = {bone for limb in anatomy.bones.limbs for bone in limb.metacarpals.values()}
    return len(chain.intersection(anatomy.fingers) - palm)


def _has_own_empty(stored: TetherGoal) -> bool:
    """Whether a stored goal's target is a plain empty that serves no other goal of the rig."""
    target = cast(Object, stored.target)
    alone = sum(goal.target == target for goal in stored.id_data.tether.goals) == 1
    return alone and target.type == "EMPTY" and not (target.library or target.constraints or target.children)


def _affected_goals(problem: ikcore.Problem, goals: list[ikcore.Goal], chain: set[int]) -> list[ikcore.Goal]:
    """The goals that moving `chain` affects, directly or through the chains of other affected goals."""
    movers, moving = {goal: problem.movers(goal) for goal in goals}, set(chain)
    while joining := [goal for goal, bones in movers.items() if bones & moving]:
        for goal in joining:
            moving |= problem.chain(goal)
            del movers[goal]
    return [goal for goal in goals if goal not in movers]
