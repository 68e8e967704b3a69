"""Loose bodies. One scene serves all tests, and each spawns the bodies that it needs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DT, G, all_finite, mechanics, same_bits, trace

WORLDS = 8
BOXES = [f"box{k}" for k in range(10)]
EDGE, RADIUS, MU = 0.5, 0.1, 0.5
BUDGET = 48


def yard(*, restitution=0.8, ground=MU):
    scene = aj.Scene(contact_budget=BUDGET)
    scene.add_ground(friction=ground)
    loose = {"mass": 1, "alive": False}
    for name in BOXES:
        scene.add_body(name, aj.Box((EDGE,) * 3), **loose)
    scene.add_body("ball", aj.Sphere(RADIUS), **loose)
    scene.add_body("rubber", aj.Sphere(RADIUS, restitution=restitution), **loose)
    scene.add_body("ghost", aj.Sphere(RADIUS, layer="ghosts", collides_with=["ghosts"]), **loose)
    ends = [aj.Sphere(0.2, position=(x, 0, 0), name=name) for name, x in (("a", -1), ("b", 1))]
    scene.add_body("dumbbell", ends, center_of_mass=(0.5, 0, 0), **loose)
    scene.add_body("wall", aj.Box((0.05, 4, 4)), motion="anchored", alive=False)
    scene.add_body("zone", aj.Box((0.05, 4, 4), trigger=True), motion="anchored", alive=False)
    scene.add_body("tray", aj.Box((4, 4, 0.1)), motion="kinematic", alive=False)
    return aj.Simulation(scene, worlds=WORLDS)


def spawned(sim, name, position, **motion):
    sim.entity(name).spawn(position=position, **motion)
    return sim.entity(name)


def columns(*parts):
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def tilt(sim, slope):
    """Tilt gravity, a different way in each world. Returns the ways down."""
    heading = np.linspace(0, 2 * np.pi, WORLDS, endpoint=False) + np.arange(WORLDS) * 0.1
    down = columns(np.cos(heading), np.sin(heading), 0)
    slope = np.broadcast_to(slope, WORLDS)[:, None]
    sim.set_gravity(G * (down * np.sin(slope) - np.cos(slope) * (0, 0, 1)))
    return down


def test_a_box_holds_a_degree_below_the_friction_angle_on_any_slope():
    sim = yard()
    tilt(sim, math.atan(MU) - math.radians(1))
    box = spawned(sim, "box0", (0, 0, EDGE / 2))
    sim.step(600)
    assert np.linalg.norm(box.position - np.array((0, 0, EDGE / 2)), axis=1).max() < 1e-3


@pytest.mark.parametrize("degrees, ground", [(1, MU), (10, MU), (1, 0.08), (20, 0.0)])
def test_a_box_slides_straight_down_above_the_friction_angle(degrees, ground):
    sim, mu = yard(ground=ground), math.sqrt(MU * ground)
    slope = math.atan(mu) + math.radians(degrees)
    down = tilt(sim, slope)
    box = spawned(sim, "box0", (0, 0, EDGE / 2))
    sim.step(120)
    speed = 2 * G * (math.sin(slope) - mu * math.cos(slope))
    assert np.linalg.norm(box.velocity - down * speed, axis=1).max() < 0.02 * speed
    assert np.abs(box.position[:, 2] - EDGE / 2).max() < 1e-3


def test_a_ball_rolls_at_five_sevenths():
    sim, slope = yard(), np.radians(np.linspace(3, 45, WORLDS))
    down = tilt(sim, slope)
    ball = spawned(sim, "ball", (0, 0, RADIUS))
    sim.step(120)
    speed = 2 * 5 / 7 * G * np.sin(slope)
    assert_allclose(np.sum(ball.velocity * down, axis=1), speed, rtol=0.002)
    assert_allclose(np.linalg.norm(ball.angular_velocity, axis=1) * RADIUS, speed, rtol=0.002)


@pytest.mark.parametrize("restitution", [0.4, 0.8, 1.0])
def test_a_bounce_reaches_the_height_times_the_restitution_squared(restitution):
    sim, height = yard(restitution=restitution), np.linspace(1, 1.1, WORLDS)
    spawned(sim, "rubber", columns(0, 0, height + RADIUS))
    path = trace(sim, 70, lambda s: s.entity("rubber").position[:, 2] - RADIUS)
    assert_allclose(path[30:].max(axis=0), restitution**2 * height, rtol=0.01)
    assert path.min() > -1e-3


def test_a_bouncing_ball_comes_to_rest():
    sim = yard()
    ball = spawned(sim, "rubber", (0, 0, 1))
    sim.step(360)
    assert np.abs(ball.velocity).max() < 1e-4 and ball.touching("ground").all()


def test_a_collision_in_flight_keeps_momentum_and_gains_no_energy():
    sim, random = yard(), np.random.default_rng(0)
    sim.set_gravity((0, 0, 0))
    box = spawned(sim, "box0", (0, 0, 9), orientation=random.normal(size=(WORLDS, 4)))
    box.set_mass(random.uniform(0.2, 20, WORLDS))
    aside = random.uniform(-0.2, 0.2, (WORLDS, 3))
    spawned(sim, "rubber", aside + (-1, 0, 9), velocity=(5, 0, 0))
    before = [part.sum(axis=1) for part in mechanics(sim)]
    sim.step(30)
    energy, momentum, angular = (part.sum(axis=1) for part in mechanics(sim))
    assert (np.linalg.norm(box.velocity, axis=1) > 0.05).all() and (energy < before[0]).all()
    assert_allclose(momentum, before[1], atol=1e-4)
    assert_allclose(angular, before[2], atol=5e-3)


def stack(sim, count):
    """The first world's is exact. The others are shifted and twisted, and some are dropped."""
    random, sloppy = np.random.default_rng(1), np.arange(WORLDS)[:, None] > 0
    dropped = np.arange(WORLDS)[:, None] % 2 * 0.01
    x, y, turn = random.uniform(-1, 1, (3, WORLDS, count)) * sloppy
    boxes = sim.entities(BOXES[:count])
    z = EDGE / 2 + (EDGE + dropped) * np.arange(count)
    boxes.spawn(
        position=columns(0.03 * x, 0.03 * y, z),
        orientation=columns(np.cos(turn), 0, 0, np.sin(turn)),
    )
    return boxes


def sinking(boxes):
    return EDGE - np.diff(boxes.position[..., 2], axis=1, prepend=-EDGE / 2)


def test_a_stack_of_ten_stands_for_twenty_seconds_and_weighs_what_it_should():
    sim = yard()
    boxes = stack(sim, 10)
    start = boxes.position
    sim.step(1200)
    assert np.abs(sinking(boxes)).max() < 1e-3
    assert np.abs(boxes.position - start)[..., :2].max() < 0.01
    assert np.abs(boxes.velocity).max() < 2e-3
    assert_allclose(sim.entity("ground").contact_force[:, 2], -10 * G, rtol=0.01)
    assert_allclose(boxes.contact_force[..., 2], G, rtol=0.01)
    assert (boxes.touching("box4") == np.isin(np.arange(10), (3, 5))).all()


@pytest.mark.parametrize("mass", [100, 1000, 10_000])
def test_a_heavy_box_rests_on_a_light_one(mass):
    sim = yard()
    boxes = stack(sim, 2)
    boxes.set_mass((1, mass))
    sim.step(600)
    assert np.abs(sinking(boxes)).max() < 2e-3 and np.abs(boxes.velocity).max() < 2e-3
    assert_allclose(sim.entity("ground").contact_force[:, 2], -(1 + mass) * G, rtol=0.01)


def test_a_light_sled_that_is_jerked_takes_its_heavy_load_along():
    """Up to 95 kN act at once on 1 kg. The search may still fail in about one world of fifty."""
    scene, masses = aj.Scene(), np.linspace(2000, 12000, 64)
    scene.add_ground(friction=0.5)
    scene.add_body("sled", aj.Box((0.6, 0.6, 0.1), friction=0.5), mass=1, position=(0, 0, 0.05))
    scene.add_body("load", aj.Box((0.4, 0.4, 0.1), friction=4), position=(0, 0, 0.15))
    sim = aj.Simulation(scene, worlds=len(masses))
    sim.entity("load").set_mass(masses)
    for _ in range(30):
        sim.entity("sled").apply_force(np.outer((masses + 1) * (0.5 * G + 3), (1, 0, 0)))
        sim.step()
    assert np.isclose(sim.entity("load").velocity[:, 0], 1.5, rtol=0.01).mean() > 0.9


def test_a_stack_bears_ten_thousand_times_a_box_whatever_else_is_in_its_scene():
    sim, masses = yard(), np.array([1, 1, 100, 100, 1e4, 1e4, 1e4, 1e4])
    boxes, busy = sim.entities(BOXES[:5]), np.arange(WORLDS) % 2 == 1
    start = columns(0, 0, EDGE * (np.arange(5) + 0.5)) + np.zeros((WORLDS, 1, 1))
    start[6:, -1, :2] = 0.1, -0.07
    boxes.spawn(position=start)
    sim.entity("box4").set_mass(masses)
    sim.entity("rubber").spawn(position=(5, 0, 1), velocity=(0, 0, -9), where=busy)
    sim.entity("box9").spawn(position=(-5, 0, 1), angular_velocity=(9, 5, 1), where=busy)
    path, loads = trace(
        sim, 120, lambda s: (s.entities(BOXES[:5]).position, s.entity("box4").contact_force)
    )
    assert np.linalg.norm(path - start, axis=-1).max() < 2e-3
    assert np.abs(path[:, busy] - path[:, ~busy]).max() < 2e-4
    assert_allclose(loads[30:, :, 2] / masses, G, rtol=0.01)


@pytest.mark.parametrize("name", ["ball", "rubber", "box0"])
def test_nothing_passes_a_thin_wall_at_thirty_metres_a_second(name):
    sim = yard()
    spawned(sim, "wall", (0, 0, 2))
    spawned(sim, name, columns(-2 - np.arange(WORLDS) / 61, 0, 2), velocity=(30, 0, 0))
    path = trace(sim, 20, lambda s: s.entity(name).position[:, 0])
    assert path.max() < -0.025 - (EDGE / 2 if name == "box0" else RADIUS) + 1e-3


def test_overlap_is_pushed_out_slowly_and_without_a_jump():
    sim = yard()
    spawned(sim, "box0", columns(0, 0, EDGE / 2 - np.linspace(0.01, 0.6, WORLDS)))
    z, speed = trace(sim, 120, lambda s: (s.entity("box0").position, s.entity("box0").velocity))
    assert np.abs(speed).max() < 0.55 and z[..., 2].max() < EDGE / 2 + 1e-3
    assert_allclose(z[-1, :, 2], EDGE / 2, atol=1e-3)


def test_the_shapes_of_a_compound_body_share_its_weight_by_the_lever_rule():
    sim = yard()
    body = spawned(sim, "dumbbell", (0, 0, 0.21))
    sim.step(60)
    assert_allclose(sim.shape("a").contact_force[:, 2], 0.25 * G, rtol=0.01)
    assert_allclose(sim.shape("b").contact_force[:, 2], 0.75 * G, rtol=0.01)
    assert sim.shape("a").touching("ground").all() and not body.touching("wall").any()


def test_a_trigger_reports_even_a_fast_ball_and_does_not_slow_it():
    sim = yard()
    sim.set_gravity((0, 0, 0))
    spawned(sim, "zone", (0, 0, 2))
    misses = np.arange(WORLDS) == 0
    start = columns(-2 - np.arange(WORLDS) / 61, np.where(misses, 2.11, 0), 2)
    ball = spawned(sim, "ball", start, velocity=(90, 0, 0))
    inside = trace(sim, 4, lambda s: s.entity("ball").touching("zone"))
    assert (inside.any(axis=0) == ~misses).all() and not inside[-1].any()
    assert_allclose(ball.velocity[:, 0], 90)


def test_layers_and_despawning_let_bodies_fall_through():
    sim = yard()
    ghost, box = spawned(sim, "ghost", (2, 0, 0.2)), spawned(sim, "box0", (0, 0, EDGE / 2))
    sim.entity("ground").despawn(where=np.arange(WORLDS) == 1)
    sim.step(60)
    assert_allclose(ghost.position[:, 2], 0.2 - G / 2, atol=1e-3)
    assert_allclose(box.position[:, 2], EDGE / 2 - G / 2 * (np.arange(WORLDS) == 1), atol=1e-3)


def test_a_kinematic_body_lifts_and_drags_what_rests_on_it():
    sim = yard()
    spawned(sim, "tray", (0, 0, 1), velocity=(1, 0, 0.2), angular_velocity=(0, 0, 0.5))
    box = spawned(sim, "box0", (0, 0, 1.05 + EDGE / 2), velocity=(0, 0, 0.2))
    box.set_mass(np.geomspace(0.01, 1e4, WORLDS))
    sim.step(6)
    assert_allclose(box.velocity[:, 0], MU * G * 6 * DT, rtol=0.05)
    sim.step(54)
    assert_allclose(box.position[:, 2], 1.25 + EDGE / 2, atol=1e-3)
    assert_allclose(box.angular_velocity[:, 2], 0.5, rtol=0.01)


def tumble(sim, where=None):
    random = np.random.default_rng(2)
    names = [*BOXES[:5], "ball", "rubber", "dumbbell"]
    spots = columns(0, 0, 0.5 + 0.9 * np.arange(len(names)))
    sim.entities(names).spawn(
        position=spots + random.uniform(-0.3, 0.3, (WORLDS, len(names), 3)) * (1, 1, 0),
        orientation=random.normal(size=(WORLDS, len(names), 4)) * 0.1 + (1, 0, 0, 0),
        where=where,
    )
    return sim.entities(names)


def test_a_falling_heap_only_loses_energy_and_stays_above_the_ground():
    sim = yard(restitution=1e-6)  # half way through a real bounce, the energy reads low
    bodies = tumble(sim)
    energy = [mechanics(sim)[0].sum(axis=1)]
    for _ in range(20):
        sim.step(12)
        energy.append(mechanics(sim)[0].sum(axis=1))
        assert bodies.position[:, :5, 2].min() > EDGE / 2 - 0.01
    assert np.diff(energy, axis=0).max() < 1e-3 * energy[0].min()


def test_a_world_gets_the_same_bits_whatever_touches_in_the_others():
    crowded, quiet = yard(), yard()
    tumble(crowded)
    tumble(quiet, where=np.arange(WORLDS) == 3)
    crowded.entity("box0").apply_torque((1e30, 0, 0), where=np.arange(WORLDS) == 5)
    for sim in (crowded, quiet):
        sim.step(120)
    assert same_bits(crowded.state, quiet.state, 3) and all_finite(crowded.state)
    assert np.flatnonzero(crowded.diverged).tolist() == [5]


def test_a_world_with_too_many_contacts_is_frozen_flagged_and_warned_of():
    sim = yard()
    boxes, crowded = sim.entities(BOXES), np.arange(WORLDS) == 2
    boxes.spawn(position=columns(np.arange(10) * EDGE, 0, EDGE / 2), where=crowded)
    start = boxes.position
    with pytest.warns(UserWarning, match=f"budget of {BUDGET}"):
        sim.step(10)
    assert sim.perf()["contact_overflow"] == 1 and (sim.diverged == crowded).all()
    assert (boxes.position == start).all()


@pytest.mark.slow
def test_a_trigger_sees_a_kinematic_body_in_a_scene_without_dynamic_ones():
    scene = aj.Scene()
    scene.add_body("zone", aj.Sphere(1, trigger=True), motion="anchored")
    scene.add_body("player", aj.Sphere(0.5), motion="kinematic", position=(-2, 0, 0))
    sim = aj.Simulation(scene)
    sim.entity("player").set_velocity((1, 0, 0))
    inside = trace(sim, 240, lambda s: s.entity("zone").touching("player")[0])
    assert_allclose(np.flatnonzero(inside)[[0, -1]] * DT, (0.5, 3.5), atol=1.5 * DT)
