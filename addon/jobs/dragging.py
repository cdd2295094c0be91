"""Dragging: one point of a bone follows the mouse, while the rig's pins and goals hold."""

from dataclasses import replace
from math import inf
from typing import ClassVar, NamedTuple, cast

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector

from ..core import ikcore
from ..errors import SceneError
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.animation.source import forget_solve
from ..scene.problem.reader import ProblemReader
from ..scene.rig import staging
from ..scene.rig.armature import find_bone, without_stretch
from ..scene.rig.channels import UNMOVED, Channels, rotation_property
from ..scene.viewport.screen import Grip
from . import keying
from .bake import default_range
from .interactive_solver import InteractiveSolver
from .misses import store_misses

FINISH_SECONDS = 0.25  # the time budget of each solve when the mouse is released
STILL = 100 * UNMOVED  # the largest change in a channel that counts as none


class CarriedEmpty(NamedTuple):
    """A target empty that moves with the dragged bone, with its goal and its transforms at the start of the drag."""

    empty: Object
    goal: ikcore.Goal
    world: Matrix
    basis: Matrix


class Drag:
    """One drag. The rig's pose at its start is the source pose throughout.

    The drag overrides the bone's own Position and Pose goals. Their empties move with the bone unless `carry` is off.

    Attributes:
        shown: The drag that the overlay draws, if any.
        origin, point: The world position of the dragged point at the start, and its present target.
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
        self.rig, self.grip = rig, grip
        self.origin = self.point = grip.place(rig)
        offset = (0, grip.head_tail * length, 0)
        self._drag_goal = ikcore.PositionGoal(grip.bone, self.origin[:], offset=offset, name="Drag")
        frames, span = np.array([scene.frame_current_final]), default_range(scene, rig)
        reader = ProblemReader(rig, frames, span, extra=[self._drag_goal])
        with staging.revealed(scene, layer, reader.watched):
            layer.update()
            self.solver = InteractiveSolver(context, Channels(rig), reader)
        problem = self.solver.solved.problem
        self.longest = len(problem.chain(self._drag_goal))
        if not self.longest:
            raise SceneError(f'No bone may move "{grip.bone}". Unlock a bone above it, or make it the floating bone.')
        stored = dict(zip(problem.goals, reader.goals, strict=False))
        own = [goal for goal in stored if goal.bone == grip.bone and _holds_position(goal)]
        self._others = [goal for goal in problem.goals if goal not in (*own, self._drag_goal) and goal.presence[0]]
        self._others += [_orientation_of(goal) for goal in own if goal.turns]
        empties = {stored[goal].target: goal for goal in own if carry and _has_own_empty(stored[goal])}
        self._carried = [
            CarriedEmpty(obj, goal, obj.matrix_world.copy(), obj.matrix_basis.copy())
            for obj, goal in empties.items()
            if obj
        ]
        self.set_chain(0)

    def set_chain(self, length: int, start: ikcore.Pose | None = None) -> None:
        """Sets the chain length; 0 is all. The next move starts from `start`, or else from the source pose."""
        self.chain_length = length if 0 < length < self.longest else 0
        drag_goal, problem = replace(self._drag_goal, chain_length=self.chain_length), self.solver.solved.problem
        chain, skeleton = problem.chain(drag_goal), problem.skeleton
        self.chain = [skeleton.names[bone] for bone in skeleton.needed_for(chain) if bone in chain]
        self.solver.set_goals([*_affected_goals(problem, self._others, chain), drag_goal], start)
        self.settled = True

    def move(self, point: Vector, seconds: float = inf) -> None:
        """Moves the target to `point` and solves, for at most about `seconds`."""
        solver, last = self.solver, self.solver.table
        self.point = point
        if point == self.origin:
            self.cancel()
            solver.set_goals(solver.solved.problem.with_targets(self._targets()).goals, None)
        else:
            with ikcore.kernels.job(1, hurried=True):
                solver.follow(self._targets(), seconds)
            for carried in self._carried:
                carried.empty.matrix_world = Matrix.Translation(point - self.origin) @ carried.world
        self.settled = bool(np.abs(solver.table - last).max() < STILL)

    def reason(self) -> str:
        """Why the dragged point misses its target, or an empty string if it doesn't."""
        return ikcore.why_missed(self.solver.solved, len(self.solver.solved.problem.goals) - 1)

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

    def finish(self, context: Context) -> None:
        """Makes the pose the rig's source, and keys it if Auto Keying is on."""
        if self.point == self.origin:
            return
        result = self.solver.settle(FINISH_SECONDS)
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

    def _targets(self) -> list[tuple[float, ...] | None]:
        return [*[None] * (len(self.solver.solved.problem.goals) - 1), self.point[:]]


def _holds_position(goal: ikcore.Goal) -> bool:
    return isinstance(goal, ikcore.PositionGoal | ikcore.PoseGoal) and bool(goal.presence[0])


def _orientation_of(goal: ikcore.Goal) -> ikcore.Goal:
    """The orientation part of a pose goal, which keeps a pinned foot flat while it is dragged."""
    return ikcore.OrientationGoal(goal.bone, goal.target, relative_to=goal.relative_to, name=goal.label)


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
