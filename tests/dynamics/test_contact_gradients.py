import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import argusjax as aj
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
    """Each scene compiles for minutes, so more than one run only if `RANDOM_SCENES` asks."""
    rigs.assert_finite_at_singular_points(rigs.random_scene(seed), rounds=range(8))
