"""From a syntax tree to nodes. Whatever is not listed here is refused."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ....arrays import Floats, apply, dot, transposed
from ....errors import SkeletonError, suggestions
from ....figure.joints import LOCKED
from ....optimize.rows import Kind
from ...dynamics.jets import Linear
from . import nodes
from .library import FUNCTIONS, Library
from .nodes import MATRIX, SCALAR, SHAPE_NAMES, VECTOR, MisuseError, Node, Shape
from .source import Expression

MAX_NODES = 5_000
"""Sums multiply the size of an expression, so the size after expanding them is capped too."""

_MATRIX_PRODUCTS: dict[tuple[Shape, Shape], tuple[Callable[[Floats, Floats], Floats], Shape]] = {
    (MATRIX, MATRIX): (np.matmul, MATRIX),
    (MATRIX, VECTOR): (apply, VECTOR),
    (VECTOR, MATRIX): (lambda row, matrix: apply(transposed(matrix), row), VECTOR),
    (VECTOR, VECTOR): (dot, SCALAR),
}


class Requirement(NamedTuple):
    """`node` is zero, or at most zero, throughout the frames `span`."""

    node: Node
    kind: Kind
    span: tuple[float, float]


class Compiler:
    """Compiles one expression.

    Attributes:
        bones: The names of the bones that it mentions.
        extra_frames: The frames that it mentions, as frame indices.
    """

    def __init__(self, expression: Expression, library: Library) -> None:
        self._expression, self._library = expression, library
        self.bones: set[str] = set()
        self.extra_frames: set[float] = set()
        self._bound: dict[str, str] = {}
        self._size = 0

    @contextmanager
    def _locating_errors(self, tree: ast.expr) -> Iterator[None]:
        try:
            yield
        except (MisuseError, SkeletonError) as error:
            raise self._expression.error(tree, str(error)) from None

    def constraints(self, tree: ast.expr) -> list[Requirement] | None:
        """What a comparison, or `during(first, last, comparison)`, demands. None for anything else."""
        span: tuple[float, float] = (self._library.first, self._library.last)
        match tree:
            case ast.Call(ast.Name("during"), [first, last, ast.Compare() as comparison], []):
                span, tree = (self._argument(first, "frame"), self._argument(last, "frame")), comparison
                if span[0] > span[1]:
                    raise self._expression.error(last, "The last frame must not come before the first.")
            case ast.Call(ast.Name("during")):
                raise self._expression.error(tree, "Write during(first, last, a <= b).")
        if not isinstance(tree, ast.Compare):
            return None
        sides = pairwise([tree.left, *tree.comparators])
        return [self._comparison(*pair, relation, span) for pair, relation in zip(sides, tree.ops, strict=True)]

    def _comparison(
        self, left: ast.expr, right: ast.expr, relation: ast.cmpop, span: tuple[float, float]
    ) -> Requirement:
        with self._locating_errors(right):
            if not isinstance(relation, ast.Eq | ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                raise MisuseError("Compare with ==, <= or >=.")
            pair = [self.node(left), self.node(right)]
            shape = max(node.shape for node in pair)  # a number stands for each entry of a vector
            low, high = (node if node.shape else nodes.times(node, nodes.constant(np.ones(shape))) for node in pair)
            if isinstance(relation, ast.Gt | ast.GtE):
                low, high = high, low
            gap = nodes.total([low, _negated(high)])
            return Requirement(gap, Kind.SQUARED if isinstance(relation, ast.Eq) else Kind.INEQUALITY, span)

    def node(self, tree: ast.expr) -> Node:
        """The node for a number, a vector or a matrix."""
        with self._locating_errors(tree):
            self._size += 1
            if self._size > MAX_NODES:
                raise MisuseError(f"With its sums written out it has over {MAX_NODES} parts. Sum over fewer bones.")
            return self._form(tree)

    def _form(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return nodes.constant(value if abs(value) < 1e300 else np.inf)
            case ast.Name(name):
                return self._name(name)
            case ast.List(items) | ast.Tuple(items):
                return nodes.stacked([self.node(item) for item in items])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _negated(self.node(operand)) if isinstance(sign, ast.USub) else self.node(operand)
            case ast.BinOp(left, operator, right):
                return _operation(self.node(left), operator, self.node(right))
            case ast.Attribute(value, "x" | "y" | "z" as axis):
                return _component(self.node(value), "xyz".index(axis))
            case ast.Call(
                ast.Name("sum"), [ast.GeneratorExp(item, [ast.comprehension(ast.Name(name), over, [], 0)])], []
            ):
                return self._sum(item, name, over)
            case ast.Call(ast.Name(name), arguments, keywords):
                return self._call(name, arguments, keywords)
        raise MisuseError("Expected a number, a [vector], a name, a function, .x .y .z, or + - * / ** @.")

    def _name(self, name: str) -> Node:
        library, origin = self._library, self._expression.origin
        values: dict[str, float | Floats] = {
            "pi": np.pi,
            "gravity": library.setting.gravity,
            "fps": library.setting.physics.frame_rate,
            "start": library.first + origin,
            "end": library.last + origin,
        }
        if name == "frame":
            return Node(SCALAR, lambda context: Linear(context.spacetime.frames + origin), varying=True)
        if name not in values:
            hint = suggestions(name, [*values, "frame"])
            raise MisuseError(f'"{name}" is no value. A bone\'s name goes in quotes. {hint}')
        return nodes.constant(values[name])

    def _sum(self, item: ast.expr, name: str, over: ast.expr) -> Node:
        outer, addends = self._bound, []
        for bone in self._bones_in(over):
            self._bound = outer | {name: bone}
            addends.append(self.node(item))
        self._bound = outer
        if not addends:
            raise self._expression.error(over, "There are no bones to sum over.")
        return nodes.total(addends)

    def _bones_in(self, tree: ast.expr) -> list[str]:
        setting = self._library.setting
        names = setting.skeleton.names
        match tree:
            case ast.Name("bones"):
                return [names[bone] for bone in np.flatnonzero(setting.physics.masses.mass)]
            case ast.Name("joints"):
                heavy = [int(bone) for bone in np.flatnonzero(setting.heavy()) if bone != setting.floating]
                return [names[bone] for bone in heavy if setting.problem.joint(bone).turn != LOCKED]
            case ast.List(items) | ast.Tuple(items):
                return [names[self._argument(item, "bone")] for item in items]
        raise self._expression.error(tree, "Sum over bones, joints, or a list of bones' names.")

    def _call(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Node:
        if name == "sum":
            raise MisuseError("Write sum(... for bone in bones), or in joints, or in a list of names.")
        if name not in FUNCTIONS:
            raise MisuseError(f'There is no function "{name}". {suggestions(name, FUNCTIONS)}')
        signature = inspect.signature(FUNCTIONS[name])
        try:
            given = signature.bind(None, *arguments, **{word.arg or "": word.value for word in keywords}).arguments
        except TypeError:
            raise MisuseError(f"Write {name}({', '.join(list(signature.parameters)[1:])}).") from None
        del given["self"]
        values, seen = {}, dict[tuple[str, str | Shape | None], Any]()
        for parameter, tree in given.items():
            kind = signature.parameters[parameter].annotation.__metadata__[0]
            if (key := (ast.dump(tree), kind)) not in seen:  # equal arguments share a node, so dot(a, a) is a square
                seen[key] = self._argument(tree, kind)
            values[parameter] = seen[key]
        return FUNCTIONS[name](self._library, **values)

    def _argument(self, tree: ast.expr, kind: str | Shape | None) -> Any:
        with self._locating_errors(tree):
            if kind == "bone":
                return self._bone(tree)
            node = self.node(tree)
            shape = {"order": SCALAR, "frame": SCALAR, "offset": VECTOR}[kind] if isinstance(kind, str) else kind
            if shape is not None and node.shape != shape:
                raise MisuseError(f"Expected {SHAPE_NAMES[shape]}, not {SHAPE_NAMES[node.shape]}.")
            return self._fixed(node, kind) if isinstance(kind, str) else node

    def _bone(self, tree: ast.expr) -> int:
        match tree:
            case ast.Constant(str() as name):
                pass
            case ast.Name(variable) if variable in self._bound:
                name = self._bound[variable]
            case _:
                raise MisuseError("Expected a bone's name in quotes.")
        self.bones.add(name)
        return self._library.setting.skeleton.index(name)

    def _fixed(self, node: Node, kind: str) -> int | float | Floats:
        if node.constant is None:
            raise MisuseError(f"This {kind} must not depend on the motion.")
        if kind == "order":
            if float(node.constant) not in (0, 1, 2):
                raise MisuseError("d is 0, 1 for a velocity or 2 for an acceleration.")
            return int(node.constant)
        if kind == "frame":
            first, last, origin = self._library.first, self._library.last, self._expression.origin
            if not first <= (row := round(float(node.constant) - origin, 9)) <= last:
                raise MisuseError(f"Give a frame from {first + origin:g} to {last + origin:g}, which are optimised.")
            self.extra_frames.add(row)
            return row
        return node.constant


def _negated(node: Node) -> Node:
    return nodes.times(nodes.constant(-1), node)


def _component(node: Node, axis: int) -> Node:
    if node.shape == SCALAR:
        raise MisuseError("A number has no x, y or z.")
    return nodes.mapped(lambda values: values[..., axis], node.shape[:-1], node)


def _operation(left: Node, operator: ast.operator, right: Node) -> Node:
    match operator:
        case ast.Add() | ast.Sub():
            return nodes.total([left, right if isinstance(operator, ast.Add) else _negated(right)])
        case ast.Mult() | ast.Div():
            return nodes.times(left, right if isinstance(operator, ast.Mult) else nodes.power(right, -1))
        case ast.Pow() if right.constant is not None and right.shape == SCALAR:
            return nodes.power(left, float(right.constant))
        case ast.MatMult() if (left.shape, right.shape) in _MATRIX_PRODUCTS:
            multiply, shape = _MATRIX_PRODUCTS[left.shape, right.shape]
            return nodes.product(multiply, shape, left, right)
    raise MisuseError("Use + - * /, ** with a fixed exponent, or @ between vectors and matrices.")
