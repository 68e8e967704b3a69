"""The mass of a URDF file's links, mended where it could not be simulated."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from argusjax._io.urdf_tree import Tree, frame
from argusjax._scene import checks
from argusjax._scene.checks import Array
from argusjax._scene.parts import mass_properties
from argusjax._scene.shapes import Shape

# A massless moving part gets this share of the robot's mass and inertia. A much smaller share would
# be lost in the float32 rounding of its neighbours' inertia.
_TOKEN = 1e-5
_LEAST_REACH = 0.1  # m


class Mass(NamedTuple):
    mass: float
    center_of_mass: Array
    inertia: Array


class Masses:
    """`of` has each link's mass. `remarks` maps each repair to the links that needed it."""

    def __init__(self, tree: Tree, shapes: dict[str, tuple[Shape, ...]], fixed_base: bool) -> None:
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.of = {name: self._given(link) for name, link in tree.links.items()}
        self._tree = tree
        parts = tree.grouped(tree.head)
        self.anchored = fixed_base or tree.root == "world"
        if self.anchored:
            del parts[tree.root]
        for links in parts.values():
            if not self._total(links):
                self._fill([k for k in links if shapes[k] and not tree.links[k].inertial], shapes)
        # A massless root is a frame for floating links or, in PyBullet's files, fixed scenery.
        if parts.get(tree.root) == tree.grouped(tree.base)[tree.root]:
            self.anchored = not self._total(parts[tree.root])
            if self.anchored:
                del parts[tree.root]

        moving = [link for links in parts.values() for link in links]
        reach = np.linalg.norm(np.ptp(self._centers(tree.order), axis=0))
        token = _TOKEN * (self._total(moving) or 1.0)
        for head, links in parts.items():
            self._mend(head, links, token, token * max(float(reach), _LEAST_REACH) ** 2)

    def _given(self, link: Any) -> Mass:
        if (inertial := link.inertial) is None:
            return Mass(0.0, np.zeros(3), np.zeros((3, 3)))
        mass = checks.not_negative(f"link {link.name!r}: mass", inertial.mass)
        origin = frame(inertial.origin)
        inertia = np.zeros((3, 3)) if inertial.inertia is None or not mass else inertial.inertia
        # Mass has a second moment along each axis, and an inertia is possible if none is negative.
        spread, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
        if spread[0] < -1e-3 * spread[2]:
            self.remarks["impossible inertia, raised until possible"].append(link.name)
        spread, axes = np.maximum(spread, 0), origin[:3, :3] @ axes
        return Mass(mass, origin[:3, 3], axes * (spread.sum() - spread) @ axes.T)

    def _total(self, links: list[str]) -> float:
        return sum(self.of[link].mass for link in links)

    def _centers(self, links: list[str]) -> Array:
        return np.array([self._tree.frames[k][:3] @ (*self.of[k].center_of_mass, 1) for k in links])

    def _fill(self, links: list[str], shapes: dict[str, tuple[Shape, ...]]) -> None:
        for link in links:
            self.of[link] = Mass(*mass_properties(link, shapes[link], None, None, None, "dynamic"))
            self.remarks["no <inertial>, so as dense as water"].append(link)

    def _mend(self, head: str, links: list[str], mass: float, moment: float) -> None:
        """Give a group of welded links some mass and inertia in every direction of motion."""
        own, masses = self.of[head], np.array([self.of[link].mass for link in links])
        if not masses.any():
            self.of[head] = Mass(mass, own.center_of_mass, moment * np.eye(3))
            return
        centers = self._centers(links)
        offsets = centers - masses @ centers / masses.sum()
        spread = offsets.T * masses @ offsets
        inertia = np.trace(spread) * np.eye(3) - spread
        for link in links:
            turn = self._tree.frames[link][:3, :3]
            inertia += turn @ self.of[link].inertia @ turn.T
        least, _, most = np.linalg.eigvalsh(inertia)
        if least <= 1e-6 * most + 1e-9 * moment:
            self.of[head] = own._replace(inertia=own.inertia + moment * np.eye(3))
