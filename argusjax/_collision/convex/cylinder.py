"""A cylinder against a capsule, a box or a cylinder, by the separating axis test and clipping.

A curved shape has no finite set of separating axes. The candidates are the normals of the faces and
caps, the directions across the cylinder's axis and an edge, and the directions from a rim to the
other shape's nearest vertex, edge or rim, which `rims` finds. The cylinder's reference face is a
cap or a narrow strip of its side, whichever faces the normal.
"""

import jax
import jax.numpy as jnp

from argusjax._collision.convex import rims
from argusjax._collision.convex.common import (
    along,
    reversed_where,
    rounding_error,
    signed,
    slots,
    stacked,
    with_least_gap,
)
from argusjax._collision.convex.face_clipping import disc_on_disc, rectangle_on_disc
from argusjax._collision.convex.faces import Face, box_face, cap, cap_faces, side
from argusjax._collision.convex.segment_clipping import Segment, segment_on_face
from argusjax._collision.convex.separating_axis import (
    axis_biases,
    best_axis,
    box_support,
    corners,
    cylinder_support,
    ends,
    in_frame_of,
    segment_support,
    unit_axes,
)
from argusjax._collision.shapes import Manifold, Solid
from argusjax._math.records import select
from argusjax._math.vector import Vec3

# This bias is less than that between boxes, because a curved surface overshoots the edge of a face
# by the square root of the bias.
BIAS = 2e-5


def capsule_cylinder(capsule: Solid, cylinder: Solid) -> Manifold:
    """The manifold is the capsule's segment, clipped to a cap or to the side."""
    local, radius = in_frame_of(cylinder, capsule), capsule.size.x
    x, _, z = unit_axes(radius)
    candidates = [
        stacked([z, x, _across_axis(local.axes.z)]),
        rims.to_point(cylinder.size, ends(local)),
        jax.tree.map(lambda a: a[None], rims.to_line(cylinder.size, local.center, local.axes.z)),
    ]
    normal, distance = best_axis(cylinder, local, (cylinder_support, segment_support), candidates)
    tolerance = rounding_error(capsule, cylinder)
    disc = cap_faces(cylinder, normal)
    face = select(disc, cap(cylinder, normal), side(cylinder, normal, tolerance))
    line = Segment(capsule.center, capsule.axes.z, capsule.size.z, radius)
    curved = radius + jnp.where(disc, 0, cylinder.size.x)
    points = segment_on_face(face, disc, line, normal, curved, tolerance, slots(2))
    return reversed_where(True, with_least_gap(distance - radius, tolerance, points))


def box_cylinder(box: Solid, cylinder: Solid) -> Manifold:
    """Four points that span the overlap of a face and a cap, or two on a line of the side."""
    local = in_frame_of(cylinder, box)
    axes = [local.axes.x, local.axes.y, local.axes.z]
    candidates = [
        stacked([*axes, unit_axes(box.size.x)[2], *map(_across_axis, axes)]),
        rims.to_point(cylinder.size, local.center + along(local.axes, corners(box.size))),
        rims.to_line(cylinder.size, *_edges(local)),
    ]
    bias = axis_biases(box, cylinder, [0] * 3 + [BIAS] + [2 * BIAS] * 23)
    normal, distance = best_axis(cylinder, local, (cylinder_support, box_support), candidates, bias)
    tolerance = rounding_error(box, cylinder)
    face = box_face(box, -normal)
    standing = reversed_where(
        True, rectangle_on_disc(cap(cylinder, normal), face, normal, tolerance)
    )
    line = _segment_of(side(cylinder, normal, tolerance))
    lying = segment_on_face(face, False, line, -normal, cylinder.size.x, tolerance, slots(4))
    return with_least_gap(distance, tolerance, select(cap_faces(cylinder, normal), standing, lying))


def cylinder_cylinder(first: Solid, second: Solid) -> Manifold:
    """Four points that span the overlap of two caps, or two on a line of a side."""
    swapped = first.size.x > second.size.x
    thin, thick = select(swapped, (second, first), (first, second))
    local = in_frame_of(thick, thin)
    x, _, z = unit_axes(thin.size.x)
    # Each cylinder's axis is tested against the other's rim, in the frame of that rim.
    to_axes = rims.to_line(
        *stacked(
            [
                (thick.size, local.center, local.axes.z),
                (thin.size, local.axes @ -local.center, local.axes.transposed().z),
            ]
        )
    )
    candidates = [
        stacked(
            [*select(swapped, (z, local.axes.z), (local.axes.z, z)), x, _across_axis(local.axes.z)]
        ),
        select(slots(2) == 0, to_axes, along(local.axes, to_axes)),
        rims.to_rims(thick.size, local),
    ]
    bias = axis_biases(first, second, [0, BIAS] + [2 * BIAS] * 20)
    normal, distance = best_axis(
        thick, local, (cylinder_support, cylinder_support), candidates, bias
    )

    tolerance = rounding_error(first, second)
    thin_cap, thick_cap = cap(thin, -normal), cap(thick, normal)
    thin_side, thick_side = side(thin, -normal, tolerance), side(thick, normal, tolerance)
    thin_stands, thick_stands = cap_faces(thin, normal), cap_faces(thick, normal)
    standing = disc_on_disc(thin_cap, thick_cap, -normal, tolerance)
    # If the thin cylinder touches with its cap, the segment is on the thick cylinder's side.
    face, line, outward = select(
        thin_stands,
        (thin_cap, _segment_of(thick_side), -normal),
        (select(thick_stands, thick_cap, thick_side), _segment_of(thin_side), normal),
    )
    curved = jnp.where(thin_stands, 0, thin.size.x) + jnp.where(thick_stands, 0, thick.size.x)
    lying = segment_on_face(
        face, thin_stands | thick_stands, line, outward, curved, tolerance, slots(4)
    )
    points = select(thin_stands & thick_stands, standing, lying)
    return reversed_where(thin_stands == swapped, with_least_gap(distance, tolerance, points))


def _across_axis(line: Vec3) -> Vec3:
    return Vec3(-line.y, line.x, jnp.zeros_like(line.z))


def _segment_of(side: Face) -> Segment:
    return Segment(side.center, side.u, side.half_u, jnp.zeros_like(side.half_u))


def _edges(box: Solid) -> tuple[Vec3, Vec3]:
    """`(12,)`: the middle and the direction of each edge."""
    slot = slots(12)
    on_x, on_y, on_z = slot < 4, (slot >= 4) & (slot < 8), slot >= 8
    odd, late = slot & 1 > 0, slot & 2 > 0
    middle = Vec3(
        jnp.where(on_x, 0, signed(odd, box.size.x)),
        jnp.where(on_y, 0, signed(jnp.where(on_x, odd, late), box.size.y)),
        jnp.where(on_z, 0, signed(late, box.size.z)),
    )
    direction = select(on_x, box.axes.x, select(on_y, box.axes.y, box.axes.z))
    return box.center + along(box.axes, middle), direction
