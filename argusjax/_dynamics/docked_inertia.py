"""What a motor feels where a twin's weld holds a docked body on, which the tree cannot see.

With every other joint held still, each side of the motor's joint is one lump. They are weighed once
a tick. If the two sides are one, the joint is part of a loop, and the tree's own figure stands.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.drives import Drives
from argusjax._dynamics.kinematics import place
from argusjax._dynamics.links import Links, Placement
from argusjax._dynamics.lumps import Lump, label, lumps
from argusjax._dynamics.partners import joint_bodies
from argusjax._math.indexing import pick, rows, scattered
from argusjax._math.records import if_needed, masked, select
from argusjax._math.solve import UNIT
from argusjax._math.spatial import Axis, Inertia
from argusjax._math.vector import Sym3, Vec3


def with_docked_inertia(
    tree: Topology, state: State, links: Links, placement: Placement, drives: Drives
) -> Drives:
    joints = np.flatnonzero(tree.joints_are("revolute", "prismatic"))
    if not (joints.size and tree.docks_with_twins.any()):
        return drives
    alive, stack, own = state.joints.alive, tree.of_joints("stack"), tree.joint_links[joints]
    docked = rows(alive, tree.of_docks("joint")[tree.docks_with_twins]).any(axis=0)
    wanted = rows(drives.by_inertia & drives.movable, own) & docked

    def felt(inputs: Any) -> jax.Array:
        its_stack, ends, pivot, axis = inputs
        others = alive & (stack[:, None] != its_stack)
        labels = label(tree, state, np.ones(len(stack), bool), others)
        sides = _about(pivot, lumps(tree, state, labels, ends))
        labels = labels.of(ends)
        first, second = (jax.tree.map(lambda part, k=k: part[k], labels) for k in range(2))
        return masked(~first.is_one_with(second), _between(sides, labels.held, axis))

    def all_felt() -> jax.Array:
        frames = pick(place(tree, links, placement), own)
        ends = jnp.stack(joint_bodies(tree, state), axis=1)
        inputs = stack[joints], rows(ends, joints), frames.position, frames.axis
        return masked(wanted, lax.map(felt, inputs))

    inertia = scattered(if_needed(wanted.any(), all_felt), own, len(tree.links))
    return replace(drives, docked_inertia=inertia)


def _about(point: Vec3, lump: Lump) -> Inertia:
    offset = lump.center - point
    moment = offset * lump.mass
    angular = lump.inertia + Sym3.point_inertia(moment, offset)
    return Inertia.zero(lump.mass).with_body(lump.mass, moment, angular)


def _between(sides: Inertia, held: jax.Array, axis: Axis) -> jax.Array:
    """The inertia along an axis between two sides, of which at most one is held."""
    momenta = sides.momentum(axis)
    first, second = (jax.tree.map(lambda part, k=k: part[k], momenta) for k in range(2))
    both = jax.tree.map(lambda part: part[0] + part[1], sides)
    unit = Inertia.zero(both.linear.xx).with_body(1.0, Vec3(0.0, 0.0, 0.0), UNIT)
    recoiling = first.dot(select(held.any(axis=0), unit, both).factored().solve(second))
    swung = axis.component(select(held[0], second, first))
    return jnp.where(held.any(axis=0), swung, recoiling)
