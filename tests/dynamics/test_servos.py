"""Command delay and the integral term, against their differential equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import DOOR_INERTIA, DT, door_scene, same_bits, trace

TIME = np.arange(1, 181)[:, None] * DT


def served():
    scene = door_scene()
    scene.add_servo("hinge", max_delay=0.2)
    sim = aj.Simulation(scene, worlds=4)
    return sim, sim.joint("hinge")


def angles(sim, ticks=180):
    return trace(sim, ticks, lambda s: s.joint("hinge").position)


def step_response(numerator, denominator):
    """By partial fractions, for distinct poles."""
    poles = np.roots(denominator)
    residues = np.polyval(numerator, poles) / (poles * np.polyval(np.polyder(denominator), poles))
    return 1 + (residues * np.exp(poles * TIME)).sum(axis=1).real


def test_a_delay_shifts_the_response_and_a_new_motor_holds_until_its_command_arrives():
    (sim, hinge), delays = served(), np.array([0, 0.005, 0.11, 0.2])
    hinge.set_servo(delay=delays)
    for start in (0.5, 1.5):
        hinge.stop_motor()
        hinge.set_position(start)
        hinge.set_motor(start + 1, mode="position", max_force=1e6)
        time = np.maximum(TIME - delays, 0)
        assert_allclose(angles(sim) - start, 1 - (1 + 10 * time) * np.exp(-10 * time), atol=0.004)


def test_the_integral_term_follows_its_closed_form_in_both_modes():
    (sim, hinge), gains = served(), np.array([20, 100, 300, 600])
    hinge.set_servo(integral_gain=gains)
    hinge.set_motor(1, mode="position", max_force=1e6)
    expected = [step_response([100, gain], [1, 20, 100, gain]) for gain in gains]
    assert_allclose(angles(sim), np.transpose(expected), atol=0.002)
    sim.reset()
    hinge.set_motor(1, damping=10, max_force=1e6)
    expected = [step_response([10, gain], [1, 10, gain]) for gain in gains]
    speeds = trace(sim, 180, lambda s: s.joint("hinge").velocity)
    assert_allclose(speeds, np.transpose(expected), atol=0.02)


def test_it_takes_out_the_error_that_a_steady_load_leaves():
    sim, hinge = served()
    hinge.set_servo(integral_gain=np.array([0, 100, 200, 400]))
    hinge.set_motor(0, mode="position", max_force=1e6, hold=False)
    hinge.set_force(5 * DOOR_INERTIA)
    sim.step(600)
    assert_allclose(hinge.position, (0.05, 0, 0, 0), atol=1e-4)


def test_it_does_not_wind_up_while_the_motor_is_saturated():
    sim, hinge = served()
    hinge.set_servo(integral_gain=100)
    hinge.set_motor(0.2, mode="position", max_force=200)
    hinge.set_limits((0, 0))
    sim.step(1200)
    hinge.set_limits(None)
    # Twenty seconds of windup would carry it to 4 rad.
    assert angles(sim).max() < 0.25


def test_settings_read_back_and_bad_ones_are_refused():
    sim, hinge = served()
    hinge.set_servo(delay=0.125, integral_gain=3)
    sim.reset()
    assert sim.world(0).joint("hinge").servo == (0.125, 3, 0.2) and sim.joint("screw").servo is None
    before = sim.state
    with pytest.raises(aj.RangeError, match="delay is 0.3, above the servo's max_delay"):
        hinge.set_servo(delay=0.3, integral_gain=1)
    with pytest.raises(aj.RangeError, match="integral_gain is -1"):
        hinge.set_servo(integral_gain=-1)
    with pytest.raises(ValueError, match="'screw' has no servo"):
        sim.joints().set_servo(delay=0)
    assert same_bits(before, sim.state)
    for joint, options, message in [
        ("screw", {}, "the joint is fixed"),
        ("hinge", {"delay": 0.2, "max_delay": 0.1}, "delay <= max_delay"),
        ("hinge", {"delay": 100}, "1,000 ticks"),
    ]:
        with pytest.raises(ValueError, match=message):
            door_scene().add_servo(joint, **options)
