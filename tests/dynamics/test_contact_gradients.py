import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
from tests.support import G, all_finite

MU, BOUNCE, SPEED, HEIGHT, SECONDS = 0.5, 0.8, 2.0, 1.0, 0.7


@pytest.mark.slow
def test_gradients_of_a_slide_and_a_bounce_match_the_closed_forms():
    scene = aj.Scene()
    scene.add_ground()
    scene.add_body("box", aj.Box((0.4, 0.4, 0.2)), position=(0, 0, 0.1))
    scene.add_body("ball", aj.Sphere(0.1, restitution=BOUNCE))
    scene.exclude_collision("box", "ball")
    sim = aj.Simulation(scene, worlds=2)

    def ends(start):
        s = sim.with_state(sim.state)
        # In the second world both lie still.
        moving = jnp.array([[1.0], [0.0]])
        s.entity("box").set_velocity(moving * start[0] * jnp.array([1, 0, 0]))
        s.entity("ball").set_position((moving * start[1] + 0.1) * jnp.array([0, 0, 1]))
        s.step(round(SECONDS / s.dt))
        return jnp.sum(s.entity("box").position[:, 0] + s.entity("ball").position[:, 2])

    gradient = jax.jit(jax.grad(ends))(jnp.array([SPEED, HEIGHT]))
    # The box stops after v² / 2μg. The ball lands at t₀, and is then at e g t₀ τ - g τ² / 2.
    landing = np.sqrt(2 * HEIGHT / G)
    since = SECONDS - landing
    by_height = (BOUNCE * (since - landing) + since) / landing
    assert all_finite(gradient)
    assert_allclose(gradient, (SPEED / (MU * G), by_height), rtol=0.05)
