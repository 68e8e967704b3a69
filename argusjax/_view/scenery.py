"""A scene as coloured surfaces, each of which moves with a slot of `placement`."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from argusjax._data.topology import Topology
from argusjax._errors import UnknownName
from argusjax._scene import poses
from argusjax._scene.declarations import BodyDeclaration, Declarations
from argusjax._scene.shapes import Plane, Shape
from argusjax._scene.triangles import Triangles
from argusjax._view.placement import SOCKET_STATES, Placement
from argusjax._view.resizing import Resize, resize_of, sizing_piece
from argusjax._view.surfaces import (
    Surface,
    box,
    capsule,
    centered_surface,
    checkers,
    joined,
    rod,
    surface_of,
    turned,
)

Color = tuple[float, ...]  # red, green, blue, opacity
Layer = Literal["outline", "ground", "bodies", "joints", "targets", "sockets"]
MARKERS: tuple[Layer, ...] = ("joints", "targets", "sockets")


def _colors(codes: str) -> tuple[Color, ...]:
    return tuple((*(byte / 255 for byte in bytes.fromhex(code)), 1.0) for code in codes.split())


BACKGROUND, OUTLINE, _GROUND, _ANCHORED, _TRIGGER = _colors("f6f7f9 8a93a1 e2e5ea a3abb6 f2c230")
_MOVING = _colors("4f8fd6 f0a04b 5dbb8a dd6b66 9d84d2 55bcc9 d9c55a c98bb0")
_JOINTS = dict(zip(("revolute", "prismatic", "ball"), _colors("d62839 1d4ed8 7c2d12"), strict=True))
_TARGETS = dict(zip(("target", "reached"), _colors("d926c5 0d9488"), strict=True))
_SOCKETS = dict(zip(SOCKET_STATES, _colors("ffffff e11d1d ffc400 16c03c 30343b"), strict=True))
LEGEND = {"joints": _JOINTS, "targets": _TARGETS, "sockets": _SOCKETS}


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    layer: Layer
    slot: int
    surface: Surface
    colors: tuple[Color, ...]  # `Placement.look` selects one of these.
    resize: Resize | None = None  # With this, the surface is in the shape's frame.
    _coarse: dict[float, "Part"] = field(default_factory=dict, init=False)

    def coarsened(self, cell: float) -> "Part":
        """Remove a large mesh's details below about this size. Other parts stay as they are."""
        if not self.surface.faceted or len(self.surface.faces) < 200:
            return self
        cell = 2 ** (round(2 * np.log2(cell)) / 2)
        if cell not in self._coarse:
            self._coarse[cell] = replace(self, surface=self.surface.coarsened(cell))
        return self._coarse[cell]

    def points(self) -> np.ndarray:
        """Return the vertices in the slot's frame. A resized part has an axis of worlds first."""
        vertices = self.surface.vertices
        return vertices if self.resize is None else self.resize.points(vertices)

    @cached_property
    def normals(self) -> np.ndarray:
        """Return the normal at each corner of each face: `(faces, corners, 3)`."""
        vertices, faces, faceted = self.surface
        a, b, c = vertices[faces].swapaxes(0, 1)
        normals = _unit(np.cross(b - a, c - a))[:, None].repeat(3, axis=1)
        if faceted:
            return normals
        shared = np.zeros(vertices.shape)
        np.add.at(shared, faces, normals)
        return _unit(shared)[faces]


class Scenery:
    def __init__(self, declared: Declarations, tree: Topology) -> None:
        self.bodies = list(declared.bodies)
        self.parts: list[Part] = []
        self.triggers: dict[str, Color] = {}  # Each body that has a visible trigger is a key.
        self._planes: list[tuple[int, Plane]] = []
        # The key is a part's index. The value is its shape, and its row in a state's sizes.
        self._resizable: dict[int, tuple[Shape, int]] = {}
        self._ties = [
            (tree.body_indices[joint.body], tree.body_indices[joint.connected_to])
            for joint in declared.joints.values()
            if joint.connected_to is not None and declared.starts_alive(joint)
        ]
        moving = np.cumsum(~tree.bodies_are("anchored")) - 1
        first_row = 0
        for slot, body in enumerate(declared.bodies.values()):
            usual = _ANCHORED if body.motion == "anchored" else _MOVING[moving[slot] % len(_MOVING)]
            self._add_body(slot, body, usual, first_row)
            first_row += len(body.pieces())
        self._corners = _boxes(self.parts)
        radii = {k: float(np.linalg.norm(np.ptp(c, axis=0))) / 2 for k, c in self._corners.items()}
        free = [radii[slot] for slot in radii if tree.bodies[slot].motion != "anchored"]
        # This is the radius of a typical body.
        self.size = float(np.median(free or list(radii.values()) or [0.2])) or 0.2
        self.parts += _markers(tree, self.size)

    def sized(self, sizes: np.ndarray) -> "Scenery":
        """Return the scenery of worlds whose shapes have these `(worlds, shapes, 3)` sizes.

        The placements that it is drawn with must be of the same worlds.
        """
        changed = {}
        for index, (shape, row) in self._resizable.items():
            resize, part = resize_of(shape, sizes[:, row]), self.parts[index]
            if resize is not None:
                changed[index] = replace(part, surface=centered_surface(shape), resize=resize)
            elif part.resize is not None:
                changed[index] = replace(part, surface=surface_of(shape), resize=None)
        if not changed:
            return self
        scenery = copy(self)
        scenery.parts = [changed.get(index, part) for index, part in enumerate(self.parts)]
        scenery._corners = _boxes(scenery.parts)
        return scenery

    def body_slot(self, name: str) -> int:
        if name not in self.bodies:
            raise UnknownName("body", name, self.bodies, context="follow")
        return self.bodies.index(name)

    def jointed_to(self, slot: int) -> set[int]:
        """Return the body, and every body that a chain of joints connects to it."""
        found = {slot}
        while more := {end for tie in self._ties if found & set(tie) for end in tie} - found:
            found |= more
        return found

    def corners(self, slot: int) -> np.ndarray:
        """Return the corners of a box around a body, in its frame. Any other slot is a point."""
        return self._corners.get(slot, np.zeros((1, 3)))

    def bounds(self, placed: Placement, slots: set[int] | None = None) -> np.ndarray:
        """Return the low and high corners of a box around these slots, or all, where visible."""
        points = [np.zeros((0, 3))]
        for slot in {part.slot for part in self.parts} if slots is None else slots:
            position, orientation, look = _of(placed, slot)
            corners = self.corners(slot)
            seen = (position[:, None] + corners @ rotations(orientation).mT)[look > 0]
            points += [seen.min(axis=(0, 1)), seen.max(axis=(0, 1))] if len(seen) else []
        found = np.vstack(points) if len(points) > 1 else np.zeros((1, 3))
        return widened(np.array([found.min(axis=0), found.max(axis=0)]), self.size / 4)

    def ground(self, placed: Placement, bounds: np.ndarray) -> list[Part]:
        """Return the piece of each plane that lies under a box, in one placed world."""
        parts = []
        for slot, plane in self._planes:
            position, orientation, _ = placed.at(slot)
            local = (corners_of(bounds) - position) @ rotations(orientation)
            local = (local - plane.position) @ poses.matrix(np.array(plane.orientation))
            square = 2 ** np.ceil(np.log2(max(self.size * 0.8, np.ptp(bounds, axis=0).max() / 200)))
            *rgb, opacity = plane.color or _GROUND
            boards = checkers(local.min(axis=0), local.max(axis=0), square)
            for board, shade in zip(boards, (1, 0.94), strict=True):
                color = (*(shade * value for value in rgb), opacity)
                surface = board.placed(plane.position, plane.orientation)
                parts.append(Part(self.bodies[slot], "ground", slot, surface, (color,)))
        return [part for part in parts if len(part.surface.faces)]

    def _add_body(self, slot: int, body: BodyDeclaration, usual: Color, first_row: int) -> None:
        for index, shape in enumerate(body.shapes if body.visuals is None else body.visuals):
            color = _color_of(shape, usual)
            if color[3] == 0 or (isinstance(shape, Triangles) and not len(shape.faces)):
                continue
            if isinstance(shape, Plane):
                self._planes.append((slot, shape))
                continue
            if isinstance(shape, Shape) and shape.trigger:
                self.triggers.setdefault(self.bodies[slot], color)
            if isinstance(shape, Shape) and (piece := sizing_piece(body, index)) is not None:
                self._resizable[len(self.parts)] = shape, first_row + piece
            self.parts.append(Part(self.bodies[slot], "bodies", slot, surface_of(shape), (color,)))


def _boxes(parts: list[Part]) -> dict[int, np.ndarray]:
    """Return the corners of each drawn body's bounding box, in its frame and over all worlds."""
    ends: dict[int, list[np.ndarray]] = {}
    for part in parts:
        if part.layer == "bodies":
            points = part.points().reshape(-1, 3)
            ends.setdefault(part.slot, []).extend([points.min(axis=0), points.max(axis=0)])
    return {k: corners_of(np.array([np.min(own, 0), np.max(own, 0)])) for k, own in ends.items()}


def widened(bounds: np.ndarray, margin: ArrayLike) -> np.ndarray:
    """Return a box or a point, enlarged by a margin on all sides."""
    return np.asarray(bounds + np.multiply(margin, [[-1], [1]]))


def corners_of(bounds: np.ndarray) -> np.ndarray:
    return np.array(list(product(*bounds.T)))


def rotations(orientation: np.ndarray) -> np.ndarray:
    """Return the `(..., 3, 3)` rotation matrices of quaternions."""
    w, v = orientation[..., :1, None], orientation[..., None, 1:]
    cross = np.cross(np.eye(3), v)
    return np.asarray(np.eye(3) + 2 * (w * cross + cross @ cross))


def _of(placed: Placement, slot: int) -> Placement:
    """Return one slot's placement, with all frames and worlds along one axis."""
    position, orientation = (array[..., slot, :] for array in placed[:2])
    return Placement(
        position.reshape(-1, 3), orientation.reshape(-1, 4), placed.look[..., slot].ravel()
    )


def _color_of(shape: Shape | Triangles, usual: Color) -> Color:
    if shape.color is not None:
        return (*shape.color, 1.0)[:4]
    return (*_TRIGGER[:3], 0.25) if isinstance(shape, Shape) and shape.trigger else usual


def _markers(tree: Topology, size: float) -> Iterator[Part]:
    def arrow(start: float, end: float, width: float = 0.02) -> Surface:
        neck = end - 8 * width
        return turned((0, start), (width, start), (width, neck), (3 * width, neck), (0, end))

    def on_each_axis(surface: Surface) -> Surface:
        rolled = (np.roll(surface.vertices, k, axis=1) for k in range(3))
        return joined(*(surface._replace(vertices=vertices) for vertices in rolled))

    slots = count(len(tree.bodies))

    def part(name: str, layer: Layer, surface: Surface, *colors: Color) -> Part:
        scaled = surface._replace(vertices=surface.vertices * size)
        return Part(name, layer, next(slots), scaled, colors or tuple(LEGEND[layer].values()))

    axis, cross = arrow(-0.35, 0.45), on_each_axis(rod(0.02, 0.5))
    hubs = {"revolute": rod(0.09, 0.03), "prismatic": box((0.1, 0.1, 0.16))}
    for joint in tree.joints:
        if joint.hidden or joint.kind == "fixed":
            next(slots)
        else:
            surface = joined(axis, hubs[joint.kind]) if joint.kind in hubs else capsule(0.08, 0)
            yield part(joint.name, "joints", surface, _JOINTS[joint.kind])
    targets = {"BodyPosition": cross, "BodyGyro": on_each_axis(arrow(0, 0.5, 0.012))}
    for mover in tree.movers:
        yield part(mover.name, "targets", targets.get(mover.kind) or arrow(0, 1))
    for held in tree.kinematic_joints:
        yield part(held.name, "targets", cross)
    pin = turned((0, -0.06), (0.09, -0.06), (0, 0.2))
    ring = turned((0.1, -0.04), (0.16, -0.04), (0.16, 0.04), (0.1, 0.04), (0.1, -0.04))
    for socket in tree.sockets:
        yield part(socket.name, "sockets", pin if socket.male else ring)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30))
