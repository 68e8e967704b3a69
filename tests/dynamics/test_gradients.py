import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from argusjax._backend import checkpoints
from tests.dynamics import gradient_rigs as rigs
from tests.support import DOOR_INERTIA, DT, GhostScene

slow = pytest.mark.slow


def door(worlds=1, **joint):
    scene = GhostScene()
    scene.add_body("door", aj.Box(size=(1, 0.1, 2)), mass=50, position=(0.5, 0, 1.05))
    scene.add_joint("hinge", "revolute", body="door", anchor=(0, 0, 1), **joint)
    return aj.Simulation(scene, worlds=worlds)


def test_the_gradient_by_the_gains_matches_the_closed_form_beside_a_diverged_world(monkeypatch):
    monkeypatch.setattr(checkpoints, "MEMORY", 0)  # so that the ticks are taken in stretches
    sim = door(worlds=120)  # more than one block, and not a multiple of it
    sim.entity("door").apply_torque((0, 0, 1e30), where=np.arange(120) == 119)

    def loss(gains):
        s = sim.with_state(sim.state)
        s.joint("hinge").set_motor(
            1.0, mode="position", max_force=1e30, stiffness=gains[0], damping=gains[1]
        )
        angles = s.rollout(119, record=lambda s: s.joint("hinge").position)
        return jnp.sum(jnp.where(s.diverged, 0, (angles - 1) ** 2)) * DT / 119, s.diverged

    gradient, diverged = jax.jit(jax.grad(loss, has_aux=True))(jnp.array([100.0, 20.0]))
    assert np.flatnonzero(diverged).tolist() == [119]
    # The integral of the squared error is d / 2k + 1 / 2d.
    assert_allclose(gradient, (-20 / (2 * 100**2), 1 / 200 - 1 / (2 * 20**2)), rtol=0.01)


@slow
@pytest.mark.parametrize("mode", ["reverse", "forward"])
@pytest.mark.parametrize("rig", [rigs.mechanisms, rigs.pulls])
def test_derivatives_match_central_differences(rig, mode, float64):
    rigs.assert_matches_central_differences(rig(), mode)


@slow
def test_gradients_are_finite_at_singular_points(float64):
    rigs.assert_finite_at_singular_points(rigs.mechanisms())


@slow
@pytest.mark.parametrize("rig", [rigs.mechanisms, rigs.pulls])
def test_nothing_overflows_float32_at_singular_points(rig):
    rigs.assert_finite_at_singular_points(rig(), rounds=range(10))


@slow
def test_float32_is_close_to_float64_over_600_ticks_of_a_door():
    def gradient():
        sim = door(limits=(0, 2))

        def loss(p):
            s = sim.with_state(sim.state)
            s.entity("door").set_mass(p[4])
            s.joint("hinge").set_passive(damping=p[5], friction=p[6])

            def control(s, tick):  # it opens and closes every two seconds
                target = p[0] * (tick % 240 < 120)
                s.joint("hinge").set_motor(
                    target, mode="position", stiffness=p[1], damping=p[2], max_force=p[3]
                )

            angles = s.rollout(600, control=control, record=lambda s: s.joint("hinge").position)
            return jnp.sum((angles - 1) ** 2)

        return np.asarray(jax.jit(jax.grad(loss))(jnp.array([1.5, 100, 20, 200, 50, 5, 2])))

    single = gradient()
    with jax.enable_x64():
        double = gradient()
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert np.abs(double).min() > 1e-4
    assert_allclose(single, double, rtol=0.01)


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
@slow
def test_a_saturated_motor_and_a_break_have_no_gradient_by_gains_or_threshold(mode):
    """The door turns at its cap, until a blow breaks the hinge in the second world."""
    sim = door(worlds=2, break_force=1e4)

    def spins(p):
        s = sim.with_state(sim.state)
        s.joint("hinge").set_motor(50.0, mode="position", stiffness=p[0], max_force=p[1])
        s.step(6)
        s.entity("door").apply_force(p[2] * rigs.Z, where=np.array([False, True]))
        s.step(6)
        return s.entity("door").angular_velocity[:, 2], s.joint("hinge").alive

    slopes, alive = jax.jit(mode(spins, has_aux=True))(jnp.array([100.0, 20.0, 2e4]))
    assert alive.tolist() == [True, False]
    per_tick = DT / DOOR_INERTIA
    assert_allclose(slopes, [(0, 12 * per_tick, 0), (0, 7 * per_tick, 0)], atol=1e-6)
