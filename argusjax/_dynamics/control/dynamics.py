"""Jacobians, the mass matrix and inverse dynamics of one world, by Kane's method.

With `T` the motion of all links for a unit rate of each coordinate, and `I` their inertias, the
mass matrix is `Tᵀ I T`. The forces on the links that a motion needs are `Tᵀ f` along the
coordinates (Kane and Levinson 1985). The velocity-dependent part of `f` is that of
`tree.bias_forces`.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.state import State
from argusjax._data.topology import Topology
from argusjax._dynamics.control.posture import Coordinates, Posture
from argusjax._dynamics.tree.bias_forces import bias_forces
from argusjax._dynamics.tree.composite import link_momentum
from argusjax._dynamics.tree.kinematics import link_velocities
from argusjax._dynamics.tree.links import read_links
from argusjax._math.indexing import NONE, rows
from argusjax._math.records import masked, zeros_like
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3


def jacobian(
    tree: Topology, chosen: Coordinates, body: int, state: State, point: jax.Array
) -> jax.Array:
    """Return `(6, coordinates)`, the linear rows first, for a point in a body's frame."""
    if body == NONE or tree.body_links[body] == NONE:
        return jnp.zeros((6, chosen.size), point.dtype)
    posture = Posture(tree, chosen, *read_links(tree, state))
    position, orientation = posture.pose(body)
    return point_jacobian(posture, body, position + orientation.rotate(Vec3.of(point)))


def point_jacobian(posture: Posture, body: int, point: Vec3) -> jax.Array:
    motion = jax.vmap(lambda unit: posture.at_point(unit, body, point))(posture.unit_motions())
    return jnp.stack([*motion.linear.parts(), *motion.angular.parts()])


def mass_matrix(tree: Topology, chosen: Coordinates, state: State) -> jax.Array:
    posture = Posture(tree, chosen, *read_links(tree, state))
    units = posture.unit_motions()

    def row(unit: Spatial) -> jax.Array:
        return _along(units, link_momentum(posture.links, posture.frames, unit))

    armature = _of_joints(posture, chosen, state.parameters.armature)
    return lax.map(row, units) + np.eye(chosen.size, dtype=armature.dtype) * armature


def gravity_forces(tree: Topology, chosen: Coordinates, state: State) -> jax.Array:
    posture = Posture(tree, chosen, *read_links(tree, state))
    lift = -Vec3.of(state.parameters.gravity)
    weights = Spatial(posture.frames.moment.cross(lift), lift * posture.links.mass)
    return _along(posture.unit_motions(), weights)


def inverse_dynamics(
    tree: Topology, chosen: Coordinates, state: State, accelerations: jax.Array
) -> jax.Array:
    posture, parameters = Posture(tree, chosen, *read_links(tree, state)), state.parameters
    links, frames, gravity = posture.links, posture.frames, Vec3.of(parameters.gravity)
    links = replace(links, load=zeros_like(links.load), lone=zeros_like(links.lone))
    bias = bias_forces(tree, links, frames, posture.velocity, gravity)

    # Moving a reference point takes no account of its centripetal acceleration, so that is added.
    spin = link_velocities(tree, links, frames, posture.velocity).angular
    inwards = Spatial(zeros_like(spin), spin.cross(spin.cross(frames.center)))
    base = None
    if chosen.base != NONE:
        turning, pivot = posture.of_body((spin, frames.position), chosen.base)
        arm = posture.pose(chosen.base)[0] - pivot
        base = Spatial(zeros_like(arm), -gravity - turning.cross(turning.cross(arm)))
    motion = posture.motion(accelerations, bias.acceleration, inwards, base)
    needed = link_momentum(links, frames, motion - bias.acceleration) - bias.force

    stretch = state.joints.position - parameters.spring_position
    passive = parameters.stiffness * stretch + parameters.damping * state.joints.velocity
    armature = _of_joints(posture, chosen, parameters.armature)
    own = armature * accelerations + _of_joints(posture, chosen, passive)
    return _along(posture.unit_motions(), needed) + own


def _along(units: Spatial, forces: Spatial) -> jax.Array:
    """Return what these forces on the links are along each coordinate."""
    return jnp.asarray(units.dot(jax.tree.map(lambda part: part[None], forces))).sum(axis=1)


def _of_joints(posture: Posture, chosen: Coordinates, values: jax.Array) -> jax.Array:
    own = masked(posture.alive, rows(values, np.array(chosen.joints, int)))
    return jnp.concatenate([jnp.zeros(6 * chosen.floats, own.dtype), own])
