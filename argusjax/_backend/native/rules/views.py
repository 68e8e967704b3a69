"""Primitives that rearrange arrays in a fixed way."""

import numpy as np

from argusjax._backend.native import arrays
from argusjax._backend.native.arrays import Array, Shape
from argusjax._backend.native.builder import Builder
from argusjax._backend.native.ir import INDEX
from argusjax._backend.native.lower import Equation, UnsupportedError, rule


def shape_of(equation: Equation) -> Shape:
    return tuple(equation.outvars[0].aval.shape)


@rule("copy", "name", "reshard", "stop_gradient")
def _same(b: Builder, equation: Equation, x: Array) -> Array:
    return x


@rule("reduce_precision")
def _full_precision(b: Builder, equation: Equation, x: Array) -> Array:
    """Accept only the no-op reduction with which JAX marks the values that a checkpoint stores."""
    own = np.finfo(x.dtype)
    if (equation.params["exponent_bits"], equation.params["mantissa_bits"]) != (
        own.nexp,
        own.nmant,
    ):
        raise UnsupportedError("a reduced precision")
    return x


@rule("empty", "empty2")
def _empty(b: Builder, equation: Equation) -> Array:
    """Allocate an array without initialising it."""
    result = arrays.allocated(shape_of(equation), equation.outvars[0].aval.dtype)
    if result.size == 1:
        return arrays.repeated(b.constant(0, result.dtype), result.shape)
    b.declare(arrays.buffer_of(result))
    return result


@rule("iota")
def _iota(b: Builder, equation: Equation) -> Array:
    shape, axis = shape_of(equation), equation.params["dimension"]
    steps = arrays.constant(b, np.arange(shape[axis], dtype=equation.outvars[0].aval.dtype))
    return steps.view(shape, [steps.strides[0] * (k == axis) for k in range(len(shape))])


@rule("broadcast_in_dim")
def _broadcast(b: Builder, equation: Equation, x: Array) -> Array:
    axes = zip(equation.params["broadcast_dimensions"], x.shape, x.strides, strict=True)
    strides, shape = {axis: stride for axis, n, stride in axes if n > 1}, shape_of(equation)
    return x.view(shape, [strides.get(axis, 0) for axis in range(len(shape))])


@rule("transpose")
def _transpose(b: Builder, equation: Equation, x: Array) -> Array:
    return x.axes(equation.params["permutation"])


@rule("reshape")
def _reshape(b: Builder, equation: Equation, x: Array) -> Array:
    order = equation.params["dimensions"]
    return reshaped(b, x if order is None else x.axes(order), shape_of(equation))


@rule("squeeze")
def _squeeze(b: Builder, equation: Equation, x: Array) -> Array:
    return reshaped(b, x, shape_of(equation))


def reshaped(b: Builder, x: Array, shape: Shape) -> Array:
    long = x.axes([k for k, n in enumerate(x.shape) if n != 1])
    if long.shape == tuple(n for n in shape if n != 1):
        strides = iter(long.strides)
        return x.view(shape, [0 if n == 1 else next(strides) for n in shape])
    if (spacing := x.spacing()) is not None:
        return x.view(shape, [spacing * stride for stride in arrays.row_major(shape)])
    if x.is_constant:
        return arrays.constant(b, arrays.values_of(b, x).reshape(shape))
    return arrays.contiguous(b, x).view(shape, arrays.row_major(shape))


def _window(x: Array, starts: Shape, shape: Shape, steps: Shape | None = None) -> Array:
    offset = sum(int(start) * stride for start, stride in zip(starts, x.strides, strict=True))
    return x.view(shape, np.multiply(x.strides, steps).tolist() if steps else x.strides, offset)


@rule("slice")
def _slice(b: Builder, equation: Equation, x: Array) -> Array:
    params = equation.params
    return _window(x, params["start_indices"], shape_of(equation), params["strides"])


@rule("rev")
def _reverse(b: Builder, equation: Equation, x: Array) -> Array:
    flipped = [axis in equation.params["dimensions"] for axis in range(len(x.shape))]
    starts = tuple((n - 1) * flip for n, flip in zip(x.shape, flipped, strict=True))
    return _window(x, starts, x.shape, tuple(-1 if flip else 1 for flip in flipped))


def _parts(x: Array, axis: int, sizes: list[int]) -> list[Array]:
    starts = np.cumsum([0, *sizes]).tolist()
    return [
        x.view((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.strides, start * x.strides[axis])
        for start, size in zip(starts, sizes, strict=False)
    ]


@rule("split")
def _split(b: Builder, equation: Equation, x: Array) -> list[Array]:
    return _parts(x, equation.params["axis"], list(equation.params["sizes"]))


@rule("unstack")
def _unstack(b: Builder, equation: Equation, x: Array) -> list[Array]:
    axis = equation.params["axis"]
    others = [k for k in range(len(x.shape)) if k != axis]
    return [part.axes(others) for part in _parts(x, axis, [1] * x.shape[axis])]


@rule("concatenate")
def _concatenate(b: Builder, equation: Equation, *parts: Array) -> Array:
    return _joined(b, shape_of(equation), equation.params["dimension"], list(parts))


@rule("stack")
def _stack(b: Builder, equation: Equation, *parts: Array) -> Array:
    axis = equation.params["axis"]
    rows = [reshaped(b, x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in parts]
    return _joined(b, shape_of(equation), axis, rows)


def _joined(b: Builder, shape: Shape, axis: int, parts: list[Array]) -> Array:
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    if all(part.is_constant for part in parts):
        return arrays.constant(b, np.concatenate([arrays.values_of(b, x) for x in parts], axis))
    result = arrays.allocated(shape, parts[0].dtype)
    for place, part in zip(
        _parts(result, axis, [x.shape[axis] for x in parts]), parts, strict=True
    ):
        arrays.assign(b, place, part)
    return result


@rule("pad")
def _pad(b: Builder, equation: Equation, x: Array, filler: Array) -> Array:
    shape = shape_of(equation)
    low, _, interior = np.array(equation.params["padding_config"], INDEX).reshape(-1, 3).T
    steps = interior + 1
    # Negative padding cuts elements off, at either end.
    first = np.maximum(-(low // steps), 0)
    count = np.minimum(x.shape, (np.array(shape) - low + steps - 1) // steps) - first
    kept = _window(x, tuple(first), tuple(np.maximum(count, 0)))
    result = arrays.copied(b, filler.broadcast(shape))
    arrays.assign(b, _window(result, tuple(low + first * steps), kept.shape, tuple(steps)), kept)
    return result
