"""`BodyPosition`, `BodyVelocity` and `BodyGyro` as PD constraints on bodies, of one block each.

A mover acts at the centre of mass of its body's rigid cluster, and its gains are per unit of that
cluster's mass or inertia. `movers.pd` has the model.
"""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Accumulated,
    Blocks,
    Built,
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
    Solved,
)
from argusjax._dynamics.joints.spring_damper import FARTHEST, SpringDamper, bounded_gains
from argusjax._dynamics.movers.common import acting, is_on, mover_links, with_loads
from argusjax._dynamics.movers.pd import PDModel
from argusjax._dynamics.tree.clusters import cluster_inertia, find_clusters, welding
from argusjax._dynamics.tree.jacobians import force_jacobian
from argusjax._math.indexing import quaternions, rows, summed, vectors
from argusjax._math.records import masked, select, zeros_like
from argusjax._math.solve import UNIT, Factored3
from argusjax._math.spatial import Spatial, rotated_inertia
from argusjax._math.vector import Vec3


class MoverConstraint(Constraint):
    def __init__(self, inputs: ConstraintInputs) -> None:
        super().__init__(inputs)
        tree, state, movers = inputs.tree, inputs.state, inputs.state.movers
        self._own = own = _pd_movers(tree)
        self._link, self._is_gyro = mover_links(tree, own), tree.movers_are("BodyGyro")[own]
        cruises, p, d = (
            tree.movers_are("BodyVelocity")[own],
            rows(movers.p, own),
            rows(movers.d, own),
        )
        self._gains = bounded_gains(masked(~cruises, p), jnp.where(cruises, p, d))
        self._position = vectors(jnp.clip(movers.goal, -FARTHEST, FARTHEST), own)
        self._orientation = quaternions(movers.orientation, own)
        self._velocity = masked(cruises, self._position)
        self._is_on, self._max_speed = is_on(tree, state, own), rows(movers.max_speed, own)
        self._cap = masked(self._is_on, vectors(movers.cap, own))

        body = tree.of_movers("body")[own]
        clusters = find_clusters(tree, state, welding(tree) | (tree.joint_docks >= 0))
        cluster = cluster_inertia(tree, state, clusters, body)
        position, orientation = state.bodies.pose(body)
        to_body = orientation.inverse().matrix()
        inertia = select(
            self._is_gyro, rotated_inertia(to_body, cluster.inertia), UNIT * cluster.mass
        )
        # These three are in the body's axes, and the two points are counted from the link's pivot.
        self._inverse_inertia = Factored3.of(inertia).inverse()
        self._origin = -rows(self.links.pivot, self._link)
        self._center = self._origin + to_body @ (cluster.center - position)

    @staticmethod
    def exists(tree: Topology) -> bool:
        return bool(_pd_movers(tree).size)

    def start(self, state: State) -> Accumulated:
        torque, force = (
            vectors(a, self._own) for a in (state.movers.last_torque, state.movers.last_force)
        )
        last = masked(self._is_on, select(self._is_gyro, torque, force) * self.unsplit_h)
        return Accumulated(last, zeros_like(last))

    def detect(self, now: MidstepState, memory: Accumulated) -> tuple[jax.Array, jax.Array]:
        acts = (self._cap.array() > 0).any()
        return acts, acts

    def build(
        self, now: MidstepState, free: FreeMotion, memory: Accumulated, detected: jax.Array
    ) -> Built:
        frames, link, is_gyro = now.problem.frames, self._link, self._is_gyro
        orientation = rows(frames.orientation, link)
        levers = orientation.rotate(self._center)
        links, arms = jax.tree.map(lambda part: part[:, None], (link, levers))
        jacobian, mobility = force_jacobian(self.tree, free.factor, links, arms, ~is_gyro)

        error = self._position - rows(frames.position, link) - orientation.rotate(self._origin)
        inverse_inertia = self._inverse_inertia
        if is_gyro.any():
            error = select(
                is_gyro, (self._orientation * orientation.inverse()).rotation_vector(), error
            )
            inverse_inertia = rotated_inertia(orientation.matrix(), inverse_inertia)

        def along(motion: Spatial) -> Vec3:
            at_center = rows(motion, link).motion_at(levers)
            return select(is_gyro, at_center.angular, at_center.linear)

        axes = zip(error.parts(), self._velocity.parts(), strict=True)
        springs = [
            SpringDamper(*self._gains, *goal).paced(now.h, self.unsplit_h, 1) for goal in axes
        ]
        velocity, change = along(now.twist), along(free.link)
        model = PDModel.of(now.h, springs, velocity, change, inverse_inertia, mobility, self._cap)
        if self.tree.movers_are("BodyPosition")[self._own].any():
            model = model.within_speed(velocity + change, self._max_speed)
        blocks = Blocks(jacobian, model, memory.last.parts(), len(link))
        return Built(blocks, detected, details=levers)

    def apply(
        self, now: MidstepState, built: Built, solved: Solved, memory: Accumulated
    ) -> tuple[Spatial, Accumulated]:
        impulses = Vec3(*solved.impulses)
        at_pivots = self._wrenches(impulses).force_from(built.details)
        return summed(at_pivots, self._link, len(self.tree.links)), memory.after(impulses)

    def idle(self, memory: Accumulated) -> Accumulated:
        return memory.idle()

    def store(self, state: State, memory: Accumulated) -> State:
        return with_loads(state, self._own, self._wrenches(memory.total) * (1 / self.dt))

    def _wrenches(self, impulses: Vec3) -> Spatial:
        return Spatial(masked(self._is_gyro, impulses), masked(~self._is_gyro, impulses))


def _pd_movers(tree: Topology) -> NDArray[np.int_]:
    return acting(tree, tree.movers_are("BodyPosition", "BodyVelocity", "BodyGyro"))
