"""Fast spin: welded bodies, rotors, gyroscopes and propellers, and chains that snap taut."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, GhostScene, history, mechanics, rotations, trace

SPEEDS = np.array([11, 14, 30, 100, 300, 754, 1508, 2000.0])  # 754 is half a turn a substep.
SLANTS = np.random.default_rng(0).normal(size=(len(SPEEDS), 3))
SLANTS /= np.linalg.norm(SLANTS, axis=1, keepdims=True)


def totals(sim, bodies):
    """Kinetic energy, velocity of the centre of mass, and angular momentum about it."""
    energy, momentum, angular = (each.sum(2) for each in mechanics(sim, bodies))
    mass = np.asarray(sim.state.parameters.mass, float)[..., None]
    center = (mass * bodies.position).sum(2) / mass.sum(1)
    return energy, momentum / mass.sum(1), angular - np.cross(center, momentum)


def assert_conserved(sim, ticks):
    """Return the bodies at the start and after each tick."""
    first, later = sim.state.bodies, trace(sim, ticks, lambda s: s.state.bodies)
    bodies = jax.tree.map(lambda a, rest: np.concatenate([np.asarray(a)[None], rest]), first, later)
    energy, velocity, angular = totals(sim, bodies)
    assert_allclose(energy / energy[0], 1, atol=0.01)
    change = np.linalg.norm(angular - angular[0], axis=-1)
    assert (change < 0.01 * np.linalg.norm(angular[0], axis=-1)).all()
    speed = np.sqrt(2 * energy[0] / np.asarray(sim.state.parameters.mass).sum(1))
    assert (np.linalg.norm(velocity - velocity[0], axis=-1) < 0.01 * speed).all()
    assert not sim.diverged.any()
    return bodies


def pair(frame, part, position, *, masses=(2, 1), kind="revolute", **joint):
    scene = aj.Scene(gravity=(0, 0, 0))
    scene.add_body("frame", mass=masses[0], inertia=frame)
    scene.add_body("part", mass=masses[1], inertia=part, position=position)
    scene.add_joint("joint", kind, body="part", connected_to="frame", **joint)
    return aj.Simulation(scene, worlds=len(SPEEDS))


@pytest.mark.parametrize(
    "head, place", [((0.005, 0.02, 0.024), (0.1, 0.03, 0.05)), ((1e-5, 0.02, 0.02), (0.1, 0, 0))]
)
def test_a_body_whose_mass_is_on_a_welded_part_tumbles_on(head, place):
    sim, spin = pair(1e-6, head, place, masses=(0.01, 2), kind="fixed"), SLANTS * SPEEDS[:, None]
    sim.entity("frame").set_angular_velocity(spin)
    sim.entity("frame").set_velocity(-np.cross(spin, place) * 2 / 2.01)
    assert_conserved(sim, 300)


def test_a_rotor_makes_its_frame_nutate_at_the_textbook_rate_and_does_not_damp_it():
    sim = pair(0.02, (0.0025, 0.0025, 0.005), (0, 0, 0))
    sim.joint("joint").set_velocity(SPEEDS)
    sim.entity("frame").set_angular_velocity((1, 0, 0))
    bodies = assert_conserved(sim, 300)
    turns, spins = rotations(bodies.orientation[:, :, 0]), bodies.angular_velocity[:, :, 0]
    x, y, _ = np.einsum("twji,twj->itw", turns, spins)
    assert_allclose(np.hypot(x, y), 1, atol=0.01)
    rate = 0.005 * SPEEDS / 0.0225
    assert (np.abs(np.angle((x[5] + 1j * y[5]) * np.exp(-1j * rate / 12))) < 0.01 * rate / 12).all()
    assert (sim.state.warm_start.splits[SPEEDS <= 300] == 1).all()


@pytest.mark.parametrize(
    "part, anchor",
    [((0.0002, 0.005, 0.005), (0.1, 0, 0.1)), ((0.0025, 0.0025, 0.005), (0.11, 0, 0.1))],
    ids=["bar", "unbalanced"],
)
def test_an_uneven_rotor_keeps_the_energy_and_the_momentum(part, anchor):
    sim = pair((0.02, 0.03, 0.04), part, (0.1, 0, 0.1), anchor=anchor)
    sim.joint("joint").set_velocity(SPEEDS)
    sim.entity("frame").set_angular_velocity(SLANTS)
    assert_conserved(sim, 300)


def test_a_hinged_pair_tumbles_chaotically_with_its_energy_and_momentum():
    mount = {"anchor": (0.15, 0, 0), "axis": (0, 1, 1)}
    sim = pair((0.02, 0.03, 0.04), (0.002, 0.01, 0.011), (0.3, 0, 0.1), **mount)
    sim.entity("frame").set_angular_velocity(SLANTS * SPEEDS[:, None] / 4)
    assert_conserved(sim, 300)


@pytest.mark.parametrize("inertia", [(0.005, 0.02, 0.024), (1e-6, 0.02, 0.02), (0.01, 0.02, 0.03)])
def test_a_lone_body_keeps_its_energy_and_momentum_at_any_spin(inertia):
    scene = aj.Scene(gravity=(0, 0, 0))
    scene.add_body("body", mass=1, inertia=inertia)
    sim = aj.Simulation(scene, worlds=len(SPEEDS))
    sim.entity("body").set_angular_velocity(SLANTS * np.where(SPEEDS == 30, 24, SPEEDS)[:, None])
    assert_conserved(sim, 600)
    assert (sim.state.warm_start.splits == 1).all()

    before, torque = mechanics(sim)[2], min(inertia) * SPEEDS[:, None] * SLANTS[::-1]
    sim.rollout(60, control=lambda s, _: s.entity("body").apply_torque(torque))
    error = np.linalg.norm((mechanics(sim)[2] - before)[:, 0] - torque, axis=1)
    assert (error < 2e-3 * np.linalg.norm(before[:, 0], axis=1)).all()


def test_a_lone_disc_wobbles_at_the_textbook_rate():
    scene = aj.Scene(gravity=(0, 0, 0))
    scene.add_body("body", mass=1, inertia=(0.01, 0.01, 0.02))
    sim, spin = aj.Simulation(scene, worlds=len(SPEEDS)), np.outer(SPEEDS, (0.2, 0, 1))
    sim.entity("body").set_angular_velocity(spin)
    sim.step(3)
    # Its axis goes round its angular momentum at that momentum over the transverse inertia.
    turn = spin * (1, 1, 2) * 0.05
    angle = np.linalg.norm(turn, axis=1, keepdims=True)
    expected = rotations(np.hstack([np.cos(angle / 2), np.sin(angle / 2) * turn / angle]))[..., 2]
    error = np.linalg.norm(rotations(sim.entity("body").orientation)[..., 2] - expected, axis=1)
    assert (error < 1e-3 * angle[:, 0]).all()


def test_gyroscopes_precess_at_the_textbook_rate_in_a_gimbal_and_on_a_ball_joint():
    for speed in (100, 754, 2000):
        scene, rate = aj.Scene(), G * 0.05 / (0.005 * speed)
        wheel = {"mass": 1, "inertia": (0.005, 0.0025, 0.0025), "position": (0.05, 0, 0)}
        wheel |= {"angular_velocity": (speed, 0, rate), "velocity": (0, 0.05 * rate, 0)}
        for name in ("outer", "inner"):
            scene.add_body(name, mass=0.1, inertia=1e-4, angular_velocity=(0, 0, rate))
        for name in ("rotor", "top"):
            scene.add_body(name, **wheel)
        scene.add_joint("yaw", "revolute", body="outer")
        scene.add_joint("pitch", "revolute", body="inner", connected_to="outer", axis=(0, 1, 0))
        scene.add_joint("shaft", "revolute", body="rotor", connected_to="inner", axis=(1, 0, 0))
        scene.add_joint("tip", "ball", body="top", anchor=(0, 0, 0))
        sim = aj.Simulation(scene)
        energy = mechanics(sim)[0]
        sim.step(150)
        x, y, z = np.asarray(sim.entities(["rotor", "top"]).position)[0].T
        assert_allclose(np.arctan2(y, x), 2.5 * rate, rtol=0.005)
        assert np.abs(z).max() < 1e-4
        assert_allclose(mechanics(sim)[0][:, 2:], energy[:, 2:], rtol=1e-3)


def test_a_quadrotor_with_two_bladed_propellers_tumbles_on_and_hardly_splits():
    scene = aj.Scene(gravity=(0, 0, 0))
    scene.add_body("frame", mass=1, inertia=(0.008, 0.009, 0.016))
    for name, (x, y) in zip("abcd", [(1, 1), (1, -1), (-1, -1), (-1, 1)], strict=True):
        place = (0.12 * x, 0.12 * y, 0.03)
        scene.add_body(name, mass=0.012, inertia=(2e-6, 5e-5, 5e-5), position=place)
        scene.add_joint(name, "revolute", body=name, connected_to="frame")
    sim, speeds = aj.Simulation(scene, worlds=len(SPEEDS)), np.outer(SPEEDS + 200, (1, -1, 1, -1))
    speeds[5:7] -= (200, -200, 200, -200)
    sim.joints().set_velocity(speeds)
    sim.joints().set_motor(speeds, max_force=0.5)
    sim.entity("frame").set_angular_velocity((2, 0, 1))
    energy = mechanics(sim, assert_conserved(sim, 600))[0][..., 0]
    assert_allclose(energy[-200:].mean(0), energy[:200].mean(0), rtol=0.02)
    assert_allclose(sim.joints().velocity, speeds, rtol=1e-3)
    assert (sim.state.warm_start.splits <= np.where(SPEEDS > 1000, 3, 1)).all()


def test_a_slack_chain_snaps_taut_without_gaining_energy_and_a_light_one_keeps_it():
    scene, count = GhostScene(), 10
    for k in range(count + 1):
        scene.add_body(
            f"link{k}", aj.Capsule(0.005, 0.09), mass=0.05, position=(0, 0, -0.1 * k - 0.05)
        )
        place = {"anchor": (0, 0, -0.1 * k), "axis": (0, 1, 0)}
        above = f"link{k - 1}" if k else None
        scene.add_joint(f"joint{k}", "revolute", body=f"link{k}", connected_to=above, **place)
    sim, loads = aj.Simulation(scene, worlds=16), np.repeat([1, 10, 100, 1000], 4)
    sim.entity(f"link{count}").set_mass(0.05 * loads)
    at_rest = mechanics(sim)[0].sum(-1)
    zigzag = np.append((-1.0) ** np.arange(count), 0)
    angles = np.tile([0.2, 0.6, 1.0, 1.4], 4)[:, None] * zigzag
    angles *= np.random.default_rng(0).uniform(0.9, 1.1, angles.shape)
    sim.joints().set_position(np.diff(angles, prepend=0, axis=1))
    slack = mechanics(sim)[0].sum(-1) - at_rest
    left = (history(sim, 120)[0].sum(-1) - at_rest) / slack
    assert left.max() < 1.01 and not sim.diverged.any()
    assert left[:, loads == 1].min() > 0.99
