"""One file, since its tests share one compiled derivative of the door's step."""

from dataclasses import replace

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax import tune
from tests.support import DOOR_INERTIA, DT, same_bits
from tests.tune.noisy_logs import KINDS, TRUTH, noisy_run
from tests.tune.scenes import door, doors
from tests.tune.servo_logs import logged_runs

MASSES = np.geomspace(20, 200, 5)
SERVO = {"hinge.stiffness": (10, 2000), "hinge.damping": (0.5, 100), "hinge.friction": (0, 200)}


def gains(scene, **options):
    return tune.motor_gains(scene, "hinge", **{"progress": False} | options)


def fit(runs, parameters, scene=None, **options):
    return tune.fit(
        scene or door(), "hinge", runs, parameters=parameters, progress=False, **options
    )


def free_response(result, times, mass=None):
    """The error and the acceleration after a unit step, below the cap."""
    scale = 1 if mass is None else DOOR_INERTIA * mass / 50
    a, b = np.roots([1, result.damping / scale, result.stiffness / scale]).astype(complex)
    return tuple(
        ((b * a**n * np.exp(a * times) - a * b**n * np.exp(b * times)) / (a - b)).real
        for n in (0, 2)
    )


def fastest_settling(mass, cap):
    """Full torque and then full braking, to stop at the far side of a 2% band about 1 rad."""
    acceleration = cap / (DOOR_INERTIA * mass / 50)
    return 2 * np.sqrt(1.02 / acceleration) - np.sqrt(2 * 0.04 / acceleration)


def test_the_door_is_tuned_in_one_call_with_progress_shown(capsys):
    result = tune.motor_gains(door(), "hinge", target=1.0, max_force=200, settle_time=0.8)
    assert result.converged and result.stiffness > 0 and result.damping > 0
    assert "motor_gains: 100%" in capsys.readouterr().err
    assert result.history[-1] == result.loss < result.history[0]
    assert (np.diff(result.history) <= 0).all()
    assert result.trials.loss.shape == result.trials.values["damping"].shape
    assert_allclose(result.force_stiffness, result.stiffness * DOOR_INERTIA, rtol=1e-5)
    assert_allclose(result.force_damping, result.damping * DOOR_INERTIA, rtol=1e-5)

    sim = aj.Simulation(door())
    sim.joint("hinge").set_motor(
        1.0, mode="position", max_force=200, stiffness=result.stiffness, damping=result.damping
    )
    angles = np.asarray(sim.rollout(300, record=lambda s: s.joint("hinge").position))[:, 0]
    last_outside = DT * (1 + np.flatnonzero(np.abs(angles - 1) > 0.02)[-1])
    assert last_outside <= result.settle_time <= min(last_outside + DT, 0.8)
    assert angles.max() <= 1.02 and result.peak_force <= 200.001


@pytest.mark.parametrize("overshoot", [0.0, 0.01])
def test_an_uncapped_step_meets_its_aim_in_closed_form_and_is_no_faster_than_asked(overshoot):
    result = gains(door(), target=1.0, max_force=1e30, settle_time=0.8, overshoot=overshoot)
    times = np.linspace(0, 5, 5001)
    error, _ = free_response(result, times)
    settled = times[np.abs(error) > 0.02][-1]
    assert result.converged and 0.7 < settled <= 0.8
    assert error.max() <= max(overshoot, 0.001)
    assert_allclose(result.settle_time, settled, atol=0.002)
    assert_allclose(result.overshoot, max(error.max(), 0), atol=1e-4)


def test_a_weight_on_effort_trades_speed_for_force():
    eager, sparing = (gains(door(), target=1.0, max_force=1e4, effort=e) for e in (1e-3, 30))
    assert sparing.peak_force < eager.peak_force / 2 and sparing.settle_time > eager.settle_time


def test_the_capped_door_over_20_to_200_kg_equals_a_grid_search_with_a_fifth_of_the_rollouts():
    result = gains(doors(MASSES), target=1.0, max_force=200)
    stiffness, damping = np.geomspace(10, 14400, 32), np.geomspace(2, 480, 32)
    grid = result.loss_at(stiffness=stiffness[:, None], damping=damping)
    assert grid.shape == (32, 32) and result.converged
    assert result.loss <= 1.01 * grid.min()
    assert result.rollouts <= grid.size * len(MASSES) / 5
    assert_allclose(result.loss_at(stiffness=result.stiffness, damping=result.damping), result.loss)
    assert (result.settle_time >= fastest_settling(MASSES, 200)).all()
    assert result.settle_time[-1] < 1.1 * fastest_settling(200, 200)
    assert_allclose(result.force_stiffness, result.stiffness * DOOR_INERTIA * MASSES / 50, 1e-5)


def test_gains_in_force_units_serve_every_mass_and_leave_the_simulation_alone():
    sim = doors(MASSES)
    before = sim.state
    result = gains(sim, target=1.0, max_force=1e30, settle_time=1.0, scaling="force")
    assert result.converged and same_bits(before, sim.state)
    assert_allclose(result.force_stiffness, np.full(5, result.stiffness))
    times = np.linspace(0, 5, 5001)
    for mass in MASSES:
        error, _ = free_response(result, times, mass)
        assert np.abs(error[times >= 1]).max() <= 0.02 and error.max() <= 0.02


def test_an_aim_that_the_cap_forbids_is_reported_and_one_that_it_allows_is_met():
    fastest = fastest_settling(200, 200)
    with pytest.warns(UserWarning, match=r"max_force=200 puts .* 'hinge' settles .* in world 4"):
        result = gains(doors(MASSES), target=1.0, max_force=200, settle_time=0.95 * fastest)
    assert result.status == "capped" and not result.converged
    assert gains(doors(MASSES), target=1.0, max_force=200, settle_time=1.15 * fastest).converged


def test_a_cap_too_weak_for_the_load_is_reported():
    sim = doors([50])
    sim.joint("hinge").set_force(-250.0)
    with pytest.warns(UserWarning, match="out of reach.* has not settled"):
        assert gains(sim, target=1.0, max_force=200).status == "capped"


def test_other_causes_of_a_miss_are_not_blamed_on_the_cap():
    aim = {"target": 1.0, "max_force": 200, "settle_time": 0.8}
    with pytest.warns(UserWarning, match="At a bound: hinge.stiffness"):
        assert gains(door(), bounds={"stiffness": (1, 5)}, **aim).status == "missed"
    late = doors([50])
    late.joint("hinge").set_servo(delay=0.1)
    with pytest.warns(UserWarning, match="Look for a delay"):
        assert gains(late, **aim | {"settle_time": 0.09}).status == "missed"
    with pytest.warns(UserWarning, match="stopped after 2 iterations"):
        assert gains(door(), iterations=2, **aim).status == "unfinished"


def test_the_aim_comes_before_any_weight_on_effort():
    result = gains(door(), target=1.0, max_force=200, settle_time=0.8, effort=100)
    assert result.converged and result.settle_time <= 0.8 and result.history[-1] == result.loss


@pytest.mark.slow
def test_an_integral_gain_holds_loads_that_a_soft_motor_sags_under_whatever_the_delay():
    sim, loads, delays = doors([50, 50]), np.array([-100.0, -300.0]), np.array([0.0, 0.1])
    sim.joint("hinge").set_force(loads)
    sim.joint("hinge").set_servo(delay=delays)
    aim = {"target": 1.0, "max_force": 1e4, "settle_time": 1.5, "overshoot": 0.5}
    aim["bounds"] = {"stiffness": (1, 200)}
    with pytest.warns(UserWarning, match="has not settled"):
        assert gains(sim, **aim).status == "missed"
    result = gains(sim, integral=True, **aim)
    assert result.converged
    assert_allclose(result.force_integral_gain, result.integral_gain * DOOR_INERTIA, rtol=1e-5)

    k, d, i = result.stiffness, result.damping, result.integral_gain
    poles, times = np.roots([1, d, k, i]).astype(complex), np.linspace(1.5, 10, 1000)[:, None]
    for load, delay in zip(loads, delays, strict=True):
        # The residues of ((k s + i) exp(-s delay) / s + load / inertia) / (s³ + d s² + k s + i).
        push = (k * poles + i) / poles * np.exp(-poles * delay) + load / DOOR_INERTIA
        error = push / (3 * poles**2 + 2 * d * poles + k) * np.exp(poles * times)
        assert np.abs(error.sum(axis=1)).max() <= 0.02


def test_a_trajectory_is_followed_with_the_error_of_the_transfer_function():
    times, frequency = DT * np.arange(1, 481), 3.0
    path = 0.5 * (1 - np.cos(frequency * times))
    bounds = {"stiffness": (10, 1000), "damping": (20, 50)}  # too soft to feel single ticks
    result = gains(door(), trajectory=path, max_force=200, bounds=bounds)
    s = 1j * frequency
    # A target that is held through the tick at whose end it is due leads by half a tick.
    response = (
        result.stiffness * np.exp(s * DT / 2) / (s * s + result.damping * s + result.stiffness)
    )
    assert result.converged and result.settle_time is None
    assert_allclose(result.rms_error, 0.5 * abs(response - 1) / np.sqrt(2), rtol=0.05)


def test_any_optax_optimiser_finds_the_same_minimum():
    aim = {"target": 1.0, "max_force": 1e30, "effort": 1.0}
    adam = gains(door(), optimizer=optax.adam(0.1, b1=0.5), **aim)
    assert_allclose(adam.loss, gains(door(), **aim).loss, rtol=0.01)


def test_a_second_call_compiles_nothing_whatever_its_numbers(caplog):
    gains(doors([30, 60]), target=1.0, max_force=200, settle_time=1.0)
    with jax.log_compiles():
        gains(doors([10, 90]), target=-0.5, max_force=300, settle_time=1.7)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(("stiffness", "damping"), [(100, 20), (400, 4)])
def test_fit_recovers_gains_and_friction_from_mujoco_within_two_percent(stiffness, damping):
    runs = logged_runs(stiffness, damping, 40)
    result = fit(runs, SERVO, max_force=1e30)
    assert result.converged and not result.unidentified and not result.at_bounds
    assert_allclose(list(result.values.values()), (stiffness, damping, 40), rtol=0.02)
    assert_allclose(result.rms_error, 0.001, rtol=0.15)
    for run, residuals in zip(runs, result.residuals, strict=True):
        assert (np.isnan(residuals) == np.isnan(run.positions)).all()


def test_acceleration_gains_hide_the_mass_until_the_motor_saturates():
    parameters = {"hinge.stiffness": (10, 2000), "door.mass": (5, 500)}
    with pytest.warns(UserWarning, match="'door.mass' .*acceleration-based gains hide mass"):
        hidden = fit(logged_runs(100, 20, 0), parameters, max_force=1e30)
    assert list(hidden.unidentified) == ["door.mass"]
    assert hidden.standard_errors["door.mass"] == np.inf
    assert_allclose(hidden.values["hinge.stiffness"], 100, rtol=0.02)

    shown = fit(logged_runs(100, 20, 0, cap=150), parameters, max_force=150)
    assert not shown.unidentified
    assert_allclose(shown.values["door.mass"], 50, rtol=0.02)


@pytest.mark.slow
def test_fit_recovers_a_delay_from_mujoco():
    parameters = {"hinge.stiffness": (10, 2000), "hinge.delay": (0, 0.1)}
    result = fit(logged_runs(100, 20, 0, delay=0.04), parameters, max_force=1e30, starts=4)
    assert_allclose(list(result.values.values()), (100, 0.04), rtol=0.02)


@pytest.mark.slow
def test_fit_recovers_an_integral_gain_from_the_closed_form():
    poles, times = np.roots([1, 12, 60, 80]), np.linspace(0, 3, 200)
    residues = (60 * poles + 80) / poles / (3 * poles**2 + 24 * poles + 60)
    run = tune.Run(times, np.ones(200), 1 + (residues * np.exp(poles * times[:, None])).sum(1).real)
    parameters = {"hinge.integral_gain": (0, 1000), "hinge.damping": (1, 100)}
    result = fit(run, parameters, max_force=1e30, stiffness=60, guess={"hinge.damping": 5})
    assert_allclose(list(result.values.values()), (80, 12), rtol=0.02)
    assert_allclose(result.trials.values["hinge.damping"][0, 0], 5)


def coasting(mass, *, noise=0.0, seed=0, **start):
    """30 N·m against a damper of 10 N·m·s/rad, from 0.2 rad and -1 rad/s, in closed form."""
    random = np.random.default_rng(seed)
    times = np.sort(np.r_[0, random.uniform(0, 2, 150)])
    lag = DOOR_INERTIA * mass / 50 / 10
    positions = 0.2 + 3 * times - 4 * lag * (1 - np.exp(-times / lag))
    commands = np.r_[30, np.full(150, np.nan)]
    return tune.Run(times, commands, positions + noise * random.standard_normal(151), **start)


DAMPED = {"door.mass": (5, 500), "hinge.passive_damping": (0, 100)}


def test_fit_takes_forces_and_runs_that_start_on_the_move_and_applies_its_values():
    runs = [coasting(80, start_velocity=None), coasting(80, start_position=0.2, start_velocity=-1)]
    result = fit(runs, DAMPED, mode="force")
    assert_allclose(list(result.values.values()), (80, 10), rtol=1e-3)
    assert result.converged and result.rms_error < 1e-4
    sim = doors([1, 2])
    result.apply(sim)
    assert_allclose(sim.entity("door").mass, 80, rtol=1e-3)


@pytest.mark.slow
def test_standard_errors_match_the_scatter_over_noise():
    fits = [
        fit(coasting(80, noise=0.005, seed=k, start_velocity=None), DAMPED, mode="force", starts=1)
        for k in range(16)
    ]
    scores = [(f.values["door.mass"] - 80) / f.standard_errors["door.mass"] for f in fits]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5
    assert fits[0].residuals.shape == (151,)


def fit_gains(run):
    """Return the fit, its errors and its standard errors."""
    bounds = {name: SERVO[name] for name in TRUTH}
    result = fit(run, bounds, max_force=1e30, starts=1, guess=TRUTH)
    errors = [result.values[name] - value for name, value in TRUTH.items()]
    return result, np.array(errors), np.array(list(result.standard_errors.values()))


def test_intervals_hold_the_truth_whatever_the_noise_and_the_start_and_are_not_too_wide():
    trials = list(KINDS.values()) * 6
    fits = [fit_gains(noisy_run(seed, **kind)) for seed, kind in enumerate(trials)]
    scores = np.array([errors / claimed for _, errors, claimed in fits])
    assert (np.mean(np.abs(scores) < 1.96, axis=0) >= 0.9).all()
    assert np.sqrt(np.mean(scores**2)) > 0.6


def test_intervals_allow_for_the_simulations_own_error_in_a_log_without_noise():
    result, errors, claimed = fit_gains(noisy_run(0, noise=0))
    assert (np.abs(errors) < 1.96 * claimed).all() and (claimed < 2 * np.abs(errors)).all()
    assert not result.starts_overruled


def test_a_given_start_is_kept_unless_it_is_the_first_sample_or_the_logs_contradict_it():
    run = noisy_run(0, first=10)
    kept = fit_gains(replace(run, start_position=0.1))[0]
    assert_allclose(kept.residuals[0], 0.1 - run.positions[0], atol=1e-6)
    copied = fit_gains(replace(run, start_position=run.positions[0]))[0]
    assert copied.values == fit_gains(run)[0].values and not kept.starts_overruled

    moving = noisy_run(0, velocity=1.0)
    overruled, free = (fit_gains(replace(moving, start_velocity=v))[0] for v in (0.0, None))
    assert overruled.starts_overruled and not free.starts_overruled
    assert_allclose(list(overruled.values.values()), list(free.values.values()), rtol=1e-3)


def test_a_log_with_no_sample_to_spare_identifies_nothing():
    run = noisy_run(0)
    few = np.where(np.isin(np.arange(len(run.times)), (0, 25, 90)), run.positions, np.nan)
    with pytest.warns(UserWarning, match="residuals are too few"):
        assert np.isinf(fit_gains(replace(run, positions=few))[2]).all()


def test_a_value_beyond_its_bounds_stops_at_them():
    result = fit(coasting(80, start_velocity=-1), DAMPED | {"door.mass": (5, 60)}, mode="force")
    assert result.at_bounds == ("door.mass",) and result.converged
    assert_allclose(result.values["door.mass"], 60)


@pytest.mark.slow
def test_each_run_may_have_its_own_world_and_parameters_that_trade_off_are_named():
    runs = [coasting(mass, start_velocity=-1) for mass in (30, 120)]
    result = fit(runs, {"hinge.passive_damping": (0, 100)}, doors([30, 120]), mode="force")
    assert_allclose(result.values["hinge.passive_damping"], 10, rtol=1e-3)

    with pytest.warns(UserWarning, match="cannot tell it from 'hinge.armature'"):
        result = fit(runs[1], DAMPED | {"hinge.armature": (0, 30)}, mode="force")
    assert set(result.unidentified) == {"door.mass", "hinge.armature"}
    assert_allclose(result.values["hinge.passive_damping"], 10, rtol=1e-3)


def test_fit_takes_speed_commands():
    times = np.linspace(0, 1, 101)
    run = tune.Run(times, np.full(101, 2.0), 2 * (times - (1 - np.exp(-8 * times)) / 8))
    result = fit(run, {"hinge.damping": (1, 100)}, mode="velocity", max_force=1e4)
    assert_allclose(result.values["hinge.damping"], 8, rtol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("stiffness", "damping"), [(100, 20), (400, 4)])
def test_fit_is_as_exact_when_commands_jump_between_ticks(stiffness, damping):
    result = fit(logged_runs(stiffness, damping, 40, on_ticks=False), SERVO, max_force=1e30)
    assert_allclose(list(result.values.values()), (stiffness, damping, 40), rtol=0.02)


@pytest.mark.slow
def test_a_behaviour_that_takes_the_motor_over_later_is_reported(float64):
    scene = door()
    scene.add_behavior("door", lambda ctx: ctx.joint.set_motor(0.0, where=ctx.time > 0.49))
    with pytest.raises(ValueError, match="of 'door' overwrites .* 'hinge' in tick 30"):
        gains(scene, target=1.0, max_force=200)
