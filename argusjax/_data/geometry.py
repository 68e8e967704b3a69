"""The shapes of a compiled scene, and the pairs of them that may touch."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._math.records import record

# A sphere is a capsule of zero length. The two shapes of a pair are in this order of kinds.
ShapeKind = Literal["plane", "heightfield", "capsule", "box", "cylinder"]

# `Pairs.rule` says how the two shapes' frictions combine. `GIVEN` uses `Pairs.friction` instead.
GEOMETRIC_MEAN, LARGER, SMALLER, FIRST, SECOND, GIVEN = range(6)


class ShapeInfo(NamedTuple):
    name: str | None
    body: int
    kind: ShapeKind
    layer: str
    trigger: bool  # A trigger reports overlap and applies no force.
    solid: bool  # Rays hit only solid shapes.


@record
class Geometry:
    """The shapes' constants, `(shapes, ...)`, which all worlds share. Poses are in body frames."""

    position: jax.Array
    orientation: jax.Array
    # A box has half edges, a capsule or cylinder (radius, radius, half length), and a plane zeros.
    # A heightfield has half its extent along x and y, and its largest absolute height.
    size: jax.Array
    restitution: jax.Array
    grid: jax.Array  # A heightfield's row holds three integers: its start in `heights`, nx and ny.
    heights: jax.Array  # All heightfields share this array. Sample (i, j) is at start + i * ny + j.


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of shapes that may touch, as `(pairs,)` arrays that are compared by value.

    Pairs of the same two kinds are adjacent, in the order of `ShapeKind`. Among those, pairs with
    a body that is not dynamic come first, since the last are dropped when a budget overflows.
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
