import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def without_blender(page):
    return [code for code in snippets(page) if not re.search(r"\bbpy\b|\btether\b", code)]


@pytest.mark.parametrize("page", [page for page in PAGES if without_blender(page)], ids=lambda page: page.name)
def test_the_snippets_that_need_no_blender_run(page):
    names = {}
    for code in without_blender(page):
        exec(compile(code, page.name, "exec"), names)  # noqa: S102
    assert any(
        getattr(value, "__name__", None) == "ikcore" or "ikcore" in repr(type(value)) for value in names.values()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
