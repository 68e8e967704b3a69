"""A cylinder against a capsule, a box or another cylinder."""

import jax
import jax.numpy as jnp

from argusjax._collision import rims
from argusjax._collision.faces import Face, box_face, cap, shows_cap, side
from argusjax._collision.lines import Line, line_on_face
from argusjax._collision.patches import disc_on_disc, rectangle_on_disc
from argusjax._collision.points import (
    along,
    listed,
    places,
    reaching,
    reversed_where,
    rounding,
    signed,
)
from argusjax._collision.separation import (
    axis_extent,
    box_extent,
    corners,
    cylinder_extent,
    ends,
    own_axes,
    preference,
    seen_from,
    separation,
)
from argusjax._collision.solids import Manifold, Solid
from argusjax._math.records import select
from argusjax._math.vector import Vec3

# Less than between boxes: a curved surface overshoots a face's edge by the root of the handicap.
TIE = 2e-5


def capsule_cylinder(capsule: Solid, cylinder: Solid) -> Manifold:
    """The ends of the stretch of the capsule that lies over a cap, or along the side."""
    seen, radius = seen_from(cylinder, capsule), capsule.size.x
    x, _, z = own_axes(radius)
    proposals = [
        listed([z, x, _across_axis(seen.axes.z)]),
        rims.to_point(cylinder.size, ends(seen)),
        jax.tree.map(lambda a: a[None], rims.to_line(cylinder.size, seen.center, seen.axes.z)),
    ]
    normal, distance = separation(cylinder, seen, (cylinder_extent, axis_extent), proposals)
    slack = rounding(capsule, cylinder)
    disc = shows_cap(cylinder, normal)
    face = select(disc, cap(cylinder, normal), side(cylinder, normal, slack))
    line = Line(capsule.center, capsule.axes.z, capsule.size.z, radius)
    curved = radius + jnp.where(disc, 0, cylinder.size.x)
    points = line_on_face(face, disc, line, normal, curved, slack, places(2))
    return reversed_where(True, reaching(distance - radius, slack, points))


def box_cylinder(box: Solid, cylinder: Solid) -> Manifold:
    """Four points that span the overlap of a face and a cap, or two on a line of the side."""
    seen = seen_from(cylinder, box)
    axes = [seen.axes.x, seen.axes.y, seen.axes.z]
    proposals = [
        listed([*axes, own_axes(box.size.x)[2], *map(_across_axis, axes)]),
        rims.to_point(cylinder.size, seen.center + along(seen.axes, corners(box.size))),
        rims.to_line(cylinder.size, *_edges(seen)),
    ]
    handicap = preference(box, cylinder, [0] * 3 + [TIE] + [2 * TIE] * 23)
    normal, distance = separation(
        cylinder, seen, (cylinder_extent, box_extent), proposals, handicap
    )
    slack = rounding(box, cylinder)
    face = box_face(box, -normal)
    standing = reversed_where(True, rectangle_on_disc(cap(cylinder, normal), face, normal, slack))
    line = _line_of(side(cylinder, normal, slack))
    lying = line_on_face(face, False, line, -normal, cylinder.size.x, slack, places(4))
    return reaching(distance, slack, select(shows_cap(cylinder, normal), standing, lying))


def cylinder_cylinder(first: Solid, second: Solid) -> Manifold:
    """Four points that span the overlap of two caps, or two on a line of a side."""
    swapped = first.size.x > second.size.x
    thin, thick = select(swapped, (second, first), (first, second))
    seen = seen_from(thick, thin)
    x, _, z = own_axes(thin.size.x)
    # Each one's axis against the other's rim, in that one's axes.
    to_axes = rims.to_line(
        *listed(
            [
                (thick.size, seen.center, seen.axes.z),
                (thin.size, seen.axes @ -seen.center, seen.axes.transposed().z),
            ]
        )
    )
    proposals = [
        listed(
            [*select(swapped, (z, seen.axes.z), (seen.axes.z, z)), x, _across_axis(seen.axes.z)]
        ),
        select(places(2) == 0, to_axes, along(seen.axes, to_axes)),
        rims.to_rims(thick.size, seen),
    ]
    handicap = preference(first, second, [0, TIE] + [2 * TIE] * 20)
    normal, distance = separation(
        thick, seen, (cylinder_extent, cylinder_extent), proposals, handicap
    )

    slack = rounding(first, second)
    thin_cap, thick_cap = cap(thin, -normal), cap(thick, normal)
    thin_side, thick_side = side(thin, -normal, slack), side(thick, normal, slack)
    thin_stands, thick_stands = shows_cap(thin, normal), shows_cap(thick, normal)
    standing = disc_on_disc(thin_cap, thick_cap, -normal, slack)
    # If the thin one shows its cap, the line is the thick one's.
    face, line, way = select(
        thin_stands,
        (thin_cap, _line_of(thick_side), -normal),
        (select(thick_stands, thick_cap, thick_side), _line_of(thin_side), normal),
    )
    curved = jnp.where(thin_stands, 0, thin.size.x) + jnp.where(thick_stands, 0, thick.size.x)
    lying = line_on_face(face, thin_stands | thick_stands, line, way, curved, slack, places(4))
    points = select(thin_stands & thick_stands, standing, lying)
    return reversed_where(thin_stands == swapped, reaching(distance, slack, points))


def _across_axis(line: Vec3) -> Vec3:
    return Vec3(-line.y, line.x, jnp.zeros_like(line.z))


def _line_of(side: Face) -> Line:
    return Line(side.center, side.u, side.half_u, jnp.zeros_like(side.half_u))


def _edges(box: Solid) -> tuple[Vec3, Vec3]:
    """`(12, worlds)`: the middle and the direction of each edge."""
    place = places(12)
    on_x, on_y, on_z = place < 4, (place >= 4) & (place < 8), place >= 8
    odd, late = place & 1 > 0, place & 2 > 0
    middle = Vec3(
        jnp.where(on_x, 0, signed(odd, box.size.x)),
        jnp.where(on_y, 0, signed(jnp.where(on_x, odd, late), box.size.y)),
        jnp.where(on_z, 0, signed(late, box.size.z)),
    )
    direction = select(on_x, box.axes.x, select(on_y, box.axes.y, box.axes.z))
    return box.center + along(box.axes, middle), direction
