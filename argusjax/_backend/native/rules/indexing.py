"""Primitives whose indices are only known at run time.

Every such index passes through `_clamped`, whatever its equation promises. That is what keeps a
kernel within its memory when a world's state is nonsense, or a lane is masked off.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from jax import lax

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array, Index
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import BOOL, INDEX, Node
from argusjax._backend.native.lower import Equation, rule
from argusjax._backend.native.rules.elementwise import maximum, minimum
from argusjax._backend.native.rules.views import shape_of


def _clamped(b: Builder, index: Node, most: int) -> Node:
    if not most:
        return b.constant(0, INDEX)
    least, greatest = b.ranges[index]
    index = b.op("max", index, 0) if least < 0 else index
    return b.convert(b.op("min", index, most) if greatest > most else index, INDEX)


def _window(b: Builder, x: Array, starts: Sequence[Array], shape: Sequence[int]) -> Array:
    axes = zip(starts, x.shape, shape, strict=True)
    corner = [_clamped(b, arrays.element(b, start), n - size) for start, n, size in axes]
    return arrays.shifted(b, x, corner).view(shape, x.strides)


@rule("dynamic_slice")
def _dynamic_slice(b: Builder, equation: Equation, x: Array, *starts: Array) -> Array:
    window = _window(b, x, starts, shape_of(equation))
    # Reading a single element now leaves the array free to be updated in place.
    return arrays.repeated(arrays.element(b, window), window.shape) if window.size == 1 else window


@rule("dynamic_update_slice")
def _dynamic_update(b: Builder, equation: Equation, x: Array, new: Array, *starts: Array) -> Array:
    if new.shape == x.shape:
        return new
    result = arrays.copied(b, x)
    arrays.assign(b, _window(b, result, starts, new.shape), new)
    return result


class _Windows:
    """The windows of an array that a gather reads, or that a scatter writes to.

    An index of the gather's result, or of the scatter's updates, has `window_axes` that run within
    a window. Its other axes choose the window, by a row of `indices`.
    """

    def __init__(
        self,
        b: Builder,
        x: Array,
        indices: Array,
        sizes: Sequence[int],
        window_axes: Sequence[int],
        spanned: Sequence[int],
        indexed: Sequence[int],
        batched: dict[int, int],
    ) -> None:
        """`spanned` and `indexed` are axes of `x`. `batched` maps one to an axis of `indices`."""
        self._b, self._x, self._batched = b, x, batched
        self._window_axes, self._spanned = window_axes, spanned
        rows = indices.axes(range(len(indices.shape) - 1))
        self._offsets = arrays.repeated(b.constant(0, INDEX), rows.shape)
        self._inside = arrays.repeated(b.constant(True, BOOL), rows.shape)
        for place, axis in enumerate(indexed):
            column = rows.view(rows.shape, rows.strides, place * indices.strides[-1])
            most = x.shape[axis] - sizes[axis]
            further = partial(self._further, most, x.strides[axis])
            self._offsets = arrays.mapped(b, INDEX, further, self._offsets, column)
            self._inside = arrays.mapped(b, BOOL, partial(self._fits, most), self._inside, column)

    def element(self, x: Array, index: Index) -> Array:
        """View the element that an index selects in `x`, or in a copy with the same strides."""
        b, row = self._b, self._row(index)
        own = arrays.placed(
            [0] * len(x.shape), self._spanned, [index[k] for k in self._window_axes]
        )
        own = arrays.placed(own, list(self._batched), [row[k] for k in self._batched.values()])
        start = b.offset(arrays.address(b, x, own), arrays.element(b, self._offsets, row), 1)
        return replace(x, start=start)

    def is_inside(self, index: Index) -> Node:
        return arrays.element(self._b, self._inside, self._row(index))

    def _row(self, index: Index) -> Index:
        return [entry for axis, entry in enumerate(index) if axis not in self._window_axes]

    def _further(self, most: int, stride: int, offset: Node, start: Node) -> Node:
        b = self._b
        return b.op("add", offset, b.op("mul", _clamped(b, start, most), stride))

    def _fits(self, most: int, inside: Node, start: Node) -> Node:
        b = self._b
        return b.op("and", inside, b.op("and", b.op("le", 0, start), b.op("le", start, most)))


@rule("gather")
def _gather(b: Builder, equation: Equation, x: Array, indices: Array) -> Array:
    params, axes = equation.params, equation.params["dimension_numbers"]
    batched = dict(zip(axes.operand_batching_dims, axes.start_indices_batching_dims, strict=True))
    spanned = [k for k in range(len(x.shape)) if k not in (*axes.collapsed_slice_dims, *batched)]
    sizes = params["slice_sizes"]
    windows = _Windows(
        b, x, indices, sizes, axes.offset_dims, spanned, axes.start_index_map, batched
    )

    def at(index: Index) -> Node:
        value = arrays.element(b, windows.element(x, index))
        if params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
            return value
        return b.select(windows.is_inside(index), value, b.constant(params["fill_value"], x.dtype))

    fold = x.is_constant and indices.is_constant
    return arrays.generated(b, shape_of(equation), x.dtype, at, fold=fold)


def _scatter(
    combine: Callable[[Builder, Node, Node], Node],
    b: Builder,
    equation: Equation,
    x: Array,
    indices: Array,
    updates: Array,
) -> Array:
    axes = equation.params["dimension_numbers"]
    batched = dict(zip(axes.operand_batching_dims, axes.scatter_indices_batching_dims, strict=True))
    spanned = [k for k in range(len(x.shape)) if k not in (*axes.inserted_window_dims, *batched)]
    sizes = [1] * len(x.shape)
    for axis, own in zip(spanned, axes.update_window_dims, strict=True):
        sizes[axis] = updates.shape[own]
    if not updates.size:
        return x
    result, indexed = arrays.copied(b, x), axes.scatter_dims_to_operand_dims
    windows = _Windows(
        b, result, indices, sizes, axes.update_window_dims, spanned, indexed, batched
    )
    buffer = arrays.buffer_of(result)

    def update(index: Index) -> None:
        address = windows.element(result, index).start
        old = b.read(buffer, address)
        new = combine(b, old, arrays.element(b, updates, index))
        if equation.params["mode"] != lax.GatherScatterMode.CLIP:
            new = b.select(windows.is_inside(index), new, old)
        b.write(buffer, new, address)

    arrays.in_order(b, updates.shape, update)
    return result


rule("scatter")(partial(_scatter, lambda b, old, new: new))
rule("scatter-add")(partial(_scatter, lambda b, old, new: b.op("add", old, new)))
rule("scatter-min")(partial(_scatter, minimum))
rule("scatter-max")(partial(_scatter, maximum))
