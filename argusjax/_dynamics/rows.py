"""Impulse rows, in coordinates in which the tree's inertia is the identity.

The way up of the articulated-body recursion turns a unit impulse into a number at each joint above
it, and a wrench at its root. Scaled by the square root of the mobility there, these form a vector
`y`, and an impulse `λ` along one row changes the velocity along another by `yᵢ · yⱼ λ`. So the sum
`u = Σ y λ` is all that an iterative solver has to keep, and a row costs it two dot products.

Any link may be a root in some world, so the roots' part of `u` is a table that each world indexes
for itself. The first free base, if there is one, is kept beside the joints, which spares a robot
that indexing.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import NONE, Topology
from argusjax._dynamics.articulated import Factors
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.layout import pick
from argusjax._dynamics.links import Links
from argusjax._math.backend import if_needed, once
from argusjax._math.lists import add_at, dot, elements, take, total
from argusjax._math.records import masked, record
from argusjax._math.solve import square_root
from argusjax._math.spatial import Axis, FactoredInertia, Spatial
from argusjax._math.vector import Sym3, Vec3

PerRow = tuple[jax.Array, ...]


@record
class Motion:
    """`u`."""

    dense: jax.Array  # (coordinates, worlds)
    roots: jax.Array | None  # (links, worlds, 6), or None while no row is `indexed`


@record
class Rows:
    """`y` for a few rows that act between the same links, one link for each *side*."""

    dense: PerRow  # (coordinates, worlds)
    roots: PerRow  # (6 for each side, worlds)
    root_links: jax.Array  # (sides, worlds)
    indexed: jax.Array  # (): whether `roots` is anything but zero, in any world

    def velocities(self, motion: Motion) -> PerRow:
        dense = once(tuple(dot(row, motion.dense) for row in self.dense))
        if motion.roots is None:
            return dense
        worlds = self.root_links.shape[-1]
        flat = (self.root_links * worlds + jnp.arange(worlds, dtype=jnp.int32)) * 6
        index = (flat[:, None] + jnp.arange(6, dtype=jnp.int32)[:, None]).reshape(-1, worlds)
        roots = elements(motion.roots.ravel(), index.astype(jnp.uint32))
        return once(tuple(map(jnp.add, dense, (dot(row, roots) for row in self.roots))))

    def pushed(self, motion: Motion, impulses: PerRow) -> Motion:
        """The motion after further impulses."""

        def combined(rows: PerRow) -> Any:
            return once(sum(row * impulse for row, impulse in zip(rows, impulses, strict=True)))

        roots = motion.roots
        if roots is not None:
            change = combined(self.roots).reshape(len(self.root_links), 6, -1)
            roots = add_at(roots, self.root_links, change)
        return Motion(motion.dense + combined(self.dense), roots)

    def mobility(self, first: int, second: int) -> jax.Array:
        """The velocity along one row that a unit impulse along another gives."""
        dense, roots = self.dense, self.roots
        return once(dot(dense[first], dense[second]) + dot(roots[first], roots[second]))

    def mobilities(self) -> Sym3:
        return Sym3(*map(self.mobility, (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)))


@record
class _Step:
    """`(links with a joint, worlds)`: how each hands an impulse to its parent."""

    link: jax.Array
    jointed: jax.Array
    above: jax.Array  # the parent, or NONE for the world
    axis: Axis
    arm: Vec3
    scale: jax.Array
    recoil: Spatial  # U, scaled


@record
class Paths:
    """The factored tree, as rows need it."""

    steps: _Step
    roots: FactoredInertia
    free: jax.Array


def moving_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.links_are("revolute", "prismatic", "ball"))


def _jointed_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.of_links("joint") != NONE)


def _base(tree: Topology) -> int | None:
    """The first dynamic root that has children, or else the only link."""
    parents = set(tree.of_links("parent")) if len(tree.links) > 1 else {0}
    for index, link in enumerate(tree.links):
        if link.joint == NONE and index in parents and tree.bodies[link.body].motion == "dynamic":
            return index
    return None


def is_one_piece(tree: Topology) -> bool:
    """Whether no row is indexed for as long as all joints are alive."""
    roots = np.flatnonzero(tree.of_links("joint") == NONE)
    free = roots[tree.bodies_are("dynamic")[tree.of_links("body")[roots]]]
    return set(free) <= {_base(tree)}


def at_rest(tree: Topology, like: jax.Array) -> Motion:
    coordinates, worlds = len(moving_links(tree)) + 6 * (_base(tree) is not None), like.shape[-1]
    shapes = (coordinates, worlds), (len(tree.links), worlds, 6)
    return Motion(*(jnp.zeros(shape, like.dtype) for shape in shapes))


def paths(tree: Topology, links: Links, frames: Frames, factors: Factors) -> Paths:
    scale = once(square_root(factors.mobility))
    steps = _Step(
        link=jnp.arange(len(tree.links), dtype=jnp.int32),
        jointed=links.jointed,
        above=jnp.where(links.inherits, tree.of_links("parent")[:, None], NONE).astype(jnp.int32),
        axis=frames.axis,
        arm=frames.arm,
        scale=scale,
        recoil=factors.coupling * scale,
    )
    return Paths(pick(steps, _jointed_links(tree)), factors.root, links.free)


def link_rows(tree: Topology, paths: Paths, links: jax.Array, wrenches: Spatial) -> Rows:
    """From `(sides, worlds)` links, which may be NONE, and `(3, sides, worlds)` wrenches."""
    joints, roots, wrenches = _climb(tree, paths, links, wrenches, None)
    base, others, roots = _at_roots(tree, paths, roots, wrenches)
    base, (first, *rest) = once(total(base.transpose(2, 0, 1, 3))), others.transpose(2, 0, 1, 3)
    if rest:
        # Two sides with one root go into the first, so that the rows' dot products are right.
        same = roots[0] == roots[1]
        first, rest = once((first + masked(same, rest[0]), [masked(~same, rest[0])]))

    def per_row(*parts: jax.Array) -> PerRow:
        return once(tuple(jnp.concatenate([part[:, row] for part in parts]) for row in range(3)))

    indexed = (roots != NONE).any()
    return Rows(per_row(joints, base), per_row(first, *rest), jnp.maximum(roots, 0), indexed)


def joint_rows(tree: Topology, paths: Paths) -> Rows:
    """A row along each moving link's joint, stacked."""
    own = moving_links(tree).astype(np.int32)[:, None]
    links = jnp.broadcast_to(own, (len(own), paths.free.shape[1]))
    nothing = Spatial.full(jnp.zeros(links.shape, paths.steps.scale.dtype))
    joints, roots, wrenches = _climb(tree, paths, links, nothing, own)
    base, others, roots = _at_roots(tree, paths, roots, wrenches)
    dense, indexed = jnp.concatenate([joints, base]), (roots != NONE).any(axis=1)
    roots = jnp.maximum(roots, 0)[:, None]
    return Rows((dense.swapaxes(0, 1),), (others.swapaxes(0, 1),), roots, indexed)


def _climb(
    tree: Topology, paths: Paths, links: jax.Array, wrenches: Spatial, struck: np.ndarray | None
) -> tuple[jax.Array, jax.Array, Spatial]:
    """Carry wrenches, and a unit impulse along the `struck` joints, up to their roots."""

    def kept(along: jax.Array) -> jax.Array:
        """The sides of one row add up."""
        return total(along.swapaxes(0, 1)) if struck is None else along

    def visit(now: tuple[jax.Array, Spatial], step: _Step) -> tuple[Any, jax.Array]:
        at, wrench = now
        here = once((at == step.link) & step.jointed)
        along = step.axis.component(wrench)
        if struck is not None:
            along = along + (struck == step.link)
        along = once(jnp.where(here, along * step.scale, 0))
        left = wrench - step.recoil * along
        left, arm = Spatial(left.angular, once(left.linear)), once(masked(here, step.arm))
        return (jnp.where(here, step.above, at), left.force_from(arm)), kept(along)

    jointed = _jointed_links(tree)
    if not jointed.size:
        return kept(wrenches.linear.x)[None][:0], links, wrenches
    (roots, wrenches), along = lax.scan(visit, (links, wrenches), paths.steps, reverse=True)
    return pick(along, np.searchsorted(jointed, moving_links(tree))), roots, wrenches


def _at_roots(
    tree: Topology, paths: Paths, roots: jax.Array, wrenches: Spatial
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The six coordinates at the base and those at other free roots, and which those are."""
    base = _base(tree)
    nothing = jnp.zeros((6, *wrenches.linear.x.shape), wrenches.linear.x.dtype)
    at_base = nothing[:0]
    if base is not None:
        inertia = jax.tree.map(lambda part: part[base], paths.roots)
        at_base = masked((roots == base) & paths.free[base], inertia.whitened(wrenches))
        roots = jnp.where(roots == base, NONE, roots)
    index = jnp.maximum(roots, 0)
    free = (roots != NONE) & take(paths.free, index)

    def at_others() -> jax.Array:
        return masked(free, take(paths.roots, index).whitened(wrenches))

    return once(at_base), if_needed(free.any(), at_others, nothing), jnp.where(free, roots, NONE)
