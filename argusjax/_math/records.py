"""Frozen records of arrays that JAX can carry, and operations on whole records."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._math.tracing import traced_once

T = TypeVar("T")

# A scalar is a number, or an array with one number for each link, shape or other item.
Scalar: TypeAlias = Any
# `changes` returns this type.
Changes: TypeAlias = list[jax.Array | None]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass and a pytree. A field's metadata may mark it as `static`.

    JAX takes the structures of any two classes from `register_dataclass` as equal if they have as
    many fields, so its caches of traces can hand back a record of the wrong class.
    """
    made: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fields = dataclasses.fields(made)
    static = [each.name for each in fields if each.metadata.get("static")]
    arrays = [each.name for each in fields if each.name not in static]
    keys, names = list(map(jax.tree_util.GetAttrKey, arrays)), arrays + static

    def flatten(value: Any) -> tuple[list[Any], tuple[Any, ...]]:
        get = value.__dict__.__getitem__
        return list(map(get, arrays)), tuple(map(get, static))

    def flatten_with_keys(value: Any) -> tuple[list[Any], tuple[Any, ...]]:
        children, constants = flatten(value)
        return list(zip(keys, children, strict=True)), constants

    def unflatten(constants: tuple[Any, ...], children: Any) -> Any:
        value = object.__new__(cls)
        value.__dict__.update(zip(names, (*children, *constants), strict=True))
        return value

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
    return cls


@traced_once
def select(condition: Scalar, chosen: T, otherwise: T) -> T:
    """Apply `jnp.where` to every array of two records of the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


@traced_once
def masked(condition: Scalar, value: T) -> T:
    """Return the record where the condition holds, and zeros elsewhere."""
    return jax.tree.map(lambda a: jnp.where(condition, a, np.zeros((), jnp.result_type(a))), value)


@traced_once
def scaled(value: T, factor: Scalar) -> T:
    """Multiply every array of a record."""
    return jax.tree.map(lambda a: a * factor, value)


def zeros_like(value: T) -> T:
    return jax.tree.map(lambda a: jnp.zeros(a.shape, a.dtype), value)


def if_needed(needed: jax.Array, compute: Callable[[], T], otherwise: T | None = None) -> T:
    """Return `compute()` if it is needed, and else `otherwise`, which defaults to zeros."""
    traced = jax.jit(compute, inline=True)
    if otherwise is None:
        return jax.lax.cond(needed, traced, lambda: zeros_like(traced.eval_shape()))
    return jax.lax.cond(needed, traced, lambda: otherwise)


def select_worlds(condition: jax.Array, chosen: T, otherwise: T) -> T:
    """Apply `select` along the world axis. An array that both records share is passed through."""

    def choose(a: jax.Array, b: jax.Array) -> jax.Array:
        if a is b:
            return a
        return jnp.where(
            condition.reshape(condition.shape + (1,) * (b.ndim - condition.ndim)), a, b
        )

    return jax.tree.map(choose, chosen, otherwise)


def changes(new: T, old: T) -> Changes:
    """Return the arrays of `new`, with `None` for each that is the same object in `old`.

    A jitted function copies whatever it passes through, so ours return only their changes.
    """
    pairs = zip(jax.tree.leaves(new), jax.tree.leaves(old), strict=True)
    return [None if after is before else after for after, before in pairs]


def with_changes(old: T, changed: Changes) -> T:
    """The inverse of `changes`."""
    leaves, structure = jax.tree.flatten(old)
    pairs = zip(changed, leaves, strict=True)
    return jax.tree.unflatten(
        structure, [before if after is None else after for after, before in pairs]
    )


def changing(value: Any, pattern: list[Any]) -> Changes:
    """Return the arrays of `value`, with `None` wherever the changes in `pattern` have `None`."""
    pairs = zip(jax.tree.leaves(value), pattern, strict=True)
    return [None if other is None else array for array, other in pairs]


def repeated(change: Callable[[T], Changes], value: T, count: int | jax.Array) -> Changes:
    """Apply a function `count` times, carrying only what it changes.

    A Python count makes a scan, which reverse mode can differentiate.
    """
    if isinstance(count, int) and count == 1:
        return change(value)
    start = changing(value, jax.eval_shape(change, value))
    return jax.lax.fori_loop(0, count, lambda _, now: change(with_changes(value, now)), start)
