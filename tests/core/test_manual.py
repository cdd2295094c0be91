import re
from pathlib import Path

import pytest

from ikcore import capacity
from ikcore.figure.skeleton import MAX_BONES
from ikcore.solver.problem import MAX_GOALS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def without_blender(page):
    return [code for code in snippets(page) if "bpy" not in code]


@pytest.mark.parametrize("page", [page for page in PAGES if without_blender(page)], ids=lambda page: page.name)
def test_the_snippets_that_need_no_blender_run(page):
    """One that imports `ikcore` stands alone; any other goes on from the one before. tests/addon runs the rest."""
    names = {}
    for code in without_blender(page):
        names = {} if re.search(r"^(import|from) ikcore", code, re.MULTILINE) else names
        exec(compile(code, page.name, "exec"), names)  # noqa: S102
    assert "ikcore" in without_blender(page)[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_the_stated_sizes_are_those_of_the_core():
    page = (ROOT / "docs" / "known-limits.md").read_text("utf-8")
    for limit in (MAX_BONES, MAX_GOALS, capacity.MAX_SAMPLES, capacity.MAX_WIDTH):
        assert f"| {limit:,} |" in page
