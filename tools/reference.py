"""Writes docs/reference.md from the docstrings of `ikcore`'s public names.

python tools/reference.py
"""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import ikcore

ROOT = Path(__file__).parents[1]
INTRODUCTION = """# API reference

Every public name of `ikcore`. [The guide](api.md) has the conventions, examples and a glossary.
`python tools/reference.py` generates this page from the docstrings, so make changes there.
"""


class Entry(NamedTuple):
    """A public name by its dotted path, with the level of its heading."""

    path: str
    level: int
    signature: str
    docstring: str


def entries(module: ModuleType = ikcore) -> Iterator[Entry]:
    """A module, the names in its `__all__` with their public members, and then its public submodules."""
    yield Entry(module.__name__, 2, "", module.__doc__ or "")
    values = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    for name, value in values.items():
        path = f"{module.__name__}.{name}"
        if inspect.isclass(value) or inspect.isfunction(value):
            own = inspect.cleandoc(value.__doc__ or "")
            yield Entry(path, 3, _signature(name, value), "" if own.startswith(f"{name}(") else own)  # a dataclass's
            yield from _members(path, value) if inspect.isclass(value) else ()
        elif not inspect.ismodule(value):
            yield Entry(path, 3, "", _constant_docstrings().get(name, ""))
    for submodule in filter(inspect.ismodule, values.values()):
        yield from entries(submodule)


def _members(path: str, cls: type) -> Iterator[Entry]:
    """The methods and properties in the record of the public surface, and those that a subclass must define."""
    for name, member in vars(cls).items():
        is_public = f"{path}.{name}" in _recorded() or name in getattr(cls, "__abstractmethods__", ())
        if is_public and (inspect.isroutine(member) or isinstance(member, property)):
            value = getattr(cls, name)
            yield Entry(f"{path}.{name}", 4, _signature(name, value), inspect.getdoc(value) or "")


@cache
def _recorded() -> set[str]:
    return set((ROOT / "tests/records/surface.txt").read_text("utf-8").splitlines())


@cache
def _constant_docstrings() -> dict[str, str]:
    """The strings that follow assignments. Python does not keep them, so they are read from the source."""
    found = {}
    for file in Path(ikcore.__file__).parent.rglob("*.py"):
        for statement, following in pairwise(ast.parse(file.read_text("utf-8")).body):
            match statement, following:
                case (
                    ast.Assign([*_, target]) | ast.AnnAssign(target),
                    ast.Expr(ast.Constant(str() as text)),
                ):
                    names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
                    found |= dict.fromkeys(names, inspect.cleandoc(text))
    return found


def _signature(name: str, value: object) -> str:
    """The call with its defaults. Annotations are left out: the docstrings give the shapes, which say more."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    return name + re.sub(r"<[^>]*>", "...", str(bare))


def markdown(docstring: str) -> str:
    """A Google-style docstring as Markdown: each section becomes a list, and other indented text a code block."""

    def section(found: re.Match[str]) -> str:
        items = [" ".join(item.split()) for item in re.split(r"\n(?= {4}\S)", found[2].strip("\n"))]
        return f"**{found[1]}**\n\n" + "".join("- " + re.sub(r"^([\w*, ]+):", r"`\1`:", item) + "\n" for item in items)

    return re.sub(r"(?m)^(Args|Attributes|Returns|Yields|Raises):\n((?: {4}.*\n?)+)", section, docstring).strip()


def page() -> str:
    """The whole reference."""
    parts = [INTRODUCTION.strip()]
    for path, level, signature, docstring in entries():
        parts += [f"{'#' * level} `{path}`", signature and f"```text\n{signature}\n```", markdown(docstring)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(page(), "utf-8")
