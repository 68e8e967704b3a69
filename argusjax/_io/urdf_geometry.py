"""A URDF link's collision geometry as shapes, and its visual geometry as what is drawn."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from argusjax._io.rotations import quaternion_of
from argusjax._io.urdf_meshes import MeshFiles
from argusjax._io.urdf_tree import frame
from argusjax._scene import poses
from argusjax._scene.checks import Array
from argusjax._scene.hulls import THINNEST
from argusjax._scene.meshes import Mesh
from argusjax._scene.shapes import Box, Capsule, Cylinder, Shape, Sphere
from argusjax._scene.triangles import Triangles, joined, wound


class Geometry:
    def __init__(self, robot: Any, files: MeshFiles, collision: Any) -> None:
        self._files, self._collision = files, collision
        self._colors = {}
        used = [visual.material for link in robot.links for visual in link.visuals]
        for material in (*used[::-1], *robot.materials):
            # A visual may define a material that other visuals use.
            if material and material.name and material.color:
                self._colors[material.name] = material.color
        self._names = Counter(part.name for link in robot.links for part in link.collisions)
        self.undrawn: list[str] = []  # This has the reason for each visual that is left out.

    def shapes(self, link: Any) -> tuple[Shape, ...]:
        try:
            shapes = [self._shape(part) for part in link.collisions]
        except (FileNotFoundError, ValueError) as error:
            raise type(error)(f"<collision> of link {link.name!r}: {error}") from None
        return tuple(shape for shape in shapes if shape is not None)

    def visuals(self, link: Any) -> tuple[Shape | Triangles, ...] | None:
        drawn: list[Shape | Triangles] = []
        for part in link.visuals:
            try:
                drawn.extend(self._drawn(part))
            except (OSError, ValueError) as error:
                self.undrawn.append(f"link {link.name!r}: {error}")
        return tuple(drawn) or None

    def _shape(self, part: Any) -> Shape | None:
        name = part.name if self._names[part.name] == 1 else None
        if (mesh := part.geometry.mesh) is None:
            return _placed(_primitive(part), part, name=name)
        vertices, faces = joined(self._files.read(mesh.filename))
        if not (scale := _scale(mesh)).any():
            return None
        shape = Mesh(vertices, faces, scale=scale, collision=self._collision)
        return _placed(shape, part, name=name)

    def _drawn(self, part: Any) -> list[Shape | Triangles]:
        color = self._color(part.material)
        if (mesh := part.geometry.mesh) is None:
            shape = _placed(_primitive(part), part, color=color)
            return [shape] if shape else []
        origin = frame(part.origin)
        linear = origin[:3, :3] * _scale(mesh)
        pieces = self._files.read(mesh.filename)
        # One colour for the link must not paint over a mesh that has several.
        color = None if len({piece.color for piece in pieces}) > 1 else color
        return [
            Triangles(
                (piece.vertices @ linear.T + origin[:3, 3]).astype(np.float32),
                wound(piece.faces, linear),
                color or piece.color,
            )
            for piece in pieces
        ]

    def _color(self, material: Any) -> tuple[float, ...] | None:
        color = material and (material.color or self._colors.get(material.name))
        return (*np.clip(color.rgba, 0, 1).tolist(), 1.0)[:4] if color else None


def _scale(mesh: Any) -> Array:
    return np.ones(3) * (1 if mesh.scale is None else mesh.scale)


def _primitive(part: Any) -> Shape | None:
    """Return a primitive shape, or `None` for a size of zero, which files use as a placeholder."""
    box, cylinder, sphere = part.geometry.box, part.geometry.cylinder, part.geometry.sphere
    if box is not None:
        return Box(np.where(box.size == 0, THINNEST, box.size).tolist()) if box.size.any() else None
    if (radius := (sphere or cylinder).radius) == 0:
        return None
    if sphere is not None:
        return Sphere(radius)
    if part.is_capsule:
        return Capsule(radius, cylinder.length)
    return Cylinder(radius, cylinder.length or THINNEST)


def _placed(shape: Shape | None, part: Any, **options: Any) -> Shape | None:
    if shape is None:
        return None
    turn, shift = frame(part.origin)[:3, :3], frame(part.origin)[:3, 3]
    orientation: Any = poses.product(quaternion_of(turn), np.array(shape.orientation))
    return replace(
        shape, position=(turn @ shape.position + shift).tolist(), orientation=orientation, **options
    )
