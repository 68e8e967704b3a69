"""The collision test for each two kinds of convex shape.

Planes and pairs of capsules have closed forms. Every other pair takes its normal from
`separating_axis`, its reference face from `faces`, and its manifold from `face_clipping` or
`segment_clipping`. Gregorius 2015 (Robust Contact Creation for Physics Simulations) describes that
scheme.
"""

from collections.abc import Callable

from argusjax._collision.convex.box import box_box, capsule_box
from argusjax._collision.convex.capsule import capsule_capsule
from argusjax._collision.convex.cylinder import box_cylinder, capsule_cylinder, cylinder_cylinder
from argusjax._collision.convex.plane import plane_box, plane_capsule, plane_cylinder
from argusjax._collision.shapes import Manifold, Solid
from argusjax._data.geometry import ShapeKind

TESTS: dict[tuple[ShapeKind, ShapeKind], Callable[[Solid, Solid], Manifold]] = {
    ("plane", "capsule"): plane_capsule,
    ("plane", "box"): plane_box,
    ("plane", "cylinder"): plane_cylinder,
    ("capsule", "capsule"): capsule_capsule,
    ("capsule", "box"): capsule_box,
    ("capsule", "cylinder"): capsule_cylinder,
    ("box", "box"): box_box,
    ("box", "cylinder"): box_cylinder,
    ("cylinder", "cylinder"): cylinder_cylinder,
}
