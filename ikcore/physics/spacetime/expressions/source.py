"""The text of an expression, its syntax tree, and errors that point into it."""

import ast
import warnings
from dataclasses import KW_ONLY, dataclass

from ....errors import TetherError

MAX_LENGTH = 2_000
MAX_DEPTH = 60


class ExpressionError(TetherError):
    """An expression is not usable.

    Attributes:
        column: Where the fault begins, counted from 1.
    """

    def __init__(self, message: str, column: int = 1) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Expression:
    """A typed constraint (a comparison) or objective (a number to minimise) for `optimize_motion`.

    Attributes:
        text: See docs/expressions.md.
        weight: Multiplies an objective, or the square of a constraint's miss.
        name: For errors and reports. By default the start of the text.
        origin: The number by which the text calls the problem's first frame.
    """

    text: str
    _: KW_ONLY
    weight: float = 1.0
    name: str = ""
    origin: float = 0.0

    @property
    def label(self) -> str:
        """What messages call this expression."""
        return self.name or (self.text if len(self.text) <= 30 else f"{self.text[:27]}...")

    def error(self, where: ast.expr | int, message: str) -> ExpressionError:
        """An error at a node of `tree`, or at a column."""
        if isinstance(where, ast.expr):
            where = self._indent + len(self._line.encode()[: where.col_offset].decode(errors="ignore")) + 1
        return ExpressionError(f'Expression "{self.label}", column {where}: {message}', where)

    def tree(self) -> ast.expr:
        """The syntax tree, which is known to be small but may hold anything that Python can say."""
        if len(self.text) > MAX_LENGTH:
            raise self.error(MAX_LENGTH + 1, f"It is longer than {MAX_LENGTH} characters. Split it up.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._line, mode="eval").body
        except SyntaxError as error:
            column = self._indent + (error.offset or len(self._line) + 1)
            raise self.error(column, f"This cannot be read ({error.msg}).") from None
        except (ValueError, RecursionError, MemoryError):
            raise self.error(1, "This cannot be read. Remove odd characters, or nest it less deeply.") from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            deepest = next((node for node in level if isinstance(node, ast.expr)), 1)
            raise self.error(deepest, f"It is nested more than {MAX_DEPTH} deep. Split it up.")
        return tree

    @property
    def _line(self) -> str:
        return self.text.replace("\n", " ").replace("\r", " ").lstrip()

    @property
    def _indent(self) -> int:
        return len(self.text) - len(self._line)
