"""What a tick's substeps work on: reading it from the state, and writing it back."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.geometry import Geometry
from argusjax._data.state import Bodies, State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import Constraint, ConstraintInputs
from argusjax._dynamics.constraints.system import ConstraintState, prepare_constraints
from argusjax._dynamics.edits.impulses import velocity_after_impulses
from argusjax._dynamics.forces.system import FileForces, has_forces
from argusjax._dynamics.joints.model import EffectiveInertia
from argusjax._dynamics.joints.terms import JointDrives
from argusjax._dynamics.movers.arrival import Approach, start_approach
from argusjax._dynamics.movers.force import force_movers
from argusjax._dynamics.tree.integration import History
from argusjax._dynamics.tree.kinematics import write_bodies
from argusjax._dynamics.tree.links import Links, Placement, Velocity, read_links, write_joints
from argusjax._math.records import record, scaled
from argusjax._math.spatial import Spatial


@dataclass(frozen=True)
class StepContext:
    """What stays the same through a tick."""

    tree: Topology
    dt: float
    h: float  # This is the length of a substep that is not split.
    state: State  # This is the state before the tick.
    links: Links
    drives: JointDrives
    constraints: list[Constraint]
    forces: FileForces | None


@record
class SubstepState:
    """What one substep hands to the next."""

    placement: Placement
    velocity: Velocity
    history: History
    effective_inertia: EffectiveInertia
    tension: jax.Array
    constraints: ConstraintState
    forces: Any  # This is the `ForceMemory` of a scene that has `FileForces`.
    mover_approach: Approach | None
    motor_impulses: jax.Array  # This and the next two are sums over the tick.
    weld_impulses: Spatial | None
    mover_impulses: Spatial | None


def read_state(
    tree: Topology, dt: float, h: float, geometry: Geometry, state: State, bodies: Bodies
) -> tuple[StepContext, SubstepState]:
    """In `bodies`, the kinematic targets have their velocities for this tick."""
    aimed = replace(state, bodies=bodies)
    links, placement, velocity = read_links(tree, aimed)

    def no_impulses(count: int) -> Spatial | None:
        return Spatial.full(jnp.zeros(count, links.mass.dtype)) if count else None

    welds = no_impulses(tree.weld_count)
    if any(joint.hidden for joint in tree.joints):
        # What hangs on a kinematic target answers its sudden change of velocity.
        velocity, welds = velocity_after_impulses(tree, aimed, links, placement, velocity, None)
    inputs = ConstraintInputs(tree, dt, h, geometry, state, bodies, links)
    constraints, memory = prepare_constraints(inputs)
    forces = FileForces(tree, dt, state, links) if has_forces(tree) else None
    warm = state.warm_start
    spins = Spatial.of(warm.spin_changes)
    start = SubstepState(
        placement,
        velocity,
        History(
            (warm.joint_changes[:, 0], warm.joint_changes[:, 1]), (spins.angular, spins.linear)
        ),
        EffectiveInertia(warm.inertia, warm.impulse),
        warm.tension,
        memory,
        forces and forces.start(),
        start_approach(tree, state),
        motor_impulses=jnp.zeros_like(links.mass),
        weld_impulses=welds,
        mover_impulses=no_impulses(len(force_movers(tree))),
    )
    drives = JointDrives(tree, dt, h, aimed, links, placement)
    return StepContext(tree, dt, h, state, links, drives, constraints, forces), start


def rescaled(context: StepContext, now: SubstepState, ratio: jax.Array) -> SubstepState:
    """Return the warm start of a substep that is `ratio` times as long as the last."""
    pairs = zip(context.constraints, now.constraints.memories, strict=True)
    memories = [constraint.rescaled(memory, ratio) for constraint, memory in pairs]
    return replace(
        now,
        history=scaled(now.history, ratio),
        effective_inertia=replace(now.effective_inertia, bias=now.effective_inertia.bias * ratio),
        tension=now.tension * ratio,
        constraints=replace(now.constraints, memories=memories),
    )


def write_state(context: StepContext, state: State, end: SubstepState, splits: jax.Array) -> State:
    """Write the motion at the end of the tick, and the warm start of the next."""
    tree = context.tree
    joints, balls = write_joints(tree, state, end.placement, end.velocity)
    bodies = write_bodies(tree, state.bodies, context.links, end.placement, end.velocity)
    warm_start = replace(
        state.warm_start,
        joint_changes=jnp.stack(end.history.joint, axis=1),
        spin_changes=Spatial(*end.history.spin).array(),
        inertia=end.effective_inertia.inertia,
        impulse=end.effective_inertia.bias,
        tension=end.tension,
        splits=splits,
    )
    return replace(state, bodies=bodies, joints=joints, balls=balls, warm_start=warm_start)
