"""The shapes of a compiled scene, and the pairs of them that may touch."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._math.records import record

# A sphere is a capsule of zero length. The two shapes of a pair are in this order of kinds.
ShapeKind = Literal["plane", "heightfield", "capsule", "box", "cylinder", "ellipsoid", "hull"]
KINDS: tuple[ShapeKind, ...] = get_args(ShapeKind)
GENERAL = "ellipsoid", "hull"  # One test serves all pairs that have one of these kinds.
_FEW_PAIRS = 128

BLOCK = 4  # A hull's vertices are read this many at a time.
MAX_CORNERS = 32  # No face of a hull has more corners.

# `Pairs.rule` says how the two shapes' frictions combine. `GIVEN` uses `Pairs.friction` instead.
GEOMETRIC_MEAN, LARGER, SMALLER, FIRST, SECOND, GIVEN = range(6)


class ShapeInfo(NamedTuple):
    name: str | None
    body: int
    kind: ShapeKind
    layer: str
    trigger: bool  # A trigger reports overlap and applies no force.
    solid: bool  # Rays hit only solid shapes.
    piece: int = 0  # A concave mesh is a run of hulls, which are numbered from zero.
    is_sphere: bool = False


@record
class Hulls:
    """Each shape as a polytope, in coordinates that its half sizes multiply.

    The first three arrays have a row for each shape. Shapes that are alike share the other rows.
    """

    ranges: jax.Array  # These are the start and the stop of its `vertices`, and of its `planes`.
    middle: jax.Array  # This point is well inside.
    warp: jax.Array  # No corner of a face is further from its plane.
    vertices: jax.Array  # `(blocks, BLOCK, 3)`
    planes: jax.Array  # Each face has its unit normal, and its distance from the origin.
    # Each face has the start and the number of its corners. The row after a shape's last face has
    # no plane, and outlines the segment or the point at the core of a round shape.
    outlines: jax.Array
    # A face's corners run anticlockwise from outside, and then repeat the first.
    corners: jax.Array


@record
class Geometry:
    """The shapes' constants, `(shapes, ...)`, which all worlds share. Poses are in body frames."""

    position: jax.Array
    orientation: jax.Array
    # A box has half edges, a capsule or cylinder (radius, radius, half length), and a plane zeros.
    # A heightfield has half its extent along x and y, and its largest absolute height.
    # An ellipsoid has its radii. A hull has the half edges, and the pose, of a tight box around it.
    # These are the declared sizes. Each world has its own in `Parameters.shape_size`.
    size: jax.Array
    restitution: jax.Array
    grid: jax.Array  # A heightfield's row holds three integers: its start in `heights`, nx and ny.
    heights: jax.Array  # All heightfields share this array. Sample (i, j) is at start + i * ny + j.
    hulls: Hulls | None = None  # Only a scene with a hull or an ellipsoid has these.


@record
class Fillings:
    """`(bodies, ...)`: how each body's mass follows the sizes of its shapes."""

    follows: jax.Array  # Its centre of mass and its inertia are those of its shapes.
    by_density: jax.Array  # So is its mass.
    # These are the volume of its meshes, and its first and second moments about the body's origin.
    volume: jax.Array
    moment: jax.Array
    inertia: jax.Array


def sized(tree: Any, geometry: Geometry, sizes: jax.Array) -> Geometry:
    """Give the geometry one world's sizes. Only a shape with a name can have others."""
    return replace(geometry, size=sizes) if tree.shape_indices else geometry


def family_kinds(kinds: NDArray[np.str_]) -> NDArray[np.int_]:
    """Given the `(2, pairs)` kinds of all pairs, return the indices in `KINDS` of their tests.

    The general test is that of `"hull"`. If it is compiled in any case, it also takes a few pairs
    that have a box, since their own tests would cost more to compile than they save.
    """
    first, second = (np.array(KINDS) == kinds[..., None]).argmax(axis=-1)
    bounded, general = first > KINDS.index("heightfield"), np.isin(kinds[1], GENERAL)
    if (general & bounded).any():
        _, family, counts = np.unique(
            first * len(KINDS) + second, return_inverse=True, return_counts=True
        )
        general |= bounded & (kinds == "box").any(axis=0) & (counts[family] <= _FEW_PAIRS)
    return np.where([general & bounded, general], KINDS.index("hull"), [first, second])


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of shapes that may touch, as `(pairs,)` arrays that are compared by value.

    Pairs of the same `family_kinds` are adjacent, in the order of `ShapeKind`. Among those, pairs
    with a body that is not dynamic come first, since the last are dropped when a budget overflows.
    """

    first: NDArray[np.int32]  # `first` and `second` are indices of shapes.
    second: NDArray[np.int32]
    rule: NDArray[np.int32]
    friction: NDArray[np.float64]
    # This is the second tangent's friction coefficient over the first's. MuJoCo's first tangent is
    # the world's y axis, or its z axis if the normal's |y| is 0.5 or more, projected off the
    # normal. Between a plane and a capsule it is the capsule's axis instead, projected likewise.
    # The second tangent is the normal × the first.
    anisotropy: NDArray[np.float64]
    # The greatest torque about the normal is this length times the normal force.
    torsional: NDArray[np.float64]
    rolling: NDArray[np.float64]  # `(pairs, 2)`: These are such lengths about the two tangents.
    margin: NDArray[np.float64]  # The two shapes come to rest this far apart.
    filter: NDArray[np.int32]  # Each entry indexes `Topology.collision_filters`, or is NONE.

    def __len__(self) -> int:
        return len(self.first)

    @property
    def resist_turning(self) -> bool:
        return bool(self.torsional.any() or self.rolling.any())

    @cached_property
    def _bytes(self) -> bytes:
        return b"".join(getattr(self, field.name).tobytes() for field in fields(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pairs) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)
