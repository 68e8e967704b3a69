"""The manual's code runs as written: a page's `python` blocks form one program."""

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
    exec("\n".join(BLOCK.findall(text(page))), {})


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_python_block_is_fenced_in_a_way_that_is_not_run(page):
    fences = re.findall(r"^.*(?:```|~~~) *py.*", text(page), re.M | re.I)
    assert set(fences) <= {"```python"}


@pytest.mark.parametrize("page", ["solver.md", "compiler.md"])
def test_the_files_that_a_page_points_to_exist(page):
    folders = [ROOT, *(ROOT / "argusjax" / part for part in ("", "_dynamics", "_backend"))]
    for path in re.findall(r"`([\w/]+(?:\.py|/))`", text(ROOT / "docs" / page)):
        assert any((folder / path).exists() for folder in folders), path


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]
