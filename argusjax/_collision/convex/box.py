"""A box against a capsule or another box, by the separating axis test and clipping.

Two boxes that overlap do so least along one of 15 axes: the six face normals, and the nine cross
products of their edges (Gottschalk, Lin and Manocha 1996, OBBTree). A capsule is tested as its
segment, and its radius is then subtracted from the distance.
"""

from argusjax._collision.convex.common import (
    along,
    reversed_where,
    rounding_error,
    slots,
    stacked,
    with_least_gap,
)
from argusjax._collision.convex.face_clipping import rectangle_on_rectangle
from argusjax._collision.convex.faces import box_face
from argusjax._collision.convex.segment_clipping import Segment, segment_on_face
from argusjax._collision.convex.separating_axis import (
    across_edges,
    axis_biases,
    best_axis,
    box_support,
    corners,
    ends,
    in_frame_of,
    out_of_box,
    segment_support,
    unit_axes,
)
from argusjax._collision.shapes import Manifold, Solid


def capsule_box(capsule: Solid, box: Solid) -> Manifold:
    """The manifold is the capsule's segment, clipped to the nearest face of the box."""
    local, radius = in_frame_of(box, capsule), capsule.size.x
    axis = local.axes.z
    to_corners = corners(box.size) - local.center
    candidates = [
        stacked(unit_axes(radius)),
        out_of_box(box.size, ends(local)),
        across_edges([axis]),
        to_corners - axis * axis.dot(to_corners),
    ]
    normal, distance = best_axis(box, local, (box_support, segment_support), candidates)
    tolerance = rounding_error(capsule, box)
    line = Segment(capsule.center, capsule.axes.z, capsule.size.z, radius)
    points = segment_on_face(
        box_face(box, normal), False, line, normal, radius, tolerance, slots(2)
    )
    return reversed_where(True, with_least_gap(distance - radius, tolerance, points))


def box_box(first: Solid, second: Solid) -> Manifold:
    """The manifold is four points that span the overlap of the two opposing faces."""
    local = in_frame_of(first, second)
    axes = [local.axes.x, local.axes.y, local.axes.z]
    # Faces and edges settle any overlap. The corners make the distance exact when apart.
    candidates = [
        stacked([*unit_axes(first.size.x), *axes]),
        across_edges(axes),
        out_of_box(first.size, local.center + along(local.axes, corners(second.size))),
        along(
            local.axes, out_of_box(second.size, local.axes @ (corners(first.size) - local.center))
        ),
    ]
    bias = axis_biases(first, second, [0] * 3 + [2e-4] * 3 + [4e-4] * 25)
    normal, distance = best_axis(first, local, (box_support, box_support), candidates, bias)
    tolerance = rounding_error(first, second)
    faces = box_face(first, normal), box_face(second, -normal)
    return with_least_gap(distance, tolerance, rectangle_on_rectangle(*faces, normal, tolerance))
