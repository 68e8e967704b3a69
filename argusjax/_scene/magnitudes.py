"""Refusing masses, inertias and sizes that the step could not compute with."""

import numpy as np
from numpy.typing import NDArray

from argusjax._data import ranges
from argusjax._scene.declarations import Declarations


def check_magnitudes(scene: Declarations) -> None:
    for name, body in scene.bodies.items():
        low, high = ranges.SIZES
        high = ranges.LARGEST_DYNAMIC if body.motion == "dynamic" else high
        for shape in (shape for shape in body.shapes if shape._kind != "plane"):
            sizes = 2 * np.max([piece._size() for piece in shape._pieces()], axis=0)
            # A capsule may have no length, and a heightfield no height.
            needed = sizes[:2] if shape._kind in ("capsule", "heightfield") else sizes
            if needed.min() < low or sizes.max() > high:
                size = needed.min() if needed.min() < low else sizes.max()
                raise ValueError(
                    f"body {name!r} has a {type(shape).__name__} that is {size:g} m across, which "
                    f"the precision cannot hold; give sizes of {low:g} to {high:g} m"
                )
    bodies = scene.bodies.values()
    masses = np.array([[body.mass for body in bodies]], float)
    check_masses(scene, masses, np.array([[np.trace(body.inertia) for body in bodies]], float))


def check_masses(
    scene: Declarations, masses: NDArray[np.floating], inertias: NDArray[np.floating]
) -> None:
    """Check `(worlds, bodies)` masses, and sums of the three moments of inertia.

    A part may be as light as it likes while it is jointed to one that is heavy enough.
    """
    names, assembly = list(scene.bodies), _assemblies(scene)
    dynamic = np.array([body.motion == "dynamic" for body in scene.bodies.values()], bool)
    for quantity, unit, values, (low, high) in (
        ("mass", "kg", masses, ranges.MASSES),
        ("inertia", "kg·m²", inertias, ranges.INERTIAS),
    ):
        values = np.asarray(values[:, : len(names)], float).T
        heaviest = np.zeros_like(values)
        np.fmax.at(heaviest, assembly, values)
        least, most = ranges.REPRESENTABLE
        bad = ~(values <= most) | ((values != 0) & (values < least))
        # Files have frames without any mass. Those that can move are jointed to something.
        light = (heaviest[assembly] < low) & (values != 0)
        bad |= dynamic[:, None] & ((values > high) | light)
        for body, world in np.argwhere(bad)[:1]:
            raise ValueError(
                f"body {names[body]!r} has the {quantity} {values[body, world]:g} {unit}, which "
                f"the precision cannot hold; give it {low:g} to {high:g} {unit}"
            )


def _assemblies(scene: Declarations) -> NDArray[np.int_]:
    """Label the bodies, with one label for the dynamic ones that joints lead between."""
    index = {name: k for k, (name, b) in enumerate(scene.bodies.items()) if b.motion == "dynamic"}
    labels = np.arange(len(scene.bodies))
    for joint in scene.joints.values():
        if joint.body in index and joint.connected_to in index:
            labels[labels == labels[index[joint.body]]] = labels[index[joint.connected_to]]
    return labels
