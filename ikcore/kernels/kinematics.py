"""Forward kinematics, and the chain rule as the power of a wrench on each joint's twist."""

from math import cos, sin

from ..arrays import Floats
from .jit import kernel
from .layout import HINGE, SLIDE, SWING, Record, State, Tree
from .vectors import (
    IDENTITY,
    ZERO,
    Matrix,
    Vector,
    add,
    apply,
    cross,
    dot,
    exp,
    load,
    load_matrix,
    product,
    right_jacobian,
    store,
    subtract,
    times,
    to_matrix,
)


@kernel
def at(frame: int, frames: int) -> int:
    """The index of a frame along an axis that has all frames, or one that stands for all."""
    return frame if frames > 1 else 0


@kernel
def joint_value(tree: Tree, q: Floats, frame: int, value: int) -> float:
    """One joint value at parameters q; zero for the index -1."""
    if value < 0:
        return 0.0
    mapping, start = tree.values[value], tree.start[at(frame, len(tree.start)), value]
    return start + mapping.share * q[mapping.parameter] if mapping.share else start


@kernel
def _link_vector(tree: Tree, q: Floats, frame: int, link: Record) -> Vector:
    x, y, z = link.values[0], link.values[1], link.values[2]
    return joint_value(tree, q, frame, x), joint_value(tree, q, frame, y), joint_value(tree, q, frame, z)


@kernel
def _composed(first: Floats, second: Floats) -> tuple[Matrix, Vector]:
    axes = load_matrix(first, 0)
    return product(axes, load_matrix(second, 0)), add(load(first, 3), apply(axes, load(second, 3)))


@kernel
def forward(tree: Tree, q: Floats, frame: int, world: Floats) -> None:
    """Sets each link's world transform: its parent's, times its offset, times its own motion."""
    for k in range(1, len(tree.links)):
        link, own = tree.links[k], world[k]
        axes, origin = _composed(world[link.parent], tree.offsets[k, at(frame, tree.offsets.shape[1])])
        if link.kind == SLIDE:
            origin = add(origin, apply(axes, _link_vector(tree, q, frame, link)))
        elif link.kind != HINGE:
            axes = product(axes, to_matrix(exp(_link_vector(tree, q, frame, link))))
        store(own, 0, axes[0])
        store(own, 1, axes[1])
        store(own, 2, axes[2])
        store(own, 3, origin)
        if link.kind == HINGE:  # only the two other axes turn
            angle, i, j = joint_value(tree, q, frame, link.values[link.axis]), (link.axis + 1) % 3, (link.axis + 2) % 3
            a, b, cosine, sine = load(own, i), load(own, j), cos(angle), sin(angle)
            store(own, i, add(times(cosine, a), times(sine, b)))
            store(own, j, subtract(times(cosine, b), times(sine, a)))


@kernel
def differentiate(tree: Tree, q: Floats, frame: int, state: State) -> None:
    """Sets each column's twist per unit of its parameter, and clears the Jacobian."""
    for c in range(len(tree.columns)):
        column, twist = tree.columns[c], state.twists[c]
        link, own, share = tree.links[column.link], state.world[column.link], tree.values[column.value].share
        axis = load(own, column.axis)
        if link.kind == SWING:
            axis = apply(load_matrix(own, 0), right_jacobian(_link_vector(tree, q, frame, link), IDENTITY[column.axis]))
        spin = times(share / tree.scales[column.link, at(frame, tree.scales.shape[1])], axis)
        store(twist, 0, ZERO if link.kind == SLIDE else spin)
        store(twist, 1, times(share, axis) if link.kind == SLIDE else cross(load(own, 3), spin))
    for j in range(len(q)):
        for row in range(state.spans[j, 0], state.spans[j, 1]):
            state.jacobian[j, row] = 0.0
        state.spans[j, 0], state.spans[j, 1] = len(state.residual), 0


@kernel
def add_derivative(state: State, parameter: int, row: int, derivative: float) -> None:
    """Adds to one entry of the Jacobian."""
    state.jacobian[parameter, row] += derivative
    state.spans[parameter, 0] = min(state.spans[parameter, 0], row)
    state.spans[parameter, 1] = max(state.spans[parameter, 1], row + 1)


@kernel
def add_wrench(tree: Tree, state: State, link: int, row: int, point: Vector, force: Vector, torque: Vector) -> None:
    """The chain rule for a row with dr/dp = `force` at a point of a link, and dr/dw = `torque`.

    Only the link's ancestors get an entry, which is the sparsity of the tree.
    """
    moment, c = add(torque, cross(point, force)), tree.links[link].column
    while c >= 0:
        column, twist = tree.columns[c], state.twists[c]
        power = dot(load(twist, 0), moment) + dot(load(twist, 1), force)
        add_derivative(state, tree.values[column.value].parameter, row, power)
        c = column.above


@kernel
def mount_pose(tree: Tree, state: State, frame: int, mount: int) -> tuple[Matrix, Vector]:
    """A mount's world rotation and point. Its offset has been divided by its scale."""
    offset = tree.mount_offsets[mount, at(frame, tree.mount_offsets.shape[1])]
    return _composed(state.world[tree.mounts[mount].link], offset)


@kernel
def effector_pose(tree: Tree, state: State, frame: int, effector: int) -> tuple[Matrix, Vector]:
    """An effector's world rotation and point."""
    axes, mean = IDENTITY, ZERO
    for mount in range(tree.effectors[effector].first, tree.effectors[effector].last):
        axes, point = mount_pose(tree, state, frame, mount)
        mean = add(mean, times(tree.mounts[mount].share, point))
    return axes, mean
