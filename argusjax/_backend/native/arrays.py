"""Arrays as strided views of buffers, and the loops that fill them.

Slices, broadcasts, transposes and most reshapes only change the view, and so cost nothing.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from argusjax._backend.native.builder import Address, Builder
from argusjax._backend.native.ir import INDEX, Buffer, Node

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = Sequence[Node | int]

# Short axes are unrolled, up to `_UNROLLED` copies of the code. An array's longest axis is unrolled
# only if the array has at most `_UNROLLED_WHOLE` elements.
_UNROLLED, _UNROLLED_WHOLE = 4, 2


@dataclass(frozen=True, slots=True)
class Array:
    shape: Shape
    source: Buffer | Node  # A node as the source gives every element the same value.
    strides: Shape
    start: Address = (0, None)

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        if isinstance(self.source, Node):
            return self.source.op == "constant"
        return self.source.data is not None and self.start[1] is None

    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Array:
        start = self.start[0] + offset, self.start[1]
        return Array(tuple(map(int, shape)), self.source, tuple(map(int, strides)), start)

    def axes(self, kept: Sequence[int]) -> Array:
        """View these axes, in this order, at index zero along the other axes."""
        return self.view([self.shape[k] for k in kept], [self.strides[k] for k in kept])

    def broadcast(self, shape: Shape) -> Array:
        """Broadcast a scalar, or an array of the same rank, to this shape."""
        if shape == self.shape:
            return self
        own = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.view(shape, own or [0] * len(shape))

    def spacing(self) -> int | None:
        """Return the distance between consecutive elements, or None if it is not constant."""
        axes = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        steps = {divmod(stride, unit) for n, stride, unit in axes if n > 1} or {(1, 0)}
        step, remainder = steps.pop()
        return None if steps or remainder else step


@cache
def row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[k + 1 :]) for k in range(len(shape)))


def repeated(node: Node, shape: Shape = ()) -> Array:
    return Array(shape, node, (0,) * len(shape))


def over(buffer: Buffer, shape: Shape) -> Array:
    return Array(shape, buffer, row_major(shape))


def allocated(shape: Shape, dtype: np.dtype) -> Array:
    return over(Buffer(math.prod(shape), dtype), shape)


def constant(b: Builder, data: np.ndarray) -> Array:
    first = data.flat[0] if data.size else np.zeros((), data.dtype)
    if data.tobytes() == first.tobytes() * data.size:
        return repeated(b.constant(first, data.dtype), data.shape)
    return over(b.table(data), data.shape)


def values_of(b: Builder, array: Array) -> np.ndarray:
    """The elements of a constant array."""
    return _evaluated(b, array.shape, lambda index: element(b, array, index))


def address(b: Builder, array: Array, index: Index) -> Address:
    found = array.start
    for steps, stride in zip(index, array.strides, strict=True):
        found = b.offset(found, steps, stride)
    return found


def shifted(b: Builder, array: Array, index: Index) -> Array:
    """Return the same view, starting at this element."""
    return replace(array, start=address(b, array, index))


def row(b: Builder, array: Array, place: Node | int) -> Array:
    start = b.offset(array.start, place, array.strides[0])
    return Array(array.shape[1:], array.source, array.strides[1:], start)


def element(b: Builder, array: Array, index: Index | None = None) -> Node:
    """Load the element at an index that is in range, or the first element if none is given."""
    if isinstance(array.source, Node):
        return array.source
    return b.load(array.source, array.start if index is None else address(b, array, index))


def for_each(b: Builder, shape: Shape, body: Callable[[Index], None]) -> None:
    """Run `body` at every index of a shape, in a parallel loop that other arrays may share."""
    looped, sizes, copies = _loops(shape)
    for fixed in copies:
        if len(looped) == len(shape) > 0:
            b.in_parallel(sizes, body)
        elif looped:
            b.in_parallel(sizes, lambda counters, at=fixed: body(placed(at, looped, counters)))  # type: ignore[misc]
        else:
            body(fixed)


@cache
def _loops(shape: Shape) -> tuple[list[int], Shape, list[Shape]]:
    """Return the axes that are looped over, their sizes, and the indices along the others."""
    looped = _looped_axes(shape)
    ranges = (range(1 if k in looped else n) for k, n in enumerate(shape))
    return looped, tuple(shape[k] for k in looped), list(itertools.product(*ranges))


def in_order(b: Builder, shape: Shape, body: Callable[[Index], None]) -> None:
    """Run `body` at every index of a shape, one after the other."""
    if math.prod(shape) <= _UNROLLED:
        for index in np.ndindex(shape):
            body(index)
        return
    looped = [k for k, n in enumerate(shape) if n > 1]
    with b.loop(tuple(shape[k] for k in looped)) as counters:
        body(placed([0] * len(shape), looped, counters))


def placed(index: Index, axes: Sequence[int], entries: Index) -> Index:
    """Return the index with its entries along these axes replaced."""
    result = list(index)
    for axis, entry in zip(axes, entries, strict=True):
        result[axis] = entry
    return result


def generated(
    b: Builder, shape: Shape, dtype: np.dtype, at: Callable[[Index], Node], *, fold: bool = False
) -> Array:
    """Build an array from `at(index)`. With `fold`, `at` must read only constants."""
    if math.prod(shape) == 1:
        return repeated(at([0] * len(shape)), shape)
    if fold:
        return constant(b, _evaluated(b, shape, at))
    result = allocated(shape, dtype)
    fill(b, result, at)
    return result


def mapped(b: Builder, dtype: np.dtype, function: Callable[..., Node], *arrays: Array) -> Array:
    """Map `function` over arrays of one shape. An axis that all broadcast is computed once."""
    shape = distinct = arrays[0].shape
    if not shape:
        return repeated(function(*[element(b, array) for array in arrays]))
    if 0 in arrays[0].strides:
        distinct = tuple(n if any(a.strides[k] for a in arrays) else 1 for k, n in enumerate(shape))

    def at(index: Index) -> Node:
        return function(*[element(b, array, index) for array in arrays])

    fold = arrays[0].is_constant and all(array.is_constant for array in arrays)
    return generated(b, distinct, dtype, at, fold=fold).broadcast(shape)


def fill(b: Builder, target: Array, at: Callable[[Index], Node]) -> None:
    def store(index: Index) -> None:
        value = at(index)
        b.store(buffer_of(target), address(b, target, index), value)

    if target.size:
        for_each(b, target.shape, store)


def assign(b: Builder, target: Array, source: Array) -> None:
    fill(b, target, lambda index: element(b, source, index))


def contiguous(b: Builder, array: Array) -> Array:
    """Return the array in a scratch buffer of its own, in row-major order."""
    source = array.source
    is_whole = isinstance(source, Buffer) and source.in_scratch and source.size == array.size
    if is_whole and array.start == (0, None) and array.spacing() == 1:
        return array
    result = allocated(array.shape, array.dtype)
    assign(b, result, array)
    return result


def copied(b: Builder, array: Array) -> Array:
    """Return a writable copy, which costs nothing if the original is not read again."""
    result = allocated(array.shape, array.dtype)
    b.copy(buffer_of(result), buffer_of(contiguous(b, array)))
    return result


def buffer_of(array: Array) -> Buffer:
    assert isinstance(array.source, Buffer)
    return array.source


def _looped_axes(shape: Shape) -> list[int]:
    if math.prod(shape) <= _UNROLLED_WHOLE:
        return []
    axes, copies = sorted(range(len(shape)), key=shape.__getitem__), 1
    while len(axes) > 1 and copies * shape[axes[0]] <= _UNROLLED:
        copies *= shape[axes.pop(0)]
    return sorted(axes)


def _evaluated(b: Builder, shape: Shape, at: Callable[[Index], Node]) -> np.ndarray:
    """Fold all elements at once, by giving `at` an array of indices for each axis."""
    grids: Any = np.indices(shape, sparse=True)
    return np.broadcast_to(at([b.constant(grid, INDEX) for grid in grids]).value, shape)
