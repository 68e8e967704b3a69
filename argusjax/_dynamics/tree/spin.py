"""How fast the tree's equations of motion change as its links spin.

Three things must be resolved in time: the turning of a link that carries others or turns about more
than one axis, the nutation that a rotor gives its mount, and the shaking of a rotor that is
unbalanced or not round. The spin of a balanced, round rotor is none of these, so it costs nothing.

With `W` the angular mobility of a mount, its inverse inertia, a rotor's angular momentum `l` makes
it obey `ω' = W (l × ω)`. So it nutates at the rate `√(l · adj(W) l)`.
"""

from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.articulated_inertia import ArticulatedInertia
from argusjax._dynamics.tree.composite import Composite, composites
from argusjax._dynamics.tree.kinematics import Frames, link_velocities
from argusjax._dynamics.tree.links import Links, Velocity
from argusjax._dynamics.tree.traversal import outward_pass
from argusjax._math.records import if_needed, masked, record, zeros_like
from argusjax._math.solve import TINY, square_root
from argusjax._math.spatial import Spatial
from argusjax._math.vector import Mat3, Sym3, Vec3

# A rotor's shaking is ignored if its speed times its unevenness is below this (rad/s).
_UNFELT = 0.01
# Shaking that is felt counts for at least this share of the rotor's speed, lest it be aliased.
_LEAST_SHARE = 0.25


@record
class SpinRates:
    """These are the highest in the world, in rad/s."""

    resolved: jax.Array  # A substep must be short against this.
    felt: jax.Array  # This is no less, and counts shaking that the momentum's balance makes up for.


@record
class _Mount:
    angular: Sym3  # This is an estimate of the angular mobility.
    linear: jax.Array  # This is an estimate of the pivot's greatest mobility.
    spin: jax.Array  # This is the square of the angular velocity.
    floats: jax.Array  # The link is a free root, or is welded to one.


def spin_rates(
    tree: Topology,
    links: Links,
    frames: Frames,
    inertias: ArticulatedInertia,
    rates: jax.Array,
    spin: Vec3,
) -> SpinRates:
    """`rates` are the joints' velocities, and `spin` is each link's angular velocity."""
    is_hinge, is_ball = tree.links_are("revolute"), tree.links_are("ball")
    is_weld, square = tree.links_are("fixed"), spin.dot(spin)
    hinges = Velocity(masked(is_hinge, rates), Spatial.full(jnp.zeros_like(rates)))
    momentum = frames.inertia @ link_velocities(tree, links, frames, hinges).angular
    whole = composites(tree, links, frames, Spatial(momentum, zeros_like(spin)), square)

    def visit(parent: _Mount, inputs: Any) -> tuple[_Mount, tuple[jax.Array, ...]]:
        link, frame, inertia, whole, rate, square, (is_hinge, is_ball, is_weld) = inputs
        above, axis = masked(link.inherits, parent), frame.axis.turn
        mobility = masked(link.jointed, inertia.mobility)
        linear = above.linear + frame.arm.dot(frame.arm) * above.angular.trace()
        angular = above.angular + Mat3.outer(axis, axis * mobility).upper()
        own = _Mount(
            angular, linear + mobility * (1 - axis.dot(axis)), square, above.floats & is_weld
        )

        def root() -> _Mount:
            lightest = inertia.root.linear.inverse_pivots
            lightest = jnp.maximum(jnp.maximum(lightest.x, lightest.y), lightest.z)
            return _Mount(inertia.root.angular.inverse(), lightest, square, link.free)

        own = if_needed(link.free, root, own)
        turning = jnp.where(link.free | is_ball, square, masked(~is_weld, above.spin))
        nutation = _nutation(own.angular, whole.momentum.angular)

        # An unbalanced rotor shakes its mount once a turn, and one that is not round twice.
        once, twice = _unevenness(whole, axis)
        moment = whole.moment.cross(axis).norm() * square_root(linear * angular.trace())
        once, twice = once * above.angular.trace() + moment, twice * above.angular.trace()
        speed = masked(is_hinge & link.jointed, jnp.abs(rate))

        def share(uneven: jax.Array) -> jax.Array:
            felt = jnp.clip(2 * square_root(uneven), _LEAST_SHARE, 1)
            return masked(uneven * speed > _UNFELT, felt)

        # A free mount's velocity follows from the momentum, so it needs no look within a turn.
        sampled = jnp.where(above.floats, jnp.minimum(4 * twice, 1), share(twice))
        shaking = (jnp.maximum(share(once), each) * speed for each in (sampled, share(twice)))
        return own, (masked(~link.lone, turning), nutation, *shaking)

    zero = links.zero
    nothing = _Mount(Sym3(*[zero] * 6), zero, zero, jnp.array(False))
    inputs = links, frames, inertias, whole, rates, square, (is_hinge, is_ball, is_weld)
    turning, nutation, sampled, shaking = (
        each.max() for each in outward_pass(tree, visit, nothing, inputs)
    )
    # No rigid body nutates more than twice as fast as it spins, whatever the estimate says.
    nutation = jnp.minimum(nutation, 4 * masked(~links.lone, square).max())
    resolved = jnp.maximum(square_root(jnp.maximum(turning, nutation)), sampled)
    return SpinRates(resolved, jnp.maximum(resolved, shaking))


def _nutation(mobility: Sym3, momentum: Vec3) -> jax.Array:
    """Return the square of the rate."""
    scale = mobility.trace() + TINY
    rows, scaled = (mobility * (1 / scale)).full(), momentum * scale
    adjugate = Mat3(rows.y.cross(rows.z), rows.z.cross(rows.x), rows.x.cross(rows.y))
    return scaled.dot(adjugate @ scaled)


def _unevenness(whole: Composite, axis: Vec3) -> tuple[jax.Array, jax.Array]:
    """Return the product of inertia with the axis, and the spread of the moments across it."""
    along = whole.inertia @ axis
    moment = along.dot(axis)
    product, mean = along - axis * moment, (whole.inertia.trace() - moment) * 0.5
    # Taking away a round rotor and the products leaves a matrix with the eigenvalues ±spread/2.
    known = Mat3.outer(axis, axis * (moment - mean) + product) + Mat3.outer(product, axis)
    rest = whole.inertia - known.upper() - Sym3(mean, mean, mean, 0, 0, 0)
    return product.norm(), square_root(2 * rest.square())
