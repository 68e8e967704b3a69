"""Each pair's friction and margin, mixed from those of its two shapes.

A pair with a model file's geom follows MuJoCo: the geom of higher priority decides, and at equal
priority the larger `condim` counts and the coefficients mix by the file's `fricmix`.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from argusjax._data import geometry
from argusjax._scene.declarations import Declarations, FilePair

Indices = NDArray[np.int_]


def pair_friction(
    scene: Declarations, ends: Indices, listed: Mapping[int, FilePair]
) -> dict[str, np.ndarray]:
    """Return fields of `Pairs` for `(2, pairs)` shapes. `listed` has a file's pairs, by place."""
    geoms, shapes = scene.geoms(), scene.shapes()

    def of(records: list, field: str) -> np.ndarray:
        return np.array([getattr(record, field) for record in records])[ends]

    added, mixing, priority = (of(geoms, field) for field in ("added", "mixing", "priority"))
    counts = priority >= priority[::-1]
    slides = (of(geoms, "frictionless") | ~counts).all(axis=0)
    cases = {
        geometry.GIVEN: slides,
        geometry.FIRST: ~counts[1],
        geometry.SECOND: ~counts[0],
        geometry.SMALLER: (mixing == "min").any(axis=0),
        geometry.GEOMETRIC_MEAN: (mixing == "geometric").any(axis=0) | added.all(axis=0),
    }
    rule = np.select(list(cases.values()), list(cases), geometry.LARGER)

    def turning(kind: str) -> np.ndarray:
        own = of(shapes, f"{kind}_friction")
        acts = (of(geoms, kind) | added) & counts
        mixed = np.select(
            [rule == each for each in list(cases)[1:]],
            [own[0], own[1], own.min(axis=0), np.sqrt(own.prod(axis=0))],
            own.max(axis=0),
        )
        # Most added shapes have none, so any rule but the larger would cancel the other shape's.
        return np.where(added.any(axis=0), (own * acts).max(axis=0), mixed * acts.any(axis=0))

    fields: dict[str, np.ndarray] = {
        "rule": rule.astype(np.int32),
        "friction": np.zeros(len(rule)),
        "anisotropy": np.ones(len(rule)),
        "torsional": turning("torsional"),
        "rolling": np.stack([turning("rolling")] * 2, axis=1),
        "margin": of(geoms, "margin").sum(axis=0),
    }
    for place, pair in listed.items():
        for name, values in fields.items():
            values[place] = geometry.GIVEN if name == "rule" else getattr(pair, name)
    return fields
