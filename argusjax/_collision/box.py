"""A box against a capsule or another box."""

from argusjax._collision.faces import box_face
from argusjax._collision.lines import Line, line_on_face
from argusjax._collision.patches import rectangle_on_rectangle
from argusjax._collision.points import (
    along,
    listed,
    places,
    reaching,
    reversed_where,
    rounding,
)
from argusjax._collision.separation import (
    across_edges,
    axis_extent,
    box_extent,
    corners,
    ends,
    out_of_box,
    own_axes,
    preference,
    seen_from,
    separation,
)
from argusjax._collision.solids import Manifold, Solid


def capsule_box(capsule: Solid, box: Solid) -> Manifold:
    """The ends of the stretch of the capsule that lies over the nearest face."""
    seen, radius = seen_from(box, capsule), capsule.size.x
    axis = seen.axes.z
    to_corners = corners(box.size) - seen.center
    proposals = [
        listed(own_axes(radius)),
        out_of_box(box.size, ends(seen)),
        across_edges([axis]),
        to_corners - axis * axis.dot(to_corners),
    ]
    normal, distance = separation(box, seen, (box_extent, axis_extent), proposals)
    slack = rounding(capsule, box)
    line = Line(capsule.center, capsule.axes.z, capsule.size.z, radius)
    points = line_on_face(box_face(box, normal), False, line, normal, radius, slack, places(2))
    return reversed_where(True, reaching(distance - radius, slack, points))


def box_box(first: Solid, second: Solid) -> Manifold:
    """Four points that span the overlap of the two faces that look at each other."""
    seen = seen_from(first, second)
    axes = [seen.axes.x, seen.axes.y, seen.axes.z]
    # Faces and edges settle any overlap. The corners make the distance exact when apart.
    proposals = [
        listed([*own_axes(first.size.x), *axes]),
        across_edges(axes),
        out_of_box(first.size, seen.center + along(seen.axes, corners(second.size))),
        along(seen.axes, out_of_box(second.size, seen.axes @ (corners(first.size) - seen.center))),
    ]
    handicap = preference(first, second, [0] * 3 + [2e-4] * 3 + [4e-4] * 25)
    normal, distance = separation(first, seen, (box_extent, box_extent), proposals, handicap)
    slack = rounding(first, second)
    faces = box_face(first, normal), box_face(second, -normal)
    return reaching(distance, slack, rectangle_on_rectangle(*faces, normal, slack))
