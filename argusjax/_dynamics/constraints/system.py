"""Solving all constraints of a substep together.

Contacts, tendons, kinematic joints and movers are solved by iteration, together with the motors,
limits, friction and loops that resist them. So a capped door stalls against a block. The exact
solve of the tree then takes their impulses as given, and does the joints and loops again. What the
iteration leaves unsolved thus ends up in the contacts alone: caps, limits, loops and momentum stay
exact.
"""

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.constraints.base import (
    Constraint,
    ConstraintInputs,
    FreeMotion,
    MidstepState,
)
from argusjax._dynamics.constraints.compliant_joint import CompliantConstraint
from argusjax._dynamics.constraints.contact import ContactConstraint
from argusjax._dynamics.constraints.joint import JointConstraint, effective_inertia
from argusjax._dynamics.constraints.kinematic import KinematicConstraint
from argusjax._dynamics.constraints.mover import MoverConstraint
from argusjax._dynamics.constraints.solver import CREDIT, Difficulty, solve_blocks
from argusjax._dynamics.constraints.tendon import TendonConstraint
from argusjax._dynamics.constraints.weld import WeldConstraint
from argusjax._dynamics.joints.active_set import TreeProblem, TreeSolution
from argusjax._dynamics.joints.model import EffectiveInertia
from argusjax._dynamics.tree.articulated_inertia import articulated_inertia, velocity_changes
from argusjax._dynamics.tree.jacobians import (
    at_rest,
    is_one_piece,
    joint_jacobian,
    mass_factor,
    moving_links,
)
from argusjax._math.records import if_needed, masked, record, select, zeros_like
from argusjax._math.spatial import Spatial

# This is the order of a sweep. Contacts come last, since only they keep its errors.
KINDS: tuple[type[Constraint], ...] = (
    JointConstraint,
    TendonConstraint,
    WeldConstraint,
    CompliantConstraint,
    KinematicConstraint,
    MoverConstraint,
    ContactConstraint,
)
# The solve of the tree deals with these kinds, so they alone call for no iteration.
_EXACT = (JointConstraint, WeldConstraint)


@record
class ConstraintState:
    """What one substep hands to the next."""

    memories: list[Any]
    external: Spatial  # This sums the tick's impulses on each link, at its centre of mass.
    credit: jax.Array  # The tick may take this many more Newton steps.


def has_constraints(tree: Topology) -> bool:
    """Tell whether the scene needs the iterative solver."""
    return any(kind.exists(tree) for kind in KINDS if kind not in _EXACT)


def prepare_constraints(inputs: ConstraintInputs) -> tuple[list[Constraint], ConstraintState]:
    tree = inputs.tree
    constraints = [kind(inputs) for kind in KINDS if kind.exists(tree) and has_constraints(tree)]
    memories = [constraint.start(inputs.state) for constraint in constraints]
    nothing = Spatial.full(jnp.zeros_like(inputs.links.mass))
    return constraints, ConstraintState(memories, nothing, jnp.int32(CREDIT))


def solve_constraints(
    constraints: list[Constraint],
    now: MidstepState,
    guess: EffectiveInertia,
    last: ConstraintState,
) -> tuple[Spatial, EffectiveInertia, ConstraintState]:
    """Return the impulse on each link, about its pivot, and a better guess for the tree's solve."""
    tree = constraints[0].tree
    pairs, nothing = list(zip(constraints, last.memories, strict=True)), zeros_like(last.external)
    needed, detected = zip(*(each.detect(now, memory) for each, memory in pairs), strict=True)

    def solve() -> tuple[Spatial, EffectiveInertia, ConstraintState]:
        free = _free_motion(tree, now.problem)
        built = [
            each.build(now, free, memory, found)
            for (each, memory), found in zip(pairs, detected, strict=True)
        ]
        flags = zip(*((a.acts, a.is_stiff, a.may_stall, a.is_heap) for a in built), strict=True)
        acts, is_stiff, may_stall, is_heap = (jnp.asarray(reduce(or_, each)) for each in flags)
        difficulty = Difficulty(acts, is_stiff, may_stall, is_heap, last.credit)
        rest = at_rest(tree, now.time.dtype)
        system = [own.blocks for own in built]
        solved, credit = solve_blocks(system, rest, difficulty, is_one_piece(tree))

        total, external, memories, better = nothing, nothing, [], guess
        for (each, memory), own, solution in zip(pairs, built, solved, strict=True):
            # Without a solve the warm start is left over. A list of contacts is then empty.
            solution = solution if isinstance(each, ContactConstraint) else masked(acts, solution)
            impulses, memory = each.apply(now, own, solution, memory)
            memories.append(memory)
            if impulses is not None:
                total = total + impulses
                external = external if each.is_internal else external + impulses
            if isinstance(each, JointConstraint):
                estimate = effective_inertia(tree, own, solution)
                better = select(acts & now.problem.joints.movable, estimate, guess)
        external = last.external + external.force_from(-now.problem.frames.center)
        return total, better, ConstraintState(memories, external, credit)

    idle = replace(last, memories=[each.idle(memory) for each, memory in pairs])
    return if_needed(reduce(or_, needed), solve, (nothing, guess, idle))


def remember_solution(
    constraints: list[Constraint],
    problem: TreeProblem,
    solution: TreeSolution,
    last: ConstraintState,
) -> ConstraintState:
    pairs = zip(constraints, last.memories, strict=True)
    memories = [each.remember(problem, solution, memory) for each, memory in pairs]
    return replace(last, memories=memories)


def constraint_excess(
    constraints: list[Constraint],
    now: MidstepState,
    change: Spatial,
    bias: Spatial,
    last: ConstraintState,
) -> Any:
    pairs = zip(constraints, last.memories, strict=True)
    return reduce(jnp.maximum, (each.excess(now, change, bias, own) for each, own in pairs))


def found_by_iteration(constraints: list[Constraint], last: ConstraintState) -> tuple[Any, Any]:
    """Return the tendons' impulses and the contact points of the last substep, or `None`."""
    memories = {type(each): memory for each, memory in zip(constraints, last.memories, strict=True)}
    tendons, contacts = memories.get(TendonConstraint), memories.get(ContactConstraint)
    return tendons and tendons.last, contacts and contacts.points


def store_constraints(constraints: list[Constraint], state: State, last: ConstraintState) -> State:
    for constraint, memory in zip(constraints, last.memories, strict=True):
        state = constraint.store(state, memory)
    return state


def _free_motion(tree: Topology, problem: TreeProblem) -> FreeMotion:
    links, frames, joints = problem.links, problem.frames, problem.joints.passive_part()
    inertias, bias = articulated_inertia(tree, links, frames, problem.impulses, joints)
    response = velocity_changes(tree, links, frames, inertias, bias)
    factor = mass_factor(tree, links, frames, inertias)
    jacobian = joint_jacobian(tree, factor) if moving_links(tree).size else None
    return FreeMotion(response.joint, response.link, factor, jacobian)
