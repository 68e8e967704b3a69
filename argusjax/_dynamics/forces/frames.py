"""Where the frames that a model file fixes on bodies are, within a substep."""

from collections.abc import Sequence

import jax
import numpy as np

from argusjax._data.state import Bodies
from argusjax._data.tendons import Frame
from argusjax._data.topology import Topology
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links, dynamic_links
from argusjax._math.indexing import NONE, looked_up, rows
from argusjax._math.quaternion import Quat
from argusjax._math.records import record, select
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


@record
class Posture:
    """The links at one time within a tick."""

    frames: Frames
    twist: Spatial  # This is each link's velocity.
    travel: jax.Array  # Each joint has moved this far since the start of the tick.
    rates: jax.Array  # These are the joints' velocities.
    time: jax.Array  # This is counted from the start of the tick.


@record
class Placed:
    """Frames in the world."""

    position: Vec3
    orientation: Quat
    lever: Vec3  # This leads from the link's pivot to the frame.
    twist: Spatial  # This is taken at the frame.


def bodies_of(tree: Topology, frames: Sequence[Frame]) -> np.ndarray:
    return np.array([NONE if f.body is None else tree.body_index(f.body) for f in frames], int)


class Fixtures:
    """Some frames through a tick. `bodies` is the state at its start."""

    def __init__(
        self, tree: Topology, bodies: Bodies, links: Links, frames: Sequence[Frame]
    ) -> None:
        body, dtype = bodies_of(tree, frames), bodies.position.dtype
        self.link: np.ndarray = looked_up(dynamic_links(tree), body)
        self.alive = rows(bodies.alive, body, True)
        self._drifts = looked_up(tree.bodies_are("kinematic"), body, False).any()
        self._start = (*bodies.pose(body), bodies.twist(body))
        position = Vec3.of(np.array([frame.position for frame in frames], dtype))
        self._offset = position - rows(links.pivot, self.link)
        self._turn = Quat.of(np.array([frame.orientation for frame in frames], dtype))

    def placed(self, now: Posture) -> Placed:
        position, orientation, twist = self._start
        if self._drifts:
            position = position + twist.linear * now.time
            orientation = Quat.turn(twist.angular * now.time) * orientation
        carriers = rows((now.frames.position, now.frames.orientation, now.twist), self.link)
        if (self.link == NONE).any():
            carriers = select(self.link != NONE, carriers, (position, orientation, twist))
        position, orientation, twist = carriers
        lever = orientation.rotate(self._offset)
        return Placed(position + lever, orientation * self._turn, lever, twist.motion_at(lever))
