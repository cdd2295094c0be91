"""The tree that an expression becomes. Each node works out its value and its derivative together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ....arrays import Floats
from ...dynamics.jets import Linear
from ...dynamics.movement import Movement
from ..window import Spacetime

SCALAR, VECTOR, MATRIX = (), (3,), (3, 3)
SHAPE_NAMES = {SCALAR: "a number", VECTOR: "a vector", MATRIX: "a matrix"}


class MisuseError(Exception):
    """A mistake whose column the compiler still has to add."""


class Context:
    """One motion on which expressions are worked out.

    A quantity at each moment has its slope by the channels there. One that gathers moments has it by all the
    unknowns instead, which shows as a slope of shape (T, ..., 1, n).
    """

    def __init__(self, spacetime: Spacetime, movement: Movement) -> None:
        self.spacetime, self.movement = spacetime, movement

    def gathered(self, quantity: Linear, weights: Floats) -> Linear:
        """Sums (G, ...) over the moments, with weights (G, T)."""
        count = len(self.spacetime.frames)
        value = np.tensordot(weights, np.broadcast_to(quantity.value, (count, *quantity.value.shape[1:])), 1)
        if quantity.slope is None:
            return Linear(value)
        if is_whole(quantity):
            return Linear(
                value, np.tensordot(weights, np.broadcast_to(quantity.slope, (count, *quantity.slope.shape[1:])), 1)
            )
        rows = self.spacetime.block(flat(quantity))
        assert rows.slopes is not None
        assert rows.columns is not None
        slope = np.zeros((len(weights), rows.values.shape[1], len(self.spacetime.start)))
        for group, moment in np.argwhere(weights):
            slope[group][:, rows.columns[moment]] += weights[group, moment] * rows.slopes[moment]
        return Linear(value, slope.reshape(*value.shape, 1, -1))

    def alike(self, quantities: Sequence[Linear]) -> list[Linear]:
        """The quantities with their slopes all of one kind."""
        if not any(map(is_whole, quantities)):
            return list(quantities)
        each = np.eye(len(self.spacetime.frames))
        return [one if one.slope is None or is_whole(one) else self.gathered(one, each) for one in quantities]


def is_whole(quantity: Linear) -> bool:
    """Whether a slope is by all the unknowns."""
    return quantity.slope is not None and quantity.slope.shape[-2] == 1


def flat(quantity: Linear) -> Linear:
    """A quantity (T, ...) as (T, r)."""
    value = quantity.value.reshape(len(quantity.value), -1)
    return Linear(
        value, None if quantity.slope is None else quantity.slope.reshape(value.shape + quantity.slope.shape[-2:])
    )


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
        evaluate: Gives it as (T, *shape), with T = 1 unless it is `varying`.
        varying: Whether it has a value for each moment.
        constant: Its value, if it does not depend on the motion.
        addends: What it is the sum of, if that is known.
        root: A node whose squared entries add up to this one, if that is known. Squares converge far faster.
    """

    shape: tuple[int, ...]
    evaluate: Callable[[Any], Linear]
    varying: bool = False
    constant: Floats | None = None
    addends: tuple[Addend, ...] = ()
    root: "Node | None" = None

    @property
    def parts(self) -> tuple[Addend, ...]:
        """The addends, or else the node itself."""
        return self.addends or (Addend(1.0, self),)


def constant(value: Any) -> Node:
    """A node that never changes."""
    value = np.asarray(value, float)
    if not np.isfinite(value).all():
        raise MisuseError("This is not a finite number.")
    return Node(value.shape, lambda context: Linear(value[None]), constant=value)


def applied(function: Callable[..., Linear], shape: tuple[int, ...], *nodes: Node) -> Node:
    """A function of some nodes, worked out at once if they are all constant."""
    if all(node.constant is not None for node in nodes):
        with np.errstate(all="ignore"):
            return constant(function(*(node.evaluate(None) for node in nodes)).value[0])

    def evaluate(context: Context) -> Linear:
        return function(*context.alike([node.evaluate(context) for node in nodes]))

    return Node(shape, evaluate, any(node.varying for node in nodes))


def mapped(linear: Callable[[Floats], Floats], shape: tuple[int, ...], node: Node) -> Node:
    """A linear function of a node's last axes."""
    return applied(lambda quantity: quantity.map(linear), shape, node)


def product(multiply: Callable[[Floats, Floats], Floats], shape: tuple[int, ...], a: Node, b: Node) -> Node:
    """A product of two nodes that is linear in each."""
    return applied(lambda first, second: first.times(multiply, second), shape, a, b)


def elementwise(function: Callable[[Floats], Floats], derivative: Callable[[Floats], Floats], node: Node) -> Node:
    """A function of each entry."""

    def evaluate(quantity: Linear) -> Linear:
        with np.errstate(all="ignore"):  # a trial step may leave the function's domain, and is then refused
            slope = quantity.scaled(np.nan_to_num(derivative(quantity.value), posinf=0, neginf=0)).slope
            return Linear(function(quantity.value), slope)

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
    if shapes == {SCALAR}:
        return total([times(node, constant(axis)) for node, axis in zip(nodes, np.eye(3), strict=True)])
    outer = [
        product(lambda a, b: a[..., None] * b[..., None, :], MATRIX, constant(axis), node)
        for node, axis in zip(nodes, np.eye(3), strict=True)
    ]
    return total(outer)
