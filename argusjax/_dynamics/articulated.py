"""The articulated-body recursion: the tree's exact response to impulses, in linear time.

Going up, each link gathers the inertia `I` and impulse `P` of what hangs on it. Along its axis
`S`, with `U = I S` and `D = Sᵀ U`, a change `x` of joint velocity needs the impulse

    D x = Sᵀ P - Uᵀ (the parent's change of velocity) + (the joint's own impulse).

The joint's own impulse is linear in `x` (see `drives`), so `x` can be eliminated, and what is left
of `I` and `P` goes to the parent. A free root solves all six of its equations. Going down, each
parent's change of velocity gives its children's.
"""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from argusjax._data.topology import Topology
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._dynamics.sweep import sweep_down, sweep_up
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.solve import TINY
from argusjax._math.spatial import FactoredInertia, Inertia, Spatial
from argusjax._math.vector import Sym3


@record
class Row:
    """A joint's own part: it gives the impulse `impulse - inertia x`, or else holds `x`."""

    sliding: jax.Array  # one, or zero for a joint that is held
    inertia: jax.Array
    impulse: jax.Array
    held: jax.Array  # zero for a joint that slides


@record
class Factors:
    coupling: Spatial  # U
    inertia: jax.Array  # D
    mobility: jax.Array  # dx / d(impulse): zero for a joint that is held
    root: FactoredInertia


@record
class Gathered:
    """The result of the way up."""

    along: jax.Array  # Sᵀ P
    change: jax.Array  # x, were the parent's velocity not to change
    root: Spatial  # a free root's change of velocity; zero for other links
    pull: jax.Array  # the impulse passed to the parent, dotted with the arm: its tension


@record
class Response:
    joint: jax.Array  # x
    link: Spatial  # the change of each link's spin and of its pivot's velocity
    outside: jax.Array  # the impulse along each joint from all but the joint itself


def factor(
    tree: Topology, links: Links, frames: Frames, impulses: Spatial, rows: Row
) -> tuple[Factors, Gathered]:
    """The way up, for inertias and impulses together."""

    def visit(below: tuple[Inertia, Spatial], inputs: Any) -> tuple[tuple[Inertia, Spatial], Any]:
        link, frame, own, row = inputs
        inertia = below[0].with_body(link.mass, frame.moment, frame.inertia)
        impulse = below[1] + own
        coupling = inertia.momentum(frame.axis)
        felt = frame.axis.component(coupling)
        along = frame.axis.component(impulse)
        mobility = row.sliding / (jnp.maximum(felt, TINY) + row.inertia)
        change = (along + row.impulse) * mobility + row.held

        factored, root = if_needed(link.free.any(), lambda: _solved_root(below, link, frame, own))
        left = inertia.minus_outer(coupling, coupling * mobility)
        left, passed = masked(link.inherits, (left, impulse - coupling * change))
        left, pull = replace(left, linear=left.linear), passed.linear
        return (left.shifted_from(frame.arm), replace(passed, linear=pull).force_from(frame.arm)), (
            Factors(coupling, felt, mobility, factored),
            Gathered(along, change, root, pull.dot(frame.arm)),
        )

    zero = jnp.zeros_like(links.mass[0])
    inputs = links, frames, impulses, rows
    return sweep_up(tree, visit, (Inertia.zero(zero), Spatial.full(zero)), inputs)


def _solved_root(
    below: tuple[Inertia, Spatial], link: Links, frame: Frames, own: Spatial
) -> tuple[FactoredInertia, Spatial]:
    # Other worlds get a unit mass on top, which keeps their unused result finite.
    spare = jnp.where(link.free, 0, jnp.ones_like(link.mass))
    angular = frame.inertia + Sym3(spare, spare, spare, 0.0, 0.0, 0.0)
    factored = below[0].with_body(link.mass + spare, frame.moment, angular).factored()
    return factored, masked(link.free, factored.solve(below[1] + own))


def gather_impulses(
    tree: Topology, links: Links, frames: Frames, factors: Factors, impulses: Spatial
) -> Gathered:
    """The way up for further impulses, through factors that are already known."""

    def visit(below: Spatial, row: Any) -> tuple[Spatial, Gathered]:
        link, frame, factor, impulse = row
        impulse = below + impulse
        along = frame.axis.component(impulse)
        change = along * factor.mobility
        root = masked(link.free, factor.root.solve(impulse))
        passed = masked(link.inherits, impulse - factor.coupling * change)
        return passed.force_from(frame.arm), Gathered(
            along, change, root, passed.linear.dot(frame.arm)
        )

    zero = Spatial.full(jnp.zeros_like(links.mass[0]))
    return sweep_up(tree, visit, zero, (links, frames, factors, impulses))


def spread(
    tree: Topology, links: Links, frames: Frames, factors: Factors, gathered: Gathered
) -> Response:
    """The way down."""

    def visit(parent: Spatial, row: Any) -> tuple[Spatial, Response]:
        inherits, frame, factor, own = row
        carried = select(inherits, parent.motion_at(frame.arm), own.root)
        drag = factor.coupling.dot(carried)
        change = own.change - factor.mobility * drag
        twist = frame.axis.added(carried, change)
        return twist, Response(change, twist, own.along - drag)

    zero = Spatial.full(jnp.zeros_like(links.mass[0]))
    return sweep_down(tree, visit, zero, (links.inherits, frames, factors, gathered))
