"""The functions that an expression may call. A parameter's annotation says what it takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from .... import arrays
from ....figure import rotations
from ....figure.scales import world_scale
from ...dynamics.jets import Linear
from ...dynamics.movement import Movement
from ...dynamics.setting import Setting
from . import nodes
from .nodes import MATRIX, SCALAR, VECTOR, Context, MisuseError, Node

Number = Annotated[Node, SCALAR]
Vector = Annotated[Node, VECTOR]
Matrix = Annotated[Node, MATRIX]
Anything = Annotated[Node, None]
Bone = Annotated[int, "bone"]
Order = Annotated[int, "order"]
Frame = Annotated[float, "frame"]
Offset = Annotated[arrays.Floats, "offset"]

_ORIGIN = np.zeros(3)


@dataclass
class Library:
    """Each public method is a function of the language. Frames arrive as frame indices.

    Attributes:
        setting: The problem.
        first, last: The indices of the first and last optimised frame.
        angle_bones: The bones whose angles have been asked for.
    """

    setting: Setting
    first: int
    last: int
    angle_bones: set[int] = field(default_factory=set)

    # The figure. `d` is the order of the derivative in time.

    def angle(self, bone: Bone, d: Order = 0) -> Node:
        self.angle_bones.add(bone)
        return _of_movement(VECTOR, lambda movement: _channels(movement, bone, 3, d))

    def location(self, bone: Bone, d: Order = 0) -> Node:
        return _of_movement(VECTOR, lambda movement: _channels(movement, bone, 0, d))

    def position(self, bone: Bone, offset: Offset = _ORIGIN, d: Order = 0) -> Node:
        return _of_movement(VECTOR, lambda movement: movement.point(bone, offset, d))

    def tail(self, bone: Bone, d: Order = 0) -> Node:
        return self.position(bone, np.array([0, self.setting.skeleton.bones[bone].length, 0.0]), d)

    def centre(self, bone: Bone, d: Order = 0) -> Node:
        return self.position(bone, self.setting.physics.masses.centre[bone], d)

    def orientation(self, bone: Bone, d: Order = 0) -> Node:
        scale = self._scale(bone)
        return _of_movement(MATRIX, lambda movement: movement.frame(bone, d).map(lambda frame: frame[..., :3] / scale))

    def torque(self, bone: Bone) -> Node:
        return _drives(bone, 3)

    def force(self, bone: Bone) -> Node:
        return _drives(bone, 0)

    def mass(self, bone: Bone) -> Node:
        return nodes.constant(self.setting.physics.masses.mass[bone])

    def centre_of_mass(self, d: Order = 0) -> Node:
        return _of_movement(VECTOR, lambda movement: movement.centre_of_mass(d))

    def momentum(self) -> Node:
        return _of_movement(VECTOR, Movement.momentum)

    def angular_momentum(self) -> Node:
        return _of_movement(VECTOR, Movement.angular_momentum)

    def kinetic_energy(self) -> Node:
        return _of_movement(SCALAR, Movement.kinetic_energy)

    def potential_energy(self) -> Node:
        return _of_movement(SCALAR, Movement.potential_energy)

    # The two inertia operators: integrals over a bone's mass of the dot and cross products of a x and b x.

    def vdot(self, bone: Bone, a: Matrix, b: Matrix) -> Node:
        sizes, axes = np.linalg.eigh(self._spread(bone))
        first, second = (nodes.mapped(lambda m: m @ (axes * sizes.clip(0) ** 0.5), MATRIX, node) for node in (a, b))
        summed = nodes.product(lambda x, y: (x * y).sum((-2, -1)), SCALAR, first, second)
        return replace(summed, root=first if a is b else None)

    def vcross(self, bone: Bone, a: Matrix, b: Matrix) -> Node:
        spread = self._spread(bone)
        return nodes.product(lambda x, y: 2 * rotations.unskew(y @ spread @ arrays.transposed(x)), VECTOR, a, b)

    def _spread(self, bone: int) -> arrays.Floats:
        return self.setting.physics.masses.spread[bone] * self._scale(bone) ** 2

    def _scale(self, bone: int) -> float:
        return float(world_scale(self.setting.skeleton.world(self.setting.source[0])[0, bone]))

    # Time.

    def at(self, frame: Frame, value: Anything) -> Node:
        if not value.varying:
            return value

        def evaluate(context: Context) -> Linear:
            sample = np.abs(context.spacetime.frames - frame) < 1e-9
            return context.gathered(value.evaluate(context), sample[None] / sample.sum())

        addends = tuple(part._replace(node=self.at(frame, part.node)) for part in value.addends)
        return Node(value.shape, evaluate, addends=addends, root=value.root and self.at(frame, value.root))

    def integral(self, value: Anything, first: Frame = -1, last: Frame = -1) -> Node:
        span = (self.first if first < 0 else first, self.last if last < 0 else last)
        if span[0] >= span[1]:
            raise MisuseError("The last frame of an integral must come after its first.")

        def evaluate(context: Context) -> Linear:
            return context.gathered(value.evaluate(context), context.spacetime.seconds_between(*span)[None])

        nested = any(part.span for part in value.parts)
        return Node(value.shape, evaluate, addends=() if nested else tuple(p._replace(span=span) for p in value.parts))

    # Arithmetic.

    def dot(self, a: Vector, b: Vector) -> Node:
        return replace(nodes.product(arrays.dot, SCALAR, a, b), root=a if a is b else None)

    def square(self, value: Anything) -> Node:
        axes = tuple(range(-len(value.shape), 0))
        return replace(nodes.product(lambda x, y: (x * y).sum(axes), SCALAR, value, value), root=value)

    def cross(self, a: Vector, b: Vector) -> Node:
        return nodes.product(arrays.cross, VECTOR, a, b)

    def norm(self, value: Anything) -> Node:
        return nodes.power(self.square(value), 0.5)

    def transpose(self, value: Matrix) -> Node:
        return nodes.mapped(arrays.transposed, MATRIX, value)

    def sqrt(self, x: Number) -> Node:
        return nodes.power(x, 0.5)

    def radians(self, degrees: Anything) -> Node:
        return nodes.times(nodes.constant(np.pi / 180), degrees)

    def sin(self, x: Number) -> Node:
        return nodes.elementwise(np.sin, np.cos, x)

    def cos(self, x: Number) -> Node:
        return nodes.elementwise(np.cos, lambda x: -np.sin(x), x)

    def tan(self, x: Number) -> Node:
        return nodes.elementwise(np.tan, lambda x: np.cos(x) ** -2, x)

    def cot(self, x: Number) -> Node:
        return nodes.elementwise(lambda x: 1 / np.tan(x), lambda x: -(np.sin(x) ** -2), x)

    def exp(self, x: Number) -> Node:
        return nodes.elementwise(np.exp, np.exp, x)

    def log(self, x: Number) -> Node:
        return nodes.elementwise(np.log, np.reciprocal, x)


FUNCTIONS: dict[str, Callable[..., Node]] = {
    name: member for name, member in vars(Library).items() if callable(member) and not name.startswith("_")
}


def _of_movement(shape: tuple[int, ...], quantity: Callable[[Movement], Linear]) -> Node:
    return Node(shape, lambda context: quantity(context.movement), varying=True)


def _channels(movement: Movement, bone: int, start: int, order: int) -> Linear:
    bones, places = movement.body.free.T
    own = (bones == bone)[:, None] & (places[:, None] == start + np.arange(3))
    jacobians = [np.broadcast_to(own * float(each == order), (movement.count, *own.shape)) for each in range(3)]
    return movement.linear(movement.channels[order, :, bone, start : start + 3], *jacobians)


def _drives(bone: int, start: int) -> Node:
    def evaluate(context: Context) -> Linear:
        bones, axes = context.movement.body.drives.T
        own = np.flatnonzero(bones == bone)
        return context.movement.torques()[own].map(lambda values: values @ np.eye(6, 3, -start)[axes[own]])

    return Node(VECTOR, evaluate, varying=True)
