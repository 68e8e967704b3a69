"""Constraint Jacobians, in coordinates in which the tree's mass matrix is the identity.

The articulated-body algorithm factors the inverse mass matrix as `M⁻¹ = K Kᵀ` (Rodriguez, Jain and
Kreutz-Delgado 1991). Its inward pass turns a unit impulse along a constraint's row `J` into a
number at each joint above it and a wrench at its root, which are scaled to give `y = Kᵀ Jᵀ`. An
impulse `λ` along row j then changes the velocity along row i by `Jᵢ M⁻¹ Jⱼᵀ λ = yᵢ · yⱼ λ`. So the
sum `u = Σ y λ` is all that an iterative solver has to keep, and a row costs it two dot products.

Any link may become a root, so the roots' part of `u` is a table that is indexed at run time. A few
*bases* are kept beside the joints, which spares a robot and what it holds that indexing.
"""

from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.tree.articulated_inertia import ArticulatedInertia
from argusjax._dynamics.tree.kinematics import Frames
from argusjax._dynamics.tree.links import Links
from argusjax._math.indexing import NONE, rows, take
from argusjax._math.lists import add_at, dot
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.solve import square_root
from argusjax._math.spatial import Axis, FactoredInertia, Spatial
from argusjax._math.vector import Sym3, Vec3

PerRow = tuple[jax.Array, ...]
T = TypeVar("T")

# A scene with no more free roots than this has them all as bases.
_MOST_BASES = 3


@record
class ScaledVelocity:
    """`u`."""

    dense: jax.Array  # (coordinates,)
    roots: jax.Array | None  # (links, 6), or None while no Jacobian is `indexed`


@record
class Jacobian:
    """`y` for the few rows of one block. They act on the same links, one for each side."""

    dense: PerRow  # (coordinates,)
    roots: PerRow  # (6 for each side,)
    root_links: jax.Array  # (sides,)
    indexed: jax.Array  # This tells whether `roots` is anything but zero.

    def velocities(self, u: ScaledVelocity) -> PerRow:
        dense = tuple(dot(row, u.dense) for row in self.dense)
        if u.roots is None:
            return dense

        def with_roots() -> PerRow:
            roots = take(u.roots, self.root_links).ravel()
            return tuple(map(jnp.add, dense, (dot(row, roots) for row in self.roots)))

        return lax.cond(self.indexed, with_roots, lambda: dense)

    def applied(self, u: ScaledVelocity, impulses: PerRow) -> ScaledVelocity:
        """Return `u` after further impulses along these rows."""

        def combined(entries: PerRow) -> Any:
            return sum(row * impulse for row, impulse in zip(entries, impulses, strict=True))

        def with_roots() -> jax.Array:
            assert u.roots is not None
            return add_at(u.roots, self.root_links, combined(self.roots).reshape(-1, 6))

        roots = None if u.roots is None else lax.cond(self.indexed, with_roots, lambda: u.roots)
        return ScaledVelocity(u.dense + combined(self.dense), roots)

    def mobility(self, first: int, second: int) -> jax.Array:
        """Return one entry of `J M⁻¹ Jᵀ`, the inverse of the effective mass."""
        return dot(self.dense[first], self.dense[second]) + dot(
            self.roots[first], self.roots[second]
        )

    def mobilities(self) -> Sym3:
        def of(y: PerRow) -> Sym3:
            return Sym3(
                *(dot(y[i], y[j]) for i, j in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)))
            )

        dense = of(self.dense)
        return if_needed(self.indexed, lambda: dense + of(self.roots), dense)


@record
class Side:
    """The wrench of a unit impulse along each row of a block, on one link, which may be NONE."""

    link: jax.Array
    wrenches: list[Spatial]


@record
class _Transfer:
    """How a link with a joint passes an impulse to its parent."""

    link: jax.Array
    jointed: jax.Array
    parent: jax.Array  # This is NONE for the world.
    axis: Axis
    arm: Vec3
    scale: jax.Array  # This is the square root of the joint's mobility.
    coupling: Spatial  # This is `U`, times the scale.


@record
class MassFactor:
    """`K`, as the Jacobians need it."""

    transfers: _Transfer  # There is one for each link with a joint.
    roots: FactoredInertia
    free: jax.Array


def moving_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.links_are("revolute", "prismatic", "ball"))


def is_one_piece(tree: Topology) -> bool:
    """Tell whether the scene has one free root at most, for as long as all joints are alive."""
    return len(_free_roots(tree)) <= 1


def at_rest(tree: Topology, dtype: Any) -> ScaledVelocity:
    coordinates = len(moving_links(tree)) + 6 * len(_bases(tree))
    return ScaledVelocity(jnp.zeros(coordinates, dtype), jnp.zeros((len(tree.links), 6), dtype))


def mass_factor(
    tree: Topology, links: Links, frames: Frames, inertias: ArticulatedInertia
) -> MassFactor:
    scale = square_root(inertias.mobility)
    transfers = _Transfer(
        link=jnp.arange(len(tree.links), dtype=jnp.int32),
        jointed=links.jointed,
        parent=jnp.where(links.inherits, tree.of_links("parent"), NONE).astype(jnp.int32),
        axis=frames.axis,
        arm=frames.arm,
        scale=scale,
        coupling=inertias.coupling * scale,
    )
    return MassFactor(rows(transfers, _jointed_links(tree)), inertias.root, links.free)


def wrench_jacobian(tree: Topology, factor: MassFactor, sides: list[Side]) -> Jacobian:
    """Return the Jacobian of rows that put wrenches on one link, or on two."""
    jointed = _jointed_links(tree)
    if not jointed.size:
        return _with_roots(tree, factor, [a.linear.x[None][:0] for a in sides[0].wrenches], sides)

    def visit(side: Side, transfer: _Transfer) -> tuple[Side, list[jax.Array]]:
        # Only the links between the wrenches and their root have anything to do.
        here = (side.link == transfer.link) & transfer.jointed
        nothing = [jnp.zeros_like(transfer.scale)] * len(side.wrenches)
        return if_needed(here, lambda: _passed_up(transfer, side), (side, nothing))

    def climbed(side: Side) -> tuple[Side, list[jax.Array]]:
        return lax.scan(visit, side, factor.transfers, reverse=True)

    def with_first() -> tuple[Side, list[jax.Array]]:
        end, own = climbed(sides[0])
        return end, _added([own, along])

    end, along = climbed(sides[-1])
    ends = [end]
    if len(sides) > 1:
        # The first side is mostly the ground.
        first, along = if_needed(sides[0].link != NONE, with_first, (sides[0], along))
        ends = [first, end]
    return _with_roots(tree, factor, rows(along, _places(jointed, moving_links(tree))), ends)


def force_jacobian(
    tree: Topology, factor: MassFactor, links: Any, levers: Vec3, is_force: np.ndarray
) -> tuple[Jacobian, Sym3]:
    """Return blocks for a force or a torque along the world's axes, and their mobilities.

    `links` and the `levers` from their pivots are `(blocks, sides)`. A second side takes the
    opposite impulse.
    """

    def side(sign: int, link: jax.Array, lever: Vec3, is_force: jax.Array) -> Side:
        units = [Vec3(*(jnp.full_like(lever.x, sign * a) for a in row)) for row in np.eye(3)]
        wrenches = [
            Spatial(select(is_force, lever.cross(a), a), masked(is_force, a)) for a in units
        ]
        return Side(link, wrenches)

    def block(inputs: Any) -> tuple[Jacobian, Sym3]:
        own, lever, is_force = inputs
        ends = zip((1, -1), own, map(Vec3, *lever.parts()), strict=False)
        jacobian = wrench_jacobian(tree, factor, [side(*end, is_force) for end in ends])
        return jacobian, jacobian.mobilities()

    return lax.map(block, (jnp.asarray(links, jnp.int32), levers, is_force))


def joint_jacobian(tree: Topology, factor: MassFactor) -> Jacobian:
    """Return a block of one row along each moving link's joint."""
    own, jointed, route = moving_links(tree), _jointed_links(tree), _lineages(tree)
    # In a tree that branches, each row is better off climbing only its own ancestors.
    if 2 * len(route) > jointed.size:
        route = jointed[:, None]
    links = jnp.asarray(own, jnp.int32)

    def visit(side: Side, places: jax.Array) -> Any:
        transfer = take(factor.transfers, places)
        here = (side.link == transfer.link) & transfer.jointed
        return select(here, _passed_up(transfer, side, links == transfer.link), (side, [0]))

    # A row that has reached its root repeats its own joint, where it then has nothing to do.
    steps = np.searchsorted(jointed, np.where(route == NONE, own[: route.shape[1]], route))
    start = Side(links, [Spatial.full(jnp.zeros(len(own), factor.transfers.scale.dtype))])
    ends, along = lax.scan(visit, start, jnp.asarray(steps, jnp.int32), reverse=True)
    # A row has a coordinate at a joint if that joint is at some level of its route.
    level = np.broadcast_to(route, (len(route), len(own))) == own[:, None, None]
    places = np.where(level.any(1), level.argmax(1) * len(own) + np.arange(len(own)), NONE)
    stacked = _with_roots(tree, factor, [rows(along[0].ravel(), places)], [ends])
    return jax.tree.map(jnp.transpose, stacked)


def _jointed_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.of_links("joint") != NONE)


def _lineages(tree: Topology) -> np.ndarray:
    """Return a column for each moving link, of the links with a joint that lead down to it."""
    jointed = np.append(tree.of_links("joint") != NONE, False)
    parents, levels = np.append(tree.of_links("parent"), [NONE]), [moving_links(tree)]
    while jointed[above := parents[levels[-1]]].any():
        levels.append(np.where(jointed[above], above, NONE))
    return np.array(levels[::-1])


def _free_roots(tree: Topology) -> np.ndarray:
    roots = np.flatnonzero(tree.of_links("joint") == NONE)
    return roots[tree.bodies_are("dynamic")[tree.of_links("body")[roots]]]


def _bases(tree: Topology) -> list[int]:
    """Return all free roots if they are few, and else the first that has children."""
    roots = _free_roots(tree)
    if len(roots) > _MOST_BASES:
        roots = roots[np.isin(roots, tree.of_links("parent"))][:1]
    return list(roots.tolist())


def _places(ascending: np.ndarray, links: np.ndarray) -> np.ndarray:
    return np.where(links == NONE, NONE, np.searchsorted(ascending, links))


def _passed_up(transfer: _Transfer, side: Side, own: Any = 0) -> tuple[Side, list[jax.Array]]:
    """Carry the wrenches, and an impulse along the joint's `own` axis, up to the parent.

    This also gives each row's coordinate at the joint.
    """
    along = [(transfer.axis.component(wrench) + own) * transfer.scale for wrench in side.wrenches]
    pairs = zip(side.wrenches, along, strict=True)
    left = [
        (wrench - transfer.coupling * share).force_from(transfer.arm) for wrench, share in pairs
    ]
    return Side(transfer.parent, left), along


def _with_roots(
    tree: Topology, factor: MassFactor, joints: list[jax.Array], sides: list[Side]
) -> Jacobian:
    """Complete the rows, with six coordinates at each base and six at each other free root."""
    roots, dense = jnp.stack([side.link for side in sides]), tuple(joints)
    for base in _bases(tree):
        inertia = jax.tree.map(itemgetter(base), factor.roots)
        reached = [masked((s.link == base) & factor.free[base], s.wrenches) for s in sides]
        pairs = zip(dense, map(inertia.whitened, _added(reached)), strict=True)
        dense = tuple(map(jnp.concatenate, pairs))
        roots = jnp.where(roots == base, NONE, roots)
    free = rows(factor.free, roots)

    def at_other_roots() -> PerRow:
        parts = []
        for k, side in enumerate(sides):
            inertia = take(factor.roots, roots[k])
            parts.append(masked(free[k], list(map(inertia.whitened, side.wrenches))))
        if len(parts) > 1:
            # Two sides with one root go into the first, so that the rows' dot products are right.
            same = roots[0] == roots[1]
            parts = [_added([parts[0], masked(same, parts[1])]), masked(~same, parts[1])]
        return tuple(map(jnp.concatenate, zip(*parts, strict=True)))

    at_roots = if_needed(free.any(), at_other_roots)
    return Jacobian(dense, at_roots, masked(free, roots), free.any(axis=0))


def _added(sides: list[T]) -> T:
    return reduce(partial(jax.tree.map, jnp.add), sides)
