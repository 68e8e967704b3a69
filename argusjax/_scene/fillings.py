"""Which bodies have the mass properties of their shapes, and so follow a change of their sizes."""

import numpy as np

from argusjax._data.geometry import Fillings
from argusjax._scene.declarations import Declarations
from argusjax._scene.first_state import table
from argusjax._scene.shapes import DENSITY, solid

# A file's numbers are taken for those of its shapes if they agree this well.
_TOLERANCE = 1e-3


def fillings(scene: Declarations) -> Fillings:
    follows, by_density, meshes = [], [], []
    for body in scene.bodies.values():
        volume, center, inertia = solid(body.shapes if body.motion == "dynamic" else ())
        own, size = body.inertia * volume, np.trace(inertia) * body.mass
        agrees = np.abs(own - inertia * body.mass).max() < _TOLERANCE * size
        offset = np.sum((center - body.center_of_mass) ** 2) * volume * body.mass
        follows.append(agrees and offset < _TOLERANCE**2 * size)
        by_density.append(abs(body.mass - DENSITY * volume) < 1e-6 * body.mass)
        volume, center, inertia = solid(
            [s for s in body.shapes if s._kind == "hull" and follows[-1]]
        )
        inertia = inertia + volume * (center @ center * np.eye(3) - np.outer(center, center))
        meshes.append((volume, center * volume, inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]))
    parts = (table((own[k] for own in meshes), *shape) for k, shape in enumerate(((), (3,), (6,))))
    return Fillings(table(follows, dtype=bool), table(by_density, dtype=bool), *parts)
