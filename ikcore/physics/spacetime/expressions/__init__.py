"""Objectives and constraints typed as text (chapter 3 of Liu's thesis).

The text is parsed, checked against a short list of forms, and turned into a tree of our own. It is never run.
"""

from .source import Expression, ExpressionError
from .term import compiled

__all__ = ["Expression", "ExpressionError", "compiled"]
