"""The default contact budget.

It is an allowance for each shape that forces move. A box in a packed block has 26 neighbours, and
so 13 pairs of its own, of up to four points each. A robot's limbs cannot pack like that.
"""

import numpy as np
from numpy.typing import NDArray

from argusjax._data.topology import Topology
from argusjax._math.indexing import NONE

_LEAST = 32
# These are the points for a sphere or a capsule, and for any other shape.
_IN_A_HEAP, _ON_A_ROBOT, _ON_TERRAIN = (16, 64), (2, 6), (6, 8)
_FURTHER_HULL = 12  # The hulls of one body hide each other.
# A shape can lie across many pieces of scenery. Each adds this many points, up to a total.
_FOR_SCENERY, _MOST_FOR_SCENERY = 8, 256
_MOST_FOR_TRIGGERS = 32
# A mechanism with more bodies than this in series is a chain, which can fold up into a heap.
_LONGEST_LIMB = 16
# More free mechanisms than this can fall into a heap.
_MOST_ROBOTS = 2


def default_budget(tree: Topology) -> int:
    """Return how many contact points a world has room for, unless the scene says otherwise."""
    ends = np.array([tree.pairs.first, tree.pairs.second])
    kind, body = tree.of_shapes("kind"), tree.of_shapes("body")
    sensing = tree.of_shapes("trigger")[ends].any(axis=0)
    ends = ends[:, ~sensing]
    index, dynamic = np.arange(len(kind)), tree.bodies_are("dynamic")[body]
    solid, has_faces = np.isin(index, ends), 1 - np.isin(kind, ("capsule", "ellipsoid"))
    on_terrain = np.isin(index, ends[1, kind[ends[0]] == "heightfield"])

    each = np.where(_heaps(tree)[body], *np.array([_IN_A_HEAP, _ON_A_ROBOT])[:, has_faces])
    hulls = np.flatnonzero(solid & (kind == "hull"))
    further = hulls[1:][np.diff(body[hulls]) == 0]
    each[further] = np.minimum(each[further], _FURTHER_HULL)
    each += on_terrain * np.array(_ON_TERRAIN)[has_faces]
    points = each[solid & dynamic].sum()
    points += min(_FOR_SCENERY * np.sum(solid & ~dynamic & (kind != "plane")), _MOST_FOR_SCENERY)
    points += max(min(sensing.sum(), _MOST_FOR_TRIGGERS), len(np.unique(_sensed(tree, sensing))))
    return max(_LEAST, int(points))


def _sensed(tree: Topology, sensing: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Return the shapes that some trigger watches, which can all be in it at once."""
    first, second = tree.pairs.first[sensing], tree.pairs.second[sensing]
    return np.where(tree.of_shapes("trigger")[first], second, first)


def _heaps(tree: Topology) -> NDArray[np.bool_]:
    """Tell which bodies can lie in a heap: loose ones, chains, and many free mechanisms."""
    declared = np.append(tree.joint_docks == NONE, False)
    tops, depths = np.arange(len(tree.links)), np.zeros(len(tree.links), int)
    for index, link in enumerate(tree.links):
        if link.parent != NONE and declared[link.joint]:
            moves = tree.joints[link.joint].kind != "fixed" and link.body != NONE
            tops[index], depths[index] = tops[link.parent], depths[link.parent] + moves
    longest = np.zeros(len(tree.links), int)
    np.maximum.at(longest, tops, depths)
    dynamic = np.append(tree.bodies_are("dynamic"), False)[tree.of_links("body")]
    free = dynamic & ~declared[tree.of_links("joint")]
    is_crowd = np.sum(free & (longest > 0)) > _MOST_ROBOTS
    heaps = (free & ((longest == 0) | is_crowd)) | (longest > _LONGEST_LIMB)
    return np.append(heaps[tops], False)[tree.body_links]
