"""The forces of model files within a substep, and what their sensors keep of it.

`before_solve` adds whatever needs no row of the iteration to the tree's problem, and hands the
other tendons to `constraints.tendon`. As in MuJoCo's force sensors, a cable's pull counts as an
outer load. A fluid, gravity compensation and actuators count towards the joints' reactions.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.forces import contact_points
from argusjax._dynamics.forces.activation import acting_controls, activated, later_past_controls
from argusjax._dynamics.forces.actuation import Actuated, Actuation, compensation
from argusjax._dynamics.forces.actuators import Drive
from argusjax._dynamics.forces.fluid import Fluid
from argusjax._dynamics.forces.frames import Fixtures, Posture
from argusjax._dynamics.forces.tendons import (
    Linear,
    Stretch,
    TendonPaths,
    spring_and_damper,
    yielded,
)
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.joints.model import AT_LIMIT, JointModel, Mode
from argusjax._dynamics.tree.links import Links, dynamic_links
from argusjax._math.indexing import NONE, rows, scattered, summed
from argusjax._math.records import masked, record, select, zeros_like
from argusjax._math.spatial import Inertia, Spatial


@record
class Pulls:
    """What acts along the tendons in one substep."""

    posture: Posture
    stretch: Stretch | None
    passive: Linear | None
    actuated: Actuated | None


@record
class ForceMemory:
    """What one substep hands to the next. A field that the scene does not need is None."""

    activation: jax.Array | None
    slack: jax.Array | None
    adhesion: jax.Array | None
    external: Spatial | None  # This and the rest are sums of impulses over the tick.
    driven: Any  # The stepped actuators gave this along a joint, besides its motor.
    touch: Any
    contact_torque: jax.Array | None
    joint_limits: jax.Array | None


def solved_tendons(tree: Topology) -> np.ndarray:
    """Return the tendons whose force depends on the motion, each of which needs a row."""
    served = {actuator.tendon for actuator in tree.file.actuators if actuator.is_servo}
    return np.flatnonzero([each.is_passive or each.name in served for each in tree.tendons])


def acting_tendons(tree: Topology) -> np.ndarray:
    """Return the solved tendons, and then those that only pass on a direct force."""
    solved, driven = solved_tendons(tree), {actuator.tendon for actuator in tree.file.actuators}
    rest = [k for k, each in enumerate(tree.tendons) if each.name in driven and k not in solved]
    return np.array([*solved, *rest], int)


def has_forces(tree: Topology) -> bool:
    file = tree.file
    parts = file.actuators, file.forces.drags, file.forces.compensation, file.zones, file.sensed
    return any(parts) or any(cap.stepped for cap in file.forces.caps) or bool(tree.tendons)


class FileForces:
    """What stays the same of these forces through a tick."""

    def __init__(self, tree: Topology, dt: float, state: State, links: Links) -> None:
        self._tree, self._dt, self._state, self._links = tree, dt, state, links
        forces, acting = tree.file.forces, acting_tendons(tree)
        self._paths = TendonPaths(tree, state, links, acting) if acting.size else None
        self._is_solved = np.arange(len(acting)) < len(solved_tendons(tree))
        self._lift = compensation(tree, state, links)
        kinds = ([d for d in forces.drags if bool(d.ellipsoid) == kind] for kind in (False, True))
        self._fluids = [Fluid(tree, state, links, drags) for drags in kinds if drags]
        frames = [zone.frame for zone in tree.file.zones]
        self._zones = Fixtures(tree, state.bodies, links, frames) if frames else None
        self._body_links = dynamic_links(tree)

        self._stepped = np.flatnonzero([each.is_stepped for each in tree.file.actuators])
        stepped = [tree.file.actuators[k] for k in self._stepped]
        joints = [each.joint for each in stepped if each.joint is not None]
        joints = list(dict.fromkeys(joints + [cap.joint for cap in forces.caps if cap.stepped]))
        self._actuation = None
        if stepped or joints:
            self._actuation = Actuation(tree, state, links, stepped, joints, self._paths)
            self._controls = acting_controls(tree.file.actuators, dt, state) if stepped else None

    def start(self) -> ForceMemory:
        state, zero = self._state, jnp.zeros_like(self._links.mass)
        has_cables = self._paths is not None and any(t.is_cable for t in self._paths.infos)

        def of(part: Any, name: str) -> Any:
            return None if part is None else getattr(part, name)

        return ForceMemory(
            of(state.actuators, "activation"),
            of(state.tendons, "slack"),
            of(state.actuators, "adhesion"),
            Spatial.full(zero) if has_cables else None,
            zero if self._actuation is not None and self._actuation.links.size else None,
            *zeros_like(
                [of(state.sensors, k) for k in ("touch", "contact_torque", "joint_limits")]
            ),
        )

    def before_solve(
        self,
        problem: TreeProblem,
        now: Posture,
        inertia: jax.Array,
        h: jax.Array,
        last: ForceMemory,
    ) -> tuple[TreeProblem, Pulls, ForceMemory]:
        """`inertia` is an estimate of that along each link's joint."""
        problem, paths = self._with_body_forces(problem, now, h, last), self._paths
        stretch = passive = actuated = None
        if paths is not None:
            stretch, slack = paths.stretch(now), None
            if last.slack is not None:
                slack = yielded(paths, stretch, rows(last.slack, paths.chosen))
                last = replace(last, slack=_with_rows(last.slack, paths.chosen, slack))
            passive = spring_and_damper(paths, stretch, slack)

        if self._actuation is not None:
            inputs = self._controls
            if inputs is not None and last.activation is not None:
                inputs, activation = activated(
                    self._tree.file.actuators, inputs, last.activation, h
                )
                last = replace(last, activation=activation)
            inputs = jnp.zeros(0, h.dtype) if inputs is None else rows(inputs, self._stepped)
            actuated = self._actuation.actuated(now, stretch, inputs)
            if actuated.joints is not None:
                joints, constant = self._driven(problem.joints, actuated.joints, inertia, h)
                problem = replace(problem, joints=joints)
                last = replace(last, driven=last.driven + constant)
            if stretch is not None and actuated.tendons is not None and not self._is_solved.all():
                impulse = masked(~self._is_solved, h * actuated.tendons.force)
                problem = self._pulled(problem, stretch, impulse)
        return problem, Pulls(now, stretch, passive, actuated), last

    def after_solve(
        self,
        problem: TreeProblem,
        pulls: Pulls,
        result: tuple[TreeSolution, Mode],
        tendon_impulses: jax.Array | None,
        points: contact_points.ContactPoints | None,
        h: jax.Array,
        last: ForceMemory,
    ) -> ForceMemory:
        """`tendon_impulses` are those of the solved tendons."""
        tree, paths, actuated = self._tree, self._paths, pulls.actuated
        new: dict[str, Any] = {}
        if last.external is not None and paths is not None and pulls.stretch is not None:
            impulse = jnp.zeros_like(pulls.stretch.length)
            if actuated is not None and actuated.tendons is not None:
                impulse = h * actuated.tendons.force
            if tendon_impulses is not None:
                impulse = _with_rows(impulse, np.flatnonzero(self._is_solved), tendon_impulses)
            cables = masked(np.array([each.is_cable for each in paths.infos]), impulse)
            if pulls.stretch.wrenches is not None:
                own = paths.on_links(pulls.stretch, cables).force_from(-problem.frames.center)
                last = replace(last, external=last.external + own)
        if last.joint_limits is not None:
            limits = rows(_limit_impulses(problem.joints, *result), tree.joint_links)
            new["joint_limits"] = last.joint_limits + limits
        if points is not None and self._zones is not None:
            zones = self._zones.placed(pulls.posture)
            new["touch"] = last.touch + contact_points.touch(tree, points, zones)
        if points is not None and last.contact_torque is not None:
            new["contact_torque"] = last.contact_torque + contact_points.contact_torques(
                tree, points
            )
        if points is not None and last.adhesion is not None and actuated is not None:
            bodies = [tree.file.actuators[k].body for k in self._stepped]
            owner = np.array([NONE if body is None else tree.body_index(body) for body in bodies])
            pull = summed(actuated.force, owner, len(tree.bodies))
            pivots = rows(problem.frames.position, self._body_links)
            new["adhesion"] = contact_points.adhesion(tree, points, pull, pivots)
        return replace(last, **new)

    def store(self, state: State, end: ForceMemory, motor_impulses: jax.Array) -> State:
        before, dt = self._state, self._dt
        if (actuators := state.actuators) is not None:
            past = None if actuators.past_controls is None else later_past_controls(before)
            new: Any = {"activation": end.activation, "adhesion": end.adhesion}
            state = replace(state, actuators=replace(actuators, past_controls=past, **new))
        if end.slack is not None:
            state = replace(state, tendons=replace(state.tendons, slack=end.slack))
        if self._actuation is not None and end.driven is not None:
            mean = rows(motor_impulses + end.driven, self._actuation.links) / dt
            force = _with_rows(state.joints.motor_force, self._actuation.joints, mean)
            state = replace(state, joints=replace(state.joints, motor_force=force))
        if state.sensors is not None:
            sums = {k: getattr(end, k) for k in ("touch", "contact_torque", "joint_limits")}
            sensors = replace(state.sensors, **jax.tree.map(lambda total: total / dt, sums))
            state = replace(state, sensors=sensors)
        return state

    def _with_body_forces(
        self, problem: TreeProblem, now: Posture, h: jax.Array, last: ForceMemory
    ) -> TreeProblem:
        frames, forces = problem.frames, []
        inertias: list[Inertia] = []
        if self._lift is not None:
            forces.append(Spatial(frames.center.cross(self._lift), self._lift))
        if last.adhesion is not None:
            # The contacts of this substep are not known yet, so those of the last one pull.
            forces.append(summed(Spatial.of(last.adhesion), self._body_links, len(frames.arm.x)))
        for fluid in self._fluids:
            force, inertia = fluid.loads(now, h)
            forces, inertias = [*forces, force], [*inertias, inertia]
        if inertias:
            frames = replace(frames, added=jax.tree.map(lambda *parts: sum(parts), *inertias))
        impulses = sum((force * h for force in forces), problem.impulses)
        return replace(problem, frames=frames, impulses=impulses)

    def _driven(
        self, joints: JointModel, drive: Drive, inertia: jax.Array, h: jax.Array
    ) -> tuple[JointModel, jax.Array]:
        """Put the drives in place of the motors, and return the impulse that goes around those."""
        own = self._actuation
        assert own is not None
        armature = rows(self._state.parameters.armature, own.joints)
        rate, inertia = rows(joints.velocity, own.links), rows(inertia, own.links) + armature
        middle, impulse, cap = drive.as_motor(h, rate, inertia)
        # A motor that the user has set replaces the servos, and leaves the direct forces.
        vacant = rows(joints.motor.cap, own.links) == 0
        constant = masked(joints.movable, own.on_links(jnp.where(vacant, middle, h * drive.direct)))
        old = joints.motor.impulse, joints.motor.cap
        impulse, cap = select(own.on_links(vacant), own.on_links((impulse, cap)), old)
        motor = replace(joints.motor, impulse=impulse, cap=cap)
        return replace(_pushed(joints, constant), motor=motor), constant

    def _pulled(self, problem: TreeProblem, stretch: Stretch, impulse: jax.Array) -> TreeProblem:
        paths, joints, impulses = self._paths, problem.joints, problem.impulses
        assert paths is not None
        if stretch.derivatives is not None:
            joints = _pushed(joints, paths.on_joints(stretch, impulse))
        if stretch.wrenches is not None:
            impulses = impulses + paths.on_links(stretch, impulse)
        return replace(problem, joints=joints, impulses=impulses)


def _pushed(joints: JointModel, impulse: jax.Array) -> JointModel:
    passive = replace(joints.passive, constant=joints.passive.constant + impulse)
    return replace(joints, passive=passive)


def _limit_impulses(joints: JointModel, solution: TreeSolution, modes: Mode) -> jax.Array:
    """Return the size of the resistance that neither the motor nor the friction explains."""
    result = solution.effective, solution.change.joint
    left = joints.resistance(*result) - joints.motor_impulse(modes, *result)
    return masked(modes.regime == AT_LIMIT, jnp.abs(left - modes.slip * joints.friction))


def _with_rows(array: jax.Array, index: np.ndarray, values: jax.Array) -> jax.Array:
    chosen = np.isin(np.arange(len(array)), index).reshape(-1, *[1] * (array.ndim - 1))
    return jnp.where(chosen, scattered(values, index, len(array)), array)
