"""Choosing the pairs of shapes that may touch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from argusjax._data.geometry import KINDS, Pairs, family_kinds
from argusjax._data.topology import Topology
from argusjax._errors import UnknownName
from argusjax._scene.collision_filters import CollisionFilter, find_collision_filters
from argusjax._scene.declarations import Declarations, FilePair
from argusjax._scene.pair_friction import pair_friction

MAX_PAIRS = 1_000_000

Indices = NDArray[np.int_]

_NOTHING: np.ndarray = np.zeros(0, np.int32)
NO_PAIRS = Pairs(*[_NOTHING] * len(fields(Pairs)))


def find_pairs(scene: Declarations, tree: Topology) -> tuple[Pairs, tuple[CollisionFilter, ...]]:
    """Return the pairs and their filters. `tree` already has the bodies, joints and shapes."""
    if not tree.shapes:
        return NO_PAIRS, ()
    shapes = _Shapes(scene, tree)
    listed = _listed(scene, shapes)
    ends = np.hstack([np.array(list(listed), int).reshape(-1, 2).T, *shapes.rows()])
    # A pair that the file lists replaces the one that the filters let through.
    kept = np.unique(ends[0] * len(tree.shapes) + ends[1], return_index=True)[1]
    ends, is_listed = ends[:, kept], kept < len(listed)
    ends = np.where(shapes.kind[ends[0]] > shapes.kind[ends[1]], ends[::-1], ends)
    first, second = ends[0], ends[1]

    given = list(listed.values())
    mixed = pair_friction(
        scene, ends, {k: given[kept[k]] for k in np.flatnonzero(is_listed).tolist()}
    )
    filter_index, filters = find_collision_filters(scene, tree, first, second, is_listed)

    both_dynamic = shapes.dynamic[first] & shapes.dynamic[second]
    order = np.lexsort((both_dynamic, *family_kinds(tree.of_shapes("kind")[ends])[::-1]))
    pairs = Pairs(
        first=first[order].astype(np.int32),
        second=second[order].astype(np.int32),
        filter=filter_index[order].astype(np.int32),
        **{name: values[order] for name, values in mixed.items()},
    )
    return pairs, filters


class _Shapes:
    """What the filters need to know of every shape, as arrays."""

    def __init__(self, scene: Declarations, tree: Topology) -> None:
        self.body = tree.of_shapes("body")
        self.kind = np.array([KINDS.index(shape.kind) for shape in tree.shapes])
        self.dynamic = tree.bodies_are("dynamic")[self.body]
        self.excluded = _by_body(tree, scene.excluded)
        self._anchored = tree.bodies_are("anchored")[self.body]
        self._trigger = tree.of_shapes("trigger")
        self._terrain = self.kind <= KINDS.index("heightfield")
        self._file_excluded = _by_body(tree, scene.file.excluded)
        family = np.arange(len(tree.bodies))
        for names in scene.file.apart:
            members = list(map(tree.body_index, names))
            family[members] = family[members[:1]]
        self._family = family[self.body]
        self._layer, self._filter, self._accepts = _layers(scene)
        geoms = scene.geoms()
        self._types = np.array([geom.contype for geom in geoms])
        self._affinities = np.array([geom.conaffinity for geom in geoms])
        collides = np.array([body.collide for body in scene.bodies.values()])[self.body]
        self._colliding = np.flatnonzero(collides & ((self._types | self._affinities) != 0))

    def can_meet(self, one: int, others: Indices) -> NDArray[np.bool_]:
        """Whether a contact between the two could mean anything, whatever the filters say."""
        trigger = self._trigger[one] | self._trigger[others]
        moves = self.dynamic[one] | self.dynamic[others]
        moves |= trigger & ~(self._anchored[one] & self._anchored[others])
        alike = self._trigger[one] & self._trigger[others]
        alike |= self._terrain[one] & self._terrain[others]
        return np.asarray(moves & ~alike & (self.body[one] != self.body[others]))

    def rows(self) -> Iterator[Indices]:
        """For each shape, `(2, n)`: its pairs, with the lower index first."""
        # Every pair has a dynamic shape or a trigger, so scenery is never tested against scenery.
        leads = self.dynamic | self._trigger
        count = 0
        for one in self._colliding[leads[self._colliding]]:
            others = self._colliding[(self._colliding > one) | ~leads[self._colliding]]
            others = others[self._passes(one, others)]
            others = others[self.can_meet(one, others)]
            count += len(others)
            if count > MAX_PAIRS:
                raise ValueError(
                    f"the scene's {len(self.body):,} shapes make more than {MAX_PAIRS:,} pairs "
                    "that may touch; keep shapes apart with layer= and collides_with=, give bodies "
                    "collide=False, or spread the bodies over more worlds"
                )
            yield np.array([np.minimum(one, others), np.maximum(one, others)])

    def _passes(self, one: int, others: Indices) -> NDArray[np.bool_]:
        bits = self._types[one] & self._affinities[others]
        bits |= self._affinities[one] & self._types[others]
        passes = (bits != 0) & self._accepts[self._filter[one], self._layer[others]]
        passes &= self._accepts[self._filter[others], self._layer[one]]
        passes &= self._family[one] != self._family[others]
        if excluded := self.excluded[self.body[one]] + self._file_excluded[self.body[one]]:
            passes &= ~np.isin(self.body[others], excluded)
        return np.asarray(passes)


def _by_body(tree: Topology, couples: list[tuple[str, str]]) -> dict[int, list[int]]:
    partners = defaultdict(list)
    for couple in couples:
        one, other = map(tree.body_index, couple)
        partners[one].append(other)
        partners[other].append(one)
    return partners


def _layers(scene: Declarations) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """Return each shape's layer and filter, and the `(filters, layers)` table of acceptance."""
    layers: dict[str, int] = {}
    filters: dict[object, int] = {}
    owned = [(name, shape) for name, body in scene.bodies.items() for shape in body.pieces()]
    layer = [layers.setdefault(shape.layer, len(layers)) for _, shape in owned]
    chosen = [filters.setdefault(shape.collides_with, len(filters)) for _, shape in owned]
    accepts = np.zeros((len(filters), len(layers)), bool)
    for row, (body, shape) in dict(zip(chosen, owned, strict=True)).items():
        for name in layers if shape.collides_with is None else shape.collides_with:
            if name not in layers:
                context = f"collides_with of a {type(shape).__name__} of body {body!r}"
                raise UnknownName("layer", name, layers, context=context)
            accepts[row, layers[name]] = True
    return np.array(layer), np.array(chosen), accepts


def _listed(scene: Declarations, shapes: _Shapes) -> dict[tuple[int, int], FilePair]:
    """The pairs that a model file lists, by their shapes."""
    listed = {}
    for pair in scene.file.pairs:
        low, high = sorted((pair.first, pair.second))
        excluded = shapes.body[high] in shapes.excluded[shapes.body[low]]
        if shapes.can_meet(low, np.array([high]))[0] and not excluded:
            listed[low, high] = pair
    return listed
