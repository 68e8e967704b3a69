"""The readings that bodies and sites share, which are in their own axes."""

from abc import ABC, abstractmethod

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._dynamics.edits.teleport import FrameMotion
from argusjax._handles.cell import Reading
from argusjax._handles.handle import Handle
from argusjax._math.indexing import NONE
from argusjax._math.quaternion import Quat
from argusjax._math.vector import Vec3


def body_motion(state: State, body: int | np.ndarray) -> FrameMotion:
    """`(worlds, *body.shape)`. The index `NONE` is the world."""
    missing = np.equal(body, NONE)[..., None]

    def of(array: jax.Array, rest: tuple[int, ...] = (0, 0, 0)) -> jax.Array:
        if not missing.any():
            return array[:, body]
        row = jnp.broadcast_to(jnp.array(rest, array.dtype), (len(array), 1, len(rest)))
        return jnp.concatenate([array, row], axis=1)[:, body]

    bodies = state.bodies
    position, velocity, spin = (
        Vec3.of(of(array)) for array in (bodies.position, bodies.velocity, bodies.angular_velocity)
    )
    return FrameMotion(position, Quat.of(of(bodies.orientation, (1, 0, 0, 0))), velocity, spin)


def fixed_in(body: FrameMotion, position: jax.Array, orientation: jax.Array) -> FrameMotion:
    """A frame that has this pose in the body's."""
    arm = body.orientation.rotate(Vec3.of(position))
    turn = body.orientation * Quat.of(orientation)
    return FrameMotion(body.position + arm, turn, body.velocity + body.spin.cross(arm), body.spin)


class Framed(Handle, ABC):
    @property
    def local_velocity(self) -> Reading:
        """Return `velocity` in its own axes, in m/s: `(worlds, 3)`."""
        return self._local(self._frame_motion().velocity)

    @property
    def gyro(self) -> Reading:
        """Return `angular_velocity` in its own axes, in rad/s: `(worlds, 3)`."""
        return self._local(self._frame_motion().spin)

    @property
    def projected_gravity(self) -> Reading:
        """Return the direction of gravity in its own axes: `(worlds, 3)`.

        It is `(0, 0, -1)` for a level frame, and zeros in a world without gravity.
        """
        gravity = self._gravity()
        strength = gravity.norm()
        return self._local(gravity * (1 / jnp.where(strength > 0, strength, 1)))

    @abstractmethod
    def _frame_motion(self) -> FrameMotion: ...

    def _gravity(self) -> Vec3:
        gravity = self._subjects.state.parameters.gravity
        return Vec3.of(gravity[:, None] if self._subjects.shape else gravity)

    def _local(self, vector: Vec3) -> Reading:
        return self._view.present(self._frame_motion().orientation.inverse().rotate(vector).array())
