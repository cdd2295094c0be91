"""The layering of the source, checked on its syntax trees. Imports inside functions count too."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The parts of a package, lowest layer first. A part imports only from lower layers, not from others in its own.
LAYERS = {
    "ikcore": [
        "errors steps options precompile",
        "arrays capacity",
        "optimize figure",
        "goals",
        "collision",
        "kernels",
        "solver",
        "anatomy",
        "motion",
        "check retarget walking",
        "physics",
    ],
    "addon": ["core", "errors progress properties", "scene", "jobs", "demo", "operators", "ui cli", "registration"],
    "addon.scene": ["rig", "animation", "control_rig", "problem", "io", "viewport"],
}
FORBIDDEN = {
    "ikcore": {"bpy", "bmesh", "mathutils", "addon", "tether_ik"},
    "addon": {"threading", "_thread", "concurrent"},  # Blender forbids a Python thread that runs while it does
}


@cache
def sources():
    """The file of each module, by its dotted name."""
    paths = sorted(path for package in ("ikcore", "addon") for path in (ROOT / package).rglob("*.py"))
    return {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}


def nodes(tree, type_checking):
    """Like `ast.walk`, but it leaves out the `if TYPE_CHECKING:` blocks unless `type_checking` is on."""
    yield tree
    skipped = not type_checking and isinstance(tree, ast.If) and ast.unparse(tree.test) == "TYPE_CHECKING"
    for child in tree.orelse if skipped else ast.iter_child_nodes(tree):
        if not isinstance(child, ast.expr):
            yield from nodes(child, type_checking)


@cache
def syntax_tree(module):
    return ast.parse(sources()[module].read_bytes())


def imports(module, type_checking=True):
    """The dotted names of the modules that `module` imports."""
    path, found = sources()[module], set()
    folders = path.relative_to(ROOT).parent.parts
    for node in nodes(syntax_tree(module), type_checking):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            start = folders[: len(folders) + 1 - node.level] if node.level else ()
            base = ".".join(filter(None, [*start, node.module]))
            found |= {name if (name := f"{base}.{alias.name}") in sources() else base for alias in node.names}
    return found - {module}


def part_of(package, module):
    """The file or folder directly in `package` that holds `module`, or None."""
    return module.removeprefix(f"{package}.").split(".")[0] if module.startswith(f"{package}.") else None


@pytest.mark.parametrize("package", LAYERS)
def test_a_part_imports_only_from_lower_layers(package):
    level = {part: number for number, layer in enumerate(LAYERS[package]) for part in layer.split()}
    parts = {module: part for module in sources() if (part := part_of(package, module))}
    assert set(parts.values()) <= level.keys(), "give each new file or folder its place in LAYERS"
    upward = [
        f"{module} imports {other}"
        for module, part in parts.items()
        for other in imports(module)
        if parts.get(other, part) != part and level[parts[other]] >= level[part]
    ]
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: imports(module, type_checking=False) for module in sources()}  # types may refer to each other
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, which lists the circle
    assert order.index("ikcore.arrays") < order.index("ikcore") < order.index("addon.jobs.bake")


@pytest.mark.parametrize("package", FORBIDDEN)
def test_a_package_avoids_its_forbidden_imports(package):
    found = [
        f"{module} imports {other}"
        for module in sources()
        for other in imports(module)
        if module.split(".")[0] == package and other.split(".")[0] in FORBIDDEN[package]
    ]
    assert not found
