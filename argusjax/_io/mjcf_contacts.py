"""A compiled MuJoCo model's rules for which geoms collide."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from argusjax._io.mujoco_model import Names, contacts_enabled, is_disabled, is_welded
from argusjax._scene.declarations import FileContacts, FileGeom, FilePair
from argusjax._scene.shapes import Shape

_MIXING = "max", "geometric", "min"  # These are in the order of `mjtFricMix`.
_LEAST_FRICTION = 1e-5  # MuJoCo raises smaller coefficients to this.


def read_contacts(model: Any, names: Names, shapes: dict[int, Shape]) -> FileContacts:
    """Read the collision rules. `shapes` is keyed by geom, in the scene's order."""
    geoms = list(shapes)
    if not contacts_enabled(model):
        return FileContacts(geoms=[FileGeom(contype=0, conaffinity=0)] * len(geoms))
    shape_of = {geom: index for index, geom in enumerate(geoms)}
    ends = zip(model.pair_geom1, model.pair_geom2, strict=True)
    excluded = [divmod(int(signature) % 2**32, 2**16) for signature in model.exclude_signature]
    colliding = (model.geom_contype | model.geom_conaffinity) != 0
    bodies = sorted({int(model.geom_bodyid[geom]) for geom in geoms if colliding[geom]})
    return FileContacts(
        geoms=[
            FileGeom(
                contype=int(model.geom_contype[geom]),
                conaffinity=int(model.geom_conaffinity[geom]),
                priority=int(model.geom_priority[geom]),
                frictionless=bool(model.geom_condim[geom] == 1),
                # `gap` only widens the range in which MuJoCo reports contacts that give no force.
                margin=float(model.geom_margin[geom]),
                torsional=bool(model.geom_condim[geom] >= 4),
                rolling=bool(model.geom_condim[geom] == 6),
                mixing=_MIXING[getattr(model.opt, "fricmix", 0)],
            )
            for geom in geoms
        ],
        pairs=[
            _pair(model, pair, shape_of[one], shape_of[other])
            for pair, (one, other) in enumerate(ends)
            if one in shape_of and other in shape_of
        ],
        excluded=[
            (names.bodies[one], names.bodies[other])
            for one, other in excluded
            if one in bodies and other in bodies
        ],
        ties={
            (names.bodies[one], names.bodies[other]): tuple(sorted(joints))
            for one, other, joints in _filtered(model, names, bodies)
        },
    )


def _pair(model: Any, pair: int, first: int, second: int) -> FilePair:
    # A contact of n dimensions has the normal, and the first n - 1 coefficients.
    acting = np.arange(5) < model.pair_dim[pair] - 1
    along, across, torsional, *rolling = (
        np.maximum(model.pair_friction[pair], 0) * acting
    ).tolist()
    anisotropy = 1.0
    if along != across:
        along = max(along, _LEAST_FRICTION)
        anisotropy = max(across, _LEAST_FRICTION) / along
    margin = float(model.pair_margin[pair])
    return FilePair(first, second, along, margin, anisotropy, torsional, tuple(rolling))


def _filtered(model: Any, names: Names, bodies: list[int]) -> Iterator[tuple[int, int, set[str]]]:
    """Yield the body pairs that MuJoCo filters by their place in the tree, and the joints between.

    Bodies that only welds join are left out, since no scene lets those collide.
    """
    # Each body has the welds from it up to the first body that has a joint or is not dynamic.
    welds: list[set[str]] = []
    for body in range(model.nbody):
        parent = model.body_parentid[body]
        welds.append(welds[parent] | {names.welds[body]} if is_welded(model, body) else set())
    groups: dict[int, list[int]] = defaultdict(list)
    for body in bodies:
        groups[model.body_weldid[body]].append(body)

    still = [body for body in bodies if model.body_dofnum[model.body_weldid[body]] == 0]
    for one, other in product((body for body in still if welds[body]), still):
        if one != other:  # The first body is welded to a mocap body.
            yield one, other, welds[one] ^ welds[other]
    if is_disabled(model, "FILTERPARENT"):
        return
    for head, members in groups.items():
        parent = model.body_parentid[head]
        if model.body_weldid[parent] != 0:
            joint = names.joints[model.body_jntadr[head]]
            for one, other in product(members, groups.get(model.body_weldid[parent], ())):
                yield one, other, welds[one] | {joint} | (welds[parent] ^ welds[other])
