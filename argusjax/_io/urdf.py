"""URDF files, read with yourdfpy and trimesh."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from argusjax._io.rotations import quaternion_of
from argusjax._io.urdf_contacts import read_contacts
from argusjax._io.urdf_file import read_robot
from argusjax._io.urdf_geometry import Geometry
from argusjax._io.urdf_joints import declare_joints
from argusjax._io.urdf_mass import Masses
from argusjax._io.urdf_meshes import MeshFiles
from argusjax._io.urdf_tree import Tree, is_unlimited_for_pybullet
from argusjax._scene import checks
from argusjax._scene.builder import Scene
from argusjax._scene.declarations import BodyDeclaration, Declarations

_NAMES_SHOWN = 5


def load_urdf(
    path: str | os.PathLike[str],
    *,
    fixed_base: bool = False,
    self_collision: bool = False,
    mesh_collision: Literal["exact", "hull"] = "exact",
    packages: Mapping[str, str | os.PathLike[str]] | None = None,
    dt: float | None = None,
    substeps: int | None = None,
    contact_budget: int | None = None,
) -> Scene:
    """Read a URDF file into a scene that can be added to.

    This needs the `urdf` extra. The file's numbers are taken as metres, kilograms, seconds and
    radians. One warning lists what was mended or left out.

    Args:
        path: The URDF file. A xacro file must be expanded first.
        fixed_base: Whether the root link is anchored. A root named `world` always is.
        self_collision: Whether the robot's links collide with each other. Neighbours, and links
            that overlap at the start, still do not.
        mesh_collision: `"exact"` keeps the hollows of collision meshes. `"hull"` fills them, which
            loads and steps faster.
        packages: The folder of each `package://` name. A name that is not given is looked for
            around the file, and then in `AMENT_PREFIX_PATH` and `ROS_PACKAGE_PATH`.
        dt: The length of a tick, in s. The default is 1/60 s.
        substeps: The number of substeps in a tick. The default is 4.
        contact_budget: How many points of contact a world can hold at once. The default follows
            from the shapes.

    Returns:
        A scene with a body for each link, the root at the origin, and no ground. Each revolute or
        prismatic joint that is no mimic is an actuator, whose control is in N m or N.

    Raises:
        FileNotFoundError: The file, a collision mesh or a folder in `packages` does not exist.
        ValueError: The file cannot be decoded, is not valid URDF or is past a size limit, a
            collision mesh is broken, or an option is out of range.
    """
    timing: dict[str, Any] = {"dt": dt, "substeps": substeps}
    given = {option: value for option, value in timing.items() if value is not None}
    scene = Scene(contact_budget=contact_budget, **given)
    checks.one_of("mesh_collision", mesh_collision, ("exact", "hull"))
    file = Path(os.path.expanduser(path))
    files = MeshFiles(file, _folders(packages))
    robot, unknown = read_robot(file)
    geometry = Geometry(robot, files, mesh_collision)
    try:
        remarks = _declare(scene._declared, robot, geometry, bool(fixed_base), bool(self_collision))
    except (FileNotFoundError, ValueError) as error:
        raise type(error)(f"{path}: {error}") from None
    if unknown:
        remarks.append(f"unknown elements left out: {_listed(unknown)}")
    if remarks:
        warnings.warn(f"{path}: {'. '.join(remarks)}", stacklevel=2)
    return scene


def _folders(packages: Any) -> dict[str, Path]:
    if not isinstance(packages, Mapping | None):
        raise TypeError(f"packages is {packages!r}; give a dict from package names to folders")
    for name, folder in (packages or {}).items():
        if not os.path.isdir(os.path.expanduser(folder)):
            raise FileNotFoundError(f"packages[{name!r}] is {str(folder)!r}; give a folder")
    return {name: Path(os.path.expanduser(folder)) for name, folder in (packages or {}).items()}


def _declare(
    declared: Declarations, robot: Any, geometry: Geometry, fixed_base: bool, self_collision: bool
) -> list[str]:
    """Declare the robot in the scene, and return the remarks for the warning."""
    tree = Tree(robot, fixed_base)
    shapes = {name: geometry.shapes(link) for name, link in tree.links.items()}
    masses = Masses(tree, shapes, fixed_base)
    for name, link in tree.links.items():
        declared.bodies[name] = BodyDeclaration(
            motion="anchored" if masses.anchored and tree.head[name] == tree.root else "dynamic",
            shapes=shapes[name],
            visuals=geometry.visuals(link),
            position=tree.frames[name][:3, 3],
            orientation=quaternion_of(tree.frames[name][:3, :3]),
            **masses.of[name]._asdict(),
        )
        declared.shape_owners.update({shape.name: name for shape in shapes[name] if shape.name})
    declare_joints(declared, tree)
    declared.file, overlapping = read_contacts(tree, shapes, self_collision)

    locked = [name for name, joint in declared.joints.items() if joint.limits == (0, 0)]
    free = [name for name, joint in tree.joints.items() if is_unlimited_for_pybullet(joint)]
    named = {
        **masses.remarks,
        "locked by limits of 0 and 0": locked,
        "without limits, as lower=0 and upper=-1 mean in PyBullet": free,
        "overlapping at the start, so they never collide": overlapping,
    }
    remarks = [f"{what}: {_listed(names)}" for what, names in named.items() if names]
    if undrawn := geometry.undrawn:
        remarks.append(f"visuals left out: {len(undrawn)}, the first of {undrawn[0]}")
    return remarks


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
