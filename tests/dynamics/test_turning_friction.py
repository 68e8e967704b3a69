"""Friction against spinning and rolling, and friction that differs with the direction."""

import numpy as np
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G

RADIUS, TORSIONAL, ROLLING = 0.1, 0.004, 0.002
MODEL = f"""<mujoco>
  <option timestep="0.004"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <body name="ball" pos="0 0 {RADIUS}"><freejoint/><geom name="ball" size="{RADIUS}"/></body>
    <body name="sledge" pos="0 0 0.01">
      <freejoint/><geom name="sledge" type="box" size="0.2 0.2 0.01"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="floor" geom2="ball" condim="6" friction="1 1 {TORSIONAL} {ROLLING} {ROLLING}"/>
    <pair geom1="floor" geom2="sledge" friction="0.2 0.6 0 0 0"/>
  </contact>
</mujoco>"""


def rink():
    return aj.Simulation(aj.load_mjcf(MODEL), worlds=4)


def test_a_spinning_ball_slows_by_its_torque_over_its_inertia_and_then_stays_still():
    sim, spins = rink(), np.array([30, -20, 12, 2])
    sim.entity("ball").set_angular_velocity(np.outer(spins, (0, 0, 1)))
    sim.step(250)
    left = np.maximum(np.abs(spins) - TORSIONAL * G / (0.4 * RADIUS**2), 0)
    assert_allclose(sim.entity("ball").angular_velocity[:, 2], np.sign(spins) * left, atol=0.02)


def test_a_rolling_ball_slows_alike_in_any_direction():
    sim, heading = rink(), np.array([0, 0.5, 2, 4])
    way = np.stack([np.cos(heading), np.sin(heading), 0 * heading], axis=1)
    ball = sim.entity("ball")
    ball.set_velocity(way)
    ball.set_angular_velocity(np.cross((0, 0, 1), way) / RADIUS)
    sim.step(250)
    assert_allclose(ball.velocity, way * (1 - ROLLING * G / (1.4 * RADIUS)), atol=0.002)


def test_rolling_friction_holds_a_ball_on_a_slope_up_to_its_length_over_the_radius():
    sim, slopes = rink(), ROLLING / RADIUS * np.array([0.5, 0.9, 1.2, 2])
    sim.set_gravity(G * np.stack([slopes, 0 * slopes, -np.ones(4)], axis=1))
    sim.step(500)
    speeds = 2 * G * np.maximum(slopes - ROLLING / RADIUS, 0) / 1.4
    assert_allclose(sim.entity("ball").velocity[:, 0], speeds, atol=1e-3)


def test_a_pair_has_its_first_friction_along_y_and_its_second_along_x():
    sim, starts = rink(), 5.0 * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    sim.entity("sledge").set_velocity(starts)
    sim.step(125)
    losses = 0.5 * G * np.array([0.6, 0.2, 0]) * np.sign(starts)
    assert_allclose(sim.entity("sledge").velocity, starts - losses, atol=0.01)
