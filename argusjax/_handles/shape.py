"""Handles to named shapes."""

from dataclasses import replace

import jax.numpy as jnp

from argusjax._data.geometry import ShapeInfo
from argusjax._handles import contacts, descriptions, sizes
from argusjax._handles.cell import Reading, Value
from argusjax._handles.entity import Entity
from argusjax._handles.handle import Several, Single
from argusjax._handles.touchable import Touchable


class _ShapeHandle(Touchable):
    """What one shape and a list of shapes have in common."""

    _kind = "shape"

    @property
    def friction(self) -> Reading:
        """Return the friction coefficient, which has no unit: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.parameters.shape_friction)

    @property
    def size(self) -> Reading:
        """Return the size in the form that `set_size` takes, with the world axis first."""
        subjects = self._subjects
        kind = sizes.common_kind(subjects.infos)
        return subjects.read(sizes.as_given(kind, subjects.state.parameters.shape_size))

    def set_size(self, size: Value, *, where: Value = None) -> None:
        """Set the size, in metres, without a compile. A reset keeps it.

        A sphere takes its radius, a box its full edges `(3,)`, a capsule or a cylinder
        `(radius, length)`, and an ellipsoid its radii `(3,)`. The body's mass properties change as
        far as they came from its shapes, so a mass or an inertia that was given stays.
        """
        subjects, cell = self._subjects, self._view.cell
        kind, before = sizes.common_kind(subjects.infos), cell.state
        values = {"size": subjects.value("size", size, *sizes.FORMS[kind][0])}
        subjects.write("set_size", sizes.set_size, where, values, kind=kind)

        dynamic = subjects.tree.bodies_are("dynamic")
        bodies = {
            shape.body for shape in subjects.infos if dynamic[shape.body] and not shape.trigger
        }
        model, now = cell.model, cell.state.parameters
        written = jnp.logical_and(
            self._view.mask(where), cell.state.log.refused == before.log.refused
        )
        constants = subjects.tree, tuple(sorted(bodies)), model.geometry, model.fillings
        masses = sizes.refilled(*constants, before.parameters.shape_size, now, written)
        cell.state = replace(cell.state, parameters=replace(now, **masses))

    def _groups(self) -> contacts.Groups:
        return self._subjects.order[contacts.whole_shapes(self._subjects.tree)]


class ShapeHandle(_ShapeHandle, Single):
    """A handle to one named shape. Get it from `sim.shape(name)`."""

    _info: ShapeInfo

    @property
    def entity(self) -> Entity:
        """Return the body that the shape is part of."""
        return Entity(self._view, self._info.body)

    def __repr__(self) -> str:
        what = f"ShapeHandle {self.name!r} of {self.entity.name!r}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"


class Shapes(_ShapeHandle, Several):
    """A handle to several named shapes. Get it from `sim.shapes(names)`.

    The axis of the `n` shapes follows the world axis, so `(worlds, 3)` becomes `(worlds, n, 3)`.
    """
