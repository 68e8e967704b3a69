"""Impulse rows, in coordinates in which the tree's inertia is the identity.

The way up of the articulated-body recursion turns a unit impulse into a number at each joint above
it, and a wrench at its root. Scaled by the square root of the mobility there, these form a vector
`y`, and an impulse `λ` along one row changes the velocity along another by `yᵢ · yⱼ λ`. So the sum
`u = Σ y λ` is all that an iterative solver has to keep, and a row costs it two dot products.

Any link may be a root in some world, so the roots' part of `u` is a table that each world indexes
for itself. The first free base, if there is one, is kept beside the joints, which spares a robot
that indexing.
"""

from functools import partial, reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from argusjax._data.topology import Topology
from argusjax._dynamics.articulated import Factors
from argusjax._dynamics.kinematics import Frames
from argusjax._dynamics.links import Links
from argusjax._math.indexing import NONE, pick, rows
from argusjax._math.lists import add_at, dot, elements, take
from argusjax._math.records import if_needed, masked, record, select
from argusjax._math.solve import square_root
from argusjax._math.spatial import Axis, FactoredInertia, Spatial
from argusjax._math.vector import Sym3, Vec3

PerRow = tuple[jax.Array, ...]
T = TypeVar("T")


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
        dense = tuple(dot(row, motion.dense) for row in self.dense)
        if motion.roots is None:
            return dense
        worlds = self.root_links.shape[-1]
        flat = (self.root_links * worlds + jnp.arange(worlds, dtype=jnp.int32)) * 6
        index = (flat[:, None] + jnp.arange(6, dtype=jnp.int32)[:, None]).reshape(-1, worlds)
        roots = elements(motion.roots.ravel(), index.astype(jnp.uint32))
        return tuple(map(jnp.add, dense, (dot(row, roots) for row in self.roots)))

    def pushed(self, motion: Motion, impulses: PerRow) -> Motion:
        """The motion after further impulses."""

        def combined(rows: PerRow) -> Any:
            return sum(row * impulse for row, impulse in zip(rows, impulses, strict=True))

        roots = motion.roots
        if roots is not None:
            change = combined(self.roots).reshape(len(self.root_links), 6, -1)
            roots = add_at(roots, self.root_links, change)
        return Motion(motion.dense + combined(self.dense), roots)

    def mobility(self, first: int, second: int) -> jax.Array:
        """The velocity along one row that a unit impulse along another gives."""
        dense, roots = self.dense, self.roots
        return dot(dense[first], dense[second]) + dot(roots[first], roots[second])

    def mobilities(self) -> Sym3:
        return Sym3(*map(self.mobility, (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)))


@record
class _Step:
    """How a link with a joint hands an impulse to its parent."""

    link: jax.Array
    jointed: jax.Array
    above: jax.Array  # the parent, or NONE for the world
    axis: Axis
    arm: Vec3
    scale: jax.Array
    recoil: Spatial  # U, scaled


@record
class Side:
    """What a few rows do to one link, which may be NONE."""

    link: jax.Array
    wrenches: list[Spatial]  # one for each row


@record
class Paths:
    """The factored tree, as rows need it."""

    steps: _Step  # of the links with a joint
    roots: FactoredInertia
    free: jax.Array


def moving_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.links_are("revolute", "prismatic", "ball"))


def _jointed_links(tree: Topology) -> np.ndarray:
    return np.flatnonzero(tree.of_links("joint") != NONE)


def _lineages(tree: Topology) -> np.ndarray:
    """In a column for each moving link, the links with a joint that lead down to it."""
    jointed = np.append(tree.of_links("joint") != NONE, False)
    parents, levels = np.append(tree.of_links("parent"), NONE), [moving_links(tree)]
    while jointed[above := parents[levels[-1]]].any():
        levels.append(np.where(jointed[above], above, NONE))
    return np.array(levels[::-1])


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
    scale = square_root(factors.mobility)
    steps = _Step(
        link=jnp.arange(len(tree.links), dtype=jnp.int32)[:, None],
        jointed=links.jointed,
        above=jnp.where(links.inherits, tree.of_links("parent")[:, None], NONE).astype(jnp.int32),
        axis=frames.axis,
        arm=frames.arm,
        scale=scale,
        recoil=factors.coupling * scale,
    )
    return Paths(pick(steps, _jointed_links(tree)), factors.root, links.free)


def link_rows(tree: Topology, paths: Paths, sides: list[Side]) -> Rows:
    """For wrenches on one link in each world, or on two."""
    jointed = _jointed_links(tree)
    if not jointed.size:
        return _at_roots(tree, paths, [a.linear.x[None][:0] for a in sides[0].wrenches], sides)

    def climb(side: Side) -> tuple[Side, list[jax.Array]]:
        def visit(side: Side, step: _Step) -> tuple[Side, list[jax.Array]]:
            # Only the links between the wrenches and their root have anything to do.
            here, idle = (side.link == step.link) & step.jointed, [jnp.zeros_like(step.scale)]
            return if_needed(
                here.any(), lambda: _lifted(step, side), (side, idle * len(side.wrenches))
            )

        return lax.scan(visit, side, paths.steps, reverse=True)

    ends, coordinates = zip(*map(climb, sides), strict=True)
    places = _places(jointed, moving_links(tree))
    return _at_roots(tree, paths, pick(_added(list(coordinates)), places), list(ends))


def joint_rows(tree: Topology, paths: Paths) -> Rows:
    """A row along each moving link's joint, stacked."""
    own, jointed, route = moving_links(tree), _jointed_links(tree), _lineages(tree)
    # In a tree that branches, each row is better off climbing its own way.
    if 2 * len(route) > jointed.size:
        route, steps = jointed[:, None], paths.steps
    else:
        steps = pick(paths.steps, _places(jointed, route.ravel()))
    steps = jax.tree.map(lambda a: a.reshape(len(route), -1, a.shape[-1]), steps)
    links = jnp.broadcast_to(own.astype(np.int32)[:, None], (len(own), paths.free.shape[1]))
    start = Side(links, [Spatial.full(jnp.zeros(links.shape, steps.scale.dtype))])

    def visit(side: Side, step: _Step) -> Any:
        here = (side.link == step.link) & step.jointed
        return select(here, _lifted(step, side, links == step.link), (side, [0]))

    side, coordinates = lax.scan(visit, start, steps, reverse=True)
    along = coordinates[0]

    level = np.broadcast_to(route, (len(route), len(own))) == own[:, None, None]
    places = np.where(level.any(1), level.argmax(1) * len(own) + np.arange(len(own)), NONE)
    joints = rows(along.reshape(-1, along.shape[-1]), places.ravel())
    found = _at_roots(tree, paths, [joints.reshape(len(own), *links.shape)], [side])
    arrays = found.dense, found.roots, found.root_links
    dense, roots, root_links = jax.tree.map(lambda array: array.swapaxes(0, 1), arrays)
    return Rows(dense, roots, root_links, found.indexed)


def _places(table: np.ndarray, links: np.ndarray) -> np.ndarray:
    places = {link: place for place, link in enumerate(table.ravel())} | {NONE: NONE}
    return np.array([places[link] for link in links], int)


def _lifted(step: _Step, side: Side, struck: Any = 0) -> tuple[Side, list[jax.Array]]:
    """Carry wrenches, and a unit impulse along a joint that is `struck`, up to the parent.

    This also gives each row's coordinate at the joint.
    """
    along = [(step.axis.component(wrench) + struck) * step.scale for wrench in side.wrenches]
    pairs = zip(side.wrenches, along, strict=True)
    left = [(wrench - step.recoil * share).force_from(step.arm) for wrench, share in pairs]
    return Side(step.above, left), along


def _at_roots(tree: Topology, paths: Paths, joints: list[jax.Array], sides: list[Side]) -> Rows:
    """The whole rows, with six coordinates at the base and six at each other free root."""
    roots, dense = jnp.stack([side.link for side in sides]), tuple(joints)
    if (base := _base(tree)) is not None:
        inertia = jax.tree.map(lambda part: part[base], paths.roots)
        reached = [masked((s.link == base) & paths.free[base], s.wrenches) for s in sides]
        pairs = zip(joints, map(inertia.whitened, _added(reached)), strict=True)
        dense = tuple(map(jnp.concatenate, pairs))
        roots = jnp.where(roots == base, NONE, roots)
    index = jnp.maximum(roots, 0)
    free = (roots != NONE) & take(paths.free, index)

    def at_others() -> PerRow:
        parts = []
        for k, side in enumerate(sides):
            inertia = take(paths.roots, index[k])
            parts.append(masked(free[k], list(map(inertia.whitened, side.wrenches))))
        if len(parts) > 1:
            # Two sides with one root go into the first, so that the rows' dot products are right.
            same = roots[0] == roots[1]
            parts = [_added([parts[0], masked(same, parts[1])]), masked(~same, parts[1])]
        return tuple(map(jnp.concatenate, zip(*parts, strict=True)))

    indexed = free.any(axis=(0, -1))
    return Rows(dense, if_needed(indexed.any(), at_others), masked(free, index), indexed)


def _added(sides: list[T]) -> T:
    return reduce(partial(jax.tree.map, jnp.add), sides)
