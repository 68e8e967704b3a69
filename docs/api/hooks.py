"""MkDocs hooks that bring into the site the files outside docs/ that its pages link to.

A link such as `../examples/ppo.py` works as written in the repository. In the site it leads to a
page that lists the file or, for a notebook or a picture, to a copy.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"\]\((\.\./[^)#\s]+)(?:#[^)]*)?\)")
COPIED = (".ipynb", ".gif", ".png", ".svg")


def _outside(page: File, link: str) -> str | None:
    """Return the linked file's path from the root, or None unless it is a file outside docs/."""
    path = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page.src_uri), link))
    return path if not path.startswith(("docs/", "../")) and (ROOT / path).is_file() else None


def _site_path(path: str) -> str:
    return f"repository/{path}" + ("" if path.endswith(COPIED) else ".md")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = files.documentation_pages()
    paths = {_outside(page, link) for page in pages for link in LINK.findall(page.content_string)}
    for path in sorted(paths - {None}):
        source = ROOT / path
        if path.endswith(COPIED):
            content = source.read_bytes()
        else:
            text = source.read_text(encoding="utf-8")
            content = f"# {path}\n\n`````{source.suffix[1:]}\n{text}\n`````\n"
        unlisted = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, _site_path(path), content=content, inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def redirect(match: re.Match[str]) -> str:
        path = _outside(page.file, match[1])
        if path is None:
            return match[0]
        return f"]({'../' * page.file.src_uri.count('/')}{_site_path(path)})"

    return LINK.sub(redirect, markdown)
