"""What one body or site offers as a frame: its Jacobian, its inverse kinematics, and its view."""

from abc import abstractmethod
from collections.abc import Iterable

from argusjax._handles import control, vision
from argusjax._handles.cell import Reading, Value
from argusjax._handles.control import IKSolution
from argusjax._handles.frames import Framed
from argusjax._handles.handle import Handle
from argusjax._handles.rays import Ignored


class Pointing(Framed):
    @abstractmethod
    def _frame(self) -> control.Frame: ...

    def jacobian(self, joints: Handle, *, base: Handle | str | None = None) -> Reading:
        """Return its velocity for a unit rate of each joint: `(worlds, 6, joints)`.

        The linear rows come first, then the angular ones, both in the world's axes. With a floating
        `base`, six columns come first: its velocity in the world's axes, and its angular velocity
        in its own.
        """
        return control.jacobian(self._view, self._frame(), joints, base)

    def inverse_kinematics(
        self,
        joints: Handle,
        *,
        position: Value = None,
        orientation: Value = None,
        tolerance: float = 1e-4,
    ) -> IKSolution:
        """Find positions of the joints that give it this pose in the world. Nothing is changed.

        Give a `position` `(3,)`, an `orientation` `(4,)` or both. The search starts at the present
        pose, keeps to the limits, and ignores collisions. `tolerance` is in metres, and four times
        as many radians are allowed.
        """
        return control.solved(self._view, self._frame(), joints, position, orientation, tolerance)

    def height_scan(
        self,
        *,
        size: Iterable[float],
        spacing: float,
        reach: float = 2.0,
        ignore: Ignored | None = None,
        layers: str | Iterable[str] | None = None,
    ) -> Reading:
        """Return how far its origin is above the ground at a grid of points: `(worlds, nx, ny)`.

        The grid is level, is centred on the origin, and turns with the heading of the x axis.
        `size` is its extent `(2,)`. Rays run down from `reach` above the origin to `reach` below
        it, which is what a miss reads. They pass its own mechanism, unless `ignore` names other
        bodies.
        """
        if ignore is None:
            ignore = vision.mechanism_of(self._subjects.tree, self._frame()[0])
        frame = self._frame_motion()
        return vision.height_scan(self._view, frame, size, spacing, reach, ignore, layers)

    def depth_image(
        self,
        *,
        width: int,
        height: int,
        field_of_view: float,
        max_distance: float = 100.0,
        ignore: Ignored = (),
        layers: str | Iterable[str] | None = None,
    ) -> Reading:
        """Return the depths along its z axis, in metres: `(worlds, height, width)`.

        The camera looks along z, with x to the right and y down. `field_of_view` is the vertical
        angle, in radians. A pixel that sees nothing reads `max_distance`.
        """
        lens = width, height, field_of_view, max_distance
        return vision.depth_image(self._view, self._frame_motion(), *lens, ignore, layers)
