"""The directions of a contact's rows.

Where a pair's friction differs between its two tangents, the rows are scaled by the coefficients.
A round cone in those rows is then the pair's elliptic cone, and friction still dissipates most.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._math.indexing import take
from argusjax._math.records import record, select
from argusjax._math.solve import TINY
from argusjax._math.vector import Mat3, Vec3


@record
class Ellipses:
    """The lengths of the rows that are not those of the normal and of the first tangent's force."""

    sliding: jax.Array
    rolling: tuple[jax.Array, jax.Array]


def friction_axes(
    tree: Topology, pair: jax.Array, normal: Vec3, long_axis: Vec3
) -> tuple[Mat3, Ellipses | None]:
    """Return the normal and two tangents as rows. `long_axis` is the second shape's z axis."""
    pairs = tree.pairs
    if (pairs.anisotropy == 1).all() and (pairs.rolling[:, 0] == pairs.rolling[:, 1]).all():
        return Mat3(normal, *_tangents(normal)), None
    kinds = tree.of_shapes("kind")
    lies = take((kinds[pairs.first] == "plane") & (kinds[pairs.second] == "capsule"), pair)
    lies &= jnp.abs(long_axis.dot(normal)) < 0.999999
    is_y = (jnp.abs(normal.y) < 0.5).astype(normal.y.dtype)
    first = select(lies, long_axis, Vec3(0 * is_y, is_y, 1 - is_y))
    first = first - normal * normal.dot(first)
    first = first * (1 / (first.norm() + TINY))
    rolling = pairs.rolling / np.maximum(pairs.rolling.max(axis=1, keepdims=True), TINY)
    sliding, *ends = (take(a.astype(is_y.dtype), pair) for a in (pairs.anisotropy, *rolling.T))
    return Mat3(normal, first, normal.cross(first)), Ellipses(sliding, (ends[0], ends[1]))


def row_directions(
    tree: Topology, axes: Mat3, ellipses: Ellipses | None
) -> tuple[Mat3, Mat3 | None]:
    """Return the force and the torque of each row. Few scenes have rows of torque."""
    forces = torques = axes
    if ellipses is not None:
        forces = Mat3(axes.x, axes.y, axes.z * ellipses.sliding)
        torques = Mat3(axes.x, axes.y * ellipses.rolling[0], axes.z * ellipses.rolling[1])
    return forces, torques if tree.pairs.resist_turning else None


def _tangents(n: Vec3) -> tuple[Vec3, Vec3]:
    """Return the x and y axes after the least turn from ±z to the normal (Duff and others 2017)."""
    sign = jnp.where(n.z < 0, -1, jnp.ones_like(n.z))
    scale = 1 / (1 + jnp.abs(n.z))
    shear = -n.x * n.y * scale
    return (
        Vec3(1 - n.x * n.x * scale, shear, -sign * n.x),
        Vec3(shear, 1 - n.y * n.y * scale, -sign * n.y),
    )
