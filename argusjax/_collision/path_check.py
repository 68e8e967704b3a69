"""Checking the solved motion of two shapes, which speculative contacts only foresee to first order.

An axis that separates two convex shapes at both ends of a short path separates them all along it.
The axes that are tried are those of the separating axis test of the shapes' boxes (Gottschalk, Lin
and Manocha 1996), which turn with the shapes, and the line between their nearest points. What the
best axis loses against the present distance bounds how much deeper the shapes get.
"""

import jax
import jax.numpy as jnp
from jax import lax

from argusjax._collision.broad_phase import DRIFT
from argusjax._collision.convex.common import along, concatenated, safe_sqrt, slots, stacked
from argusjax._collision.convex.separating_axis import (
    across_edges,
    box_support,
    cylinder_support,
    in_frame_of,
    out_of_box,
    unit_axes,
)
from argusjax._collision.shapes import FAR, Solid
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Mat3, Vec3


@record
class Path:
    """A shape in the middle of a substep. Its motions are displacements in a whole substep."""

    core: Solid  # The shape is this box or cylinder, grown by the radius.
    radius: jax.Array
    is_cylinder: jax.Array
    before: Spatial
    after: Spatial

    def at(self, time: jax.Array) -> Solid:
        motion = select(time < 0, self.before, self.after)
        turn, axes = Quat.small_turn(motion.angular * time).normalized(), self.core.axes
        turned = Mat3(*map(turn.rotate, (axes.x, axes.y, axes.z)))
        return Solid(self.core.center + motion.linear * time, turned, self.core.size)

    def support(self, axis: Vec3) -> jax.Array:
        size = self.core.size
        return jnp.where(self.is_cylinder, cylinder_support(size, axis), box_support(size, axis))


def deepening(first: Path, second: Path, is_plane: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return how much deeper the shapes may be on their paths than now, and their present gap."""
    local = in_frame_of(first.core, second.core)
    point = local.center
    for _ in range(2):
        point = point - out_of_box(first.core.size, point)
        between = -along(local.axes, out_of_box(local.size, local.axes @ (point - local.center)))
        point = point + between

    def measure(time: jax.Array) -> tuple[jax.Array, jax.Array]:
        local = in_frame_of(first.at(time), second.at(time))
        own = [local.axes.x, local.axes.y, local.axes.z]
        axis = concatenated([stacked([*unit_axes(time), *own, between]), across_edges(own)])
        square = axis.dot(axis)
        reach = first.support(axis) + second.support(local.axes @ axis)
        usable = jnp.where(is_plane, slots(len(square)) == 2, square > 1e-10)
        scale = 1 / safe_sqrt(square)
        reach = jnp.where(usable, reach * scale + first.radius + second.radius, FAR)
        return axis.dot(local.center) * scale, reach

    offsets, reaches = lax.map(measure, jnp.array([-DRIFT, 0, 1], first.radius.dtype))
    back, now, ahead = jnp.where((offsets[1] < 0) & ~is_plane, -offsets, offsets) - reaches
    kept = jnp.minimum(jnp.minimum(back, now).max(), jnp.minimum(ahead, now).max())
    return jnp.minimum(now.max(), 0) - kept, now.max()
