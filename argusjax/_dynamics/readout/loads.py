"""The average loads of a tick, as users read them: of motors, joints, movers and contacts."""

from dataclasses import replace

import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._dynamics.constraints.kinematic import with_reactions
from argusjax._dynamics.constraints.system import store_constraints
from argusjax._dynamics.context import StepContext, SubstepState
from argusjax._dynamics.movers.common import with_loads
from argusjax._dynamics.movers.force import force_movers, on_links
from argusjax._dynamics.readout.reactions import joint_reactions
from argusjax._dynamics.tree.links import axial_links
from argusjax._dynamics.tree.loops import weld_loads
from argusjax._math.indexing import rows


def write_loads(context: StepContext, state: State, end: SubstepState) -> State:
    tree, dt, links = context.tree, context.dt, context.links
    impulses, reaction = end.constraints.external, None
    if end.weld_impulses is not None:
        impulses = impulses + weld_loads(tree, links, end.weld_impulses)
    if end.mover_impulses is not None:
        impulses = impulses + on_links(tree, end.mover_impulses)
        state = with_loads(state, force_movers(tree), end.mover_impulses * (1 / dt))
    if end.forces is not None and end.forces.external is not None:
        impulses = impulses + end.forces.external
    if tree.joints:
        external = links.load + impulses * (1 / dt)
        reaction = joint_reactions(
            tree, dt, context.state, state.bodies, links, end.placement, external
        )
        cap = state.motors.max_force
        joints = replace(
            state.joints,
            motor_force=jnp.clip(rows(end.motor_impulses, axial_links(tree)) / dt, -cap, cap),
            reaction_force=reaction.linear.array(),
            reaction_torque=reaction.angular.array(),
        )
        state = replace(state, joints=joints)
    if tree.kinematic_joints:
        state = replace(
            state, kinematic_joints=with_reactions(tree, state.kinematic_joints, reaction)
        )
    if context.forces is not None:
        state = context.forces.store(state, end.forces, end.motor_impulses)
    return store_constraints(context.constraints, state, end.constraints)
