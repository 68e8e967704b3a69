"""An MJCF file and its includes, which are decoded and measured before MuJoCo reads them."""

import html
import math
import os
import re
from pathlib import Path
from typing import Any

from argusjax._scene.builder import MAX_BODIES
from argusjax._scene.xml_text import MAX_ELEMENTS, MAX_FILE_BYTES, read_bytes, read_text, read_tree

MAX_INCLUDE_DEPTH = 50

_REFERENCE = re.compile(r"""(<(?:include|model)\s[^<>]*?\bfile\s*=\s*)(["'])([^<>]*?)\2""")
_BLAMED = re.compile(r"Element (?:name )?'(.+?)',(?: id -?\d+)?(?:,? line (\d+))?")

Size = tuple[int, int]  # bodies, elements


class Sources:
    """`texts` has every file as UTF-8, under a name of its own, since MuJoCo ignores folders.

    `main` stands in for the path, in the same folder, so that its assets are still found. `text`
    stands in for the main file's bytes.
    """

    def __init__(self, path: Path, text: bytes | None = None) -> None:
        self.texts: dict[str, bytes] = {}
        self._roots: dict[Path, Any] = {}
        self._read: dict[tuple[Path, Path], tuple[str, Size]] = {}
        # These are the sizes of the attachable models and bodies.
        self._sizes: dict[str, Size] = {}
        self._bytes = 0
        self.main = path.absolute().parent / self._add(path, path.parent, (), text)[0]

    def explained(self, message: str) -> str:
        """Restore the real file names in MuJoCo's message, and name the includes it may concern."""
        for (path, _), (alias, _) in self._read.items():
            message = message.replace(alias, path.name)
        blamed = _BLAMED.search(message)
        if not blamed or int(blamed[2] or 0) or len(self._roots) == 1:
            return message
        quoted = set(re.findall(r"'(\w+)'", message))
        found = [
            (bool(quoted & set(node.keys())), path, node.line)
            for path, root in list(self._roots.items())[1:]
            for node in root.iter()
            if blamed[1] in (node.tag, node.get("name"))
        ]
        found = [place for place in found if place[0]] or found
        files = " or ".join(dict.fromkeys(str(path) for _, path, _ in found))
        line = f", line {found[0][2]}" if len(found) == 1 else ""
        return f"{message.replace(', line 0', '')}, in {files}{line}" if found else message

    def _add(
        self, path: Path, home: Path, chain: tuple[Path, ...], given: bytes | None = None
    ) -> tuple[str, Size]:
        """Add a file and its includes. `home` is the folder of the model that it belongs to."""
        key = path.resolve(), home
        if key in self._read:
            return self._read[key]
        content = read_bytes(path) if given is None else given
        root = self._roots[key[0]] = read_tree(path, content)
        text = read_text(path, content)
        self._bytes += len(text)
        if self._bytes > MAX_FILE_BYTES:
            raise ValueError(f"{path} takes the model past the limit of {MAX_FILE_BYTES:,} bytes")
        if not chain and root.tag != "mujoco":
            advice = "; use load_urdf" * (root.tag == "robot")
            raise ValueError(
                f"{path} is not a valid MJCF model: its root element must be <mujoco>{advice}"
            )
        aliases, sizes = {}, {}
        for node in (*root.iter("include"), *root.iter("model")):
            name = node.get("file", "")
            if node.tag == "include" or name.lower().endswith((".xml", ".mjcf")):
                other = _located(node, path, home, (*chain, key[0]))
                own_home = home if node.tag == "include" else other.parent
                alias, sizes[node] = self._add(other, own_home, (*chain, key[0]))
                aliases[name] = html.escape(os.path.relpath(other.parent / alias, home))
                if node.tag == "model":
                    model = node.get("name") or self._roots[other.resolve()].get("model")
                    self._sizes[model] = sizes.pop(node)

        def renamed(found: re.Match[str]) -> str:
            return f"{found[1]}{found[2]}{aliases.get(html.unescape(found[3]), found[3])}{found[2]}"

        alias = f"argusjax-{len(self.texts)}.xml"
        self.texts[alias] = _REFERENCE.sub(renamed, text).encode()
        self._read[key] = alias, self._size(path, root, sizes)
        return self._read[key]

    def _size(self, path: Path, root: Any, sizes: dict[Any, Size]) -> Size:
        """Count bodies and elements, with all that is included, attached and replicated.

        `sizes` already has those of the includes.
        """
        for node in reversed(list(root.iter())):
            parts = [sizes.get(node, (node.tag == "body", 1)), *(sizes[child] for child in node)]
            if node.tag == "attach":
                model, body = (self._sizes.get(node.get(k), (0, 0)) for k in ("model", "body"))
                parts.append(min(model, body) if any(body) else model)
            bodies, elements = (sum(column) for column in zip(*parts, strict=True))
            if node.tag in ("replicate", "composite", "flexcomp"):
                count = math.prod(map(int, re.findall(r"\d{1,12}", node.get("count", ""))[:3]))
                bodies, elements = (bodies + (node.tag == "composite")) * count, elements * count
            for count, most, kind in (
                (bodies, MAX_BODIES, "bodies"),
                (elements, MAX_ELEMENTS, "elements"),
            ):
                if count > most:
                    raise ValueError(
                        f"{path}, line {node.line}: {node} makes {count:,} {kind}, "
                        f"past the limit of {most:,}; split it"
                    )
            sizes[node] = bodies, elements
            if node.tag == "body" and (name := node.get("name")):
                self._sizes[name] = max(sizes[node], self._sizes.get(name, (0, 0)))
        return sizes[root]


def _located(node: Any, path: Path, home: Path, chain: tuple[Path, ...]) -> Path:
    """Find a file as MuJoCo does: beside the main file, or else beside the file that names it."""
    name = node.get("file", "")
    what = f"{path}, line {node.line}: <{node.tag} file={name!r}>"
    places = (folder / name.replace("\\", "/") for folder in (home, path.parent))
    found = next(filter(os.path.isfile, places), None)
    if found is None:
        raise FileNotFoundError(f"{what} names no file; give its path from {home.resolve()}")
    if found.resolve() in chain:
        raise ValueError(f"{what} makes that file part of itself; remove it")
    if len(chain) > MAX_INCLUDE_DEPTH:
        raise ValueError(f"{what} is past the limit of {MAX_INCLUDE_DEPTH} files within each other")
    return Path(found)
