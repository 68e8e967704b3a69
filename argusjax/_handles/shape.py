"""Handles to named shapes."""

from argusjax._data.geometry import ShapeInfo
from argusjax._handles import contacts, descriptions
from argusjax._handles.cell import Reading
from argusjax._handles.entity import Entity
from argusjax._handles.handle import Single
from argusjax._handles.touchable import Touchable


class ShapeHandle(Touchable, Single):
    """A handle to one named shape. Get it from `sim.shape(name)`."""

    _kind = "shape"
    _info: ShapeInfo

    @property
    def entity(self) -> Entity:
        """Return the body that the shape is part of."""
        return Entity(self._view, self._info.body)

    @property
    def friction(self) -> Reading:
        """Return the friction coefficient, which has no unit: `(worlds,)`."""
        return self._subjects.read(self._subjects.state.parameters.shape_friction)

    def _groups(self) -> contacts.Groups:
        return self._subjects.order[contacts.whole_shapes(self._subjects.tree)]

    def __repr__(self) -> str:
        what = f"ShapeHandle {self.name!r} of {self.entity.name!r}, {self._view}"
        return f"<{what}{descriptions.values(self._subjects)}>"
