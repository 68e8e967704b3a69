"""Scenes and textbook formulas that several test files use.

Scenes with the same names and structure share one compiled step, whatever their numbers.
"""

from pathlib import Path

import gymnasium
import jax
import numpy as np

import argusjax as aj

G = 9.81
DT = 1 / 60
GYMNASIUM = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"
DOOR_INERTIA = 50 * (1**2 + 0.1**2) / 12 + 50 * 0.5**2


class GhostScene(aj.Scene):
    """Its bodies pass through each other, which tests of joints alone rely on."""

    def add_body(self, *arguments, **options):
        super().add_body(*arguments, **{"collide": False} | options)


def door_scene(*, mass=50, hinge_x=0.0, **joint):
    """A door with a knob welded on, and a player. The knob is all but weightless."""
    scene = GhostScene()
    scene.add_ground()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=mass, position=(0.5, 0, 1.05))
    scene.add_body("knob", aj.Sphere(radius=0.05), mass=mass * 1e-6, position=(0.9, 0.2, 1))
    scene.add_body("player", aj.Capsule(0.3, 1.2), position=(5, 0, 0.95), motion="kinematic")
    scene.add_joint("hinge", "revolute", body="door", anchor=(hinge_x, 0, 1), **joint)
    scene.add_joint("screw", "fixed", body="knob", connected_to="door")
    return scene


def doors(**options):
    return aj.Simulation(door_scene(**options), worlds=4)


def trace(sim, ticks, read):
    return jax.tree.map(lambda rows: np.asarray(rows, float), sim.rollout(ticks, record=read))


def rotations(quaternion):
    w, x, y, z = np.moveaxis(np.asarray(quaternion, float), -1, 0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def mechanics(sim, bodies=None):
    """Energy, momentum and angular momentum about the origin, of each body."""
    bodies = sim.state.bodies if bodies is None else bodies
    bodies, given = jax.tree.map(lambda a: np.asarray(a, float), (bodies, sim.state.parameters))
    turn, spin = rotations(bodies.orientation), bodies.angular_velocity
    offset = np.einsum("...ij,...j->...i", turn, given.center_of_mass)
    center, velocity = bodies.position + offset, bodies.velocity + np.cross(spin, offset)
    inertia = given.inertia[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]
    own = np.einsum("...ij,...jk,...lk,...l->...i", turn, inertia, turn, spin)
    momentum = given.mass[..., None] * velocity
    energy = ((momentum * velocity).sum(-1) + (own * spin).sum(-1)) / 2
    energy -= given.mass * (center * given.gravity[:, None]).sum(-1)
    return energy, momentum, own + np.cross(center, momentum)


def history(sim, ticks):
    """`mechanics` after each tick: `(ticks, worlds, bodies, ...)`."""
    return mechanics(sim, sim.rollout(ticks, record=lambda s: s.state.bodies))


def spaced(numbers):
    """Numbers as an MJCF attribute."""
    return " ".join(map(str, numbers))


def same_bits(first, second, worlds=slice(None)):
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(np.asarray(a)[worlds].tobytes() == np.asarray(b)[worlds].tobytes() for a, b in pairs)


def all_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def trough():
    """The vertices and faces of a U: 0.6 by 0.4 by 0.3, with a floor and two walls 0.1 thick."""
    ring = [(-3, 0), (3, 0), (3, 3), (2, 3), (2, 1), (-2, 1), (-2, 3), (-3, 3)]
    end = np.array([(0, 1, 4), (0, 4, 5), (1, 2, 3), (1, 3, 4), (0, 5, 6), (0, 6, 7)])
    sides = [(k, k + 8, (k + 1) % 8 + 8) for k in range(8)]
    sides += [(k, (k + 1) % 8 + 8, (k + 1) % 8) for k in range(8)]
    vertices = np.array([(x, y, z) for y in (-2, 2) for x, z in ring]) / 10
    return vertices, np.concatenate([end, end[:, ::-1] + 8, sides])
