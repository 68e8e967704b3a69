"""The manual's code runs as written: a page's `python` blocks in order, but not its `py` blocks."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)


def text(path):
    return path.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def case(page):
    slow = page.stem in ("contacts", "kinematic-joints", "movers", "sockets", "tuning")
    return pytest.param(page, id=name(page), marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize("page", [case(page) for page in PAGES if BLOCK.search(text(page))])
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Some examples write files.
    names = {}
    exec("\n".join(BLOCK.findall(text(page))), names)
    assert {"scene", "sim", "env"} & names.keys()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
