"""What a floor of boxes or tiles needs, to be as smooth as a plane.

A shape sinks a little into what carries it, so the flush edge of the next piece is a tiny step. An
overlap of less than a *skin* with an edge is therefore no obstacle.
"""

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.broad_phase import DRIFT
from argusjax._collision.convex.common import along, signed
from argusjax._collision.convex.separating_axis import box_support, cylinder_support
from argusjax._collision.shapes import Solid
from argusjax._data.geometry import ShapeKind
from argusjax._math.bounds import clamp, larger, smaller
from argusjax._math.records import masked, select
from argusjax._math.vector import Vec3

# A cylinder rolls on a face if the sine between its axis and that face is below this.
_LYING = 0.05


def onto_face(
    kinds: tuple[ShapeKind, ShapeKind], slab: Solid, roller: Solid, stride: Vec3, skin: jax.Array
) -> Vec3:
    """Return the shift that takes a round shape over the edge of a slab that it is rolling onto."""
    slab, roller, stride, skin = lax.stop_gradient((slab, roller, stride, skin))
    zone = jnp.sqrt(2 * roller.size.x * skin)
    shifts, is_level = [], []
    for axis, half in zip((slab.axes.x, slab.axes.y, slab.axes.z), slab.size.parts(), strict=True):
        offset, local = axis.dot(roller.center - slab.center), roller.axes @ axis
        overhang = jnp.abs(offset) - half - roller.size.z * jnp.abs(local.z)
        arrives = (overhang > 0) & (overhang < zone) & (offset * axis.dot(stride) < 0)
        shifts.append(masked(arrives, signed(offset < 0, overhang + skin)))
        gap = jnp.abs(offset) - half - _support(kinds[1], roller.size, local)
        lies = (jnp.abs(local.z) < _LYING) | (kinds[1] == "capsule")
        is_level.append(lies if kinds[0] == "heightfield" else lies & (jnp.abs(gap) < skin))
    if kinds[0] == "heightfield":
        return masked(is_level[2], slab.axes.x * shifts[0] + slab.axes.y * shifts[1])
    # The shift is along the face that the shape is level with, and never into it.
    x, y, z = is_level
    return along(
        slab.axes,
        jax.tree.map(masked, Vec3(~x & (y | z), ~y & (x | z), ~z & (x | y)), Vec3(*shifts)),
    )


def passes_edge(
    box: Solid, kind: ShapeKind, other: Solid, stride: Vec3, turned: jax.Array, least: jax.Array
) -> jax.Array:
    """Tell whether a shape lies off an edge of a box, and stays off one of that edge's faces.

    A contact there could bear no load, and would only trip what slides past. `stride` is the other
    shape's, and turning moves no point by more than `turned`. A gap counts from `least` on.
    """
    clear, stays = [], []
    for axis, half in zip((box.axes.x, box.axes.y, box.axes.z), box.size.parts(), strict=True):
        offset, rate = axis.dot(other.center - box.center), axis.dot(stride)
        gap = jnp.abs(offset) - half - _support(kind, other.size, other.axes @ axis) - least
        closing = jnp.where(offset < 0, rate, -rate)
        clear.append((gap > 0).astype(jnp.int32))
        stays.append(gap > larger(closing, -DRIFT * closing) + turned)
    return (sum(clear) > 1) & (stays[0] | stays[1] | stays[2])


def _support(kind: ShapeKind, size: Vec3, axis: Vec3) -> jax.Array:
    if kind == "capsule":
        return size.x + size.z * jnp.abs(axis.z)
    return (cylinder_support if kind == "cylinder" else box_support)(size, axis)


def cropped(box: Solid, other: Solid) -> Solid:
    """Return the part of a box that is around another shape, which meets it in the same way.

    The rounding errors of a test grow with the sizes, and would be uneven gaps on a large slab.
    """
    local = box.axes @ (other.center - box.center)
    inside = box.size - jax.tree.map(jnp.abs, local)
    depth = larger(smaller(smaller(inside.x, inside.y), inside.z), 0)
    window = lax.stop_gradient(3 * (other.size.norm() + depth))
    size = jax.tree.map(lambda half: smaller(half, window), box.size)
    shift = jax.tree.map(lambda at, room: clamp(at, -room, room) - at, local, box.size - size)
    is_whole = larger(larger(box.size.x, box.size.y), box.size.z) <= window
    center = select(is_whole, box.center, other.center + along(box.axes, shift))
    return Solid(center, box.axes, size)
