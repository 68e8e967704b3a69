"""The shapes of a compiled scene, and the pairs of them that may touch."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from argusjax._math.records import record

# A sphere is a capsule of no length. In a pair, the first shape's kind never comes later here.
ShapeKind = Literal["plane", "heightfield", "capsule", "box", "cylinder"]

# `Pairs.rule`: how a pair's friction comes from its two shapes'. `GIVEN` is `Pairs.friction`.
GEOMETRIC_MEAN, LARGER, FIRST, SECOND, GIVEN = range(5)


class ShapeInfo(NamedTuple):
    name: str | None
    body: int
    kind: ShapeKind
    layer: str
    trigger: bool  # it reports overlap, and gives no force
    solid: bool  # rays hit it


@record
class Geometry:
    """`(shapes, ...)`, the same in all worlds."""

    position: jax.Array  # in the body's frame
    orientation: jax.Array
    # Box: half edges. Capsule and cylinder: radius, radius, half length. Plane: zeros.
    # Heightfield: half its extent along x and y, and the largest absolute height.
    size: jax.Array
    restitution: jax.Array
    grid: jax.Array  # (shapes, 3) integers: a heightfield's start in `heights`, its nx and ny
    heights: jax.Array  # of all heightfields, flat; sample (i, j) is at start + i * ny + j


@dataclass(frozen=True, eq=False)
class Pairs:
    """`(pairs,)`, compared by value.

    Pairs of the same two kinds are adjacent, in the order of `ShapeKind`. Among those, pairs with
    a body that is not dynamic come first, since the last are dropped when a budget overflows.
    """

    first: NDArray[np.int32]  # shapes
    second: NDArray[np.int32]
    rule: NDArray[np.int32]
    friction: NDArray[np.float64]
    margin: NDArray[np.float64]  # the distance at which the two rest
    filter: NDArray[np.int32]  # index into `Topology.collision_filters`, or NONE

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def _bytes(self) -> bytes:
        return b"".join(getattr(self, field.name).tobytes() for field in fields(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pairs) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)
