"""The expression tree. Each node evaluates its value and its Jacobian together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....arrays import Floats
from ...dynamics.jets import Linear
from ...dynamics.movement import Movement
from ..collocation import Collocation

Shape = tuple[int, ...]
SCALAR, VECTOR, MATRIX = (), (3,), (3, 3)
SHAPE_NAMES = {SCALAR: "a number", VECTOR: "a vector", MATRIX: "a matrix"}


class MisuseError(Exception):
    """A mistake whose column the compiler still has to add."""


class Context:
    """The motion on which expressions are evaluated.

    A quantity at each sample has its Jacobian with respect to the channels there. One that sums over samples has a
    dense Jacobian (T, ..., 1, n) with respect to all the unknowns.
    """

    def __init__(self, spacetime: Collocation, movement: Movement) -> None:
        self.spacetime, self.movement = spacetime, movement

    def gathered(self, quantity: Linear, weights: Floats) -> Linear:
        """Sums (G, ...) over the samples, with weights (G, T)."""
        count = len(self.spacetime.frames)
        value = np.tensordot(weights, np.broadcast_to(quantity.value, (count, *quantity.value.shape[1:])), 1)
        if quantity.jacobian is None:
            return Linear(value)
        if is_dense(quantity):
            each = np.broadcast_to(quantity.jacobian, (count, *quantity.jacobian.shape[1:]))
            return Linear(value, np.tensordot(weights, each, 1))
        rows = self.spacetime.block(flat(quantity))
        assert rows.jacobian is not None
        assert rows.columns is not None
        jacobian = np.zeros((len(weights), rows.values.shape[1], len(self.spacetime.start)))
        for group, sample in np.argwhere(weights):
            jacobian[group][:, rows.columns[sample]] += weights[group, sample] * rows.jacobian[sample]
        return Linear(value, jacobian.reshape(*value.shape, 1, -1))

    def alike(self, quantities: Sequence[Linear]) -> list[Linear]:
        """The quantities, all with dense Jacobians if any has one."""
        if not any(map(is_dense, quantities)):
            return list(quantities)
        each = np.eye(len(self.spacetime.frames))
        return [one if one.jacobian is None or is_dense(one) else self.gathered(one, each) for one in quantities]


def is_dense(quantity: Linear) -> bool:
    """Whether a Jacobian is with respect to all the unknowns."""
    return quantity.jacobian is not None and quantity.jacobian.shape[-2] == 1


def flat(quantity: Linear) -> Linear:
    """A quantity (T, ...) as (T, r)."""
    value, jacobian = quantity.value.reshape(len(quantity.value), -1), quantity.jacobian
    return Linear(value, None if jacobian is None else jacobian.reshape(value.shape + jacobian.shape[-2:]))


class Addend(NamedTuple):
    """One addend of an objective: `factor` times `node`, or its integral over the frames `span`."""

    factor: float
    node: "Node"
    span: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Node:
    """A number, vector or matrix.

    Attributes:
        shape: `SCALAR`, `VECTOR` or `MATRIX`.
        evaluate: From a `Context`, or None for a constant, to its value (T, *shape). T = 1 unless it is `varying`.
        varying: Whether it has a value for each sample.
        constant: Its value, if it does not depend on the motion.
        addends: What it is the sum of, if that is known.
        root: A node whose squared entries add up to this one, if that is known. Squares converge far faster.
    """

    shape: Shape
    evaluate: Callable[[Any], Linear]
    varying: bool = False
    constant: Floats | None = None
    addends: tuple[Addend, ...] = ()
    root: "Node | None" = None

    @property
    def parts(self) -> tuple[Addend, ...]:
        """The addends, or else the node itself."""
        return self.addends or (Addend(1.0, self),)


def constant(value: ArrayLike) -> Node:
    """A node that never changes."""
    value = np.asarray(value, float)
    if not np.isfinite(value).all():
        raise MisuseError("This is not a finite number.")
    return Node(value.shape, lambda context: Linear(value[None]), constant=value)


def applied(function: Callable[..., Linear], shape: Shape, *nodes: Node) -> Node:
    """A function of some nodes, worked out at once if they are all constant."""
    if all(node.constant is not None for node in nodes):
        with np.errstate(all="ignore"):
            return constant(function(*(node.evaluate(None) for node in nodes)).value[0])

    def evaluate(context: Context) -> Linear:
        return function(*context.alike([node.evaluate(context) for node in nodes]))

    return Node(shape, evaluate, any(node.varying for node in nodes))


def mapped(linear: Callable[[Floats], Floats], shape: Shape, node: Node) -> Node:
    """A linear function of a node's last axes."""
    return applied(lambda quantity: quantity.map(linear), shape, node)


def product(multiply: Callable[[Floats, Floats], Floats], shape: Shape, a: Node, b: Node) -> Node:
    """A bilinear product of two nodes."""
    return applied(lambda first, second: first.times(multiply, second), shape, a, b)


def elementwise(function: Callable[[Floats], Floats], derivative: Callable[[Floats], Floats], node: Node) -> Node:
    """A function of each entry."""

    def evaluate(quantity: Linear) -> Linear:
        with np.errstate(all="ignore"):  # a trial step may leave the function's domain, and is then refused
            jacobian = quantity.scaled(np.nan_to_num(derivative(quantity.value), posinf=0, neginf=0)).jacobian
            return Linear(function(quantity.value), jacobian)

    return applied(evaluate, node.shape, node)


def total(nodes: Sequence[Node]) -> Node:
    """The sum of some nodes."""
    if len({node.shape for node in nodes}) > 1:
        raise MisuseError(f"Cannot combine {' and '.join(dict.fromkeys(SHAPE_NAMES[node.shape] for node in nodes))}.")
    summed = applied(lambda first, *others: sum(others, first), nodes[0].shape, *nodes)
    return replace(summed, addends=tuple(part for node in nodes for part in node.parts))


def times(a: Node, b: Node) -> Node:
    """A number times anything."""
    number, other = sorted((a, b), key=lambda node: (len(node.shape), node.constant is None))
    if number.shape != SCALAR:
        raise MisuseError("Only a number can multiply with *. Use @, dot or cross.")
    spread = (..., *[None] * len(other.shape))
    node = product(lambda first, second: first[spread] * second, other.shape, number, other)
    if number.constant is None:
        return node
    factor = float(number.constant)
    return replace(node, addends=tuple(part._replace(factor=part.factor * factor) for part in other.parts))


def power(node: Node, exponent: float) -> Node:
    """A number to a fixed power."""
    if node.shape != SCALAR:
        raise MisuseError(f"Only a number has powers or can divide, and this is {SHAPE_NAMES[node.shape]}.")
    raised = elementwise(lambda x: x**exponent, lambda x: exponent * x ** (exponent - 1), node)
    return replace(raised, root=node if exponent == 2 else None)


def stacked(nodes: Sequence[Node]) -> Node:
    """A vector of three numbers, or a matrix of three rows."""
    shapes = {node.shape for node in nodes}
    if len(nodes) != 3 or shapes not in ({SCALAR}, {VECTOR}):
        raise MisuseError("A vector has three numbers, and a matrix three rows of three.")
    multiply = times if shapes == {SCALAR} else partial(product, lambda a, b: a[..., None] * b[..., None, :], MATRIX)
    return total([multiply(constant(axis), node) for node, axis in zip(nodes, np.eye(3), strict=True)])
