"""What all handles share, and what those to one thing and those to several do."""

from collections.abc import Sequence
from typing import Any, ClassVar

from argusjax._handles.cell import View
from argusjax._handles.write import Subjects


class Handle:
    _kind: ClassVar[str]  # as `Topology.infos` takes it

    def __init__(self, view: View, indices: int | Sequence[int]) -> None:
        self._view = view
        self._subjects = Subjects(view, self._kind, indices)


class Single(Handle):
    """A handle to one thing. Two to the same thing in the same worlds are equal."""

    _info: Any

    def __init__(self, view: View, index: int) -> None:
        super().__init__(view, index)
        self._index, self._info = index, self._subjects.tree.infos(self._kind)[index]

    @property
    def name(self) -> str:
        """Return the name that the scene gave it."""
        return self._info.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Single) and self._subjects.identity == other._subjects.identity

    def __hash__(self) -> int:
        return hash(self._subjects.identity)


class Several(Handle):
    @property
    def names(self) -> tuple[str, ...]:
        """Return the `n` names, in the order of the axis that follows the world axis."""
        return tuple(info.name for info in self._subjects.infos)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {list(self.names)}, {self._view}>"
