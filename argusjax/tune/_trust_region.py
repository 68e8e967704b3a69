"""Gauss-Newton steps within a trust region and a box, as an optax transformation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax  # type: ignore

_FIRST_RADIUS, _LARGEST_RADIUS = 1.0, 4.0
# Curvature is at least this share of the largest, so that rounding moves no idle parameter.
_FLATTEST = 1e-6


class _Best(NamedTuple):
    point: jax.Array
    value: jax.Array
    gradient: jax.Array
    curvature: jax.Array


class _State(NamedTuple):
    best: _Best
    radius: jax.Array
    # This is the decrease of the loss that the model predicted for the present step.
    promised: jax.Array


def gauss_newton() -> optax.GradientTransformationExtraArgs:
    """Return an optimiser whose `update` also takes `value`, `curvature`, `low` and `high`.

    Each step starts from the best point so far, so one that failed is taken back.
    """

    def init(point: Any) -> _State:
        zero = jnp.zeros_like(point)
        best = _Best(point, zero[0] + jnp.inf, zero, jnp.outer(zero, zero))
        return _State(best, zero[0] + _FIRST_RADIUS, zero[0])

    def update(gradient: Any, state: Any, point: Any = None, **given: Any) -> tuple[Any, _State]:
        tried = _Best(point, given["value"], gradient, given["curvature"])
        fall, length = state.best.value - tried.value, jnp.linalg.norm(point - state.best.point)
        radius = jnp.select(
            [jnp.isinf(state.best.value), fall <= 0, fall < state.promised / 4],
            [state.radius, length / 4, length / 2],
            jnp.where(fall > state.promised * 0.75, 2 * length, 0).clip(state.radius),
        ).clip(max=_LARGEST_RADIUS)
        best = jax.tree.map(lambda a, b: jnp.where(fall > 0, a, b), tried, state.best)
        step = _boxed_step(best, radius, given["low"] - best.point, given["high"] - best.point)
        promised = -jnp.sum(step * (best.gradient + jnp.sum(best.curvature * step, axis=1) / 2))
        return best.point + step - point, _State(best, radius, promised)

    return optax.GradientTransformationExtraArgs(init, update)


def _boxed_step(best: _Best, radius: jax.Array, least: jax.Array, most: jax.Array) -> jax.Array:
    """Take an active-set step: parameters that press on a bound stay, and others stop at one."""

    def pressing(direction: jax.Array) -> jax.Array:
        return ((least > -1e-5) & (direction < 0)) | ((most < 1e-5) & (direction > 0))

    def solve(held: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        curvature = jnp.where(held | held[:, None], 0, best.curvature)
        step = jnp.where(held, 0, _step(jnp.where(held, 0, best.gradient), curvature, radius))
        return held | pressing(step), step

    step = jax.lax.scan(solve, pressing(-best.gradient), length=3)[1][-1]
    return jnp.clip(step, least, most)


def _step(gradient: jax.Array, curvature: jax.Array, radius: jax.Array) -> jax.Array:
    """Minimise the quadratic model within the radius: `-(H + λ)⁻¹ g`, with λ by bisection."""
    scale = jnp.maximum(jnp.abs(curvature).max(), jnp.abs(gradient).max()) + 1e-30
    values, vectors = jnp.linalg.eigh(curvature / scale)
    values, along = jnp.maximum(values, 0), jnp.sum(vectors.T * (gradient / scale), axis=1)

    def halve(_: int, ends: Any) -> Any:
        middle = (ends[0] + ends[1]) / 2
        too_long = jnp.linalg.norm(along / (values + jnp.exp(middle))) > radius
        return jnp.where(too_long, ends.at[0].set(middle), ends.at[1].set(middle))

    ends = jnp.log(jnp.array([_FLATTEST, 1e12], gradient.dtype))
    shift = jnp.exp(jax.lax.fori_loop(0, 16, halve, ends)[1])
    return -jnp.sum(vectors * (along / (values + shift)), axis=1)
