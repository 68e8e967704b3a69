"""The test for each two kinds of convex shape."""

from collections.abc import Callable

from argusjax._collision.box import box_box, capsule_box
from argusjax._collision.capsule import capsule_capsule
from argusjax._collision.cylinder import box_cylinder, capsule_cylinder, cylinder_cylinder
from argusjax._collision.plane import plane_box, plane_capsule, plane_cylinder
from argusjax._collision.solids import Manifold, Solid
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
