import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from benchmarks.engines.argusjax import program
from benchmarks.gradients import errors_by_world
from benchmarks.models import MODELS, controls
from benchmarks.settings import Setting
from tests.dynamics import gradient_rigs as rigs
from tests.support import G

pytestmark = pytest.mark.slow

MU, BOUNCE, SPEED, HEIGHT, SECONDS = 0.5, 0.8, 2.0, 1.0, 0.7


@pytest.mark.parametrize("mode", [jax.jacrev, jax.jacfwd])
def test_gradients_of_a_slide_and_a_bounce_match_the_closed_forms(mode):
    scene = aj.Scene()
    scene.add_ground(friction=MU)
    scene.add_body("box", aj.Box((0.4, 0.4, 0.2)), position=(0, 0, 0.1))
    scene.add_body("ball", aj.Sphere(0.1, restitution=BOUNCE))
    scene.exclude_collision("box", "ball")
    sim = aj.Simulation(scene, worlds=2)

    def ends(start):
        s = sim.with_state(sim.state)
        # In the second world both lie still.
        moving = jnp.array([[1.0], [0.0]])
        s.entity("box").set_velocity(moving * start[0] * rigs.X)
        s.entity("ball").set_position((moving * start[1] + 0.1) * rigs.Z)
        s.entities(["ground", "box"]).set_friction(start[2])
        s.step(round(SECONDS / s.dt))
        return jnp.sum(s.entity("box").position[:, 0] + s.entity("ball").position[:, 2])

    gradient = jax.jit(mode(ends))(jnp.array([SPEED, HEIGHT, MU]))
    # The box stops after v² / 2μg. The ball lands at t₀, and is then at e g t₀ τ - g τ² / 2.
    landing = np.sqrt(2 * HEIGHT / G)
    since = SECONDS - landing
    by_height = (BOUNCE * (since - landing) + since) / landing
    by_friction = -(SPEED**2) / (2 * MU**2 * G)
    assert_allclose(gradient, (SPEED / (MU * G), by_height, by_friction), rtol=0.05)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_SCENES", 1))))
def test_gradients_of_random_scenes_in_touching_contact_are_finite(seed):
    """Each scene compiles for a minute, so more than one run only if `RANDOM_SCENES` asks."""
    rigs.assert_finite_at_singular_points(rigs.random_scene(seed), rounds=[*range(24), 103, 172])


@pytest.mark.parametrize("others", [0, 3])
def test_the_gradient_of_a_load_that_passes_through_a_light_body_is_the_closed_form(others):
    """A sled carries a heavy box. More than three loose bodies are solved by sweeps."""
    scene = aj.Scene()
    scene.add_ground(friction=MU)
    scene.add_body("sled", aj.Box((0.6, 0.6, 0.1)), mass=1, position=(0, 0, 0.05))
    scene.add_body("load", aj.Box((0.4, 0.4, 0.1), friction=4), position=(0, 0, 0.15))
    for k in range(others):
        scene.add_body(f"other{k}", aj.Box((0.2, 0.2, 0.2)), position=(0, 2 + k, 0.1))
    sim, push = aj.Simulation(scene), 3.0

    def speed(values):
        s = sim.with_state(sim.state)
        s.entity("load").set_mass(values[0])
        s.entities(["ground", "sled"]).set_friction(MU)
        # The load first comes to rest on the sled.
        s.rollout(
            40, control=lambda s, t: s.entity("sled").apply_force(values[1] * (t >= 10) * rigs.X)
        )
        return s.entity("load").velocity[0, 0]

    # Both move as one, at the acceleration F / m - μ g.
    gradient = jax.jit(jax.grad(speed))
    for heavy in (1.0, 10.0, 300.0, 1000.0, 3000.0):
        total = heavy + 1
        force = total * (MU * G + push)
        expected = -0.5 * force / total**2, 0.5 / total
        assert_allclose(
            gradient(jnp.array([heavy, force])), expected, rtol=0.02, err_msg=str(heavy)
        )


def test_a_slide_has_the_closed_forms_second_derivative():
    scene = aj.Scene()
    scene.add_ground(friction=MU)
    scene.add_body("box", aj.Box((0.4, 0.4, 0.2), friction=MU), position=(0, 0, 0.1))
    sim = aj.Simulation(scene)

    def speed(mass):
        s = sim.with_state(sim.state)
        s.entity("box").set_mass(mass)
        s.rollout(12, control=lambda s, _: s.entity("box").apply_force(jnp.array([20.0, 0, -10])))
        return s.entity("box").velocity[0, 0]

    # The speed is ((20 - 10 μ) / m - μ g) t.
    assert_allclose(jax.jit(jax.hessian(speed))(2.0), 2 * (20 - 10 * MU) / 2**3 * 0.2, rtol=0.01)


def test_the_ants_gradient_is_within_a_hundredth_of_central_differences_in_nine_worlds_of_ten():
    with jax.enable_x64():
        model, worlds = MODELS["ant"](), 32
        run, state = program(model, Setting("argusjax", "default", 4), worlds)
        inputs = controls(model, worlds)[:10].astype(float)
        losses = jax.jit(lambda inputs: (run(state, inputs)[-1] ** 2).sum(axis=1))
        slopes = jax.jit(jax.grad(lambda inputs: losses(inputs).sum()))(inputs)
        errors = errors_by_world(losses, inputs, np.asarray(slopes))
    assert np.mean(errors < 0.01) >= 0.9 and np.median(errors) < 1e-4
