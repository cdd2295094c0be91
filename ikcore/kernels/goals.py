"""The residuals of the common goals, and their Jacobians. Each mirrors the `measure` of a class in `ikcore.goals`."""

from math import atan2, sqrt

from ..arrays import TINY
from ..figure.directions import BEHIND
from ..goals.pole import STRAIGHT
from .jit import kernel
from .kinematics import add_wrench, at, effector_pose, mount_pose
from .layout import AIM, AXIS, ORIENTATION, PLANE, POLE, Record, State, Terms, Tree
from .vectors import (
    IDENTITY,
    ZERO,
    Matrix,
    Vector,
    add,
    apply,
    cross,
    dot,
    inverse_right_jacobian,
    load,
    load_matrix,
    matrix_log,
    product,
    subtract,
    times,
    transposed,
)


@kernel
def measure_goal(tree: Tree, terms: Terms, state: State, frame: int, number: int, jacobian: bool) -> None:
    """Sets the rows of one entry of `terms.goals`, in their own units, and adds their scaled derivatives."""
    goal, target = terms.goals[number], terms.targets[at(frame, len(terms.targets)), number]
    axes, point = _pose(tree, state, frame, goal, 0)
    target_axes, offset = load_matrix(target, 0), subtract(point, load(target, 3))
    residual, forces, torques, rows = offset, IDENTITY, (ZERO, ZERO, ZERO), 3
    if goal.kind == PLANE:
        residual, forces, rows = (dot(target_axes[0], offset), 0.0, 0.0), target_axes, 1
    elif goal.kind == ORIENTATION:
        residual, forces = matrix_log(product(axes, transposed(target_axes))), torques
        x, y, z = IDENTITY
        torques = (
            inverse_right_jacobian(residual, x),
            inverse_right_jacobian(residual, y),
            inverse_right_jacobian(residual, z),
        )
    elif goal.kind == AXIS:
        basis = load_matrix(target, 4)
        axis, forces, rows = apply(axes, basis[2]), torques, 2
        residual, by_axis = _lean(product(target_axes, basis), axis)
        torques = cross(axis, by_axis[0]), cross(axis, by_axis[1]), ZERO
    elif goal.kind == AIM:
        residual, by_sight = _lean(product(axes, load_matrix(target, 4)), times(-1.0, offset))
        forces, rows = (times(-1.0, by_sight[0]), times(-1.0, by_sight[1]), ZERO), 2
        torques = cross(offset, by_sight[0]), cross(offset, by_sight[1]), ZERO
    elif goal.kind == POLE:
        start, end = _pose(tree, state, frame, goal, 1)[1], _pose(tree, state, frame, goal, 2)[1]
        angle, forces = _swivel(point, start, end, load(target, 3))
        residual, rows = (angle, 0.0, 0.0), 1
    for i in range(rows):
        state.residual[goal.row + i] = residual[i]
    if jacobian:
        for part in range(3 if goal.kind == POLE else 1):  # a pole's one row has a force on each of three effectors
            _add_rows(tree, terms, state, frame, goal, part, rows, (forces[part], forces[1], forces[2]), torques)


@kernel
def _pose(tree: Tree, state: State, frame: int, goal: Record, part: int) -> tuple[Matrix, Vector]:
    """The pose of one of a goal's effectors, in the frame of its reference."""
    axes, point = effector_pose(tree, state, frame, goal.effector + part)
    if goal.reference < 0:
        return axes, point
    reference, origin = effector_pose(tree, state, frame, goal.reference)
    return product(transposed(reference), axes), apply(transposed(reference), subtract(point, origin))


@kernel
def _add_rows(
    tree: Tree,
    terms: Terms,
    state: State,
    frame: int,
    goal: Record,
    part: int,
    rows: int,
    forces: Matrix,
    torques: Matrix,
) -> None:
    """Applies each row's wrench to one of a goal's effectors, and the opposite wrench to its reference."""
    effector, reaction = tree.effectors[goal.effector + part], 0
    if goal.reference >= 0:
        axes = effector_pose(tree, state, frame, goal.reference)[0]
        forces, torques = product(axes, forces), product(axes, torques)
        reaction = tree.mounts[tree.effectors[goal.reference].first].link
    for mount in range(effector.first, effector.last):
        point = mount_pose(tree, state, frame, mount)[1]
        for side in range(2 if reaction else 1):
            link, sign = reaction if side else tree.mounts[mount].link, 1 - 2 * side
            for i in range(rows):
                share = sign * tree.mounts[mount].share * terms.rows[goal.row + i].scale
                add_wrench(tree, state, link, goal.row + i, point, times(share, forces[i]), times(share, torques[i]))


@kernel
def _lean(axes: Matrix, vector: Vector) -> tuple[Vector, tuple[Vector, Vector]]:
    """The angle from the Z axis of `axes` to a vector, split along X and Y, and the gradients of both parts."""
    x, y, ahead = apply(transposed(axes), vector)
    if sqrt(x * x + y * y) < -BEHIND * ahead:
        x, y = -BEHIND * ahead, 0.0
    radius = sqrt(x * x + y * y)
    way, angle, square = times(1 / (radius + TINY), (x, y, 0.0)), atan2(radius, ahead), radius**2 + ahead**2 + TINY
    around = angle / (radius + TINY) if angle > 1e-8 else ahead / square
    radial = ahead / square - around
    by_x, by_y = (
        add((around, 0.0, -x / square), times(radial * way[0], way)),
        add((0.0, around, -y / square), times(radial * way[1], way)),
    )
    return times(angle, way), (apply(axes, by_x), apply(axes, by_y))


@kernel
def _swivel(knee: Vector, start: Vector, end: Vector, target: Vector) -> tuple[float, Matrix]:
    """A pole's faded swivel angle, and its gradients by the knee, the start and the end."""
    length = sqrt(dot(subtract(end, start), subtract(end, start))) + TINY
    axis = times(1 / length, subtract(end, start))
    to_knee, to_target = times(1 / length, subtract(knee, start)), times(1 / length, subtract(target, start))
    a, b = subtract(to_knee, times(dot(to_knee, axis), axis)), subtract(to_target, times(dot(to_target, axis), axis))
    fade = min(dot(a, a) / STRAIGHT**2, 1.0) * min(dot(b, b) / STRAIGHT**2, 1.0)
    by_knee = times(fade / (dot(a, a) * length + TINY), cross(axis, a))
    by_target = times(-fade / (dot(b, b) * length + TINY), cross(axis, b))
    by_end = add(times(-dot(to_knee, axis), by_knee), times(-dot(to_target, axis), by_target))
    by_start = times(-1.0, add(add(by_knee, by_target), by_end))
    return fade * atan2(dot(cross(b, a), axis), dot(b, a)), (by_knee, by_start, by_end)
