"""The rules for which links of a URDF file may collide with each other."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from argusjax._io.urdf_tree import Tree
from argusjax._scene.declarations import FileContacts
from argusjax._scene.overlap import overlap
from argusjax._scene.shapes import Shape

Shapes = dict[str, tuple[Shape, ...]]

MAX_SELF_COLLIDING = 1000  # This limit counts only the links that have shapes.


def read_contacts(
    tree: Tree, shapes: Shapes, self_collision: bool
) -> tuple[FileContacts, list[str]]:
    """Return the collision rules, and the pairs of links that they leave out for overlapping.

    A floating link always collides with the other links.
    """
    shapes = {link: tuple(p for s in own for p in s._pieces()) for link, own in shapes.items()}
    robots = [[k for k in links if shapes[k]] for links in tree.grouped(tree.base).values()]
    if not self_collision:
        return FileContacts(apart=[tuple(links) for links in robots if links]), []
    if (count := sum(map(len, robots))) > MAX_SELF_COLLIDING:
        raise ValueError(
            f"{count:,} links have shapes, past the limit of {MAX_SELF_COLLIDING:,} for "
            "self_collision=True; leave it out"
        )
    found = [each for links in robots for each in _excluded(tree, shapes, links)]
    overlapping = [f"{one} and {other}" for one, other, neighbours in found if not neighbours]
    return FileContacts(excluded=[(one, other) for one, other, _ in found]), overlapping


def _excluded(tree: Tree, shapes: Shapes, links: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Yield neighbours, flagged, and links that overlap at the start. Welded links count as one."""
    solid = {tree.head[link] for link in links}
    upper: dict[str, str | None] = {}  # Each part maps to its nearest ancestor that has shapes.
    for head in tree.grouped(tree.head):
        parent = tree.head[tree.above[head].parent] if head != tree.root else None
        upper[head] = parent if parent is None or parent in solid else upper[parent]
    reach = {link: max(map(_reach, shapes[link])) for link in links}
    for one, other in combinations(links, 2):
        first, second = tree.head[one], tree.head[other]
        if first == second:
            continue  # Welded bodies never collide in any scene.
        if first == upper[second] or second == upper[first]:
            yield one, other, True
            continue
        turn = tree.frames[one][:3, :3].T
        offset = turn @ (tree.frames[other][:3, 3] - tree.frames[one][:3, 3])
        if np.linalg.norm(offset) <= reach[one] + reach[other] and any(
            overlap(*pair, offset, turn @ tree.frames[other][:3, :3])
            for pair in product(shapes[one], shapes[other])
        ):
            yield one, other, False


def _reach(shape: Shape) -> float:
    """Return a bound on the distance of the shape's points from its body's origin."""
    return float(np.linalg.norm(shape.position) + np.sum(shape._size()))
