"""Closed loops.

A loop is cut through a body, not through a joint: the joint that would close it carries a twin of
its body, and six rows weld the twin to the real one at their centres of mass. So every joint is a
joint of the tree, with the same motors and limits. All welds are solved together and directly,
against the tree's true response.
"""

import jax
import jax.numpy as jnp
import numpy as np

from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import Factors, Response, gather_impulses, spread
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.layout import pick, rows
from argusjax._dynamics.links import Links
from argusjax._math.records import masked
from argusjax._math.solve import TINY, FactoredDense
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Vec3

# An open loop closes at this speed at most, in m/s and rad/s.
CLOSING_SPEED = 2.0
# Redundant rows, such as a planar linkage's out-of-plane ones, are made solvable by a compliance
# of this many rounding errors. Refinement then takes the compliance back out of the others.
_COMPLIANCE = 32
_REFINEMENTS = 2


def weld_targets(
    tree: Topology, frames: Frames, twist: Spatial, bias: Spatial, spin: Vec3, h: float
) -> Spatial:
    """The change of each twin's relative velocity that closes its weld by the next mid-step.

    `bias` is the links' acceleration at constant joint speeds, and `spin` their spin at mid-step.
    """
    real = tree.of_links("twin_of")[tree.twins]
    turned = pick(frames.orientation, tree.twins) * pick(frames.orientation, real).inverse()
    pivots = pick(frames.position, tree.twins) - pick(frames.position, real)
    gap = pivots + pick(frames.center, tree.twins) - pick(frames.center, real)
    errors = turned.rotation_vector(), gap
    closing = Spatial(*((error * (1 / h)).within(CLOSING_SPEED) for error in errors))
    at_center = bias.motion_at(frames.center)
    curving = Spatial(at_center.angular, at_center.linear + spin.cross(spin.cross(frames.center)))
    ahead = twist.motion_at(frames.center) + curving * (h / 2)
    return (closing + _across(tree, ahead)) * -1.0


def relative_velocity(tree: Topology, frames: Frames, twist: Spatial) -> Spatial:
    """How each twin's centre of mass moves against the real body's."""
    return _across(tree, twist.motion_at(frames.center))


def weld_loads(tree: Topology, impulses: Spatial) -> Spatial:
    """From an impulse per weld to one per link, at its centre of mass."""
    links = np.arange(len(tree.links))[:, None]
    real = tree.of_links("twin_of")[tree.twins]
    sign = ((links == tree.twins).astype(int) - (links == real))[..., None]
    return jax.tree.map(lambda part: jnp.sum(sign.astype(part.dtype) * part, axis=1), impulses)


def close_loops(
    tree: Topology, links: Links, frames: Frames, factors: Factors, free: Response, target: Spatial
) -> tuple[Response, Spatial]:
    """Add to a response the weld impulses that meet the targets, and return those too."""
    live = rows(links.jointed, tree.twins)
    count = 6 * len(tree.twins)
    structure = jax.tree.structure(target)

    def flat(value: Spatial) -> jax.Array:
        return jnp.concatenate(jax.tree.leaves(masked(live, value)))

    def unflat(array: jax.Array) -> Spatial:
        return masked(live, jax.tree.unflatten(structure, jnp.split(array, 6)))

    def respond(row: jax.Array) -> tuple[jax.Array, Response]:
        loads = weld_loads(tree, unflat(row)).force_from(frames.center)
        gathered = gather_impulses(tree, links, frames, factors, loads)
        response = spread(tree, links, frames, factors, gathered)
        return flat(relative_velocity(tree, frames, response.link)), response

    identity = jnp.eye(count, dtype=links.mass.dtype)[..., None]
    matrix, responses = jax.vmap(respond)(identity * jnp.ones_like(links.mass[0]))

    # A row that nothing can move has a zero diagonal, so the twin's own lightness is the floor.
    mass, trace = rows(links.mass, tree.twins), rows(frames.inertia.trace(), tree.twins)
    angular, linear = (1 / jnp.where(live, size + TINY, 1) for size in (trace, mass))
    lightness = jnp.concatenate([angular] * 3 + [linear] * 3)
    diagonal = jnp.sum(matrix * identity, axis=0)
    compliance = _COMPLIANCE * jnp.finfo(matrix.dtype).eps * (diagonal + lightness)
    factored = FactoredDense.of(matrix + identity * compliance, compliance)

    wanted = flat(target - relative_velocity(tree, frames, free.link))

    def refine(impulses: jax.Array, _: None) -> tuple[jax.Array, None]:
        return impulses + factored.solve(wanted - jnp.sum(matrix * impulses[:, None], axis=0)), None

    impulses = jax.lax.scan(refine, jnp.zeros_like(wanted), length=1 + _REFINEMENTS)[0]
    closed = jax.tree.map(
        lambda start, unit: start + jnp.sum(unit * impulses[:, None], axis=0), free, responses
    )
    return closed, unflat(impulses)


def _across(tree: Topology, value: Spatial) -> Spatial:
    return pick(value, tree.twins) - pick(value, tree.of_links("twin_of")[tree.twins])
