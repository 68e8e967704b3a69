"""The tables of vertices and faces that the step reads for hulls, and for what they touch."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from argusjax._data.geometry import BLOCK, GENERAL, Hulls
from argusjax._scene.hulls import Polytope
from argusjax._scene.meshes import Hull
from argusjax._scene.shapes import Shape

_CAP_CORNERS = 16


def _unit(vertices: Sequence, planes: Sequence, faces: Sequence, middle: Sequence) -> Polytope:
    frame = np.zeros(3), np.array([1.0, 0, 0, 0]), np.ones(3)
    arrays = np.array(vertices, float), np.array(middle, float), np.reshape(planes, (-1, 4))
    return Polytope(*frame, *arrays, list(map(np.array, faces)), 0.0)


_BOX = _unit(
    list(product((-1, 1), repeat=3)),
    [(*(sign * axis), 1) for axis in np.eye(3) for sign in (-1, 1)],
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)],
    (0, 0, 0),
)
# A heightfield's triangle is the top of this prism, and its only face that can be touched.
_PRISM = _unit(
    [(x, y, z) for z in (0, -1) for x, y in ((0, 0), (1, 0), (0, 1))],
    [(0, 0, 1, 0)],
    [(0, 1, 2)],
    (1 / 3, 1 / 3, -1 / 2),
)
_SEGMENT = _unit([(0, 0, -1), (0, 0, 1)], [], [], (0, 0, 0))
_POINT = _unit([(0, 0, 0)], [], [], (0, 0, 0))
_ANGLES = np.arange(_CAP_CORNERS) * 2 * np.pi / _CAP_CORNERS
_CYLINDER = _unit(
    [(np.cos(angle), z * np.sin(angle), z) for z in (-1, 1) for angle in _ANGLES],
    [(0, 0, -1, 1), (0, 0, 1, 1)],
    list(np.arange(2 * _CAP_CORNERS).reshape(2, -1)),
    (0, 0, 0),
)
# Each kind has the polytope that gives its vertices, and the one that gives its faces.
_OF_KIND = {
    "plane": (_BOX, _BOX),
    "heightfield": (_PRISM, _PRISM),
    "capsule": (_SEGMENT, _SEGMENT),
    "box": (_BOX, _BOX),
    "cylinder": (_SEGMENT, _CYLINDER),
    "ellipsoid": (_POINT, _POINT),
}


def hull_tables(shapes: Sequence[Shape]) -> Hulls | None:
    """Return the tables as NumPy arrays, or `None` if no shape needs them."""
    if not any(shape._kind in GENERAL for shape in shapes):
        return None
    own = [(s.polytope,) * 2 if isinstance(s, Hull) else _OF_KIND[s._kind] for s in shapes]
    blocks: list[np.ndarray] = []
    planes: list[np.ndarray] = []
    corners: list[np.ndarray] = []
    outlines, ranges = [], {}
    for core, faceted in dict.fromkeys(own):
        starts = len(blocks), len(planes)
        blocks.extend(np.resize(core.vertices, (-(-len(core.vertices) // BLOCK), BLOCK, 3)))
        planes.extend([*faceted.planes, np.zeros(4)])
        for polygon in *(faceted.vertices[face] for face in faceted.faces), core.vertices[:2]:
            outlines.append((len(corners), len(polygon)))
            corners.extend([*polygon, polygon[0]])
        ranges[core, faceted] = starts[0], len(blocks), starts[1], len(planes) - 1
    arrays: list = [
        [ranges[each] for each in own],
        [core.middle for core, _ in own],
        [core.warp for core, _ in own],
        blocks,
        planes,
        outlines,
        corners,
    ]
    arrays = list(map(np.array, arrays))
    return Hulls(*arrays)
