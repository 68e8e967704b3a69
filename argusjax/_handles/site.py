"""Handles to sites: named frames on bodies."""

import jax.numpy as jnp

from argusjax._data.topology import SiteInfo
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._handles.cell import Reading
from argusjax._handles.control import Frame
from argusjax._handles.entity import Entity
from argusjax._handles.frames import Framed, body_motion, fixed_in
from argusjax._handles.handle import Several, Single
from argusjax._handles.pointing import Pointing
from argusjax._math.indexing import NONE
from argusjax._math.records import select_worlds


class _SiteHandle(Framed):
    """What one site and a list of sites have in common."""

    _kind = "site"

    @property
    def position(self) -> Reading:
        """Return the site's origin in the world, in metres: `(worlds, 3)`."""
        return self._view.present(self._frame_motion().position.array())

    @property
    def orientation(self) -> Reading:
        """Return the site's orientation in the world, as `(w, x, y, z)`: `(worlds, 4)`."""
        return self._view.present(self._frame_motion().orientation.array())

    @property
    def velocity(self) -> Reading:
        """Return the velocity of the site's origin in the world frame, in m/s: `(worlds, 3)`."""
        return self._view.present(self._frame_motion().velocity.array())

    @property
    def angular_velocity(self) -> Reading:
        """Return the angular velocity in the world frame, in rad/s: `(worlds, 3)`."""
        return self._view.present(self._frame_motion().spin.array())

    @property
    def accelerometer(self) -> Reading:
        """Return the acceleration less gravity in its own axes, in m/s²: `(worlds, 3)`.

        It is averaged over the last tick. Until the first tick, it reads as at rest.
        """
        subjects, state = self._subjects, self._subjects.state
        resting = self._frame_motion().orientation.inverse().rotate(-self._gravity()).array()
        measured = state.accelerometers[:, subjects.index] if resting.size else resting
        return subjects.view.present(select_worlds(state.ticks > 0, measured, resting))

    def _frame_motion(self) -> FrameMotion:
        subjects, tree = self._subjects, self._subjects.tree
        dtype = subjects.state.bodies.position.dtype
        pose = (
            jnp.asarray(tree.of_sites(field).reshape(-1, size)[subjects.index], dtype)
            for field, size in (("position", 3), ("orientation", 4))
        )
        body = tree.of_sites("body").astype(int)[subjects.index]
        return fixed_in(body_motion(subjects.state, body), *pose)


class Site(_SiteHandle, Pointing, Single):
    """A handle to one site, which is a named frame on a body. Get it from `sim.site(name)`."""

    _info: SiteInfo

    @property
    def entity(self) -> Entity | None:
        """Return the body that the site is on, or `None` if it is fixed in the world."""
        return None if self._info.body == NONE else Entity(self._view, self._info.body)

    def _frame(self) -> Frame:
        return self._info.body, self._info.position, self._info.orientation

    def __repr__(self) -> str:
        owner = "the world" if self.entity is None else repr(self.entity.name)
        return f"<Site {self.name!r} on {owner}, {self._view}>"


class Sites(_SiteHandle, Several):
    """A handle to several sites. Get it from `sim.sites(names)`.

    The axis of the `n` sites follows the world axis, so `(worlds, 3)` becomes `(worlds, n, 3)`.
    """
