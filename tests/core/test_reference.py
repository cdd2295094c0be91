import ikcore
from tools import reference


def test_every_public_name_has_a_docstring():
    assert [entry.path for entry in reference.entries() if not entry.docstring] == []


def test_every_public_name_gets_an_entry():
    page, modules = reference.page(), (ikcore, ikcore.anatomy, ikcore.motion, ikcore.physics)
    paths = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    assert [path for path in [*paths, "ikcore.Result.met", "ikcore.Joint.hinge"] if f"# `{path}`\n" not in page] == []
    assert "optimize_keys(problem, physics, keys, demands=(), *, stretch=5.0," in page


def test_sections_become_lists():
    docstring = "Adds.\n\nArgs:\n    a, b: The first\n        two.\n    c: More.\n\nReturns:\n    The sum."
    expected = "Adds.\n\n**Args**\n\n- `a, b`: The first two.\n- `c`: More.\n\n**Returns**\n\n- The sum."
    assert reference.markdown(docstring) == expected
