"""A compiled expression as residual blocks of a spacetime problem."""

import numpy as np

from ....arrays import Floats
from ....optimize.rows import Kind, Rows
from ....optimize.term import Priority
from ...dynamics.jets import Linear
from ...dynamics.movement import Movement
from ...dynamics.setting import Setting
from ..collocation import Collocation, Iterate
from .compiler import Compiler
from .library import Library
from .nodes import SCALAR, Addend, Context, flat, is_dense
from .source import Expression

_MET = 1e-3  # in the expression's own units


class Compiled:
    """The `Term` of an objective or of some constraints.

    Attributes:
        bones: The names of the bones that it reads.
        extra_frames, angle_bones: As in `Spacetime`.
    """

    span = 4  # at one sample; an integral or a comparison of two frames lies outside the band

    def __init__(self, expression: Expression, library: Library) -> None:
        self._expression = expression
        if not 0 <= expression.weight < np.inf:
            raise expression.error(1, f"Its weight is {expression.weight}. Give 0 or more.")
        tree, compiler = expression.tree(), Compiler(expression, library)
        self._constraints = compiler.constraints(tree) or []
        self.priority = Priority.PIN if self._constraints else Priority.COST
        self._parts: tuple[Addend, ...] = ()
        if not self._constraints:
            objective = compiler.node(tree)
            if objective.shape != SCALAR or objective.varying:
                raise expression.error(tree, "An objective is one number. Wrap it in square(), integral() or at().")
            self._parts = objective.parts
        self.bones, self.extra_frames, self.angle_bones = compiler.bones, compiler.extra_frames, library.angle_bones

    def rows(self, state: Iterate, jacobian: bool) -> list[Rows]:
        """See `Term`."""
        spacetime = state.collocation
        context, weight = Context(spacetime, state.movement), self._expression.weight
        blocks = []
        for factor, node, span in self._parts:
            weights = weight * factor * (spacetime.seconds_between(*span) if span else np.ones(1))
            if node.root and factor > 0:
                blocks.append(_rows(context, node.root.evaluate(context), np.sqrt(weights), Kind.SQUARED))
            else:
                blocks.append(_rows(context, node.evaluate(context), weights, Kind.LINEAR))
        for node, kind, (first, last) in self._constraints:
            during = (first <= spacetime.frames) & (spacetime.frames <= last) if node.varying else np.ones(1)
            weights = state.penalty_weight * weight**0.5 / spacetime.setting.size * during
            blocks.append(_rows(context, node.evaluate(context), weights, kind, hard=True))
        return blocks

    def check(self, spacetime: Collocation) -> None:
        """Raises an `ExpressionError` if the first guess leaves the domain of a function."""
        blocks = self.rows(Iterate(spacetime, spacetime.movement(spacetime.start), 1), False)
        if not all(np.isfinite(rows.values).all() for rows in blocks):
            raise self._expression.error(1, "It is not a number on this motion. Check its divisions, roots and logs.")

    def notes(self, spacetime: Collocation, movement: Movement) -> list[str]:
        """A sentence if a constraint does not hold."""
        scale = spacetime.setting.size / (self._expression.weight**0.5 or np.inf)
        blocks = self.rows(Iterate(spacetime, movement, 1), False)
        misses = [np.abs(rows.clipped).max() * scale for rows in blocks if rows.hard]
        if max(misses, default=0) <= _MET:
            return []
        miss = f"{max(misses):.3g} in its own units"
        return [f'Expression "{self._expression.label}" is missed by {miss}. Ask for less or free more bones.']


def compiled(expression: Expression, setting: Setting, first: int, last: int) -> Compiled:
    """Compiles an expression over the frame indices `first` to `last`, or raises an `ExpressionError`."""
    return Compiled(expression, Library(setting, first, last))


def _rows(context: Context, quantity: Linear, weights: Floats, kind: Kind, hard: bool = False) -> Rows:
    quantity = flat(quantity).scaled(weights[:, None])
    if quantity.jacobian is None:
        jacobian = np.zeros((*quantity.value.shape, 1)) if context.movement.with_jacobian else None
        return Rows(quantity.value, jacobian, np.full((len(quantity.value), 1), -1), kind, hard)
    if is_dense(quantity):
        return Rows(quantity.value, quantity.jacobian[:, :, 0], None, kind, hard)
    return context.spacetime.block(quantity, kind, hard)
