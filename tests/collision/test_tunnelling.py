"""Fast, thin and spinning shapes. One scene serves all tests, and each spawns what it needs.

The walls are 1 mm thick, and their near face is the plane x = 0.
"""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, mechanics, rotations, trace

WORLDS, RADIUS, THIN = 64, 0.02, 0.001
X, Y, Z = np.eye(3)
# Each has its shape, and the half sizes of its box.
MISSILES = {
    "plate": (aj.Box((0.09, 0.06, THIN)), (0.045, 0.03, THIN / 2)),
    "stick": (aj.Box((THIN, THIN, 0.3)), (THIN / 2, THIN / 2, 0.15)),
    "needle": (aj.Capsule(THIN / 2, 0.1), (THIN / 2, THIN / 2, 0.05)),
    "coin": (aj.Cylinder(0.02, THIN), (0.02, 0.02, THIN / 2)),
}


@cache
def _range():
    scene = aj.Scene(gravity=(0, 0, 0))
    wall, away = aj.Box((THIN, 200, 200), position=(THIN / 2, 0, 0)), {"alive": False}
    scene.add_body("anchored", wall, motion="anchored", **away)
    scene.add_body("kinematic", wall, motion="kinematic", **away)
    scene.add_body("dynamic", wall, mass=1000, **away)
    scene.add_body("paddle", aj.Box((THIN, 1, 0.2)), motion="kinematic", **away)
    for name in ("tile", "next tile"):
        scene.add_body(name, aj.Box((1, 1, 0.1), friction=0), motion="anchored", **away)
    scene.add_body("zone", aj.Box((THIN, 1, 1), trigger=True), motion="anchored", **away)
    for name, (shape, _) in MISSILES.items():
        scene.add_body(name, shape, mass=0.01, **away)
    scene.add_body("cube", aj.Box((2 * RADIUS,) * 3), mass=0.1, **away)
    scene.add_body("ball", aj.Sphere(RADIUS), mass=0.1, **away)
    scene.add_body("striker", aj.Sphere(RADIUS), mass=1, **away)
    scene.add_body("rubber", aj.Sphere(RADIUS, restitution=1, friction=0), mass=0.1, **away)
    scene.add_body("arm", mass=1, inertia=0.01, position=(0, 0, 500))
    scene.add_body("blade", aj.Box((THIN, 0.05, 0.05)), mass=0.1, position=(0, 0.5, 500))
    scene.add_joint("hinge", "revolute", body="arm", anchor=(0, 0, 500))
    scene.add_joint("weld", "fixed", body="blade", connected_to="arm")
    return aj.Simulation(scene, worlds=WORLDS)


@pytest.fixture
def sim():
    own = _range().with_state(_range().state)
    yield own
    assert not own.diverged.any()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def spawned(sim, name, position=0, velocity=0, spin=0, orientation=(1, 0, 0, 0)):
    def each(value, width=3):
        return np.broadcast_to(np.asarray(value, float), (WORLDS, width))

    sim.entity(name).spawn(
        position=each(position),
        orientation=each(orientation, 4),
        velocity=each(velocity),
        angular_velocity=each(spin),
    )
    return sim.entity(name)


def bodies(sim, ticks):
    return sim.rollout(ticks, record=lambda s: s.state.bodies)


def path(sim, name, history):
    return np.asarray(history.position, float)[:, :, sim.model.topology.body_index(name)]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def tilted(random, name):
    """Random orientations, and how far the shape then extends along x at most."""
    turn = unit(random.normal(size=(WORLDS, 4)))
    turn[:4] = (1, 0, 0, 0), (0.5**0.5, 0, 0.5**0.5, 0), (0.5, 0.5, 0.5, 0.5), (0.8, 0, 0.6, 0)
    return turn, np.abs(rotations(turn)[:, 0]) @ MISSILES[name][1] + THIN


SPEEDS = np.resize(np.geomspace(100, 1, 16), WORLDS)


@pytest.mark.parametrize("wall", ["anchored", "kinematic", "dynamic"])
@pytest.mark.parametrize("name", MISSILES)
def test_no_thin_shape_passes_a_thin_wall_or_gains_energy(sim, random, name, wall):
    turn, extent = tilted(random, name)
    # Half start within a centimetre, and half spin, with their tips at up to 100 m/s.
    start = extent + np.where(np.arange(WORLDS) < 32, 0.01, random.uniform(0, DT, WORLDS) * SPEEDS)
    tips = random.uniform(0, 100, WORLDS) * (np.arange(WORLDS) // 16 % 2)
    spin = unit(random.normal(size=(WORLDS, 3))) * (tips / max(MISSILES[name][1]))[:, None]
    velocity = SPEEDS[:, None] * unit(X + random.normal(size=(WORLDS, 3)) * (0, 0.3, 0.3))
    carried = -velocity * (wall == "kinematic")
    spawned(sim, wall, velocity=carried)
    spawned(sim, name, -np.outer(start, X), velocity + carried, spin, turn)
    before, history = mechanics(sim)[0].sum(axis=-1), bodies(sim, 4)
    assert (path(sim, name, history) < path(sim, wall, history) + THIN / 4)[..., 0].all()
    if wall != "kinematic":
        assert (mechanics(sim, history)[0].sum(axis=-1) < 1.001 * before).all()


@pytest.mark.parametrize("name", ["ball", "plate", "needle"])
def test_what_is_struck_from_rest_stays_before_the_wall_and_its_trigger(sim, random, name):
    spawned(sim, "anchored")
    spawned(sim, "zone", 2 * THIN * X)
    extent = RADIUS if name == "ball" else THIN / 2
    room = extent + random.permutation(np.geomspace(1e-4, 0.05, WORLDS))
    spawned(
        sim,
        name,
        -np.outer(room, X),
        orientation=(0.5**0.5, 0, 0.5**0.5, 0) if name == "plate" else (1, 0, 0, 0),
    )
    start = room + 0.05 + random.uniform(0, DT, WORLDS) * SPEEDS
    spawned(sim, "striker", -np.outer(start, X), np.outer(SPEEDS, X))
    places, fired = trace(
        sim, 8, lambda s: (s.entities([name, "striker"]).position, s.entity("zone").touching())
    )
    assert places[..., 0].max() < 0 and not fired.any()


def test_a_fast_ball_fires_just_the_thin_triggers_that_it_crosses(sim, random):
    spawned(sim, "zone")
    crosses = np.arange(WORLDS) // 16 % 2 == 0
    start = np.outer(np.where(crosses, -1e-3, 1e-3) + 0.5 + RADIUS, Y)
    start[:, 0] = -RADIUS - 1e-3 - random.uniform(0, 2 * DT, WORLDS) * SPEEDS
    ball = spawned(sim, "ball", start, np.outer(SPEEDS, X))
    fired = trace(sim, 5, lambda s: s.entity("zone").touching())
    assert (fired.any(axis=0) == crosses).all()
    assert_allclose(ball.velocity, np.outer(SPEEDS, X), rtol=1e-6)


@pytest.mark.parametrize("name", ["ball", "cube"])
def test_a_shape_that_just_clears_an_edge_is_not_deflected(sim, random, name):
    spawned(sim, "tile")
    start = np.outer(-0.6 - random.uniform(0, DT, WORLDS) * SPEEDS, X)
    start[:, 2] = 0.05 + RADIUS + random.permutation(np.geomspace(1e-4, 0.02, WORLDS))
    body = spawned(sim, name, start, np.outer(SPEEDS, X))
    sim.step(10)
    assert_allclose(body.velocity / SPEEDS[:, None] - X, 0, atol=1e-3)


@pytest.mark.parametrize("name", ["ball", "cube"])
def test_nothing_trips_on_a_flush_seam(sim, name):
    sim.set_gravity(-G * Z)
    spawned(sim, "tile", (-0.5, 0, -0.05))
    spawned(sim, "next tile", (0.5, 0, -0.05))
    speeds = np.geomspace(0.02, 3, WORLDS)
    body = spawned(
        sim, name, np.outer(-RADIUS - 0.15 * speeds, X) + RADIUS * Z, np.outer(speeds, X)
    )
    assert_allclose(path(sim, name, bodies(sim, 18))[..., 2], RADIUS, atol=3e-4)
    assert_allclose(body.velocity[:, 0], speeds, rtol=0.01)


@pytest.mark.parametrize("name", ["ball", "needle"])
def test_a_turning_kinematic_paddle_hits_what_is_in_its_way(sim, random, name):
    rates = 2 * SPEEDS
    spawned(sim, "paddle", spin=np.outer(rates, Z))
    angle = 0.06 + np.minimum(random.uniform(0, DT, WORLDS) * rates, 2)
    body = spawned(sim, name, 0.4 * np.column_stack([-np.sin(angle), np.cos(angle), 0 * angle]))
    sim.step(3)
    assert (np.linalg.norm(body.velocity, axis=1) > 0.39 * rates).all()


def test_a_blade_on_a_swung_arm_stops_at_a_thin_wall(sim, random):
    spawned(sim, "anchored", (0, 100.1, 500))
    sim.joint("hinge").set_position(
        0.02 + random.uniform(0, 1, WORLDS) * np.minimum(SPEEDS / 30, 2)
    )
    sim.joint("hinge").set_velocity(-2 * SPEEDS)
    angles = trace(sim, 4, lambda s: s.joint("hinge").position)
    assert angles.min() > 0 and angles[-1].max() < 0.01


def test_an_elastic_ball_leaves_a_wall_as_its_mirror_image_would(sim, random):
    spawned(sim, "anchored")
    room = np.where(np.arange(WORLDS) < 32, 0.01, random.uniform(0, 2 * DT, WORLDS) * SPEEDS)
    ball = spawned(sim, "rubber", -np.outer(room + RADIUS, X), np.outer(SPEEDS, X))
    sim.step(4)
    assert_allclose(ball.velocity[:, 0], -SPEEDS, rtol=1e-3)
    assert_allclose(ball.position[:, 0], room - RADIUS - 4 * DT * SPEEDS, atol=2e-3)


def test_two_elastic_balls_part_along_the_line_of_their_centres_at_impact(sim, random):
    sine = random.uniform(0.05, 0.9, WORLDS)
    normal = np.column_stack([np.sqrt(1 - sine**2), sine, 0 * sine])
    start = -2 * RADIUS * normal - np.outer(random.uniform(0.1, 2, WORLDS) * DT * SPEEDS, X)
    spawned(sim, "rubber", start, np.outer(SPEEDS, X))
    ball = spawned(sim, "ball")
    sim.step(4)
    assert_allclose(ball.velocity / SPEEDS[:, None], normal * normal[:, :1], atol=0.03)


def test_a_coin_rolls_with_a_steady_load_far_from_the_middle_of_a_large_slab(sim):
    sim.set_gravity(G * X)
    spawned(sim, "anchored", (0, 70, 0))
    speeds = np.linspace(0.2, 1, WORLDS)
    coin = spawned(sim, "coin", -0.02 * X, np.outer(speeds, Y), np.outer(speeds / 0.02, -Z))
    sim.step(20)
    loads = trace(sim, 10, lambda s: s.entity("coin").contact_force[:, 0])
    assert_allclose(loads, -0.01 * G, rtol=0.002)
    assert_allclose(coin.velocity[:, 1], speeds, rtol=0.01)
